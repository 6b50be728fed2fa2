# The board's encoder (c/ikrt_encode.h) on one feature of a tile: four vectors of float32.

cdef enum:
    KNOTS = 2  # kinds, as in the blob; the others are straight lines
    STEP = 3

ctypedef struct Line:
    float start  # of a step: where it rises
    float slope

# The bits of float32 numbers. A search reads probes[0], then one of the next two, four and eight.
ctypedef struct Knots:
    uint32_t probes[16]
    uint32_t starts[16]
    uint32_t slopes[16]

# A code's type, to specialise on: `wide` is 16 bits, with 8 of them below the 8-bit code.
ctypedef fused code_t:
    uint8_t
    uint16_t

# The largest bits met, as int32 and as uint32. They show NaN, infinities and negative values.
ctypedef struct Extremes:
    Vector as_signed, as_unsigned


cdef inline void watch(Extremes *seen, const Vector *x) noexcept nogil:
    seen.as_signed = v.max_i32(
        seen.as_signed, v.max_i32(v.max_i32(x[0], x[1]), v.max_i32(x[2], x[3]))
    )
    seen.as_unsigned = v.max_u32(
        seen.as_unsigned, v.max_u32(v.max_u32(x[0], x[1]), v.max_u32(x[2], x[3]))
    )


cdef inline bint all_valid(const Extremes *seen, bint non_negative) noexcept nogil:
    cdef int32_t as_signed[LANES]
    cdef uint32_t as_unsigned[LANES]
    cdef uint32_t most_negative = 0x80000000U if non_negative else 0xFF7FFFFFU  # -0, or -FLT_MAX
    cdef int i
    v.store(as_signed, seen.as_signed)
    v.store(as_unsigned, seen.as_unsigned)
    for i in range(LANES // 4):
        if as_signed[i] >= 0x7F800000 or as_unsigned[i] > most_negative:
            return False
    return True


cdef inline Vector rise(
    code_t *_, Vector x, Vector start, Vector slope, float top
) noexcept nogil:
    cdef Vector p = v.mul_f32(v.sub_f32(x, start), slope)
    if code_t is uint16_t:
        p = v.mul_f32(p, v.splat_f32(256))
    return v.floor_f32(p, v.splat_f32(top))


cdef inline Vector descend(Vector x, Vector segment, Vector probe) noexcept nogil:
    return v.sub_i32(v.add_i32(segment, segment), v.at_least_f32(x, probe))


cdef inline void encode_feature(
    code_t *type, const Vector *x, uint8_t kind, const Line *line, const Knots *knots, Vector *out
) noexcept nogil:
    """Write one vector of bytes or, for wide codes, four of int32."""
    cdef int bits = 8 * (sizeof(code_t) - 1), last = (256 << bits) - 1, q
    cdef Vector c[4]
    cdef Vector start = v.splat_f32(line.start), slope = v.splat_f32(line.slope)
    if kind < KNOTS:
        for q in range(4):
            c[q] = rise(type, x[q], start, slope, last)
    elif kind == STEP:
        for q in range(4):
            c[q] = v.bit_and(v.at_least_f32(x[q], start), v.splat_i32(255 << bits))
    else:
        # Each step waits for the one before, so the four vectors take it side by side.
        for q in range(4):
            c[q] = descend(x[q], v.splat_i32(0), v.splat_i32(knots.probes[0]))
        for q in range(4):
            c[q] = descend(x[q], c[q], v.pick_of_4(&knots.probes[1], c[q]))
        for q in range(4):
            c[q] = descend(x[q], c[q], v.pick_of_4(&knots.probes[3], c[q]))
        for q in range(4):
            c[q] = descend(x[q], c[q], v.pick_of_8(&knots.probes[7], c[q]))
        for q in range(4):
            start, slope = v.pick_of_16(knots.starts, c[q]), v.pick_of_16(knots.slopes, c[q])
            c[q] = v.add_i32(
                v.shift_left_i32(c[q], 4 + bits), rise(type, x[q], start, slope, 16 << bits)
            )
            if code_t is uint16_t:
                c[q] = v.min_i32(c[q], v.splat_i32(last))
    if code_t is uint8_t:
        out[0] = v.narrow_i16(v.narrow_i32(c[0], c[1]), v.narrow_i32(c[2], c[3]))
    else:
        for q in range(4):
            out[q] = c[q]
