/* ikrt runtime, internal: reading a blob's numbers, and one table's term of a score.
 *
 * Numbers are put together from bytes, which is right at any alignment and byte order. Compilers
 * turn that into one load where the core allows it.
 */
#ifndef IKRT_BYTES_H
#define IKRT_BYTES_H

#include <stdbool.h>

#include "ikrt.h"

#if defined(__GNUC__) && defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED) && \
    !defined(__ARM_BIG_ENDIAN) && !defined(IKRT_PLAIN_C)
#define IKRT_DSP /* the kernels for the Arm DSP extension are in use */
#endif

#define IKRT_SIGN_BIT (0x80000000U)
#define IKRT_INFINITY_BITS (0x7F800000U) /* of a float32 */

/* Hints that keep the code small at -O2: leave this loop rolled; this function runs once. */
#if defined(__clang__)
#define IKRT_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define IKRT_ONCE __attribute__((minsize, noinline))
#elif defined(__GNUC__)
#define IKRT_ROLLED
#define IKRT_ONCE __attribute__((cold, noinline))
#else
#define IKRT_ROLLED
#define IKRT_ONCE
#endif

/* Two's complement, without an implementation-defined conversion. It compiles to nothing. */
IKRT_INLINE int32_t ikrt_signed(uint32_t bits)
{
    const uint32_t inverse = ~bits;
    return (bits < IKRT_SIGN_BIT) ? (int32_t)bits : (-(int32_t)inverse - 1);
}

IKRT_INLINE uint32_t ikrt_least(uint32_t a, uint32_t b)
{
    return (a < b) ? a : b;
}

IKRT_INLINE uint32_t ikrt_greatest(uint32_t a, uint32_t b)
{
    return (a > b) ? a : b;
}

IKRT_INLINE uint32_t ikrt_magnitude(int32_t value)
{
    return (value < 0) ? (0U - (uint32_t)value) : (uint32_t)value;
}

IKRT_INLINE int32_t ikrt_read_i8(const uint8_t *p)
{
    /* C99 makes int8_t two's complement, and lets a character type read any object. */
    return *(const int8_t *)p;
}

IKRT_INLINE uint32_t ikrt_read_u16(const uint8_t *p)
{
    return (uint32_t)p[0] | ((uint32_t)p[1] << 8U);
}

IKRT_INLINE int32_t ikrt_read_i16(const uint8_t *p)
{
    const uint32_t biased = ikrt_read_u16(p) ^ 0x8000U;
    return (int32_t)biased - 0x8000;
}

IKRT_INLINE uint32_t ikrt_read_u32(const uint8_t *p)
{
    return (uint32_t)p[0] | ((uint32_t)p[1] << 8U) | ((uint32_t)p[2] << 16U) |
           ((uint32_t)p[3] << 24U);
}

/* Four bytes as a little-endian word, for kernels that work on them side by side. Compilers fail to
 * merge ikrt_read_u32's loads where words overlap, so with the DSP extension they are told to.
 */
IKRT_INLINE uint32_t ikrt_load_word(const uint8_t *p)
{
#ifdef IKRT_DSP
    uint32_t word;
    __builtin_memcpy(&word, p, sizeof word);
    return word;
#else
    return ikrt_read_u32(p);
#endif
}

IKRT_INLINE void ikrt_store_word(uint8_t *p, uint32_t word)
{
#ifdef IKRT_DSP
    __builtin_memcpy(p, &word, sizeof word);
#else
    p[0] = (uint8_t)word;
    p[1] = (uint8_t)(word >> 8U);
    p[2] = (uint8_t)(word >> 16U);
    p[3] = (uint8_t)(word >> 24U);
#endif
}

IKRT_INLINE int32_t ikrt_read_i32(const uint8_t *p)
{
    return ikrt_signed(ikrt_read_u32(p));
}

/* Returns IKRT_OK if a blob ends with the CRC of the rest, and otherwise IKRT_ERR_CHECKSUM. */
IKRT_INLINE ikrt_status ikrt_check_crc(const uint8_t *blob, uint32_t bytes)
{
    const uint32_t crc = ikrt_crc32(blob, bytes - 4U);
    return (crc == ikrt_read_u32(&blob[bytes - 4U])) ? IKRT_OK : IKRT_ERR_CHECKSUM;
}

/* The size of one feature's table. */
IKRT_INLINE uint32_t ikrt_table_bytes(uint32_t layout, uint32_t segment_bits)
{
    return (layout == IKRT_WIDE) ? (((uint32_t)2U << segment_bits) + 2U) : (16U + layout);
}

/* table: 16 int8 bins. code: 0 to 255. */
IKRT_INLINE int32_t ikrt_const16_term(const uint8_t *table, uint32_t code)
{
    return ikrt_read_i8(&table[code >> 4U]);
}

/* table: 17 int8 knots. code: 0 to 255. The term is 16 times the interpolated value. */
IKRT_INLINE int32_t ikrt_linear16_term(const uint8_t *table, uint32_t code)
{
    const uint8_t *knots = &table[code >> 4U];
    const uint32_t along = code & 15U;
    const int32_t left = ikrt_read_i8(knots);
    return (left * 16) + ((ikrt_read_i8(&knots[1]) - left) * (int32_t)along);
}

/* table: 2^segment_bits + 1 int16 knots. code: 0 to 65,535. Halves round up. */
IKRT_INLINE int32_t ikrt_wide_term(const uint8_t *table, uint32_t code, uint32_t segment_bits)
{
    const uint32_t shift = 16U - segment_bits;
    const uint32_t width = (uint32_t)1U << shift;
    const uint32_t along = code & (width - 1U);
    const uint8_t *knots = &table[2U * (code >> shift)];
    /* Knots are moved up by 32,768, since shifting a negative number is implementation-defined. */
    const uint32_t left = ikrt_read_u16(knots) ^ 0x8000U;
    const uint32_t right = ikrt_read_u16(&knots[2]) ^ 0x8000U;
    const uint32_t biased = ((left * (width - along)) + (right * along) + (width >> 1U)) >> shift;
    return (int32_t)biased - 0x8000;
}

#endif
