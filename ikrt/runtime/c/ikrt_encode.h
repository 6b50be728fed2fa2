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

/* An input as integers that compare with a knot's bits as the two values do. */
typedef struct {
    int32_t floor;   /* knot <= x if knot <= floor */
    int32_t ceiling; /* knot < x if knot < ceiling */
    uint32_t flip;   /* is applied to the knot first */
} ikrt_key;

/* For float32 knots. Negative floats' bits run backwards, so a negative x turns them round. */
IKRT_INLINE void ikrt_real_key(ikrt_key *key, uint32_t bits)
{
    key->flip = (bits >= IKRT_SIGN_BIT) ? ~IKRT_SIGN_BIT : 0U;
    key->floor = ikrt_signed(bits ^ key->flip);
    key->ceiling = key->floor;
}

IKRT_INLINE int32_t ikrt_knot(const uint8_t *knot, const ikrt_key *key)
{
    return ikrt_signed(ikrt_read_u32(knot) ^ key->flip);
}

IKRT_INLINE void ikrt_watch_ends(ikrt_pass *pass, uint32_t links, const ikrt_key *key)
{
    if (ikrt_open_ends(pass, links) != 0U) {
        if (key->floor < ikrt_knot(pass->record, key)) {
            pass->clamped |= pass->tag & IKRT_OPEN_BELOW;
        }
        if (key->ceiling > ikrt_knot(&pass->record[pass->bytes - 4U], key)) {
            pass->clamped |= pass->tag & IKRT_OPEN_ABOVE;
        }
    }
}

IKRT_INLINE uint32_t ikrt_step_code(const ikrt_pass *pass, const ikrt_key *key)
{
    return (ikrt_knot(&pass->record[4], key) <= key->floor) ? IKRT_STEP_CODE : 0U;
}

IKRT_INLINE uint32_t ikrt_seek(const ikrt_pass *pass, const ikrt_key *key, uint32_t at,
                               uint32_t step)
{
    const uint32_t further = at + step;
    return (ikrt_knot(&pass->record[further], key) <= key->floor) ? further : at;
}

/* The offset in the record, 8 j, of the last segment that starts at or below x, or else 0. */
IKRT_INLINE uint32_t ikrt_find_segment(const ikrt_pass *pass, uint32_t links, const ikrt_key *key)
{
    uint32_t at = 0U;
    if (ikrt_is_kind(pass, links, IKRT_KNOTS)) {
        at = ikrt_seek(pass, key, at, 64U);
        at = ikrt_seek(pass, key, at, 32U);
        at = ikrt_seek(pass, key, at, 16U);
        at = ikrt_seek(pass, key, at, 8U);
    }
    return at;
}

/* Puts a rise of floor(256 p) on top of its segment. */
IKRT_INLINE uint32_t ikrt_segment_code(const ikrt_pass *pass, uint32_t links, uint32_t at,
                                       uint32_t rise)
{
    uint32_t code = rise;
    if (ikrt_is_kind(pass, links, IKRT_KNOTS)) {
        code = (at * 512U) + ikrt_least(rise, 4096U);
    }
    return ikrt_least(code, IKRT_LAST_CODE);
}

IKRT_INLINE uint32_t ikrt_code_i32(ikrt_pass *pass, const ikrt_model *model, uint32_t links,
                                   int32_t x)
{
    uint32_t code = 0U;
    if (x < 0) {
        pass->invalid |= model->non_negative;
    }
    if (ikrt_is_kind(pass, links, IKRT_IDENTITY)) {
        if (x < 0) {
            pass->clamped |= ikrt_open_ends(pass, links) & IKRT_OPEN_BELOW;
        } else if (x < 256) {
            code = (uint32_t)x << 8U;
        } else {
            pass->clamped |= (x > 256) ? (ikrt_open_ends(pass, links) & IKRT_OPEN_ABOVE) : 0U;
            code = IKRT_LAST_CODE;
        }
    } else {
        const bool whole = ikrt_is_whole(model, links);
        uint32_t bits = (uint32_t)x;
        ikrt_key key = {x, x, 0U};
        if (!whole) {
            bits = ikrt_float_bits(x);
            ikrt_real_key(&key, bits);
        }
        ikrt_watch_ends(pass, links, &key);
        if (ikrt_is_kind(pass, links, IKRT_STEP)) {
            code = ikrt_step_code(pass, &key);
        } else {
            const uint32_t at = ikrt_find_segment(pass, links, &key);
            const uint8_t *segment = &pass->record[at];
            const uint32_t knot = ikrt_read_u32(segment);
            uint32_t rise = 0U;
            if (ikrt_signed(knot ^ key.flip) < key.ceiling) {
                const uint32_t scale = ikrt_read_u32(&segment[4]);
                rise = whole ? ikrt_rise_whole(bits - knot, scale)
                             : ikrt_rise_real(bits, knot, scale);
            }
            code = ikrt_segment_code(pass, links, at, rise);
        }
    }
    return code;
}

/* These two and ikrt_encode_f32 encode one row. Inputs that no feature reads aren't looked at.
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
    IKRT_ROLLED
    for (uint32_t i = 0U; i < model->n_features; i++) {
        const uint32_t column = ikrt_begin_feature(&pass, model, links, i);
        const uint32_t code = ikrt_code_i32(&pass, model, links, x[column]);
        ikrt_end_feature(&pass, model, links, i, code, codes);
    }
    return ikrt_pass_status(&pass);
}

IKRT_INLINE ikrt_status ikrt_encode_u8(const ikrt_model *model, uint32_t links, const uint8_t *x,
                                       void *codes)
{
    ikrt_pass pass = {model->records, 0U, 0U, 0U, 0U};
    IKRT_ROLLED
    for (uint32_t i = 0U; i < model->n_features; i++) {
        const uint32_t column = ikrt_begin_feature(&pass, model, links, i);
        const uint32_t code = ikrt_code_i32(&pass, model, links, (int32_t)x[column]);
        ikrt_end_feature(&pass, model, links, i, code, codes);
    }
    return ikrt_pass_status(&pass);
}

#ifndef IKRT_NO_FLOAT

/* Only the subtraction and the multiplication are done in floating point. The rest works on bits,
 * which is faster without an FPU, and which -ffast-math can't remove as it does tests for NaN.
 */
typedef union {
    float value;
    uint32_t bits;
} ikrt_float;

#define IKRT_256_BITS (0x43800000U)

IKRT_INLINE float ikrt_read_f32(const uint8_t *p)
{
    ikrt_float number;
    number.bits = ikrt_read_u32(p);
    return number.value;
}

IKRT_INLINE void ikrt_require_finite(ikrt_pass *pass, uint32_t bits)
{
    if ((bits << 1U) >= ((uint32_t)IKRT_INFINITY_BITS << 1U)) {
        pass->invalid = 1U;
    }
}

/* For int32 knots, which lie within 2^23 of zero. */
IKRT_INLINE void ikrt_whole_key(ikrt_key *key, uint32_t bits)
{
    const uint32_t exponent = (bits >> 23U) & 0xFFU;
    uint32_t whole = 0U;
    uint32_t fraction = bits << 1U;
    if (exponent >= 127U) {
        const uint32_t significand = (bits << 8U) | IKRT_SIGN_BIT;
        const uint32_t shift = 158U - ikrt_least(exponent, 157U);
        whole = significand >> shift;
        fraction = significand << (32U - shift);
    }
    const uint32_t beyond = whole + ikrt_least(fraction, 1U);
    key->floor = (bits >= IKRT_SIGN_BIT) ? -(int32_t)beyond : (int32_t)whole;
    key->ceiling = (bits >= IKRT_SIGN_BIT) ? -(int32_t)whole : (int32_t)beyond;
    key->flip = 0U;
}

/* floor(256 p), clamped to the codes. An x that isn't finite gives a p that isn't. */
IKRT_INLINE uint32_t ikrt_rise_f32(ikrt_pass *pass, uint32_t p, uint32_t x)
{
    const uint32_t shift = 150U - (p >> 23U);
    uint32_t rise = 0U;
    if ((shift - 16U) < 16U) {
        rise = ((p << 8U) | IKRT_SIGN_BIT) >> shift;
    } else {
        ikrt_require_finite(pass, x);
        if ((p >= IKRT_256_BITS) && (p <= IKRT_INFINITY_BITS)) {
            rise = IKRT_LAST_CODE;
        }
    }
    return rise;
}

IKRT_INLINE uint32_t ikrt_code_f32(ikrt_pass *pass, const ikrt_model *model, uint32_t links,
                                   float x)
{
    ikrt_float p;
    p.value = x;
    const uint32_t bits = p.bits;
    const bool negative = bits > IKRT_SIGN_BIT; /* -0 isn't */
    uint32_t code;
    if (negative) {
        pass->invalid |= model->non_negative;
    }
    if (ikrt_is_kind(pass, links, IKRT_IDENTITY)) {
        if (negative) {
            pass->clamped |= ikrt_open_ends(pass, links) & IKRT_OPEN_BELOW;
        }
        if (ikrt_signed(bits) > (int32_t)IKRT_256_BITS) {
            pass->clamped |= ikrt_open_ends(pass, links) & IKRT_OPEN_ABOVE;
        }
        code = ikrt_rise_f32(pass, bits, bits);
    } else {
        const bool whole = ikrt_is_whole(model, links);
        ikrt_key key = {0, 0, 0U};
        if (ikrt_is_kind(pass, links, IKRT_AFFINE) && (ikrt_open_ends(pass, links) == 0U)) {
            /* No knot will be compared. */
        } else if (whole) {
            ikrt_whole_key(&key, bits);
        } else {
            ikrt_real_key(&key, (bits == IKRT_SIGN_BIT) ? 0U : bits);
        }
        ikrt_watch_ends(pass, links, &key);
        if (ikrt_is_kind(pass, links, IKRT_STEP)) {
            ikrt_require_finite(pass, bits);
            code = ikrt_step_code(pass, &key);
        } else {
            const uint32_t at = ikrt_find_segment(pass, links, &key);
            const uint8_t *segment = &pass->record[at];
            const float start = whole ? (float)ikrt_read_i32(segment) : ikrt_read_f32(segment);
            /* Assigning each result rounds it to float32 on cores that compute with more bits. */
            const float distance = x - start;
            p.value = distance * ikrt_read_f32(&segment[4]);
            code = ikrt_segment_code(pass, links, at, ikrt_rise_f32(pass, p.bits, bits));
        }
    }
    return code;
}

IKRT_INLINE ikrt_status ikrt_encode_f32(const ikrt_model *model, uint32_t links, const float *x,
                                        void *codes)
{
    ikrt_pass pass = {model->records, 0U, 0U, 0U, 0U};
    IKRT_ROLLED
    for (uint32_t i = 0U; i < model->n_features; i++) {
        const uint32_t column = ikrt_begin_feature(&pass, model, links, i);
        const uint32_t code = ikrt_code_f32(&pass, model, links, x[column]);
        ikrt_end_feature(&pass, model, links, i, code, codes);
    }
    return ikrt_pass_status(&pass);
}

#endif

#ifdef __cplusplus
}
#endif

#endif
