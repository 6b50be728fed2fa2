/* ikrt runtime: the encoder's float32 subtraction and multiplication, in integers, bit for bit. */
#include "ikrt_encode.h"

/* value isn't 0. */
IKRT_INLINE uint32_t ikrt_leading_zeros(uint32_t value)
{
#if defined(__GNUC__) && defined(__ARM_FEATURE_CLZ) && !defined(IKRT_PLAIN_C)
    return (uint32_t)__builtin_clz(value);
#else
    uint32_t rest = value;
    uint32_t zeros = 0U;
    for (uint32_t step = 16U; step > 0U; step >>= 1U) {
        if ((rest >> (32U - step)) == 0U) {
            rest <<= step;
            zeros += step;
        }
    }
    return zeros;
#endif
}

/* Rounds to 24 bits, halves to even, and packs that as a float32 whose exponent field is
 * `exponent` if bit 31 of value is set. A carry out of the fraction lands in the exponent.
 */
IKRT_INLINE uint32_t ikrt_round_to_float(uint32_t value, uint32_t exponent)
{
    const uint32_t zeros = ikrt_leading_zeros(value);
    const uint32_t normal = value << zeros;
    const uint32_t kept = normal >> 8U;
    const uint32_t carry = ((normal & 0xFFU) + 0x7FU + (kept & 1U)) >> 8U;
    return ((exponent - zeros - 1U) << 23U) + kept + carry;
}

/* floor(256 * (float)(normal * 2^(exponent - 190) * scale)), where bit 31 of normal is set.
 *
 * Rounding the product changes its floor only by carrying into the whole part, so adding half of
 * its last bit does the same. The loader allows no subnormal scale.
 */
IKRT_INLINE uint32_t ikrt_rise(uint32_t normal, uint32_t exponent, uint32_t scale)
{
    const uint64_t product = (uint64_t)normal * ((scale << 8U) | IKRT_SIGN_BIT);
    const uint32_t high = (uint32_t)(product >> 32U);
    const uint32_t rounded = high + ((uint32_t)0x40U << (high >> 31U));
    const uint32_t power = exponent + (scale >> 23U);
    uint32_t rise = 0U;
    if (power > 276U) {
        rise = rounded >> (308U - ikrt_least(power, 294U));
    }
    return rise;
}

/* A float32's exponent field, which for a subnormal number counts as 1. */
IKRT_INLINE uint32_t ikrt_exponent(uint32_t magnitude)
{
    return ikrt_greatest(magnitude >> 23U, 1U);
}

/* A float32's 24 bits, leaving one bit above them and seven below. */
IKRT_INLINE uint32_t ikrt_significand(uint32_t magnitude)
{
    return (magnitude - ((ikrt_exponent(magnitude) - 1U) << 23U)) << 7U;
}

#define IKRT_START_SEC_CODE
#include "ikrt_memmap.h"

uint32_t ikrt_float_bits(int32_t x)
{
    const uint32_t sign = (uint32_t)x & IKRT_SIGN_BIT;
    return (x == 0) ? 0U : (sign | ikrt_round_to_float(ikrt_magnitude(x), 127U + 31U));
}

/* Whole knots lie within 2^23 of zero, so a distance that float32 would round is past the end. */
uint32_t ikrt_rise_whole(uint32_t distance, uint32_t scale)
{
    const uint32_t zeros = ikrt_leading_zeros(distance);
    return ikrt_rise(distance << zeros, 190U - zeros, scale);
}

uint32_t ikrt_rise_real(uint32_t x, uint32_t knot, uint32_t scale)
{
    const uint32_t a = x & ~IKRT_SIGN_BIT;
    const uint32_t b = knot & ~IKRT_SIGN_BIT;
    const uint32_t larger = ikrt_greatest(a, b);
    const uint32_t smaller = ikrt_least(a, b);
    const uint32_t shift = ikrt_least(ikrt_exponent(larger) - ikrt_exponent(smaller), 31U);
    uint32_t aligned = ikrt_significand(smaller) >> shift;
    if ((aligned << shift) != ikrt_significand(smaller)) {
        aligned |= 1U; /* so that rounding can tell a half from a little more */
    }
    if (((x ^ knot) & IKRT_SIGN_BIT) == 0U) {
        aligned = 0U - aligned;
    }
    const uint32_t sum = ikrt_significand(larger) + aligned;
    /* The exponent is kept 32 too high, which leaves room for a subnormal distance. */
    const uint32_t distance = ikrt_round_to_float(sum, ikrt_exponent(larger) + 33U);
    const uint32_t normal = (distance << 8U) | IKRT_SIGN_BIT;
    return (scale == 0U) ? 0U : ikrt_rise(normal, distance >> 23U, scale);
}

#define IKRT_STOP_SEC_CODE
#include "ikrt_memmap.h"
