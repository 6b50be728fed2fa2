/* ikrt runtime: the integer descriptor, from a grey crop to one code for each feature. */
#ifndef IKRT_IMAGE_H
#define IKRT_IMAGE_H

#include "ikrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One row of square cells, and the place for their sums. */
typedef struct {
    const uint8_t *pixels; /* starts one row above the cells and one column to their left */
    uint32_t stride;       /* bytes between rows of pixels */
    uint32_t side;         /* of a cell, in pixels */
    uint32_t count;        /* cells in the row */
    uint16_t *sums;        /* [channels of the family][pitch] */
    uint32_t pitch;
} ikrt_cell_row;

typedef void (*ikrt_channel_kernel)(const ikrt_cell_row *row);

void ikrt_channel_gradient(const ikrt_cell_row *row);
void ikrt_channel_grey(const ikrt_cell_row *row);
void ikrt_channel_lbp(const ikrt_cell_row *row);

/* The channel families that a program links: the function above of that name, or NULL. */
typedef struct {
    ikrt_channel_kernel gradient;
    ikrt_channel_kernel grey;
    ikrt_channel_kernel lbp;
} ikrt_channels;

/* Validates the descriptor section of a loaded blob. Call it once, before ikrt_describe.
 *
 * model            in   from the blob loader
 * linked           in   the channel families in this program
 * workspace_bytes  in   the size of the workspace that ikrt_describe will get
 *
 * Returns IKRT_OK, IKRT_ERR_ARGUMENT, IKRT_ERR_CORRUPT, IKRT_ERR_NOT_LINKED or IKRT_ERR_WORKSPACE.
 */
ikrt_status ikrt_descriptor_check(const ikrt_model *model, const ikrt_channels *linked,
                                  uint32_t workspace_bytes);

/* The width and height, in pixels, of the crops that a checked descriptor section takes. */
uint32_t ikrt_descriptor_width(const uint8_t *descriptor);
uint32_t ikrt_descriptor_height(const uint8_t *descriptor);

/* The size of workspace, in bytes, that ikrt_describe needs for a checked descriptor section. */
uint32_t ikrt_describe_workspace_bytes(const uint8_t *descriptor);

/* Computes the codes of one crop.
 *
 * descriptor       in   a checked descriptor section: model->descriptor
 * linked           in   as given to the check
 * pixels           in   [height][stride] grey levels, 0 to 255, top row first
 * stride           in   bytes between rows, at least the width
 * workspace        out  scratch; its content means nothing before or after the call
 * workspace_bytes  in   at least ikrt_describe_workspace_bytes()
 * codes            out  [n_features], 0 to 255
 *
 * Returns IKRT_OK, IKRT_ERR_ARGUMENT or IKRT_ERR_WORKSPACE.
 */
ikrt_status ikrt_describe(const uint8_t *descriptor, const ikrt_channels *linked,
                          const uint8_t *pixels, uint32_t stride, uint16_t *workspace,
                          uint32_t workspace_bytes, uint8_t *codes);

#ifdef __cplusplus
}
#endif

#endif
