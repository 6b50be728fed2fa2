/* Applies the operations of the vector header to given numbers, for test_vector.py to compare. */
#include "ikrt_vector.h"

typedef struct {
    double doubles[8];
    float floats[16];
    uint32_t words[32];
} operands;

void apply(const operands *in, uint8_t *out);

#define KEEP(call) (ikrt_v_store(next, ikrt_v_##call), next = &next[IKRT_V_BYTES])

void apply(const operands *in, uint8_t *out)
{
    uint8_t *next = out;
    const uint32_t *words = in->words;
    const ikrt_v a = ikrt_v_load(words), b = ikrt_v_load(&words[8]);
    const ikrt_v x = ikrt_v_load(in->floats), y = ikrt_v_load(&in->floats[8]);
    const ikrt_v nibbles = ikrt_v_high_nibble_u8(a), top = ikrt_v_splat_f32(255.0F);
    const ikrt_v weights = ikrt_v_and(a, ikrt_v_splat_u8(127U));
    const ikrt_v shorts = ikrt_v_shift_right_i32(a, 16);

    KEEP(load_table(words));
    KEEP(load_blocks(&words[1], words));
    KEEP(load_blocks_f64(in->doubles, &in->doubles[4]));
    KEEP(load_blocks_u16((const uint16_t *)words, (const uint16_t *)words));
    KEEP(splat_i32(-70000));
    KEEP(high_nibble_u8(a));
    KEEP(high_nibble_u16(a));
    KEEP(shift_right_u16(a, 4));
    KEEP(shift_left_i32(a, 12));
    KEEP(shift_right_i32(a, 9));
    KEEP(select_f32(x, y, a, b));
    KEEP(count_down_f32(x, y, a));
    KEEP(join(a, b));
    KEEP(last_blocks(a));
    KEEP(sub_u8(a, b));
    KEEP(add_i16(a, b));
    KEEP(add_i32(a, b));
    KEEP(sub_i32(a, b));
    KEEP(min_i32(a, b));
    KEEP(max_i32(a, b));
    KEEP(max_u32(a, b));
    KEEP(dot_i8(weights, b));
    KEEP(dot_i16(ikrt_v_shift_right_u16(a, 1), b));
    KEEP(add_f32(x, top));
    KEEP(sub_f32(x, top));
    KEEP(mul_f32(x, top));
    KEEP(at_least_f32(x, y));
    KEEP(clamp_f32(x, top));
    KEEP(floor_f32(x, top));
    KEEP(float_of_i32(a));
    KEEP(lookup_u8(b, nibbles));
    KEEP(pick_of_4(&words[16], a));
    KEEP(pick_of_8(&words[16], a));
    KEEP(pick_of_16(&words[16], a));
    KEEP(gather_32(words, 32, ikrt_v_and(a, ikrt_v_splat_i32(31))));
    KEEP(zip_low_8(a, b));
    KEEP(zip_high_8(a, b));
    KEEP(zip_low_16(a, b));
    KEEP(zip_high_16(a, b));
    KEEP(zip_low_32(a, b));
    KEEP(zip_high_32(a, b));
    KEEP(widen_low_i16(a));
    KEEP(widen_high_i16(a));
    KEEP(narrow_i32(shorts, ikrt_v_shift_right_i32(b, 16)));
    KEEP(narrow_i16(ikrt_v_shift_right_u16(a, 7), ikrt_v_shift_right_u16(b, 7)));
    KEEP(bytes_of_f32(x, y, top, ikrt_v_sub_f32(y, top)));
#ifndef IKRT_AVX512
    const ikrt_v dividends = ikrt_v_shift_right_u32(a, 9);
    const ikrt_v divisors = ikrt_v_or(ikrt_v_shift_right_u32(b, 20), ikrt_v_splat_i32(1));
    ikrt_v carry = ikrt_v_splat_u16((uint16_t)words[20]);
    uint16_t narrowed[16] = {0};

    KEEP(splat_u16(40000U));
    KEEP(or(a, b));
    KEEP(xor(a, b));
    KEEP(excess_u8(a, b));
    KEEP(min_u8(a, b));
    KEEP(is_zero_u8(nibbles));
    KEEP(add_pairs_u8(a));
    KEEP(sub_i16(a, b));
    KEEP(mul_i16(a, b));
    KEEP(mul_i32(a, b));
    KEEP(shift_right_u32(a, 9));
    KEEP(divide_i32(dividends, divisors));
    KEEP(load_widened_u16((const uint16_t *)words));
    KEEP(running_sum_u16(a, &carry));
    KEEP(running_sum_u16(b, &carry));
    ikrt_v_store_narrowed_u32(narrowed, ikrt_v_shift_right_u32(a, 16));
    KEEP(load(narrowed));
#endif
    ikrt_v_prefetch(0U);
    ikrt_v_store_blocks(next, next, a);
}
