/* ikrt runtime, internal: channel planes, and the features read from them.
 *
 * Pixels arrive in bands, one block high. Each channel is summed over cells, and the sums go into
 * an integral image, of which a ring keeps one window's height. Entries wrap modulo 65,536: the sum
 * over a rectangle is still exact if it fits, and is the same wherever the plane starts. That is why
 * a crop and a window of a frame give the same features.
 *
 * Gradient and grey planes use the fine grid of cells. LBP has many sparse channels, so it uses
 * the coarse grid of blocks. docs/blob-format.md specifies the fields and the arithmetic.
 */
#ifndef IKRT_PLANES_H
#define IKRT_PLANES_H

#include "ikrt_bytes.h"
#include "ikrt_image.h"

/* Each vector kernel stands beside the plain C that defines its result. */
#if !defined(IKRT_PLAIN_C) && \
    (defined(__AVX2__) || (defined(__aarch64__) && defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)))
#define IKRT_IMAGE_VECTORS
#include "ikrt_vector.h"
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
#define IKRT_AT_SHAPE_COUNT (13U)
#define IKRT_AT_PLANE_COUNT (14U)
#define IKRT_AT_FINE_COUNT (15U)
#define IKRT_AT_CHANNELS (16U)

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

/* Rows are padded to whole vectors on every core, so that one workspace size serves all builds. */
#define IKRT_ROW_ALIGNMENT (32U)

typedef struct {
    uint16_t *ring;     /* [rows + 1][planes][pitch] */
    uint32_t pitch;
    uint32_t row_size;  /* planes * pitch, and room for a vector to run over */
    uint32_t columns;   /* of a window, in cells of this grid */
    uint32_t rows;
    uint32_t per_block; /* cells along the side of a block */
    uint32_t top;       /* the oldest row of the ring: the window's top edge */
} ikrt_grid;

typedef struct {
    const uint8_t *descriptor;
    const uint8_t *shapes;
    const uint8_t *features;
    uint32_t fine_planes;
    ikrt_grid fine;
    ikrt_grid coarse;
    uint32_t blocks; /* in a band */
    uint32_t side;   /* of a block, in pixels */
    uint16_t *sums;  /* one row of cells, as the channel kernels write it */
    uint8_t *band;   /* [side + 2][stride] pixels, with a border of one all round */
    uint32_t stride;
} ikrt_planes;

/* Where a rectangle's corners are for the leftmost window. */
typedef struct {
    const uint16_t *above;
    const uint16_t *below;
    uint32_t width; /* 0: there is no such rectangle */
} ikrt_rectangle;

typedef struct {
    ikrt_rectangle area;
    ikrt_rectangle minus;
    ikrt_rectangle norm;
    uint32_t weight;
    uint32_t gain;
    uint32_t floor;
    uint32_t step; /* entries between neighbouring windows */
} ikrt_feature;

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

IKRT_INLINE void ikrt_write_u32(uint8_t *p, uint32_t value)
{
    p[0] = (uint8_t)value;
    p[1] = (uint8_t)(value >> 8U);
    p[2] = (uint8_t)(value >> 16U);
    p[3] = (uint8_t)(value >> 24U);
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

IKRT_INLINE ikrt_rectangle ikrt_place(const ikrt_grid *grid, uint32_t column, uint32_t y,
                                      const uint8_t *size)
{
    ikrt_rectangle rectangle;
    rectangle.above = &ikrt_grid_row(grid, y)[column];
    rectangle.below = &ikrt_grid_row(grid, y + size[1])[column];
    rectangle.width = size[0];
    return rectangle;
}

/* A neighbour that would leave the window slides back into it. */
IKRT_INLINE ikrt_rectangle ikrt_place_neighbour(const ikrt_grid *grid, uint32_t plane_start,
                                                const uint8_t *record, const uint8_t *neighbour)
{
    ikrt_rectangle rectangle = {NULL, NULL, 0U};
    if (neighbour[2] != 0U) {
        const uint32_t x = ikrt_clamp((int32_t)record[2] + ikrt_read_i8(neighbour),
                                      grid->columns - neighbour[2]);
        const uint32_t y = ikrt_clamp((int32_t)record[3] + ikrt_read_i8(&neighbour[1]),
                                      grid->rows - neighbour[3]);
        rectangle = ikrt_place(grid, plane_start + x, y, &neighbour[2]);
    }
    return rectangle;
}

IKRT_INLINE void ikrt_locate(const ikrt_planes *planes, uint32_t index, ikrt_feature *feature)
{
    const uint8_t *record = &planes->features[index * IKRT_FEATURE_BYTES];
    const uint8_t *shape = &planes->shapes[(uint32_t)record[1] * IKRT_SHAPE_BYTES];
    const ikrt_grid *grid = &planes->fine;
    uint32_t plane = record[0];
    if (plane >= planes->fine_planes) {
        grid = &planes->coarse;
        plane -= planes->fine_planes;
    }
    const uint32_t start = plane * grid->pitch;
    feature->area = ikrt_place(grid, start + record[2], record[3], shape);
    feature->minus = ikrt_place_neighbour(grid, start, record, &shape[IKRT_AT_MINUS]);
    feature->norm = ikrt_place_neighbour(grid, 0U, record, &shape[IKRT_AT_NORM]);
    feature->weight = ikrt_read_u16(&shape[IKRT_AT_MINUS + 4U]);
    feature->gain = ikrt_read_u16(&shape[IKRT_AT_NORM + 4U]);
    feature->floor = ikrt_read_u16(&shape[IKRT_AT_FLOOR]);
    feature->step = grid->per_block;
}

IKRT_INLINE uint32_t ikrt_rectangle_sum(const ikrt_rectangle *rectangle, uint32_t offset)
{
    const uint16_t *above = &rectangle->above[offset];
    const uint16_t *below = &rectangle->below[offset];
    const uint32_t right = (uint32_t)below[rectangle->width] - above[rectangle->width];
    return ((right - below[0]) + above[0]) & 0xFFFFU;
}

/* The code of a feature in the given window of the row: 256 d / (d + n), where d is the area's sum
 * and n follows the contrast around it. The ratio compresses like a square root, is bounded, and
 * costs one division. A difference of two rectangles keeps its sign, around code 128.
 */
IKRT_INLINE uint32_t ikrt_feature_code(const ikrt_feature *feature, uint32_t window)
{
    const uint32_t offset = window * feature->step;
    const uint32_t area = ikrt_rectangle_sum(&feature->area, offset);
    uint32_t contrast = feature->floor;
    uint32_t code;
    if (feature->norm.width != 0U) {
        contrast += (ikrt_rectangle_sum(&feature->norm, offset) * feature->gain) >> IKRT_FACTOR_BITS;
    }
    if (feature->minus.width == 0U) {
        code = (area << 8U) / (area + contrast);
    } else {
        const uint32_t minus = (ikrt_rectangle_sum(&feature->minus, offset) * feature->weight) >> IKRT_FACTOR_BITS;
        const uint32_t distance = ikrt_greatest(area, minus) - ikrt_least(area, minus);
        const uint32_t ratio = (distance << 7U) / (distance + contrast);
        code = 128U + ratio;
        if (area < minus) {
            code = 127U - ratio;
        }
    }
    return code;
}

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

/* Sums for neighbouring windows, as uint32. On the fine grid they are every second entry. */
IKRT_INLINE ikrt_v ikrt_rectangle_sums(const ikrt_rectangle *rectangle, uint32_t window, uint32_t step)
{
    const uint16_t *above = &rectangle->above[window * step];
    const uint16_t *below = &rectangle->below[window * step];
    const uint32_t width = rectangle->width;
    ikrt_v sums;
    if (step == 1U) {
        sums = ikrt_v_sub_i16(
            ikrt_v_add_i16(ikrt_v_load_widened_u16(&below[width]), ikrt_v_load_widened_u16(above)),
            ikrt_v_add_i16(ikrt_v_load_widened_u16(&above[width]), ikrt_v_load_widened_u16(below)));
    } else {
        sums = ikrt_v_sub_i16(ikrt_v_add_i16(ikrt_v_load(&below[width]), ikrt_v_load(above)),
                              ikrt_v_add_i16(ikrt_v_load(&above[width]), ikrt_v_load(below)));
        sums = ikrt_v_and(sums, ikrt_v_splat_i32(0xFFFF));
    }
    return sums;
}

IKRT_INLINE ikrt_v ikrt_times_factor(ikrt_v sums, uint32_t factor)
{
    const ikrt_v product = ikrt_v_mul_i32(sums, ikrt_v_splat_i32((int32_t)factor));
    return ikrt_v_shift_right_u32(product, (int32_t)IKRT_FACTOR_BITS);
}

/* ikrt_feature_code for a vector of windows, as uint32. */
IKRT_INLINE ikrt_v ikrt_feature_codes(const ikrt_feature *feature, uint32_t window)
{
    const ikrt_v area = ikrt_rectangle_sums(&feature->area, window, feature->step);
    ikrt_v contrast = ikrt_v_splat_i32((int32_t)feature->floor);
    ikrt_v codes;
    if (feature->norm.width != 0U) {
        const ikrt_v norm = ikrt_rectangle_sums(&feature->norm, window, feature->step);
        contrast = ikrt_v_add_i32(contrast, ikrt_times_factor(norm, feature->gain));
    }
    if (feature->minus.width == 0U) {
        codes = ikrt_v_divide_i32(ikrt_v_shift_left_i32(area, 8), ikrt_v_add_i32(area, contrast));
    } else {
        const ikrt_v minus = ikrt_rectangle_sums(&feature->minus, window, feature->step);
        const ikrt_v difference = ikrt_v_sub_i32(area, ikrt_times_factor(minus, feature->weight));
        const ikrt_v sign = ikrt_v_shift_right_i32(difference, 31);
        const ikrt_v distance = ikrt_v_sub_i32(ikrt_v_xor(difference, sign), sign);
        const ikrt_v ratio =
            ikrt_v_divide_i32(ikrt_v_shift_left_i32(distance, 7), ikrt_v_add_i32(distance, contrast));
        codes = ikrt_v_add_i32(ikrt_v_xor(ratio, sign), ikrt_v_splat_i32(128));
    }
    return codes;
}
#endif

#endif
