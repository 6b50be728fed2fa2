/* ikrt runtime: the detector, from a grey frame to boxes. */
#ifndef IKRT_DETECT_H
#define IKRT_DETECT_H

#include "ikrt_image.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every loop of the detector is bounded by these and by the limits on a blob's fields. */
#define IKRT_MAX_FRAME_SIDE (16384U)
#define IKRT_MAX_LEVELS (1024U)
#define IKRT_MAX_HITS (4194304U)
#define IKRT_MAX_ENLARGEMENT (4U) /* min_height is at least the model's object height over this */

#define IKRT_MIN_SCALE_STEP (66192U)     /* 1.01, in 1/65536 */
#define IKRT_MAX_SCALE_STEP (262144U)    /* 4 */
#define IKRT_DEFAULT_SCALE_STEP (73561U) /* just under 2^(1/6) */
#define IKRT_DEFAULT_MAX_HITS (256U)

typedef struct {
    const uint8_t *pixels; /* [height][stride] grey levels, 0 to 255, top row first */
    uint32_t width;        /* pixels, 1 to IKRT_MAX_FRAME_SIDE */
    uint32_t height;       /* likewise */
    uint32_t stride;       /* bytes between rows, at least the width */
} ikrt_frame;

/* What to look for. A zero selects the default, in every field but the threshold. */
typedef struct {
    int32_t threshold;   /* score units; a window is a hit if its score is greater */
    uint32_t min_height; /* of an object, in frame pixels; default: the model's object height */
    uint32_t max_height; /* default: as tall as the frame allows */
    uint32_t scale_step; /* between pyramid levels, in 1/65536 */
    uint32_t max_hits;   /* windows kept for non-maximum suppression; 12 workspace bytes each */
    uint32_t roi_x;      /* the region of interest, which must lie inside the frame; */
    uint32_t roi_y;      /* no pixel outside it is read */
    uint32_t roi_width;  /* default: up to the right edge */
    uint32_t roi_height; /* default: down to the bottom edge */
} ikrt_search;

/* The object's box, not the padded window's, in frame pixels. It lies inside the region. */
typedef struct {
    int32_t x;
    int32_t y;
    int32_t width;
    int32_t height;
    int32_t score; /* score units */
} ikrt_box;

/* Validates the descriptor and scanner sections of a loaded blob. Call it once, before ikrt_detect.
 *
 * model            in   from the blob loader
 * linked           in   the channel families in this program
 * workspace_bytes  in   the size of the workspace that ikrt_detect will get
 *
 * Returns IKRT_OK, IKRT_ERR_ARGUMENT, IKRT_ERR_CORRUPT, IKRT_ERR_NOT_LINKED or IKRT_ERR_WORKSPACE.
 */
ikrt_status ikrt_scanner_check(const ikrt_model *model, const ikrt_channels *linked,
                               uint32_t workspace_bytes);

/* The size of workspace, in bytes, in which a checked model scans a pyramid level of this width in
 * one pass. Wider levels are scanned in overlapping strips: slower, with the same result.
 */
uint32_t ikrt_detect_workspace_bytes(const ikrt_model *model, uint32_t width, uint32_t max_hits);

/* Finds objects in one frame.
 *
 * model            in   checked by ikrt_scanner_check
 * linked           in   as given to the check
 * frame            in
 * search           in   NULL: the defaults, with the model's threshold
 * workspace        out  scratch; its content means nothing before or after the call
 * workspace_bytes  in   see ikrt_detect_workspace_bytes()
 * boxes            out  [capacity], best first
 * capacity         in
 * count            out  boxes written; 0 after an error
 *
 * Returns IKRT_OK, IKRT_ERR_ARGUMENT, IKRT_ERR_WORKSPACE, or IKRT_OVERFLOW if there were more boxes
 * than capacity or more hits than max_hits. The boxes are then the first of the complete list.
 */
ikrt_status ikrt_detect(const ikrt_model *model, const ikrt_channels *linked,
                        const ikrt_frame *frame, const ikrt_search *search, uint16_t *workspace,
                        uint32_t workspace_bytes, ikrt_box *boxes, uint32_t capacity,
                        uint32_t *count);

#ifdef __cplusplus
}
#endif

#endif
