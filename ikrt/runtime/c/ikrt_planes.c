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
    planes->grids[IKRT_FINE].first_plane = 0U;
    planes->grids[IKRT_COARSE].first_plane = fine;
    planes->blocks = blocks;
    planes->side = block * descriptor[IKRT_AT_CELL];
    planes->stride = ikrt_round_up(blocks * planes->side, IKRT_ROW_ALIGNMENT) + IKRT_ROW_ALIGNMENT;

    const uint32_t fine_sums = IKRT_CHANNEL_GREY * ((blocks * block) + IKRT_ROW_ALIGNMENT);
    const uint32_t coarse_sums =
        (count > fine) ? ((IKRT_LBP_BINS * blocks) + IKRT_ROW_ALIGNMENT) : 0U;
    const uint32_t at_coarse =
        ikrt_grid_start(&planes->grids[IKRT_FINE], descriptor, block, blocks, fine);
    const uint32_t at_sums = at_coarse + ikrt_grid_start(&planes->grids[IKRT_COARSE], descriptor,
                                                         1U, blocks, count - fine);
    const uint32_t enlarging =
        (descriptor[IKRT_AT_ZOOM] == 2U) ? (2U * ikrt_read_u16(&descriptor[IKRT_AT_WIDTH])) : 0U;
    const uint32_t at_band =
        at_sums + ikrt_greatest(ikrt_greatest(fine_sums, coarse_sums), enlarging);
    if (workspace != NULL) {
        planes->grids[IKRT_FINE].ring = workspace;
        planes->grids[IKRT_COARSE].ring = &workspace[at_coarse];
        planes->sums = &workspace[at_sums];
        planes->band = (uint8_t *)&workspace[at_band];
        for (uint32_t i = 0U; i < planes->grids[IKRT_FINE].row_size; i++) {
            planes->grids[IKRT_FINE].ring[i] = 0U;
        }
        for (uint32_t i = 0U; i < planes->grids[IKRT_COARSE].row_size; i++) {
            planes->grids[IKRT_COARSE].ring[i] = 0U;
        }
    }
    return at_band + (((planes->side + 2U) * planes->stride) / 2U);
}

/* Where the next row of the integral images goes: over the oldest. */
typedef struct {
    const uint16_t *above;
    uint16_t *below;
} ikrt_edge;

IKRT_INLINE ikrt_edge ikrt_grid_advance(ikrt_grid *grid)
{
    const ikrt_edge edge = {ikrt_grid_row(grid, grid->rows), ikrt_grid_row(grid, 0U)};
    grid->top = (grid->top == grid->rows) ? 0U : (grid->top + 1U);
    return edge;
}

/* Writes one plane's part of the edge from its channel's sums, and moves on to the next plane. */
IKRT_INLINE void ikrt_extend(ikrt_edge *edge, const uint16_t *sums, uint32_t count, uint32_t shift)
{
    const uint16_t *above = &edge->above[1];
    uint16_t *below = &edge->below[1];
    edge->below[0] = 0U;
    edge->above = &above[count];
    edge->below = &below[count];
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
    const uint32_t fine = descriptor[IKRT_AT_FINE_COUNT];
    const uint32_t count = descriptor[IKRT_AT_PLANE_COUNT];
    ikrt_cell_row cells;
    cells.stride = planes->stride;
    cells.sums = planes->sums;

    cells.side = descriptor[IKRT_AT_CELL];
    cells.count = planes->blocks * planes->grids[IKRT_FINE].per_block;
    cells.pitch = cells.count + IKRT_ROW_ALIGNMENT;
    for (uint32_t y = 0U; y < planes->side; y += cells.side) {
        cells.pixels = &planes->band[y * cells.stride];
        ikrt_edge edge = ikrt_grid_advance(&planes->grids[IKRT_FINE]);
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
            ikrt_extend(&edge, &cells.sums[row * cells.pitch], cells.count,
                        descriptor[IKRT_AT_SHIFT]);
        }
    }

    if (count > fine) {
        cells.pixels = planes->band;
        cells.side = planes->side;
        cells.count = planes->blocks;
        cells.pitch = cells.count;
        linked->lbp(&cells);
        ikrt_edge edge = ikrt_grid_advance(&planes->grids[IKRT_COARSE]);
        for (uint32_t plane = fine; plane < count; plane++) {
            const uint32_t row = channels[plane] - IKRT_CHANNEL_LBP;
            ikrt_extend(&edge, &cells.sums[row * cells.pitch], cells.count, 0U);
        }
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
