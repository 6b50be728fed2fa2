/* ikrt runtime: the grey level, summed over cells. */
#include "ikrt_planes.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

void ikrt_channel_grey(const ikrt_cell_row *row)
{
    const uint32_t side = row->side;
    uint32_t cell = 0U;
#ifdef IKRT_IMAGE_VECTORS
    if ((side == 2U) || (side == 4U)) {
        const uint32_t cells = IKRT_V_BYTES / side;
        for (; cell < row->count; cell += cells) {
            const uint8_t *pixels = &row->pixels[row->stride + (cell * side) + 1U];
            const ikrt_v pairs = ikrt_sum_pairs(pixels, row->stride, side);
            ikrt_store_cells(&row->sums[cell], ikrt_pairs_to_cells(pairs, side), side);
        }
    }
#endif
    for (; cell < row->count; cell++) {
        uint32_t sum = 0U;
#ifdef IKRT_DSP
        for (uint32_t x = 0U; x < side; x += 4U) {
            const uint32_t inside = ikrt_word_mask(side - x);
            const uint8_t *pixels = &row->pixels[(cell * side) + x + 1U];
            IKRT_ROLLED
            for (uint32_t y = side; y != 0U; y--) {
                sum = __usada8(ikrt_load_word(&pixels[y * row->stride]) & inside, 0U, sum);
            }
        }
#else
        for (uint32_t y = 1U; y <= side; y++) {
            const uint8_t *pixels = &row->pixels[(y * row->stride) + (cell * side) + 1U];
            for (uint32_t x = 0U; x < side; x++) {
                sum += pixels[x];
            }
        }
#endif
        row->sums[cell] = (uint16_t)sum;
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
