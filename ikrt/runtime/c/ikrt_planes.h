/* ikrt runtime, internal: channel planes, and the features read from them.
 *
 * Pixels arrive in bands, one block high. Each channel is summed over cells, and the sums go into
 * an integral image, of which a ring keeps one window's height. Entries wrap modulo 65,536: the sum
 * over a rectangle is still exact if it fits, and is the same wherever the plane starts. That is
 * why a crop and a window of a frame give the same features.
 *
 * Gradient and grey planes use the fine grid of cells. LBP has many sparse channels, so it uses
 * the coarse grid of blocks. docs/blob-format.md specifies the fields and the arithmetic.
 */
#ifndef IKRT_PLANES_H
#define IKRT_PLANES_H

#include <stdbool.h>

#include "ikrt_bytes.h"
#include "ikrt_image.h"

/* Each vector kernel stands beside the plain C that defines its result. */
#if !defined(IKRT_PLAIN_C) &&                                                                      \
    (defined(__AVX2__) ||                                                                          \
     (defined(__aarch64__) && defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)))
#define IKRT_IMAGE_VECTORS
#include "ikrt_vector.h"
#endif
#ifdef IKRT_DSP
#include <arm_acle.h>
#endif

/* Offsets in the descriptor section. */
#define IKRT_AT_WIDTH (0U)
#define IKRT_AT_HEIGHT (2U)
#define IKRT_AT_FEATURE_COUNT (4U)
#define IKRT_AT_LEFT (6U)
#define IKRT_AT_TOP (7U)
#define IKRT_AT_CELL (8U)
#define IKRT_AT_BLOCK (9U)
#define IKRT_AT_COLUMNS (10U)
#define IKRT_AT_ROWS (11U)
#define IKRT_AT_SHIFT (12U)
#define IKRT_AT_ZOOM (13U)
#define IKRT_AT_SHAPE_COUNT (14U)
#define IKRT_AT_PLANE_COUNT (15U)
#define IKRT_AT_FINE_COUNT (16U)
#define IKRT_AT_CHANNELS (17U)

/* Offsets in a shape. A neighbour is dx, dy, width, height and a 16-bit factor. */
#define IKRT_AT_FLOOR (2U)
#define IKRT_AT_MINUS (4U)
#define IKRT_AT_NORM (10U)
#define IKRT_FACTOR_BITS (12U) /* a factor is in 1/4096 */
#define IKRT_SHAPE_BYTES (16U)
#define IKRT_FEATURE_BYTES (4U)

/* Channel 0 is the gradient's magnitude, and 1 to 8 are its orientations. */
#define IKRT_CHANNEL_GREY (9U)
#define IKRT_CHANNEL_LBP (10U)
#define IKRT_LBP_BINS (59U)

#define IKRT_FINE (0U)
#define IKRT_COARSE (1U)

/* Rows are padded to whole vectors on every core, so that one workspace size serves all builds. */
#define IKRT_ROW_ALIGNMENT (32U)

typedef struct {
    uint16_t *ring;     /* [rows + 1][planes][pitch] */
    uint32_t pitch;
    uint32_t row_size;  /* planes * pitch, and room for a vector to run over */
    uint32_t columns;   /* of a window, in cells of this grid */
    uint32_t rows;
    uint32_t first_plane;
    uint32_t per_block; /* cells along the side of a block */
    uint32_t top;       /* the oldest row of the ring: the window's top edge */
} ikrt_grid;

typedef struct {
    const uint8_t *descriptor;
    const uint8_t *shapes;
    const uint8_t *features;
    ikrt_grid grids[2]; /* fine and coarse */
    uint32_t blocks; /* in a band */
    uint32_t side;   /* of a block, in pixels */
    uint16_t *sums;  /* one row of cells, as the channel kernels write it; or an enlarged row */
    uint8_t *band;   /* [side + 2][stride] pixels, with a border of one all round */
    uint32_t stride;
} ikrt_planes;

/* Where a rectangle's corners are for the leftmost window. */
typedef struct {
    const uint16_t *above;
    const uint16_t *below;
    uint32_t width; /* 0: there is no such rectangle */
} ikrt_rectangle;

/* Lays out the planes for bands of `blocks` blocks, and returns how many uint16 they take. With a
 * NULL workspace it only measures.
 */
uint32_t ikrt_planes_start(ikrt_planes *planes, const uint8_t *descriptor, uint32_t blocks,
                           uint16_t *workspace);

/* Adds the band of pixels to the planes, which moves the window down by one block. */
void ikrt_planes_push(ikrt_planes *planes, const ikrt_channels *linked);

IKRT_INLINE uint32_t ikrt_round_up(uint32_t value, uint32_t multiple)
{
    return ((value + multiple - 1U) / multiple) * multiple;
}

/* The nearest of 0 to `last`. */
IKRT_INLINE uint32_t ikrt_clamp(int32_t value, uint32_t last)
{
    const uint32_t positive = (value < 0) ? 0U : (uint32_t)value;
    return (positive > last) ? last : positive;
}

/* Row y of the window, from 0 to grid->rows. */
IKRT_INLINE uint16_t *ikrt_grid_row(const ikrt_grid *grid, uint32_t y)
{
    const uint32_t row = grid->top + y;
    return &grid->ring[((row > grid->rows) ? (row - grid->rows - 1U) : row) * grid->row_size];
}

IKRT_INLINE const ikrt_grid *ikrt_grid_of(const ikrt_planes *planes, const uint8_t *record)
{
    const bool coarse = record[0] >= planes->grids[IKRT_COARSE].first_plane;
    return &planes->grids[coarse ? IKRT_COARSE : IKRT_FINE];
}

/* `wrapped` is a constant. It is false for a crop, whose ring starts with its first row. */
IKRT_INLINE ikrt_rectangle ikrt_place(const ikrt_grid *grid, uint32_t column, uint32_t y,
                                      const uint8_t *size, bool wrapped)
{
    ikrt_rectangle rectangle;
    if (wrapped) {
        rectangle.above = &ikrt_grid_row(grid, y)[column];
        rectangle.below = &ikrt_grid_row(grid, y + size[1])[column];
    } else {
        rectangle.above = &grid->ring[(y * grid->row_size) + column];
        rectangle.below = &rectangle.above[size[1] * grid->row_size];
    }
    rectangle.width = size[0];
    return rectangle;
}

/* A neighbour that would leave the window slides back into it. */
IKRT_INLINE ikrt_rectangle ikrt_place_neighbour(const ikrt_grid *grid, uint32_t plane_start,
                                                const uint8_t *record, const uint8_t *neighbour,
                                                bool wrapped)
{
    const uint32_t x =
        ikrt_clamp((int32_t)record[2] + ikrt_read_i8(neighbour), grid->columns - neighbour[2]);
    const uint32_t y =
        ikrt_clamp((int32_t)record[3] + ikrt_read_i8(&neighbour[1]), grid->rows - neighbour[3]);
    return ikrt_place(grid, plane_start + x, y, &neighbour[2], wrapped);
}

IKRT_INLINE uint32_t ikrt_rectangle_sum(const ikrt_rectangle *rectangle, uint32_t offset)
{
    const uint16_t *above = &rectangle->above[offset];
    const uint16_t *below = &rectangle->below[offset];
    const uint32_t right = (uint32_t)below[rectangle->width] - above[rectangle->width];
    return ((right - below[0]) + above[0]) & 0xFFFFU;
}

IKRT_INLINE uint32_t ikrt_scaled_sum(const ikrt_rectangle *rectangle, uint32_t offset,
                                     uint32_t factor)
{
    return (ikrt_rectangle_sum(rectangle, offset) * factor) >> IKRT_FACTOR_BITS;
}

/* A code is a ratio, which compresses like a square root, is bounded, and costs one division. */
IKRT_INLINE uint32_t ikrt_sum_code(uint32_t area, uint32_t contrast)
{
    return (area << 8U) / (area + contrast);
}

/* A difference keeps its sign, around code 128. */
IKRT_INLINE uint32_t ikrt_difference_code(uint32_t area, uint32_t minus, uint32_t contrast)
{
    const int32_t difference = (int32_t)area - (int32_t)minus;
    const uint32_t distance = ikrt_magnitude(difference);
    const uint32_t ratio = (distance << 7U) / (distance + contrast);
    const uint32_t below = 127U - ratio;
    const uint32_t above = 128U + ratio;
    return (difference < 0) ? below : above;
}

#ifdef IKRT_DSP
/* Keeps the bytes of a word that belong to a row of `count` pixels. */
IKRT_INLINE uint32_t ikrt_word_mask(uint32_t count)
{
    return (count >= 4U) ? 0xFFFFFFFFU : (((uint32_t)1U << (8U * count)) - 1U);
}
#endif

#ifdef IKRT_IMAGE_VECTORS
/* From sums over pairs of columns to sums over cells 2 or 4 wide: uint16 or uint32. */
IKRT_INLINE ikrt_v ikrt_pairs_to_cells(ikrt_v pairs, uint32_t side)
{
    return (side == 2U) ? pairs : ikrt_v_dot_i16(ikrt_v_splat_u16(1U), pairs);
}

IKRT_INLINE void ikrt_store_cells(uint16_t *sums, ikrt_v cells, uint32_t side)
{
    if (side == 2U) {
        ikrt_v_store(sums, cells);
    } else {
        ikrt_v_store_narrowed_u32(sums, cells);
    }
}

/* Sums over pairs of columns of `rows` rows: at most 128. */
IKRT_INLINE ikrt_v ikrt_sum_pairs(const uint8_t *pixels, uint32_t stride, uint32_t rows)
{
    ikrt_v sums = ikrt_v_splat_u16(0U);
    for (uint32_t y = 0U; y < rows; y++) {
        sums = ikrt_v_add_i16(sums, ikrt_v_add_pairs_u8(ikrt_v_load(&pixels[(size_t)y * stride])));
    }
    return sums;
}
#endif

#endif
