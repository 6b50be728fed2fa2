/* ikrt runtime: scores a row of neighbouring windows.
 *
 * Gates are small additive models of their own, each of which rejects most of what reaches it. A
 * window that passes them all gets the score of the full tables. The loop over features is the
 * outer one, so that a feature is located once for all the windows still in the running.
 */
#include "ikrt_scan.h"

/* Windows are handled in groups of neighbours: as many as a vector holds, or one. */
#ifdef IKRT_IMAGE_VECTORS
#define IKRT_GROUP (IKRT_V_BYTES / 4U)
#define IKRT_BATCH (256U) /* windows scored together */
#else
#define IKRT_GROUP (1U)
#define IKRT_BATCH (64U)
#endif

typedef struct {
    ikrt_rectangle area;
    ikrt_rectangle minus;
    ikrt_rectangle norm;
    uint32_t weight;
    uint32_t gain;
    uint32_t floor;
    uint32_t step; /* entries between neighbouring windows */
} ikrt_feature;

typedef struct {
    uint32_t first;              /* the batch's first window in the row */
    uint32_t groups;             /* how many still hold a live window */
    uint8_t starts[IKRT_BATCH];  /* the first window of each such group */
    bool live[IKRT_BATCH];
    int32_t sums[IKRT_BATCH];
} ikrt_batch;

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

IKRT_INLINE void ikrt_locate(const ikrt_planes *planes, uint32_t index, ikrt_feature *feature)
{
    const uint8_t *record = &planes->features[index * IKRT_FEATURE_BYTES];
    const uint8_t *shape = &planes->shapes[(uint32_t)record[1] * IKRT_SHAPE_BYTES];
    const ikrt_grid *grid = ikrt_grid_of(planes, record);
    const uint32_t start = (record[0] - grid->first_plane) * grid->pitch;
    const ikrt_rectangle none = {NULL, NULL, 0U};
    feature->area = ikrt_place(grid, start + record[2], record[3], shape, true);
    feature->minus = none;
    feature->norm = none;
    if (shape[IKRT_AT_MINUS + 2U] != 0U) {
        feature->minus = ikrt_place_neighbour(grid, start, record, &shape[IKRT_AT_MINUS], true);
    }
    if (shape[IKRT_AT_NORM + 2U] != 0U) {
        feature->norm = ikrt_place_neighbour(grid, 0U, record, &shape[IKRT_AT_NORM], true);
    }
    feature->weight = ikrt_read_u16(&shape[IKRT_AT_MINUS + 4U]);
    feature->gain = ikrt_read_u16(&shape[IKRT_AT_NORM + 4U]);
    feature->floor = ikrt_read_u16(&shape[IKRT_AT_FLOOR]);
    feature->step = grid->per_block;
}

IKRT_INLINE uint32_t ikrt_feature_code(const ikrt_feature *feature, uint32_t window)
{
    const uint32_t offset = window * feature->step;
    const uint32_t area = ikrt_rectangle_sum(&feature->area, offset);
    uint32_t contrast = feature->floor;
    if (feature->norm.width != 0U) {
        contrast += ikrt_scaled_sum(&feature->norm, offset, feature->gain);
    }
    return (feature->minus.width == 0U)
               ? ikrt_sum_code(area, contrast)
               : ikrt_difference_code(
                     area, ikrt_scaled_sum(&feature->minus, offset, feature->weight), contrast);
}

#ifdef IKRT_IMAGE_VECTORS
/* Sums for neighbouring windows, as uint32. On the fine grid they are every second entry. */
IKRT_INLINE ikrt_v ikrt_rectangle_sums(const ikrt_rectangle *rectangle, uint32_t window,
                                       uint32_t step)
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

/* ikrt_feature_code for a vector of windows. */
IKRT_INLINE ikrt_v ikrt_feature_codes(const ikrt_feature *feature, uint32_t window, uint32_t step,
                                      bool has_norm, bool has_minus)
{
    const ikrt_v area = ikrt_rectangle_sums(&feature->area, window, step);
    ikrt_v contrast = ikrt_v_splat_i32((int32_t)feature->floor);
    ikrt_v codes;
    if (has_norm) {
        const ikrt_v norm = ikrt_rectangle_sums(&feature->norm, window, step);
        contrast = ikrt_v_add_i32(contrast, ikrt_times_factor(norm, feature->gain));
    }
    if (has_minus) {
        const ikrt_v minus = ikrt_rectangle_sums(&feature->minus, window, step);
        const ikrt_v difference = ikrt_v_sub_i32(area, ikrt_times_factor(minus, feature->weight));
        const ikrt_v sign = ikrt_v_shift_right_i32(difference, 31);
        const ikrt_v distance = ikrt_v_sub_i32(ikrt_v_xor(difference, sign), sign);
        const ikrt_v ratio = ikrt_v_divide_i32(ikrt_v_shift_left_i32(distance, 7),
                                               ikrt_v_add_i32(distance, contrast));
        codes = ikrt_v_add_i32(ikrt_v_xor(ratio, sign), ikrt_v_splat_i32(128));
    } else {
        codes = ikrt_v_divide_i32(ikrt_v_shift_left_i32(area, 8), ikrt_v_add_i32(area, contrast));
    }
    return codes;
}

/* A code's high nibble goes to its lane's top byte, so that the entry comes out signed. */
IKRT_INLINE ikrt_v ikrt_entries(const uint8_t *table, ikrt_v codes)
{
    const ikrt_v index = ikrt_v_shift_left_i32(ikrt_v_shift_right_u32(codes, 4), 24);
    return ikrt_v_shift_right_i32(ikrt_v_lookup_u8(ikrt_v_load_table(table), index), 24);
}

IKRT_INLINE void ikrt_add_groups(const ikrt_feature *feature, const uint8_t *table, bool linear,
                                 ikrt_batch *batch, uint32_t step, bool has_norm, bool has_minus)
{
    const uint32_t groups = batch->groups;
    const uint32_t first = batch->first;
    for (uint32_t group = 0U; group < groups; group++) {
        const uint32_t window = batch->starts[group];
        const ikrt_v codes = ikrt_feature_codes(feature, first + window, step, has_norm, has_minus);
        int32_t *sums = &batch->sums[window];
        ikrt_v terms = ikrt_entries(table, codes);
        if (linear) {
            const ikrt_v rise = ikrt_v_sub_i32(ikrt_entries(&table[1], codes), terms);
            const ikrt_v along = ikrt_v_and(codes, ikrt_v_splat_i32(15));
            terms = ikrt_v_add_i32(ikrt_v_shift_left_i32(terms, 4), ikrt_v_dot_i16(along, rise));
        }
        ikrt_v_store(sums, ikrt_v_add_i32(ikrt_v_load(sums), terms));
    }
}
#endif

/* Adds one feature's term to every live window. `layout` is a constant. */
IKRT_INLINE void ikrt_add_terms(const ikrt_planes *planes, uint32_t index, const uint8_t *table,
                                uint32_t layout, uint32_t segment_bits, ikrt_batch *batch)
{
    const uint32_t first = batch->first;
    uint32_t singly = batch->groups * IKRT_GROUP; /* windows that no vector kernel has taken */
    ikrt_feature feature;
    ikrt_locate(planes, index, &feature);
#ifdef IKRT_IMAGE_VECTORS
    if (layout != IKRT_WIDE) { /* the usual kinds of feature each get a loop without branches */
        const bool linear = layout == IKRT_LINEAR16;
        const bool has_minus = feature.minus.width != 0U;
        if (feature.norm.width == 0U) {
            ikrt_add_groups(&feature, table, linear, batch, feature.step, false, has_minus);
        } else if (has_minus) {
            ikrt_add_groups(&feature, table, linear, batch, 2U, true, true);
        } else {
            ikrt_add_groups(&feature, table, linear, batch, 2U, true, false);
        }
        singly = 0U;
    }
#endif
    for (uint32_t i = 0U; i < singly; i++) {
        const uint32_t window = batch->starts[i / IKRT_GROUP] + (i % IKRT_GROUP);
        const uint32_t code = ikrt_feature_code(&feature, first + window);
        if (layout == IKRT_CONST16) {
            batch->sums[window] += ikrt_const16_term(table, code);
        } else if (layout == IKRT_LINEAR16) {
            batch->sums[window] += ikrt_linear16_term(table, code);
        } else {
            batch->sums[window] += ikrt_wide_term(table, code << 8U, segment_bits);
        }
    }
}

static void ikrt_add_const16(const ikrt_planes *planes, uint32_t index, const uint8_t *table,
                             ikrt_batch *batch)
{
    ikrt_add_terms(planes, index, table, IKRT_CONST16, 4U, batch);
}

/* Ends a gate: windows at or below its threshold drop out, and the rest start again from 0. */
static void ikrt_reject(ikrt_batch *batch, int32_t threshold)
{
    uint32_t kept = 0U;
    for (uint32_t group = 0U; group < batch->groups; group++) {
        const uint32_t first = batch->starts[group];
        bool any = false;
        for (uint32_t window = first; window < (first + IKRT_GROUP); window++) {
            const bool live = batch->live[window] && (batch->sums[window] > threshold);
            batch->live[window] = live;
            batch->sums[window] = 0;
            any = any || live;
        }
        batch->starts[kept] = (uint8_t)first;
        kept += any ? 1U : 0U;
    }
    batch->groups = kept;
}

static void ikrt_score_batch(const ikrt_planes *planes, const ikrt_model *model, ikrt_batch *batch)
{
    const uint32_t gates = model->scanner[IKRT_AT_GATE_COUNT];
    const uint8_t *next = &model->scanner[IKRT_AT_GATES];
    for (uint32_t gate = 0U; (gate < gates) && (batch->groups != 0U); gate++) {
        const uint32_t count = ikrt_read_u16(next);
        const int32_t threshold = ikrt_read_i32(&next[2]);
        next = &next[IKRT_GATE_HEADER_BYTES];
        for (uint32_t i = 0U; i < count; i++) {
            ikrt_add_const16(planes, ikrt_read_u16(next), &next[2], batch);
            next = &next[IKRT_GATE_ENTRY_BYTES];
        }
        ikrt_reject(batch, threshold);
    }

    const uint32_t table_bytes = ikrt_table_bytes(model->layout, model->segment_bits);
    const uint32_t features = (batch->groups != 0U) ? model->n_features : 0U;
    for (uint32_t i = 0U; i < features; i++) {
        const uint8_t *table = &model->tables[i * table_bytes];
        if (model->layout == IKRT_CONST16) {
            ikrt_add_const16(planes, i, table, batch);
        } else if (model->layout == IKRT_LINEAR16) {
            ikrt_add_terms(planes, i, table, IKRT_LINEAR16, 4U, batch);
        } else {
            ikrt_add_terms(planes, i, table, IKRT_WIDE, model->segment_bits, batch);
        }
    }
}

void ikrt_scan_row(const ikrt_planes *planes, const ikrt_model *model, int32_t threshold,
                   const ikrt_window *first, ikrt_hits *hits)
{
    const uint32_t windows = (planes->blocks - planes->grids[IKRT_COARSE].columns) + 1U;
    const int32_t bias = ikrt_read_i32(model->bias);
    ikrt_batch batch;
    for (uint32_t start = 0U; start < windows; start += IKRT_BATCH) {
        const uint32_t count = ikrt_least(windows - start, IKRT_BATCH);
        batch.first = start;
        batch.groups = ikrt_round_up(count, IKRT_GROUP) / IKRT_GROUP;
        for (uint32_t i = 0U; i < (batch.groups * IKRT_GROUP); i++) {
            batch.starts[i / IKRT_GROUP] = (uint8_t)(i - (i % IKRT_GROUP));
            batch.live[i] = i < count;
            batch.sums[i] = 0;
        }
        ikrt_score_batch(planes, model, &batch);
        for (uint32_t i = 0U; (i < count) && (batch.groups != 0U); i++) {
            if (batch.live[i] && ((batch.sums[i] + bias) > threshold)) {
                const ikrt_window window = {first->scale, first->row, first->column + start + i};
                ikrt_hits_add(hits, batch.sums[i] + bias, &window);
            }
        }
    }
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
