/* ikrt runtime: the gradient's magnitude and its eight unsigned orientations, summed over cells.
 *
 * The orientations are the vectors (1,0) (2,1) (1,1) (1,2) (0,1) and their mirror images. A
 * gradient is the sum of whole multiples of the two next to it, so soft binning needs no angle,
 * division or root. With a >= b its absolute components, the multiples are
 *
 *     axis = max(a - 2b, 0)    between = min(b, a - b)    diagonal = max(2b - a, 0)
 *
 * and weights of 1, 2 and 1.5 stand for the vectors' lengths.
 */
#include "ikrt_planes.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

#ifdef IKRT_DSP
/* Sums of the multiples in one cell, four pixels at a time. */
IKRT_INLINE void ikrt_vote_cell(const uint8_t *pixels, uint32_t stride, uint32_t side,
                                uint32_t *bins)
{
    uint32_t all[3] = {0U, 0U, 0U};
    uint32_t mirrored[3] = {0U, 0U, 0U};
    bins[0] = 0U;
    bins[4] = 0U;
    for (uint32_t x = 0U; x < side; x += 4U) {
        const uint32_t inside = ikrt_word_mask(side - x);
        const uint8_t *above = &pixels[x];
        IKRT_ROLLED
        for (uint32_t y = side; y != 0U; y--) {
            const uint8_t *middle = &above[stride];
            const uint32_t left = ikrt_load_word(middle);
            const uint32_t right = ikrt_load_word(&middle[2]);
            const uint32_t top = ikrt_load_word(&above[1]);
            const uint32_t bottom = ikrt_load_word(&middle[stride + 1U]);
            const uint32_t signs = (__uhsub8(right, left) ^ __uhsub8(bottom, top)) & 0x80808080U;
            const uint32_t opposed = (signs << 1U) - (signs >> 7U);
            const uint32_t across = (__uqsub8(left, right) | __uqsub8(right, left)) & inside;
            const uint32_t down = (__uqsub8(top, bottom) | __uqsub8(bottom, top)) & inside;
            const uint32_t flat = __uqsub8(across, down);
            const uint32_t smaller = across - flat;
            const uint32_t steep = down - smaller;
            const uint32_t level = __uqsub8(flat, smaller);
            const uint32_t upright = __uqsub8(steep, smaller);
            const uint32_t slanted[3] = {flat - level, __uqsub8(smaller, flat | steep),
                                         steep - upright};
            bins[0] = __usada8(level, 0U, bins[0]);
            bins[4] = __usada8(upright, 0U, bins[4]);
            for (uint32_t i = 0U; i < 3U; i++) {
                all[i] = __usada8(slanted[i], 0U, all[i]);
                mirrored[i] = __usada8(slanted[i] & opposed, 0U, mirrored[i]);
            }
            above = middle;
        }
    }
    for (uint32_t i = 0U; i < 3U; i++) {
        bins[1U + i] = all[i] - mirrored[i];
        bins[7U - i] = mirrored[i];
    }
}
#else
/* Adds a gradient to three neighbouring bins. */
IKRT_INLINE void ikrt_vote(uint32_t larger, uint32_t smaller, uint32_t *axis, uint32_t *between,
                           uint32_t *diagonal)
{
    const uint32_t excess = larger - smaller;
    const uint32_t shared = ikrt_least(excess, smaller);
    *axis += excess - shared;
    *between += shared;
    *diagonal += smaller - shared;
}

/* Sums of the multiples in one cell. */
IKRT_INLINE void ikrt_vote_cell(const uint8_t *pixels, uint32_t stride, uint32_t side,
                                uint32_t *bins)
{
    const uint8_t *above = pixels;
    for (uint32_t i = 0U; i < 8U; i++) {
        bins[i] = 0U;
    }
    for (uint32_t y = 0U; y < side; y++) {
        const uint8_t *middle = &above[stride];
        const uint8_t *below = &middle[stride];
        for (uint32_t x = 0U; x < side; x++) {
            const int32_t dx = (int32_t)middle[x + 2U] - (int32_t)middle[x];
            const int32_t dy = (int32_t)below[x + 1U] - (int32_t)above[x + 1U];
            const uint32_t across = ikrt_magnitude(dx);
            const uint32_t down = ikrt_magnitude(dy);
            const uint32_t opposed = ((uint32_t)dx ^ (uint32_t)dy) >> 31U;
            uint32_t *diagonal = &bins[2U + (4U * opposed)];
            if (across >= down) {
                ikrt_vote(across, down, &bins[0], &bins[1U + (6U * opposed)], diagonal);
            } else {
                ikrt_vote(down, across, &bins[4], &bins[3U + (2U * opposed)], diagonal);
            }
        }
        above = middle;
    }
}
#endif

IKRT_INLINE void ikrt_store_bins(const ikrt_cell_row *row, uint32_t cell, const uint32_t *bins)
{
    const uint32_t weighted[8] = {bins[0], 2U * bins[1], bins[2] + (bins[2] >> 1U), 2U * bins[3],
                                  bins[4], 2U * bins[5], bins[6] + (bins[6] >> 1U), 2U * bins[7]};
    const uint32_t pitch = row->pitch;
    uint16_t *sums = &row->sums[cell];
    uint32_t magnitude = 0U;
    for (uint32_t i = 0U; i < 8U; i++) {
        sums[(i + 1U) * pitch] = (uint16_t)weighted[i];
        magnitude += weighted[i];
    }
    sums[0] = (uint16_t)magnitude;
}

#ifdef IKRT_IMAGE_VECTORS
IKRT_INLINE ikrt_v ikrt_gather(ikrt_v sums, ikrt_v pixels)
{
    return ikrt_v_add_i16(sums, ikrt_v_add_pairs_u8(pixels));
}

/* Sums of the multiples over pairs of columns, for one vector's width of a row of cells. */
IKRT_INLINE void ikrt_vote_pairs(const uint8_t *pixels, uint32_t stride, uint32_t side,
                                 ikrt_v *bins)
{
    const uint8_t *above = pixels;
    for (uint32_t i = 0U; i < 8U; i++) {
        bins[i] = ikrt_v_splat_u16(0U);
    }
    for (uint32_t y = 0U; y < side; y++) {
        const uint8_t *middle = &above[stride];
        const ikrt_v left = ikrt_v_load(middle);
        const ikrt_v right = ikrt_v_load(&middle[2]);
        const ikrt_v top = ikrt_v_load(&above[1]);
        const ikrt_v bottom = ikrt_v_load(&middle[stride + 1U]);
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
}

/* The cells that one vector covers, if they are 2 or 4 pixels a side. */
IKRT_INLINE void ikrt_gradient_vector(const ikrt_cell_row *row, uint32_t cell, uint32_t side)
{
    ikrt_v bins[8];
    ikrt_vote_pairs(&row->pixels[cell * side], row->stride, side, bins);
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

/* The same for any even side, whose pairs are added up one by one. Returns how many cells. */
static uint32_t ikrt_gradient_even(const ikrt_cell_row *row, uint32_t first)
{
    const uint32_t half = row->side / 2U;
    const uint32_t cells = ikrt_least(IKRT_V_BYTES / row->side, row->count - first);
    ikrt_v vectors[8];
    uint16_t pairs[8][IKRT_V_BYTES / 2U];
    ikrt_vote_pairs(&row->pixels[first * row->side], row->stride, row->side, vectors);
    for (uint32_t i = 0U; i < 8U; i++) {
        ikrt_v_store(pairs[i], vectors[i]);
    }
    for (uint32_t cell = 0U; cell < cells; cell++) {
        uint32_t bins[8];
        for (uint32_t i = 0U; i < 8U; i++) {
            bins[i] = 0U;
            for (uint32_t x = 0U; x < half; x++) {
                bins[i] += pairs[i][(cell * half) + x];
            }
        }
        ikrt_store_bins(row, first + cell, bins);
    }
    return cells;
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
    while (((row->side & 1U) == 0U) && (cell < row->count)) {
        cell += ikrt_gradient_even(row, cell);
    }
#endif
    for (; cell < row->count; cell++) {
        uint32_t bins[8];
        ikrt_vote_cell(&row->pixels[cell * row->side], row->stride, row->side, bins);
        ikrt_store_bins(row, cell, bins);
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
