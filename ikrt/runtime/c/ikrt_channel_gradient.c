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
#include "ikrt_bytes.h"
#include "ikrt_image.h"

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

void ikrt_channel_gradient(const ikrt_cell_row *row)
{
    for (uint32_t cell = 0U; cell < row->count; cell++) {
        ikrt_gradient_cell(row, cell);
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
