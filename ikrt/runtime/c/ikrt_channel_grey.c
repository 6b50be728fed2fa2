/* ikrt runtime: the grey level, summed over cells. */
#include "ikrt_image.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

void ikrt_channel_grey(const ikrt_cell_row *row)
{
    const uint32_t side = row->side;
    for (uint32_t cell = 0U; cell < row->count; cell++) {
        uint32_t sum = 0U;
        for (uint32_t y = 1U; y <= side; y++) {
            const uint8_t *pixels = &row->pixels[(y * row->stride) + (cell * side) + 1U];
            for (uint32_t x = 0U; x < side; x++) {
                sum += pixels[x];
            }
        }
        row->sums[cell] = (uint16_t)sum;
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
