/* ikrt runtime: fills the channel planes, one band of pixels at a time. */
#include "ikrt_planes.h"

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

static uint32_t ikrt_grid_start(ikrt_grid *grid, const uint8_t *descriptor, uint32_t per_block,
                                uint32_t blocks, uint32_t planes)
{
    grid->pitch = (blocks * per_block) + 1U;
    grid->row_size = (planes * grid->pitch) + (IKRT_ROW_ALIGNMENT / 2U);
    grid->columns = descriptor[IKRT_AT_COLUMNS] * per_block;
    grid->rows = descriptor[IKRT_AT_ROWS] * per_block;
    grid->per_block = per_block;
    grid->top = 1U;
    return (grid->rows + 1U) * grid->row_size;
}

uint32_t ikrt_planes_start(ikrt_planes *planes, const uint8_t *descriptor, uint32_t blocks,
                           uint16_t *workspace)
{
    const uint32_t count = descriptor[IKRT_AT_PLANE_COUNT];
    const uint32_t fine = descriptor[IKRT_AT_FINE_COUNT];
    const uint32_t block = descriptor[IKRT_AT_BLOCK];
    planes->descriptor = descriptor;
    planes->shapes = &descriptor[IKRT_AT_CHANNELS + count];
    planes->features = &planes->shapes[descriptor[IKRT_AT_SHAPE_COUNT] * IKRT_SHAPE_BYTES];
    planes->fine_planes = fine;
    planes->blocks = blocks;
    planes->side = block * descriptor[IKRT_AT_CELL];
    planes->stride = ikrt_round_up(blocks * planes->side, IKRT_ROW_ALIGNMENT) + IKRT_ROW_ALIGNMENT;

    const uint32_t fine_sums = IKRT_CHANNEL_GREY * ((blocks * block) + IKRT_ROW_ALIGNMENT);
    const uint32_t coarse_sums = (count > fine) ? ((IKRT_LBP_BINS * blocks) + IKRT_ROW_ALIGNMENT) : 0U;
    const uint32_t at_coarse = ikrt_grid_start(&planes->fine, descriptor, block, blocks, fine);
    const uint32_t at_sums =
        at_coarse + ikrt_grid_start(&planes->coarse, descriptor, 1U, blocks, count - fine);
    const uint32_t at_band = at_sums + ((fine_sums > coarse_sums) ? fine_sums : coarse_sums);
    if (workspace != NULL) {
        planes->fine.ring = workspace;
        planes->coarse.ring = &workspace[at_coarse];
        planes->sums = &workspace[at_sums];
        planes->band = (uint8_t *)&workspace[at_band];
        for (uint32_t i = 0U; i < planes->fine.row_size; i++) {
            planes->fine.ring[i] = 0U;
        }
        for (uint32_t i = 0U; i < planes->coarse.row_size; i++) {
            planes->coarse.ring[i] = 0U;
        }
    }
    return at_band + (((planes->side + 2U) * planes->stride) / 2U);
}

/* The oldest row of the ring becomes the window's bottom edge, still to be written. */
IKRT_INLINE void ikrt_grid_advance(ikrt_grid *grid)
{
    grid->top = (grid->top == grid->rows) ? 0U : (grid->top + 1U);
}

/* Writes one plane's bottom edge, from one channel of the kernel's sums. */
IKRT_INLINE void ikrt_extend(const ikrt_grid *grid, uint32_t plane, const ikrt_cell_row *cells,
                             uint32_t channel, uint32_t shift)
{
    const uint16_t *sums = &cells->sums[channel * cells->pitch];
    const uint16_t *above = &ikrt_grid_row(grid, grid->rows - 1U)[(plane * grid->pitch) + 1U];
    uint16_t *edge = &ikrt_grid_row(grid, grid->rows)[plane * grid->pitch];
    uint16_t *below = &edge[1];
    const uint32_t count = cells->count;
    edge[0] = 0U;
#ifdef IKRT_IMAGE_VECTORS
    /* The last vector runs over into later planes, which are written after this one. */
    ikrt_v carry = ikrt_v_splat_u16(0U);
    for (uint32_t x = 0U; x < count; x += IKRT_V_BYTES / 2U) {
        const ikrt_v scaled = ikrt_v_shift_right_u16(ikrt_v_load(&sums[x]), (int32_t)shift);
        const ikrt_v run = ikrt_v_running_sum_u16(scaled, &carry);
        ikrt_v_store(&below[x], ikrt_v_add_i16(ikrt_v_load(&above[x]), run));
    }
#else
    uint32_t run = 0U;
    for (uint32_t x = 0U; x < count; x++) {
        run += (uint32_t)sums[x] >> shift;
        below[x] = (uint16_t)(above[x] + run);
    }
#endif
}

void ikrt_planes_push(ikrt_planes *planes, const ikrt_channels *linked)
{
    const uint8_t *descriptor = planes->descriptor;
    const uint8_t *channels = &descriptor[IKRT_AT_CHANNELS];
    const uint32_t fine = planes->fine_planes;
    const uint32_t count = descriptor[IKRT_AT_PLANE_COUNT];
    ikrt_cell_row cells;
    cells.stride = planes->stride;
    cells.sums = planes->sums;

    cells.side = descriptor[IKRT_AT_CELL];
    cells.count = planes->blocks * planes->fine.per_block;
    cells.pitch = cells.count + IKRT_ROW_ALIGNMENT;
    for (uint32_t y = 0U; y < planes->side; y += cells.side) {
        cells.pixels = &planes->band[y * cells.stride];
        ikrt_grid_advance(&planes->fine);
        for (uint32_t plane = 0U; plane < fine; plane++) {
            uint32_t row = channels[plane];
            if (row == IKRT_CHANNEL_GREY) {
                linked->grey(&cells);
                row = 0U;
            } else if (plane == 0U) {
                linked->gradient(&cells);
            } else {
                /* the gradient's kernel has written all of its channels */
            }
            ikrt_extend(&planes->fine, plane, &cells, row, descriptor[IKRT_AT_SHIFT]);
        }
    }

    if (count > fine) {
        cells.pixels = planes->band;
        cells.side = planes->side;
        cells.count = planes->blocks;
        cells.pitch = cells.count;
        linked->lbp(&cells);
        ikrt_grid_advance(&planes->coarse);
        for (uint32_t plane = fine; plane < count; plane++) {
            ikrt_extend(&planes->coarse, plane - fine, &cells, channels[plane] - IKRT_CHANNEL_LBP, 0U);
        }
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
