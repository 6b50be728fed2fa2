/* ikrt runtime, internal: the vector operations that every tuned kernel is written in.
 *
 * IKRT_VECTOR is 1 with AVX2 or AArch64 NEON. Elsewhere it is 0 and the same operations are loops,
 * which also say what each one means. A vector has IKRT_V_BYTES bytes and no type of its own: an
 * operation's suffix says how it reads them. It is made of blocks of 16 bytes, two with AVX2 and
 * otherwise one, and an operation stays within them unless it says otherwise. Pointers need only
 * the alignment of their element type.
 *
 * The host's table kernels are also built with IKRT_AVX512, for vectors of four blocks.
 *
 * To add an operation, give IKRT_V_RETURN its three bodies, and declare it in ../vector.pxd.
 */
#ifndef IKRT_VECTOR_H
#define IKRT_VECTOR_H

#include "ikrt.h"

#if defined(__AVX2__) && !defined(IKRT_PLAIN_C)
#include <immintrin.h>
#define IKRT_VECTOR (1)
#ifdef IKRT_AVX512
#define IKRT_V_BYTES (64U)
typedef __m512i ikrt_v;
#define IKRT_V_X86(avx2, avx512) avx512
#define IKRT_V_MM(name) _mm512_##name
#define IKRT_V_MM_SI(name) _mm512_##name##_si512
#define IKRT_V_AT_LEAST(a, b) _mm512_cmp_ps_mask(IKRT_V_PS(a), IKRT_V_PS(b), _CMP_GE_OQ)
#else
#define IKRT_V_BYTES (32U)
typedef __m256i ikrt_v;
#define IKRT_V_X86(avx2, avx512) avx2
#define IKRT_V_MM(name) _mm256_##name
#define IKRT_V_MM_SI(name) _mm256_##name##_si256
#endif
#define IKRT_V_CHOOSE(x86, neon, plain) x86
#define IKRT_V_RETURN(x86, neon, lane, plain) return (x86)
#define IKRT_V_PS(v) IKRT_V_X86(_mm256_castsi256_ps, _mm512_castsi512_ps)(v)
#define IKRT_V_SI(v) IKRT_V_MM_SI(castps)(v)
#define IKRT_V_M128(p) _mm_loadu_si128((const __m128i *)(const void *)(p))
#define IKRT_V_M256(p) _mm256_loadu_si256((const __m256i *)(const void *)(p))
#define IKRT_V_FROM_256(v) IKRT_V_X86(v, _mm512_castsi256_si512(v))
#define IKRT_V_PICK(p, index)                                           \
    IKRT_V_X86(_mm256_permutevar8x32_epi32(ikrt_v_load(p), index),      \
               _mm512_permutexvar_epi32(index, ikrt_v_load(p)))

#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN) && \
    !defined(IKRT_PLAIN_C)
#include <arm_neon.h>
#define IKRT_VECTOR (1)
#define IKRT_V_BYTES (16U)
typedef uint8x16_t ikrt_v;
#define IKRT_V_CHOOSE(x86, neon, plain) neon
#define IKRT_V_RETURN(x86, neon, lane, plain) return (neon)
#define vreinterpretq_u8_u8(v) (v) /* so that the macros below take bytes too */
#define IKRT_V_AS(type, v) vreinterpretq_##type##_u8(v)
#define IKRT_V_OF(type, v) vreinterpretq_u8_##type(v)
#define IKRT_V_NEON(name, type, a, b) \
    IKRT_V_OF(type, name##_##type(IKRT_V_AS(type, a), IKRT_V_AS(type, b)))
/* From the index of a 32-bit entry, modulo size, to the indices of its four bytes. */
#define IKRT_V_BYTES_OF(index, size)                                                         \
    IKRT_V_OF(u32, vmlaq_n_u32(vdupq_n_u32(0x03020100U),                                     \
                               vandq_u32(IKRT_V_AS(u32, index), vdupq_n_u32((size) - 1U)), \
                               0x04040404U))

#else
#define IKRT_VECTOR (0)
#define IKRT_V_BYTES (16U)
typedef uint8_t ikrt_lane_u8;
typedef int16_t ikrt_lane_i16;
typedef uint16_t ikrt_lane_u16;
typedef int32_t ikrt_lane_i32;
typedef uint32_t ikrt_lane_u32;
typedef float ikrt_lane_f32;
typedef union {
    uint8_t u8[16];
    int8_t i8[16];
    uint16_t u16[8];
    int16_t i16[8];
    uint32_t u32[4];
    int32_t i32[4];
    float f32[4];
} ikrt_v;
#define IKRT_V_CHOOSE(x86, neon, plain) plain
#define IKRT_V_RETURN(x86, neon, lane, plain)                         \
    ikrt_v r;                                                          \
    for (size_t i = 0U; i < (sizeof(r) / sizeof(r.lane[0])); i++) {    \
        r.lane[i] = (ikrt_lane_##lane)(plain);                         \
    }                                                                  \
    return r
#endif

/* ---- Memory. The _blocks forms put `first` in the first block, and `second` in the next. ---- */

IKRT_INLINE ikrt_v ikrt_v_load(const void *p)
{
    IKRT_V_RETURN(IKRT_V_MM_SI(loadu)((const ikrt_v *)p), vld1q_u8((const uint8_t *)p),
                  u8, ((const uint8_t *)p)[i]);
}

/* The same 16 bytes in every block. */
IKRT_INLINE ikrt_v ikrt_v_load_table(const void *p)
{
    IKRT_V_RETURN(IKRT_V_X86(_mm256_broadcastsi128_si256, _mm512_broadcast_i32x4)(IKRT_V_M128(p)),
                  ikrt_v_load(p), u8, ((const uint8_t *)p)[i]);
}

IKRT_INLINE ikrt_v ikrt_v_load_blocks(const void *first, const void *second)
{
    (void)second;
    return IKRT_V_CHOOSE(IKRT_V_FROM_256(_mm256_set_m128i(IKRT_V_M128(second), IKRT_V_M128(first))),
                         ikrt_v_load(first), ikrt_v_load(first));
}

/* These two read four numbers for each block, and give float32 and int32. */
IKRT_INLINE ikrt_v ikrt_v_load_blocks_f64(const double *first, const double *second)
{
    (void)second;
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_X86(_mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(second)),
                                                       _mm256_cvtpd_ps(_mm256_loadu_pd(first))),
                                       _mm512_castps256_ps512(_mm512_cvtpd_ps(_mm512_insertf64x4(
                                           _mm512_castpd256_pd512(_mm256_loadu_pd(first)),
                                           _mm256_loadu_pd(second), 1))))),
                  IKRT_V_OF(f32, vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(first)),
                                                   vld1q_f64(&first[2]))),
                  f32, first[i]);
}

IKRT_INLINE ikrt_v ikrt_v_load_blocks_u16(const uint16_t *first, const uint16_t *second)
{
    (void)second;
    IKRT_V_RETURN(IKRT_V_FROM_256(_mm256_cvtepu16_epi32(
                      _mm_unpacklo_epi64(_mm_loadu_si64(first), _mm_loadu_si64(second)))),
                  IKRT_V_OF(u32, vmovl_u16(vld1_u16(first))), u32, first[i]);
}

IKRT_INLINE void ikrt_v_store(void *p, ikrt_v a)
{
    IKRT_V_CHOOSE(IKRT_V_MM_SI(storeu)((ikrt_v *)p, a), vst1q_u8((uint8_t *)p, a),
                  for (size_t i = 0U; i < 16U; i++) { ((uint8_t *)p)[i] = a.u8[i]; });
}

IKRT_INLINE void ikrt_v_store_blocks(void *first, void *second, ikrt_v a)
{
    (void)second;
    IKRT_V_CHOOSE(_mm256_storeu2_m128i((__m128i *)second, (__m128i *)first,
                                       IKRT_V_X86(a, _mm512_castsi512_si256(a))),
                  ikrt_v_store(first, a), ikrt_v_store(first, a));
}

/* These two reach any third and fourth block: a's first two then b's, and a's last two. */
IKRT_INLINE ikrt_v ikrt_v_join(ikrt_v a, ikrt_v b)
{
    (void)b;
    return IKRT_V_CHOOSE(IKRT_V_X86(a, _mm512_inserti64x4(a, _mm512_castsi512_si256(b), 1)), a, a);
}

IKRT_INLINE ikrt_v ikrt_v_last_blocks(ikrt_v a)
{
    return IKRT_V_CHOOSE(IKRT_V_X86(a, IKRT_V_FROM_256(_mm512_extracti64x4_epi64(a, 1))), a, a);
}

/* A hint that an address will be read. It need not be valid. */
IKRT_INLINE void ikrt_v_prefetch(uintptr_t address)
{
    IKRT_V_CHOOSE(_mm_prefetch((const char *)address, _MM_HINT_T0),
                  __builtin_prefetch((const void *)address), (void)address);
#if IKRT_VECTOR && defined(__GNUC__)
    __asm__ volatile(""); /* or GCC deletes any function that does nothing but prefetch */
#endif
}

/* ---- Constants and bits ---- */

IKRT_INLINE ikrt_v ikrt_v_splat_u8(uint8_t x)
{
    IKRT_V_RETURN(IKRT_V_MM(set1_epi8)((char)x), vdupq_n_u8(x), u8, x);
}

IKRT_INLINE ikrt_v ikrt_v_splat_i32(int32_t x)
{
    IKRT_V_RETURN(IKRT_V_MM(set1_epi32)(x), IKRT_V_OF(s32, vdupq_n_s32(x)), i32, x);
}

IKRT_INLINE ikrt_v ikrt_v_splat_f32(float x)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(set1_ps)(x)), IKRT_V_OF(f32, vdupq_n_f32(x)), f32, x);
}

IKRT_INLINE ikrt_v ikrt_v_and(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM_SI(and)(a, b), vandq_u8(a, b), u32, a.u32[i] & b.u32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_high_nibble_u8(ikrt_v a)
{
    IKRT_V_RETURN(ikrt_v_and(IKRT_V_MM(srli_epi16)(a, 4), ikrt_v_splat_u8(15U)), vshrq_n_u8(a, 4),
                  u8, a.u8[i] >> 4U);
}

IKRT_INLINE ikrt_v ikrt_v_shift_right_u16(ikrt_v a, int32_t bits)
{
    IKRT_V_RETURN(IKRT_V_MM(srli_epi16)(a, (uint8_t)bits),
                  IKRT_V_OF(u16, vshlq_u16(IKRT_V_AS(u16, a), vdupq_n_s16((int16_t)-bits))),
                  u16, a.u16[i] >> bits);
}

/* With AVX2 this multiplies, since shifts compete with lookups for their execution units. */
IKRT_INLINE ikrt_v ikrt_v_high_nibble_u16(ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_MM(mulhi_epu16)(a, IKRT_V_MM(set1_epi16)(16)),
                  IKRT_V_OF(u16, vshrq_n_u16(IKRT_V_AS(u16, a), 12)), u16, a.u16[i] >> 12U);
}

IKRT_INLINE ikrt_v ikrt_v_shift_left_i32(ikrt_v a, int32_t bits)
{
    IKRT_V_RETURN(IKRT_V_MM(slli_epi32)(a, (uint8_t)bits),
                  IKRT_V_NEON(vshlq, s32, a, ikrt_v_splat_i32(bits)),
                  u32, a.u32[i] << bits);
}

/* Rounds down. */
IKRT_INLINE ikrt_v ikrt_v_shift_right_i32(ikrt_v a, int32_t bits)
{
    IKRT_V_RETURN(IKRT_V_MM(srav_epi32)(a, ikrt_v_splat_i32(bits)),
                  IKRT_V_NEON(vshlq, s32, a, ikrt_v_splat_i32(-bits)),
                  i32, (a.i32[i] < 0) ? ~(~a.i32[i] >> bits) : (a.i32[i] >> bits));
}

/* ---- Integer arithmetic. Sums wrap round. ---- */

IKRT_INLINE ikrt_v ikrt_v_sub_u8(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(sub_epi8)(a, b), vsubq_u8(a, b), u8, a.u8[i] - b.u8[i]);
}

IKRT_INLINE ikrt_v ikrt_v_add_i16(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(add_epi16)(a, b), IKRT_V_NEON(vaddq, u16, a, b),
                  u16, a.u16[i] + b.u16[i]);
}

IKRT_INLINE ikrt_v ikrt_v_add_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(add_epi32)(a, b), IKRT_V_NEON(vaddq, u32, a, b),
                  u32, a.u32[i] + b.u32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_sub_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(sub_epi32)(a, b), IKRT_V_NEON(vsubq, u32, a, b),
                  u32, a.u32[i] - b.u32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_min_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(min_epi32)(a, b), IKRT_V_NEON(vminq, s32, a, b),
                  i32, (a.i32[i] < b.i32[i]) ? a.i32[i] : b.i32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_max_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(max_epi32)(a, b), IKRT_V_NEON(vmaxq, s32, a, b),
                  i32, (a.i32[i] > b.i32[i]) ? a.i32[i] : b.i32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_max_u32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(max_epu32)(a, b), IKRT_V_NEON(vmaxq, u32, a, b),
                  u32, (a.u32[i] > b.u32[i]) ? a.u32[i] : b.u32[i]);
}

/* Multiplies weights, 0 to 127, by int8 values, and adds neighbours into int16. */
IKRT_INLINE ikrt_v ikrt_v_dot_i8(ikrt_v weights, ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_MM(maddubs_epi16)(weights, a),
                  IKRT_V_OF(s16, vpaddq_s16(vmull_s8(vget_low_s8(IKRT_V_AS(s8, weights)),
                                                     vget_low_s8(IKRT_V_AS(s8, a))),
                                            vmull_high_s8(IKRT_V_AS(s8, weights),
                                                          IKRT_V_AS(s8, a)))),
                  i16, (weights.i8[2U * i] * a.i8[2U * i]) +
                           (weights.i8[(2U * i) + 1U] * a.i8[(2U * i) + 1U]));
}

/* Multiplies weights, 0 to 32,767, by int16 values, and adds neighbours into int32. */
IKRT_INLINE ikrt_v ikrt_v_dot_i16(ikrt_v weights, ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_MM(madd_epi16)(weights, a),
                  IKRT_V_OF(s32, vpaddq_s32(vmull_s16(vget_low_s16(IKRT_V_AS(s16, weights)),
                                                      vget_low_s16(IKRT_V_AS(s16, a))),
                                            vmull_high_s16(IKRT_V_AS(s16, weights),
                                                           IKRT_V_AS(s16, a)))),
                  i32, ((int32_t)weights.i16[2U * i] * a.i16[2U * i]) +
                           ((int32_t)weights.i16[(2U * i) + 1U] * a.i16[(2U * i) + 1U]));
}

/* ---- Floating point ---- */

IKRT_INLINE ikrt_v ikrt_v_add_f32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(add_ps)(IKRT_V_PS(a), IKRT_V_PS(b))),
                  IKRT_V_NEON(vaddq, f32, a, b), f32, a.f32[i] + b.f32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_sub_f32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(sub_ps)(IKRT_V_PS(a), IKRT_V_PS(b))),
                  IKRT_V_NEON(vsubq, f32, a, b), f32, a.f32[i] - b.f32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_mul_f32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(mul_ps)(IKRT_V_PS(a), IKRT_V_PS(b))),
                  IKRT_V_NEON(vmulq, f32, a, b), f32, a.f32[i] * b.f32[i]);
}

/* -1 where a >= b, otherwise 0. */
IKRT_INLINE ikrt_v ikrt_v_at_least_f32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_X86(IKRT_V_SI(_mm256_cmp_ps(IKRT_V_PS(a), IKRT_V_PS(b), _CMP_GE_OQ)),
                             _mm512_movm_epi32(IKRT_V_AT_LEAST(a, b))),
                  IKRT_V_OF(u32, vcgeq_f32(IKRT_V_AS(f32, a), IKRT_V_AS(f32, b))),
                  i32, (a.f32[i] >= b.f32[i]) ? -1 : 0);
}

/* yes where a >= b, otherwise no. */
IKRT_INLINE ikrt_v ikrt_v_select_f32(ikrt_v a, ikrt_v b, ikrt_v yes, ikrt_v no)
{
    IKRT_V_RETURN(IKRT_V_X86(IKRT_V_SI(_mm256_blendv_ps(IKRT_V_PS(no), IKRT_V_PS(yes),
                                                        IKRT_V_PS(ikrt_v_at_least_f32(a, b)))),
                             _mm512_mask_mov_epi32(no, IKRT_V_AT_LEAST(a, b), yes)),
                  vbslq_u8(ikrt_v_at_least_f32(a, b), yes, no),
                  u32, (a.f32[i] >= b.f32[i]) ? yes.u32[i] : no.u32[i]);
}

/* The int32 of count, less 1 where a >= b. */
IKRT_INLINE ikrt_v ikrt_v_count_down_f32(ikrt_v a, ikrt_v b, ikrt_v count)
{
#ifdef IKRT_AVX512
    return _mm512_mask_sub_epi32(count, IKRT_V_AT_LEAST(a, b), count, ikrt_v_splat_i32(1));
#else
    return ikrt_v_add_i32(count, ikrt_v_at_least_f32(a, b));
#endif
}

/* Clamps to [0, top]. NaN gives 0. */
IKRT_INLINE ikrt_v ikrt_v_clamp_f32(ikrt_v a, ikrt_v top)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(min_ps)(
                      IKRT_V_MM(max_ps)(IKRT_V_PS(a), IKRT_V_MM(setzero_ps)()), IKRT_V_PS(top))),
                  IKRT_V_OF(f32, vminq_f32(vmaxnmq_f32(IKRT_V_AS(f32, a), vdupq_n_f32(0.0F)),
                                           IKRT_V_AS(f32, top))),
                  f32,
                  (a.f32[i] > 0.0F) ? ((a.f32[i] < top.f32[i]) ? a.f32[i] : top.f32[i]) : 0.0F);
}

/* Clamps to [0, top] and rounds down to int32. NaN gives 0. */
IKRT_INLINE ikrt_v ikrt_v_floor_f32(ikrt_v a, ikrt_v top)
{
    IKRT_V_RETURN(IKRT_V_MM(cvttps_epi32)(IKRT_V_PS(ikrt_v_clamp_f32(a, top))),
                  IKRT_V_OF(u32, vcvtq_u32_f32(vminq_f32(IKRT_V_AS(f32, a), IKRT_V_AS(f32, top)))),
                  i32, ikrt_v_clamp_f32(a, top).f32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_float_of_i32(ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(cvtepi32_ps)(a)),
                  IKRT_V_OF(f32, vcvtq_f32_s32(IKRT_V_AS(s32, a))), f32, a.i32[i]);
}

/* ---- Lookups ---- */

/* table: from ikrt_v_load_table. index: 0 to 15. */
IKRT_INLINE ikrt_v ikrt_v_lookup_u8(ikrt_v table, ikrt_v index)
{
    IKRT_V_RETURN(IKRT_V_MM(shuffle_epi8)(table, index), vqtbl1q_u8(table, index),
                  u8, table.u8[index.u8[i]]);
}

/* These three take the index modulo the size of the table. */
IKRT_INLINE ikrt_v ikrt_v_pick_of_4(const uint32_t *table, ikrt_v index)
{
    IKRT_V_RETURN(IKRT_V_SI(IKRT_V_MM(permutevar_ps)(IKRT_V_PS(ikrt_v_load_table(table)), index)),
                  vqtbl1q_u8(ikrt_v_load(table), IKRT_V_BYTES_OF(index, 4U)),
                  u32, table[index.u32[i] % 4U]);
}

IKRT_INLINE ikrt_v ikrt_v_pick_of_8(const uint32_t *table, ikrt_v index)
{
    IKRT_V_RETURN(IKRT_V_X86(IKRT_V_PICK(table, index),
                             _mm512_permutexvar_epi32(index,
                                                      _mm512_broadcast_i64x4(IKRT_V_M256(table)))),
                  vqtbl2q_u8(vld1q_u8_x2((const uint8_t *)table), IKRT_V_BYTES_OF(index, 8U)),
                  u32, table[index.u32[i] % 8U]);
}

IKRT_INLINE ikrt_v ikrt_v_pick_of_16(const uint32_t *table, ikrt_v index)
{
    IKRT_V_RETURN(IKRT_V_X86(IKRT_V_SI(_mm256_blendv_ps(IKRT_V_PS(IKRT_V_PICK(table, index)),
                                                        IKRT_V_PS(IKRT_V_PICK(&table[8], index)),
                                                        IKRT_V_PS(_mm256_slli_epi32(index, 28)))),
                             IKRT_V_PICK(table, index)),
                  vqtbl4q_u8(vld1q_u8_x4((const uint8_t *)table), IKRT_V_BYTES_OF(index, 16U)),
                  u32, table[index.u32[i] % 16U]);
}

/* The table's size is a multiple of 32, and every index must lie inside it. */
IKRT_INLINE ikrt_v ikrt_v_gather_32(const uint32_t *table, int32_t size, ikrt_v index)
{
#ifdef IKRT_AVX512
    /* Even for 256 entries, permuting 32 at a time beats the gather instruction. */
    ikrt_v found = _mm512_permutex2var_epi32(ikrt_v_load(table), index, ikrt_v_load(&table[16]));
    for (int32_t k = 32; k < size; k += 32) {
        found = _mm512_mask_mov_epi32(
            found, _mm512_cmpge_epi32_mask(index, ikrt_v_splat_i32(k)),
            _mm512_permutex2var_epi32(ikrt_v_load(&table[k]), index, ikrt_v_load(&table[k + 16])));
    }
    return found;
#else
    (void)size;
    IKRT_V_RETURN(_mm256_i32gather_epi32((const int *)table, index, 4),
                  ikrt_v_load((const uint32_t[4]){table[vgetq_lane_u32(IKRT_V_AS(u32, index), 0)],
                                                  table[vgetq_lane_u32(IKRT_V_AS(u32, index), 1)],
                                                  table[vgetq_lane_u32(IKRT_V_AS(u32, index), 2)],
                                                  table[vgetq_lane_u32(IKRT_V_AS(u32, index), 3)]}),
                  u32, table[index.u32[i]]);
#endif
}

/* ---- Rearranging, within each block ---- */

/* Interleaves the low halves of a and b, or the high halves: a0 b0 a1 b1 and so on. */
#define IKRT_V_ZIP(bits)                                                                    \
    IKRT_INLINE ikrt_v ikrt_v_zip_low_##bits(ikrt_v a, ikrt_v b)                            \
    {                                                                                       \
        IKRT_V_RETURN(IKRT_V_MM(unpacklo_epi##bits)(a, b), IKRT_V_NEON(vzip1q, u##bits, a, b),  \
                      u##bits, (((i & 1U) == 0U) ? &a : &b)->u##bits[i / 2U]);              \
    }                                                                                       \
    IKRT_INLINE ikrt_v ikrt_v_zip_high_##bits(ikrt_v a, ikrt_v b)                           \
    {                                                                                       \
        IKRT_V_RETURN(IKRT_V_MM(unpackhi_epi##bits)(a, b), IKRT_V_NEON(vzip2q, u##bits, a, b),  \
                      u##bits, (((i & 1U) == 0U) ? &a : &b)->u##bits[(i / 2U) + (64U / bits)]); \
    }
IKRT_V_ZIP(8)
IKRT_V_ZIP(16)
IKRT_V_ZIP(32)

/* The low half of a's int16, or the high half, as int32. */
IKRT_INLINE ikrt_v ikrt_v_widen_low_i16(ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_MM(srai_epi32)(ikrt_v_zip_low_16(a, a), 16),
                  IKRT_V_OF(s32, vmovl_s16(vget_low_s16(IKRT_V_AS(s16, a)))), i32, a.i16[i]);
}

IKRT_INLINE ikrt_v ikrt_v_widen_high_i16(ikrt_v a)
{
    IKRT_V_RETURN(IKRT_V_MM(srai_epi32)(ikrt_v_zip_high_16(a, a), 16),
                  IKRT_V_OF(s32, vmovl_high_s16(IKRT_V_AS(s16, a))), i32, a.i16[i + 4U]);
}

/* a's int32, then b's, as int16. They must fit. */
IKRT_INLINE ikrt_v ikrt_v_narrow_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(packs_epi32)(a, b), IKRT_V_NEON(vuzp1q, u16, a, b),
                  i16, (i < 4U) ? a.i32[i] : b.i32[i - 4U]);
}

/* a's int16, then b's, as bytes. They must not be negative, and stop at 255. */
IKRT_INLINE ikrt_v ikrt_v_narrow_i16(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(IKRT_V_MM(packus_epi16)(a, b),
                  vqmovun_high_s16(vqmovun_s16(IKRT_V_AS(s16, a)), IKRT_V_AS(s16, b)),
                  u8, (((i < 8U) ? &a : &b)->i16[i & 7U] < 255) ? ((i < 8U) ? &a : &b)->i16[i & 7U]
                                                                : 255);
}

/* The float32 of four vectors, in their order across blocks, as bytes: like ikrt_v_floor_f32. */
IKRT_INLINE ikrt_v ikrt_v_bytes_of_f32(ikrt_v a, ikrt_v b, ikrt_v c, ikrt_v d)
{
    const ikrt_v top = ikrt_v_splat_f32(255.0F);
    /* With AVX2, NaN and negative numbers stay negative until the packing makes them 0. */
#define IKRT_V_FLOOR(v)                                                              \
    IKRT_V_CHOOSE(IKRT_V_MM(cvttps_epi32)(IKRT_V_MM(min_ps)(IKRT_V_PS(top), IKRT_V_PS(v))), \
                  ikrt_v_floor_f32(v, top), ikrt_v_floor_f32(v, top))
    const ikrt_v bytes = ikrt_v_narrow_i16(ikrt_v_narrow_i32(IKRT_V_FLOOR(a), IKRT_V_FLOOR(b)),
                                           ikrt_v_narrow_i32(IKRT_V_FLOOR(c), IKRT_V_FLOOR(d)));
    return IKRT_V_CHOOSE(
        IKRT_V_X86(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
                   _mm512_permutexvar_epi32(
                       _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                       bytes)),
        bytes, bytes);
}

/* ---- Pixels and their sums ---- */
#ifndef IKRT_AVX512

IKRT_INLINE ikrt_v ikrt_v_splat_u16(uint16_t x)
{
    IKRT_V_RETURN(_mm256_set1_epi16((int16_t)x), IKRT_V_OF(u16, vdupq_n_u16(x)), u16, x);
}

IKRT_INLINE ikrt_v ikrt_v_or(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_or_si256(a, b), vorrq_u8(a, b), u32, a.u32[i] | b.u32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_xor(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_xor_si256(a, b), veorq_u8(a, b), u32, a.u32[i] ^ b.u32[i]);
}

/* a - b, or 0 if b is the larger. */
IKRT_INLINE ikrt_v ikrt_v_excess_u8(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_subs_epu8(a, b), vqsubq_u8(a, b),
                  u8, (a.u8[i] > b.u8[i]) ? (a.u8[i] - b.u8[i]) : 0);
}

IKRT_INLINE ikrt_v ikrt_v_min_u8(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_min_epu8(a, b), vminq_u8(a, b),
                  u8, (a.u8[i] < b.u8[i]) ? a.u8[i] : b.u8[i]);
}

/* 255 where a is 0, otherwise 0. */
IKRT_INLINE ikrt_v ikrt_v_is_zero_u8(ikrt_v a)
{
    IKRT_V_RETURN(_mm256_cmpeq_epi8(a, _mm256_setzero_si256()), vceqzq_u8(a),
                  u8, (a.u8[i] == 0U) ? 255U : 0U);
}

/* Adds neighbouring bytes into uint16. */
IKRT_INLINE ikrt_v ikrt_v_add_pairs_u8(ikrt_v a)
{
    IKRT_V_RETURN(_mm256_maddubs_epi16(a, ikrt_v_splat_u8(1U)), IKRT_V_OF(u16, vpaddlq_u8(a)),
                  u16, a.u8[2U * i] + a.u8[(2U * i) + 1U]);
}

IKRT_INLINE ikrt_v ikrt_v_sub_i16(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_sub_epi16(a, b), IKRT_V_NEON(vsubq, u16, a, b), u16, a.u16[i] - b.u16[i]);
}

IKRT_INLINE ikrt_v ikrt_v_mul_i16(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_mullo_epi16(a, b), IKRT_V_NEON(vmulq, u16, a, b),
                  u16, (uint32_t)a.u16[i] * b.u16[i]);
}

IKRT_INLINE ikrt_v ikrt_v_mul_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_mullo_epi32(a, b), IKRT_V_NEON(vmulq, u32, a, b),
                  u32, a.u32[i] * b.u32[i]);
}

IKRT_INLINE ikrt_v ikrt_v_shift_right_u32(ikrt_v a, int32_t bits)
{
    IKRT_V_RETURN(_mm256_srli_epi32(a, bits),
                  IKRT_V_OF(u32, vshlq_u32(IKRT_V_AS(u32, a), vdupq_n_s32(-bits))),
                  u32, a.u32[i] >> bits);
}

/* a / b of int32, rounded down. Exact for 0 <= a < 2^24 - 1 and 0 < b <= 2^24: the float32 quotient
 * is then too far from the next integer to round up to it.
 */
IKRT_INLINE ikrt_v ikrt_v_divide_i32(ikrt_v a, ikrt_v b)
{
    IKRT_V_RETURN(_mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(a), _mm256_cvtepi32_ps(b))),
                  IKRT_V_OF(s32, vcvtq_s32_f32(vdivq_f32(vcvtq_f32_s32(IKRT_V_AS(s32, a)),
                                                         vcvtq_f32_s32(IKRT_V_AS(s32, b))))),
                  i32, a.i32[i] / b.i32[i]);
}

/* The next three span the whole vector, not each block. This one reads uint16 as uint32. */
IKRT_INLINE ikrt_v ikrt_v_load_widened_u16(const uint16_t *p)
{
    IKRT_V_RETURN(_mm256_cvtepu16_epi32(IKRT_V_M128(p)), IKRT_V_OF(u32, vmovl_u16(vld1_u16(p))),
                  u32, p[i]);
}

/* Stores uint32 as uint16. They must fit. */
IKRT_INLINE void ikrt_v_store_narrowed_u32(uint16_t *p, ikrt_v a)
{
    IKRT_V_CHOOSE(_mm_storeu_si128((__m128i *)(void *)p,
                                   _mm_packus_epi32(_mm256_castsi256_si128(a),
                                                    _mm256_extracti128_si256(a, 1))),
                  vst1_u16(p, vmovn_u32(IKRT_V_AS(u32, a))),
                  for (size_t i = 0U; i < 4U; i++) { p[i] = (uint16_t)a.u32[i]; });
}

/* Each uint16 plus all before it, plus `carry`, which holds one number in every lane. The total of
 * a is then added to the carry.
 */
IKRT_INLINE ikrt_v ikrt_v_running_sum_u16(ikrt_v a, ikrt_v *carry)
{
    ikrt_v sums = a;
    ikrt_v total;
#if IKRT_V_BYTES == 32U
    sums = ikrt_v_add_i16(sums, _mm256_slli_si256(sums, 2));
    sums = ikrt_v_add_i16(sums, _mm256_slli_si256(sums, 4));
    sums = ikrt_v_add_i16(sums, _mm256_slli_si256(sums, 8));
    total = _mm256_shuffle_epi8(sums, ikrt_v_splat_u16(0x0F0EU));
    sums = ikrt_v_add_i16(sums, _mm256_permute2x128_si256(total, total, 0x08));
    total = ikrt_v_add_i16(total, _mm256_permute2x128_si256(total, total, 0x01));
#elif IKRT_VECTOR
    sums = ikrt_v_add_i16(sums, vextq_u8(vdupq_n_u8(0U), sums, 14));
    sums = ikrt_v_add_i16(sums, vextq_u8(vdupq_n_u8(0U), sums, 12));
    sums = ikrt_v_add_i16(sums, vextq_u8(vdupq_n_u8(0U), sums, 8));
    total = IKRT_V_OF(u16, vdupq_laneq_u16(IKRT_V_AS(u16, sums), 7));
#else
    for (size_t i = 1U; i < 8U; i++) {
        sums.u16[i] = (uint16_t)(sums.u16[i] + sums.u16[i - 1U]);
    }
    total = ikrt_v_splat_u16(sums.u16[7]);
#endif
    sums = ikrt_v_add_i16(sums, *carry);
    *carry = ikrt_v_add_i16(*carry, total);
    return sums;
}
#endif

#endif
