/* ikrt runtime, internal: four table terms at a time, with the Arm DSP extension.
 *
 * The results are those of the plain C in ikrt_tables.c, which IKRT_PLAIN_C selects everywhere.
 */
#ifndef IKRT_TABLES_DSP_H
#define IKRT_TABLES_DSP_H

#include "ikrt_bytes.h"

/* UXTAB adds one byte of a word to an address. Written in C, that costs two instructions. */
#define IKRT_ADD_BYTE(result, base, word, rotation) \
    __asm__("uxtab %0, %1, %2" rotation : "=r"(result) : "r"(base), "r"(word))

IKRT_INLINE uint32_t ikrt_load_half(const uint8_t *p)
{
    uint16_t half;
    __builtin_memcpy(&half, p, sizeof half);
    return half;
}

/* Adds two int8 entries at once: UMAAL's low word is a * 1 + b + sum, modulo 2^32. */
IKRT_INLINE int32_t ikrt_const16_two(const uint8_t *a, const uint8_t *b, int32_t sum)
{
    int32_t spent = ikrt_read_i8(b);
    __asm__("umaal %0, %1, %2, %3" : "+r"(sum), "+r"(spent) : "r"(ikrt_read_i8(a)), "r"(1));
    return sum;
}

/* Adds the terms of features `first` to `first` + 3, in 12 instructions. */
IKRT_INLINE int32_t ikrt_const16_four(const uint8_t *tables, const uint8_t *codes, uint32_t first,
                                      int32_t sum)
{
    const uint32_t bins = (ikrt_load_word(&codes[first]) >> 4U) & 0x0F0F0F0FU;
    const uint32_t offset = 16U * first;
    const uint8_t *a;
    const uint8_t *b;
    IKRT_ADD_BYTE(a, tables, bins, "");
    IKRT_ADD_BYTE(b, tables, bins, ", ror #8");
    sum = ikrt_const16_two(&a[offset], &b[offset + 16U], sum);
    IKRT_ADD_BYTE(a, tables, bins, ", ror #16");
    IKRT_ADD_BYTE(b, tables, bins, ", ror #24");
    return ikrt_const16_two(&a[offset + 32U], &b[offset + 48U], sum);
}

/* Adds two interpolated terms. a, b: the two knots of each. along: a low nibble in each half. */
IKRT_INLINE int32_t ikrt_linear16_two(const uint8_t *a, const uint8_t *b, uint32_t along,
                                      int32_t sum)
{
    uint32_t knots = ikrt_load_half(a) | (ikrt_load_half(b) << 16U);
    uint32_t left;
    __asm__("sxtb16 %1, %2\n\t"
            "sxtb16 %2, %2, ror #8\n\t"
            "smlad %0, %2, %3, %0\n\t"
            "sub %2, %4, %3\n\t"
            "smlad %0, %1, %2, %0"
            : "+&r"(sum), "=&r"(left), "+&r"(knots)
            : "r"(along), "r"(0x00100010U)
            : "cc");
    return sum;
}

/* Adds the terms of features `first` to `first` + 3, in 24 instructions. */
IKRT_INLINE int32_t ikrt_linear16_four(const uint8_t *tables, const uint8_t *codes, uint32_t first,
                                       int32_t sum)
{
    const uint32_t word = ikrt_load_word(&codes[first]);
    const uint32_t segments = (word >> 4U) & 0x0F0F0F0FU;
    const uint32_t offset = 17U * first;
    const uint8_t *a;
    const uint8_t *b;
    IKRT_ADD_BYTE(a, tables, segments, "");
    IKRT_ADD_BYTE(b, tables, segments, ", ror #16");
    sum = ikrt_linear16_two(&a[offset], &b[offset + 34U], word & 0x000F000FU, sum);
    IKRT_ADD_BYTE(a, tables, segments, ", ror #8");
    IKRT_ADD_BYTE(b, tables, segments, ", ror #24");
    return ikrt_linear16_two(&a[offset + 17U], &b[offset + 51U], (word >> 8U) & 0x000F000FU, sum);
}

#endif
