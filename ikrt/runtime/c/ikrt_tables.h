/* ikrt runtime: from codes to scores, and from scores to a class. */
#ifndef IKRT_TABLES_H
#define IKRT_TABLES_H

#include "ikrt_bytes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns bias plus the terms of `count` features.
 *
 * tables  in  [count] tables of that layout, at any alignment
 * codes   in  [count]; every value is valid
 */
int32_t ikrt_sum_const16(const uint8_t *tables, const uint8_t *codes, uint32_t count, int32_t bias);
int32_t ikrt_sum_linear16(const uint8_t *tables, const uint8_t *codes, uint32_t count,
                          int32_t bias);
int32_t ikrt_sum_wide(const uint8_t *tables, const uint16_t *codes, uint32_t count, int32_t bias,
                      uint32_t segment_bits);

/* Whether a model uses one of some alternatives: a constant, unless it and another are linked. */
IKRT_INLINE bool ikrt_uses(const ikrt_model *model, uint32_t links, uint32_t part, uint32_t among)
{
    return ((links & among) == part) || ((links & part & model->uses) != 0U);
}

IKRT_INLINE bool ikrt_is_wide(const ikrt_model *model, uint32_t links)
{
    const uint32_t layouts = IKRT_LINK_CONST16 | IKRT_LINK_LINEAR16 | IKRT_LINK_WIDE;
    return ikrt_uses(model, links, IKRT_LINK_WIDE, layouts);
}

/* Scores one sample.
 *
 * links   in   as given to ikrt_open
 * codes   in   [n_features] uint8_t, or uint16_t in the wide layout
 * scores  out  [n_outputs], in score units
 */
IKRT_INLINE void ikrt_score(const ikrt_model *model, uint32_t links, const void *codes,
                            int32_t *scores)
{
    const uint32_t count = model->n_features;
    const uint32_t step = count * ikrt_table_bytes(model->layout, model->segment_bits);
    const uint32_t narrow = IKRT_LINK_CONST16 | IKRT_LINK_LINEAR16;
    IKRT_ROLLED
    for (uint32_t output = 0U; output < model->n_outputs; output++) {
        const uint8_t *tables = &model->tables[output * step];
        const int32_t bias = ikrt_read_i32(&model->bias[4U * output]);
        if (ikrt_is_wide(model, links)) {
            scores[output] =
                ikrt_sum_wide(tables, (const uint16_t *)codes, count, bias, model->segment_bits);
        } else if (ikrt_uses(model, links, IKRT_LINK_LINEAR16, narrow)) {
            scores[output] = ikrt_sum_linear16(tables, (const uint8_t *)codes, count, bias);
        } else {
            scores[output] = ikrt_sum_const16(tables, (const uint8_t *)codes, count, bias);
        }
    }
}

/* Returns the index of the winning class. With one output, that is 1 if the score is above the
 * threshold and 0 if not. With more it is the first of the highest scores.
 *
 * scores     in  [n_outputs], in score units
 * threshold  in  score units
 */
IKRT_INLINE int32_t ikrt_decide(const int32_t *scores, uint32_t n_outputs, int32_t threshold)
{
    uint32_t best = 0U;
    if ((n_outputs == 1U) && (scores[0] > threshold)) {
        best = 1U;
    }
    IKRT_ROLLED
    for (uint32_t output = 1U; output < n_outputs; output++) {
        if (scores[output] > scores[best]) {
            best = output;
        }
    }
    return (int32_t)best;
}

#ifdef __cplusplus
}
#endif

#endif
