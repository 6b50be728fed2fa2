/* ikrt runtime: from a raw row to one code for each feature.
 *
 * A feature's record is (knot, scale) for each segment, then the last knot. Its 16-bit code is
 * 4096 j + floor(256 p), where j is the segment and p = (x - knot) * scale in float32, clamped to
 * the segment. An 8-bit code is the high byte of that. No add follows a multiply, so no compiler
 * can fuse the two. The integer functions give the codes of (float)x without floating point.
 */
#ifndef IKRT_ENCODE_H
#define IKRT_ENCODE_H

#include "ikrt_records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The bits of (float)x. */
uint32_t ikrt_float_bits(int32_t x);

/* Both return floor(256 p) if that is under 65,536, and otherwise a number from there to 2^18.
 * Each scale is a float32's bits, as are x and knot. x is greater than knot; distance isn't 0.
 */
uint32_t ikrt_rise_real(uint32_t x, uint32_t knot, uint32_t scale);
uint32_t ikrt_rise_whole(uint32_t distance, uint32_t scale);

/* A knot as a number that compares with x's as the two values do. The bits of negative floats run
 * backwards, so `flip` turns them round whenever x is one.
 */
IKRT_INLINE int32_t ikrt_knot_key(const uint8_t *knot, uint32_t flip)
{
    return ikrt_signed(ikrt_read_u32(knot) ^ flip);
}

/* One step of the search for the last segment that starts at or below x, in bytes of a record. */
IKRT_INLINE uint32_t ikrt_seek_key(const uint8_t *record, uint32_t at, uint32_t step, int32_t key,
                                   uint32_t flip)
{
    return (ikrt_knot_key(&record[at + step], flip) <= key) ? (at + step) : at;
}

/* Puts a rise on top of its segment, which starts `at` bytes into the record. */
IKRT_INLINE uint32_t ikrt_segment_code(const ikrt_pass *pass, uint32_t links, uint32_t at,
                                       uint32_t rise)
{
    uint32_t code = rise;
    if (ikrt_is_kind(pass->tag, links, IKRT_KNOTS) != 0) {
        code = (at * 512U) + ((rise < 4096U) ? rise : 4096U);
    }
    return (code < IKRT_LAST_CODE) ? code : IKRT_LAST_CODE;
}

IKRT_INLINE uint32_t ikrt_code_i32(ikrt_pass *pass, const ikrt_model *model, uint32_t links,
                                   int32_t x)
{
    const uint32_t open = ((links & IKRT_LINK_OPEN) != 0U) ? pass->tag : 0U;
    uint32_t code = 0U;
    if (x < 0) {
        pass->invalid |= model->non_negative;
    }
    if (ikrt_is_kind(pass->tag, links, IKRT_IDENTITY) != 0) {
        if (x < 0) {
            pass->clamped |= open & IKRT_OPEN_BELOW;
        } else if (x < 256) {
            code = (uint32_t)x << 8U;
        } else {
            pass->clamped |= (x > 256) ? (open & IKRT_OPEN_ABOVE) : 0U;
            code = IKRT_LAST_CODE;
        }
    } else {
        const uint8_t *record = pass->record;
        const int32_t whole = ikrt_is_whole(model, links);
        const uint32_t bits = (whole != 0) ? (uint32_t)x : ikrt_float_bits(x);
        const uint32_t flip = ((whole == 0) && (x < 0)) ? ~IKRT_SIGN_BIT : 0U;
        const int32_t key = ikrt_signed(bits ^ flip);
        const int32_t last = ikrt_knot_key(&record[pass->bytes - 4U], flip);
        pass->clamped |= (key < ikrt_knot_key(record, flip)) ? (open & IKRT_OPEN_BELOW) : 0U;
        pass->clamped |= (key > last) ? (open & IKRT_OPEN_ABOVE) : 0U;
        if (ikrt_is_kind(pass->tag, links, IKRT_STEP) != 0) {
            code = (key >= last) ? IKRT_STEP_CODE : 0U;
        } else {
            uint32_t at = 0U;
            uint32_t rise = 0U;
            if (ikrt_is_kind(pass->tag, links, IKRT_KNOTS) != 0) {
                at = ikrt_seek_key(record, at, 64U, key, flip);
                at = ikrt_seek_key(record, at, 32U, key, flip);
                at = ikrt_seek_key(record, at, 16U, key, flip);
                at = ikrt_seek_key(record, at, 8U, key, flip);
            }
            if (key > ikrt_knot_key(&record[at], flip)) {
                const uint32_t knot = ikrt_read_u32(&record[at]);
                const uint32_t scale = ikrt_read_u32(&record[at + 4U]);
                rise = (whole != 0) ? ikrt_rise_whole(bits - knot, scale)
                                    : ikrt_rise_real(bits, knot, scale);
            }
            code = ikrt_segment_code(pass, links, at, rise);
        }
    }
    return code;
}

/* These three encode one row. Inputs that no feature reads aren't looked at.
 *
 * links  in   as given to ikrt_open
 * x      in   [n_inputs] raw values, in the units of the training data
 * codes  out  [n_features] uint8_t, or uint16_t in the wide layout
 *
 * They return IKRT_OK, IKRT_CLAMPED or IKRT_ERR_INPUT.
 */
IKRT_INLINE ikrt_status ikrt_encode_i32(const ikrt_model *model, uint32_t links, const int32_t *x,
                                        void *codes)
{
    ikrt_pass pass = {model->records, 0U, 0U, 0U, 0U};
    for (uint32_t i = 0U; i < model->n_features; i++) {
        ikrt_pass_next(&pass, model, links, i);
        const uint32_t code = ikrt_code_i32(&pass, model, links, x[ikrt_column(model, i)]);
        ikrt_store_code(model, links, codes, i, code);
    }
    return ikrt_pass_status(&pass);
}

IKRT_INLINE ikrt_status ikrt_encode_u8(const ikrt_model *model, uint32_t links, const uint8_t *x,
                                       void *codes)
{
    ikrt_pass pass = {model->records, 0U, 0U, 0U, 0U};
    for (uint32_t i = 0U; i < model->n_features; i++) {
        ikrt_pass_next(&pass, model, links, i);
        const uint32_t code = ikrt_code_i32(&pass, model, links, (int32_t)x[ikrt_column(model, i)]);
        ikrt_store_code(model, links, codes, i, code);
    }
    return ikrt_pass_status(&pass);
}

#ifndef IKRT_NO_FLOAT

typedef union {
    float value;
    uint32_t bits;
} ikrt_float;

IKRT_INLINE float ikrt_read_f32(const uint8_t *p)
{
    ikrt_float number;
    number.bits = ikrt_read_u32(p);
    return number.value;
}

IKRT_INLINE float ikrt_knot_f32(const uint8_t *knot, int32_t whole)
{
    return (whole != 0) ? (float)ikrt_read_i32(knot) : ikrt_read_f32(knot);
}

IKRT_INLINE uint32_t ikrt_seek_f32(const uint8_t *record, uint32_t at, uint32_t step, float x,
                                   int32_t whole)
{
    return (ikrt_knot_f32(&record[at + step], whole) <= x) ? (at + step) : at;
}

/* Converts only after clamping. p is NaN if a difference overflowed and its scale is zero. */
IKRT_INLINE uint32_t ikrt_rise_f32(float p)
{
    uint32_t rise = 0U;
    if (p > 0.0F) {
        const float stretched = p * 256.0F;
        rise = (p < 256.0F) ? (uint32_t)stretched : IKRT_LAST_CODE;
    }
    return rise;
}

IKRT_INLINE uint32_t ikrt_code_f32(ikrt_pass *pass, const ikrt_model *model, uint32_t links, float x)
{
    const uint32_t open = ((links & IKRT_LINK_OPEN) != 0U) ? pass->tag : 0U;
    uint32_t code;
    ikrt_float number;
    number.value = x;
    /* Bits are tested, since -ffast-math removes any other test for NaN. -0 isn't negative. */
    if ((number.bits << 1U) >= ((uint32_t)IKRT_INFINITY_BITS << 1U)) {
        pass->invalid = 1U;
    }
    if (number.bits > IKRT_SIGN_BIT) {
        pass->invalid |= model->non_negative;
    }
    if (ikrt_is_kind(pass->tag, links, IKRT_IDENTITY) != 0) {
        pass->clamped |= (x < 0.0F) ? (open & IKRT_OPEN_BELOW) : 0U;
        pass->clamped |= (x > 256.0F) ? (open & IKRT_OPEN_ABOVE) : 0U;
        code = ikrt_rise_f32(x);
    } else {
        const uint8_t *record = pass->record;
        const int32_t whole = ikrt_is_whole(model, links);
        const float last = ikrt_knot_f32(&record[pass->bytes - 4U], whole);
        pass->clamped |= (x < ikrt_knot_f32(record, whole)) ? (open & IKRT_OPEN_BELOW) : 0U;
        pass->clamped |= (x > last) ? (open & IKRT_OPEN_ABOVE) : 0U;
        if (ikrt_is_kind(pass->tag, links, IKRT_STEP) != 0) {
            code = (x >= last) ? IKRT_STEP_CODE : 0U;
        } else {
            uint32_t at = 0U;
            if (ikrt_is_kind(pass->tag, links, IKRT_KNOTS) != 0) {
                at = ikrt_seek_f32(record, at, 64U, x, whole);
                at = ikrt_seek_f32(record, at, 32U, x, whole);
                at = ikrt_seek_f32(record, at, 16U, x, whole);
                at = ikrt_seek_f32(record, at, 8U, x, whole);
            }
            /* Assigning each result rounds it to float32 on cores that compute with more bits. */
            const float distance = x - ikrt_knot_f32(&record[at], whole);
            const float p = distance * ikrt_read_f32(&record[at + 4U]);
            code = ikrt_segment_code(pass, links, at, ikrt_rise_f32(p));
        }
    }
    return code;
}

IKRT_INLINE ikrt_status ikrt_encode_f32(const ikrt_model *model, uint32_t links, const float *x,
                                        void *codes)
{
    ikrt_pass pass = {model->records, 0U, 0U, 0U, 0U};
    for (uint32_t i = 0U; i < model->n_features; i++) {
        ikrt_pass_next(&pass, model, links, i);
        const uint32_t code = ikrt_code_f32(&pass, model, links, x[ikrt_column(model, i)]);
        ikrt_store_code(model, links, codes, i, code);
    }
    return ikrt_pass_status(&pass);
}

#endif

#ifdef __cplusplus
}
#endif

#endif
