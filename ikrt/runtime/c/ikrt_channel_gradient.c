/* ikrt runtime: the gradient's magnitude and its eight unsigned orientations, summed over cells.
 *
 * The orientations are the vectors (1,0) (2,1) (1,1) (1,2) (0,1) and their mirror images. A gradient
 * is the sum of whole multiples of the two next to it, so soft binning needs no angle, division or
 * root. With a >= b its absolute components, the multiples are
 *
 *     axis = max(a - 2b, 0)    between = min(b, a - b)    diagonal = max(2b - a, 0)
 *
 * and weights of 1, 2 and 1.5 stand for the vectors' lengths.
 */
#include "ikrt_planes.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

/* Adds a gradient to three neighbouring bins. */
IKRT_INLINE void ikrt_vote(uint32_t larger, uint32_t smaller, uint32_t *axis, uint32_t *between,
                           uint32_t *diagonal)
{
    const uint32_t excess = larger - smaller;
    if (excess >= smaller) {
        *axis += excess - smaller;
        *between += smaller;
    } else {
        *between += excess;
        *diagonal += smaller - excess;
    }
}

static void ikrt_gradient_cell(const ikrt_cell_row *row, uint32_t cell)
{
    const uint32_t side = row->side;
    const uint32_t stride = row->stride;
    const uint8_t *above = &row->pixels[cell * side];
    /* 0 to 90 degrees where the components agree in sign, and 180 to 90 where they don't. */
    uint32_t bins[2][5];
    for (uint32_t i = 0U; i < 5U; i++) {
        bins[0][i] = 0U;
        bins[1][i] = 0U;
    }
    for (uint32_t y = 0U; y < side; y++) {
        const uint8_t *middle = &above[stride];
        const uint8_t *below = &middle[stride];
        for (uint32_t x = 0U; x < side; x++) {
            const int32_t dx = (int32_t)middle[x + 2U] - (int32_t)middle[x];
            const int32_t dy = (int32_t)below[x + 1U] - (int32_t)above[x + 1U];
            const uint32_t across = (uint32_t)((dx < 0) ? -dx : dx);
            const uint32_t down = (uint32_t)((dy < 0) ? -dy : dy);
            uint32_t *half = bins[((uint32_t)dx ^ (uint32_t)dy) >> 31U];
            if (across >= down) {
                ikrt_vote(across, down, &half[0], &half[1], &half[2]);
            } else {
                ikrt_vote(down, across, &half[4], &half[3], &half[2]);
            }
        }
        above = middle;
    }

    const uint32_t weighted[8] = {
        bins[0][0] + bins[1][0], 2U * bins[0][1], bins[0][2] + (bins[0][2] >> 1U), 2U * bins[0][3],
        bins[0][4] + bins[1][4], 2U * bins[1][3], bins[1][2] + (bins[1][2] >> 1U), 2U * bins[1][1]};
    uint16_t *sums = &row->sums[cell];
    uint32_t magnitude = 0U;
    for (uint32_t i = 0U; i < 8U; i++) {
        sums[(i + 1U) * row->pitch] = (uint16_t)weighted[i];
        magnitude += weighted[i];
    }
    sums[0] = (uint16_t)magnitude;
}

#ifdef IKRT_IMAGE_VECTORS
IKRT_INLINE ikrt_v ikrt_gather(ikrt_v sums, ikrt_v pixels)
{
    return ikrt_v_add_i16(sums, ikrt_v_add_pairs_u8(pixels));
}

/* The cells that one vector of pixels covers. They must be 2 or 4 pixels a side. */
IKRT_INLINE void ikrt_gradient_vector(const ikrt_cell_row *row, uint32_t cell, uint32_t side)
{
    const uint8_t *above = &row->pixels[cell * side];
    ikrt_v bins[8];
    for (uint32_t i = 0U; i < 8U; i++) {
        bins[i] = ikrt_v_splat_u16(0U);
    }
    for (uint32_t y = 0U; y < side; y++) {
        const uint8_t *middle = &above[row->stride];
        const ikrt_v left = ikrt_v_load(middle);
        const ikrt_v right = ikrt_v_load(&middle[2]);
        const ikrt_v top = ikrt_v_load(&above[1]);
        const ikrt_v bottom = ikrt_v_load(&middle[row->stride + 1U]);
        const ikrt_v leftward = ikrt_v_excess_u8(left, right);
        const ikrt_v upward = ikrt_v_excess_u8(top, bottom);
        const ikrt_v across = ikrt_v_or(leftward, ikrt_v_excess_u8(right, left));
        const ikrt_v down = ikrt_v_or(upward, ikrt_v_excess_u8(bottom, top));
        const ikrt_v opposed = ikrt_v_xor(ikrt_v_is_zero_u8(leftward), ikrt_v_is_zero_u8(upward));
        const ikrt_v smaller = ikrt_v_min_u8(across, down);
        const ikrt_v flat = ikrt_v_sub_u8(across, smaller); /* one of these two is 0 */
        const ikrt_v steep = ikrt_v_sub_u8(down, smaller);
        const ikrt_v slanted[3] = {ikrt_v_min_u8(flat, smaller),
                                   ikrt_v_excess_u8(smaller, ikrt_v_or(flat, steep)),
                                   ikrt_v_min_u8(steep, smaller)};
        bins[0] = ikrt_gather(bins[0], ikrt_v_excess_u8(flat, smaller));
        bins[4] = ikrt_gather(bins[4], ikrt_v_excess_u8(steep, smaller));
        for (uint32_t i = 0U; i < 3U; i++) {
            const ikrt_v mirrored = ikrt_v_and(slanted[i], opposed);
            bins[1U + i] = ikrt_gather(bins[1U + i], ikrt_v_xor(slanted[i], mirrored));
            bins[7U - i] = ikrt_gather(bins[7U - i], mirrored);
        }
        above = middle;
    }

    ikrt_v magnitude = ikrt_v_splat_u16(0U);
    for (uint32_t i = 0U; i < 8U; i++) {
        ikrt_v sums = ikrt_pairs_to_cells(bins[i], side);
        if ((i & 3U) != 0U) {
            sums = ikrt_v_add_i16(sums, ((i & 1U) != 0U) ? sums : ikrt_v_shift_right_u16(sums, 1));
        }
        magnitude = ikrt_v_add_i16(magnitude, sums);
        ikrt_store_cells(&row->sums[((i + 1U) * row->pitch) + cell], sums, side);
    }
    ikrt_store_cells(&row->sums[cell], magnitude, side);
}
#endif

void ikrt_channel_gradient(const ikrt_cell_row *row)
{
    uint32_t cell = 0U;
#ifdef IKRT_IMAGE_VECTORS
    for (; (row->side == 4U) && (cell < row->count); cell += IKRT_V_BYTES / 4U) {
        ikrt_gradient_vector(row, cell, 4U);
    }
    for (; (row->side == 2U) && (cell < row->count); cell += IKRT_V_BYTES / 2U) {
        ikrt_gradient_vector(row, cell, 2U);
    }
#endif
    for (; cell < row->count; cell++) {
        ikrt_gradient_cell(row, cell);
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
