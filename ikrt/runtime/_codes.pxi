# The board's encoder (c/ikrt_encode.h) on one feature of a tile: four vectors of float32.
# In a tile of one row they would be all alike, so `vectors` is then 1 and only the first is read.

cdef enum:
    KNOTS = 2  # kinds, as in the blob; the others are straight lines
    STEP = 3

# The search counts segments downward from 0, as comparisons give -1, so each list of float32 bits
# is in the order of the indices 0, -1, -2... modulo its length. classifier.py fills them.
ctypedef struct Knots:
    float quarters[4]  # knots 4, 8 and 12
    uint32_t eighths[4]  # the knot in the middle of each quarter
    uint32_t starts[2][8]  # of each eighth's first segment, and of its second
    uint32_t slopes[2][8]

# A code's type, to specialise on: `wide` is 16 bits, with 8 of them below the 8-bit code.
ctypedef fused code_t:
    uint8_t
    uint16_t

# The largest bits met, as int32 and as uint32. They show NaN, infinities and negative values.
ctypedef struct Extremes:
    Vector as_signed, as_unsigned


cdef inline void watch(Extremes *seen, const Vector *x, int vectors) noexcept nogil:
    cdef Vector as_signed = x[0], as_unsigned = x[0]
    cdef int q
    for q in range(1, vectors):
        as_signed, as_unsigned = v.max_i32(as_signed, x[q]), v.max_u32(as_unsigned, x[q])
    seen.as_signed = v.max_i32(seen.as_signed, as_signed)
    seen.as_unsigned = v.max_u32(seen.as_unsigned, as_unsigned)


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


cdef inline Vector find_eighth(Vector x, const Knots *knots) noexcept nogil:
    """Minus the index of the pair of segments in which each value lies."""
    cdef Vector at = v.at_least_f32(x, v.splat_f32(knots.quarters[0]))
    at = v.count_down_f32(x, v.splat_f32(knots.quarters[1]), at)
    at = v.count_down_f32(x, v.splat_f32(knots.quarters[2]), at)
    return v.count_down_f32(x, v.pick_of_4(knots.eighths, at), v.add_i32(at, at))


cdef inline Vector choose_segment(
    Vector x, Vector eighth, const Knots *knots, Vector *start, Vector *slope
) noexcept nogil:
    """Return minus the index of each value's segment, and give its first knot and its slope."""
    cdef Vector middle = v.pick_of_8(knots.starts[1], eighth)
    start[0] = v.select_f32(x, middle, middle, v.pick_of_8(knots.starts[0], eighth))
    slope[0] = v.select_f32(
        x, middle, v.pick_of_8(knots.slopes[1], eighth), v.pick_of_8(knots.slopes[0], eighth)
    )
    return v.count_down_f32(x, middle, v.add_i32(eighth, eighth))


cdef inline void search_knots(
    const Rows *rows, const int32_t *columns, const uint8_t *kinds, const Knots *knots, int count,
    int vectors, Vector *x, Vector *segments, Extremes *seen,
) noexcept nogil:
    """Watch x[count][4] and, for the features with knots, turn it into the rise within its segment.

    Each step waits for the one before it. In short passes, the CPU overlaps more features.
    """
    cdef Vector start, slope
    cdef Extremes extremes = seen[0]
    cdef bint searched = False
    cdef int i, q
    for i in range(count):
        prefetch_share(rows, columns[i])
        watch(&extremes, &x[4 * i], vectors)
        if kinds[i] == KNOTS:
            searched = True
            for q in range(vectors):
                segments[4 * i + q] = find_eighth(x[4 * i + q], &knots[i])
    seen[0] = extremes
    for i in range(count if searched else 0):
        if kinds[i] == KNOTS:
            for q in range(vectors):
                segments[4 * i + q] = choose_segment(
                    x[4 * i + q], segments[4 * i + q], &knots[i], &start, &slope
                )
                x[4 * i + q] = v.mul_f32(v.sub_f32(x[4 * i + q], start), slope)


cdef inline Vector floor_rise(code_t *_, Vector rise, float top) noexcept nogil:
    if code_t is uint16_t:
        rise = v.mul_f32(rise, v.splat_f32(256))
    return v.floor_f32(rise, v.splat_f32(top))


cdef inline void encode_feature(
    code_t *type, const Vector *x, const Vector *segments, uint8_t kind, float start, float slope,
    int vectors, Vector *out,
) noexcept nogil:
    """After search_knots, write one vector of bytes or, for wide codes, four of int32."""
    cdef int bits = 8 * (sizeof(code_t) - 1), last = (256 << bits) - 1, q
    cdef Vector c[4]
    if kind < KNOTS:
        for q in range(vectors):
            c[q] = v.mul_f32(v.sub_f32(x[q], v.splat_f32(start)), v.splat_f32(slope))
            c[q] = floor_rise(type, c[q], last)
    elif kind == STEP:
        for q in range(vectors):
            c[q] = v.bit_and(v.at_least_f32(x[q], v.splat_f32(start)), v.splat_i32(255 << bits))
    else:
        for q in range(vectors):
            c[q] = floor_rise(type, x[q], 16 << bits)
            c[q] = v.sub_i32(c[q], v.shift_left_i32(segments[q], 4 + bits))
            if code_t is uint16_t:
                c[q] = v.min_i32(c[q], v.splat_i32(last))
    for q in range(vectors, 4):
        c[q] = c[0]
    if code_t is uint8_t:
        out[0] = v.narrow_i16(v.narrow_i32(c[0], c[1]), v.narrow_i32(c[2], c[3]))
    else:
        for q in range(4):
            out[q] = c[q]
