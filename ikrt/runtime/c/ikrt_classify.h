/* ikrt runtime: the steps that join an encoder or descriptor to the tables. */
#ifndef IKRT_CLASSIFY_H
#define IKRT_CLASSIFY_H

#include "ikrt_encode.h"

/* Whether a row of bytes is its own codes, so that encoding can be skipped. */
IKRT_INLINE bool ikrt_takes_bytes_as_codes(const ikrt_model *model)
{
    const uint32_t harmless =
        IKRT_LINK_CONST16 | IKRT_LINK_LINEAR16 | IKRT_LINK_IDENTITY | IKRT_LINK_OPEN;
    return ((model->uses & ~harmless) | model->column_bytes) == 0U;
}

/* Turns a descriptor's bytes into the model's codes, in place. */
IKRT_INLINE void ikrt_widen_codes(const ikrt_model *model, uint32_t links, void *codes)
{
    if (ikrt_is_wide(model, links)) {
        IKRT_ROLLED
        for (uint32_t i = model->n_features; i > 0U; i--) {
            const uint32_t byte = ((const uint8_t *)codes)[i - 1U];
            ikrt_store_code(model, links, codes, i - 1U, byte << 8U);
        }
    }
}

/* After an error, leaves nothing that could pass for a score. Returns the status. */
IKRT_INLINE ikrt_status ikrt_void_on_error(ikrt_status status, int32_t *scores, uint32_t n_outputs)
{
    if ((status < IKRT_OK) && (scores != NULL)) {
        IKRT_ROLLED
        for (uint32_t output = 0U; output < n_outputs; output++) {
            scores[output] = IKRT_NO_SCORE;
        }
    }
    return status;
}

/* Writes the class of scores that came with this status, or IKRT_NO_LABEL. Returns the status. */
IKRT_INLINE ikrt_status ikrt_label(ikrt_status status, const int32_t *scores, uint32_t n_outputs,
                                   int32_t threshold, int32_t *label)
{
    ikrt_status result = IKRT_ERR_ARGUMENT;
    if (label != NULL) {
        *label = (status < IKRT_OK) ? IKRT_NO_LABEL : ikrt_decide(scores, n_outputs, threshold);
        result = status;
    }
    return result;
}

/* Returns IKRT_OK if the scores are those expected, and otherwise IKRT_ERR_SELF_TEST. */
IKRT_INLINE ikrt_status ikrt_check_scores(const int32_t *scores, const int32_t *expected,
                                          uint32_t n_outputs)
{
    ikrt_status status = IKRT_OK;
    IKRT_ROLLED
    for (uint32_t output = 0U; output < n_outputs; output++) {
        if (scores[output] != expected[output]) {
            status = IKRT_ERR_SELF_TEST;
        }
    }
    return status;
}

#endif
