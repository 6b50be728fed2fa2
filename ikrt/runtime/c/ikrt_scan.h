/* ikrt runtime, internal: the parts of the detector. */
#ifndef IKRT_SCAN_H
#define IKRT_SCAN_H

#include "ikrt_detect.h"
#include "ikrt_planes.h"

/* Offsets in the scanner section. A gate is a count, a threshold, and that many entries. */
#define IKRT_AT_OBJECT_WIDTH (0U)
#define IKRT_AT_OBJECT_HEIGHT (2U)
#define IKRT_AT_GATE_COUNT (4U)
#define IKRT_AT_GATES (5U)
#define IKRT_GATE_HEADER_BYTES (6U)
#define IKRT_GATE_ENTRY_BYTES (18U) /* a feature's index and 16 bins */

#define IKRT_UNIT_SCALE (0x10000U) /* a scale is frame pixels per level pixel, in 1/65536 */
#define IKRT_MAX_SCALE (0xFFFFFFU)

/* Pyramid: rows of one level, made from the frame on demand. A level is the frame averaged over
 * squares of 2^octave pixels, and then interpolated by a remaining factor under 2.
 */
typedef struct {
    const ikrt_frame *frame;
    uint32_t octave;
    uint32_t step;      /* averaged pixels per level pixel, in 1/65536 */
    uint32_t width;     /* of a level row */
    uint32_t fraction;  /* where its first pixel lies in `blend`, in 1/65536 */
    uint32_t span;      /* entries of `blend` in use */
    uint32_t before;    /* how many of them lie left of the frame */
    uint32_t first;     /* the first averaged column that is read */
    uint32_t inside;    /* how many are read */
    uint32_t held[2];   /* the averaged rows in `means`, by parity */
    uint8_t *means[2];
    uint8_t *blend;
} ikrt_level;

/* The scratch, in bytes, for rows of this width. It is even. */
uint32_t ikrt_level_bytes(uint32_t width);

/* Prepares for rows of `width` pixels from level column x on. Beyond the frame, its edge repeats.
 */
void ikrt_level_start(ikrt_level *level, const ikrt_frame *frame, uint32_t scale, int32_t x,
                      uint32_t width, uint8_t *scratch);

/* Writes level row y. `row` has room for the width, rounded up to a multiple of 32. */
void ikrt_level_row(ikrt_level *level, int32_t y, uint8_t *row);

/* Hits: the best windows so far, as a heap with the worst on top. A hit is six uint16, ordered so
 * that the better of two is the one that is lexicographically smaller: its score subtracted from
 * INT32_MAX (high half first), its scale (likewise), its row and its column. As that order is
 * total, the result doesn't depend on the order of the scan.
 */
#define IKRT_HIT_SIZE (6U)

typedef struct {
    uint16_t *heap; /* [capacity][IKRT_HIT_SIZE] */
    uint32_t capacity;
    uint32_t count;
    bool overflowed;
} ikrt_hits;

/* Windows lie on a grid of blocks, which starts `pad` level pixels outside the frame. */
typedef struct {
    uint32_t scale;
    uint32_t row;
    uint32_t column;
} ikrt_window;

/* One axis of the window, in level pixels. */
typedef struct {
    uint32_t window;
    uint32_t object;
    uint32_t side; /* of a block */
    uint32_t pad;  /* whole blocks of the margin around the object may lie outside the frame */
} ikrt_axis;

void ikrt_axes(const ikrt_model *model, ikrt_axis *across, ikrt_axis *down);

void ikrt_hits_add(ikrt_hits *hits, int32_t score, const ikrt_window *window);

/* Sorts the hits, best first, and turns them into boxes, leaving out each that a better box covers.
 * Returns IKRT_OK or IKRT_OVERFLOW.
 */
ikrt_status ikrt_hits_to_boxes(ikrt_hits *hits, const ikrt_model *model, const ikrt_frame *frame,
                               ikrt_box *boxes, uint32_t capacity, uint32_t *count);

/* Scores the windows that the planes hold, of which `first` is the leftmost, and adds the hits. */
void ikrt_scan_row(const ikrt_planes *planes, const ikrt_model *model, int32_t threshold,
                   const ikrt_window *first, ikrt_hits *hits);

/* Fills in a search's defaults, cuts its region out of the frame, and says if both are valid. */
bool ikrt_settle_search(const ikrt_model *model, const ikrt_frame *frame, const ikrt_search *asked,
                        ikrt_search *search, ikrt_frame *region);

/* Scans every level. `search` and `frame` come from ikrt_settle_search.
 * Without `padded`, only windows wholly inside the frame count. Returns IKRT_OK or
 * IKRT_ERR_WORKSPACE; `windows` becomes the number of windows, modulo 2^32.
 */
ikrt_status ikrt_scan_frame(const ikrt_model *model, const ikrt_channels *linked,
                            const ikrt_frame *frame, const ikrt_search *search, bool padded,
                            uint16_t *workspace, uint32_t workspace_size, ikrt_hits *hits,
                            uint32_t *windows);

#endif
