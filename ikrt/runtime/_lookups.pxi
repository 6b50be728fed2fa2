# The board's sums (c/ikrt_tables.c) over a tile of codes. Each adds to four vectors of int32.

cdef inline void add_widened(Vector low, Vector high, Vector *sums) noexcept nogil:
    sums[0] = v.add_i32(sums[0], v.widen_low_i16(low))
    sums[1] = v.add_i32(sums[1], v.widen_high_i16(low))
    sums[2] = v.add_i32(sums[2], v.widen_low_i16(high))
    sums[3] = v.add_i32(sums[3], v.widen_high_i16(high))


cdef inline Vector bin_of(const uint8_t *tables, const Vector *codes, int i) noexcept nogil:
    return v.lookup_u8(v.load_table(&tables[16 * i]), v.high_nibble_u8(codes[i]))


cdef inline void sum_const16(
    const uint8_t *tables, const Vector *codes, int count, Vector *sums
) noexcept nogil:
    """count is at most 256, so the bins add up within int16."""
    cdef Vector ones = v.splat_u8(1), zero = v.splat_u8(0), low = zero, high = zero, a, b
    cdef int i
    for i in range(0, count, 2):
        a = bin_of(tables, codes, i)
        b = bin_of(tables, codes, i + 1) if i + 1 < count else zero
        low = v.add_i16(low, v.dot_i8(ones, v.zip_low_8(a, b)))
        high = v.add_i16(high, v.dot_i8(ones, v.zip_high_8(a, b)))
    add_widened(low, high, sums)


cdef inline void add_linear16(const uint8_t *table, Vector codes, Vector *partial) noexcept nogil:
    cdef Vector segment = v.high_nibble_u8(codes), along = v.bit_and(codes, v.splat_u8(15))
    cdef Vector rest = v.sub_u8(v.splat_u8(16), along)
    cdef Vector left = v.lookup_u8(v.load_table(table), segment)
    cdef Vector right = v.lookup_u8(v.load_table(table + 1), segment)
    partial[0] = v.add_i16(
        partial[0], v.dot_i8(v.zip_low_8(rest, along), v.zip_low_8(left, right))
    )
    partial[1] = v.add_i16(
        partial[1], v.dot_i8(v.zip_high_8(rest, along), v.zip_high_8(left, right))
    )


cdef inline void sum_linear16(
    const uint8_t *tables, const Vector *codes, int count, Vector *sums
) noexcept nogil:
    cdef Vector partial[2]
    cdef int start, i
    for start in range(0, count, 16):  # sixteen terms add up within int16
        partial[0] = partial[1] = v.splat_u8(0)
        for i in range(start, min(start + 16, count)):
            add_linear16(&tables[17 * i], codes[i], partial)
        add_widened(partial[0], partial[1], sums)


cdef inline void sum_linear16_four(
    const uint8_t *tables, Py_ssize_t output_step, const Vector *codes, int count, Vector *sums
) noexcept nogil:
    """Four outputs into sums[4][4]. They share the splitting of each code."""
    cdef Vector partial[4][2]
    cdef int start, i, output
    for start in range(0, count, 16):
        for output in range(4):
            partial[output][0] = partial[output][1] = v.splat_u8(0)
        for i in range(start, min(start + 16, count)):
            for output in range(4):
                add_linear16(&tables[output * output_step + 17 * i], codes[i], partial[output])
        for output in range(4):
            add_widened(partial[output][0], partial[output][1], &sums[4 * output])


cdef inline Vector wide_weights(Vector codes, int shift) noexcept nogil:
    """The left knot's weight in the low half, and the right knot's in the high."""
    cdef Vector along = v.bit_and(codes, v.splat_i32((1 << shift) - 1))
    return v.add_i32(v.shift_left_i32(along, 16), v.sub_i32(v.splat_i32(1 << shift), along))


cdef inline Vector add_wide(Vector total, Vector weights, Vector pairs, int shift) noexcept nogil:
    cdef Vector term = v.add_i32(v.dot_i16(weights, pairs), v.splat_i32(1 << (shift - 1)))
    return v.add_i32(total, v.shift_right_i32(term, shift))


cdef inline void sum_segments(
    const uint32_t *pairs, Py_ssize_t output_step, int outputs, const Vector *codes, int count,
    int bits, Vector *sums,
) noexcept nogil:
    cdef int shift = 16 - bits, i, q, output
    cdef Vector totals[4][4]
    cdef Vector segment, weights, knots
    cdef const uint32_t *table
    for output in range(outputs):
        for q in range(4):
            totals[output][q] = sums[4 * output + q]
    for i in range(count):
        for q in range(4):
            segment = v.shift_right_i32(codes[4 * i + q], shift)
            weights = wide_weights(codes[4 * i + q], shift)
            for output in range(outputs):
                table = &pairs[output * output_step + (i << bits)]
                knots = (
                    v.pick_of_16(table, segment) if bits == 4
                    else v.gather_32(table, 1 << bits, segment)
                )
                totals[output][q] = add_wide(totals[output][q], weights, knots, shift)
    for output in range(outputs):
        for q in range(4):
            sums[4 * output + q] = totals[output][q]


cdef inline void sum_wide(
    const uint32_t *pairs, Py_ssize_t output_step, int outputs, const Vector *codes, int count,
    int segment_bits, Vector *sums,
) noexcept nogil:
    """Up to four outputs into sums[outputs][4].

    pairs[feature][segment] holds the left knot in its low half and the right in its high.
    """
    if segment_bits == 4:  # with a constant, the compiler writes a loop for just that size
        sum_segments(pairs, output_step, outputs, codes, count, 4, sums)
    elif segment_bits == 8:
        sum_segments(pairs, output_step, outputs, codes, count, 8, sums)
    else:
        sum_segments(pairs, output_step, outputs, codes, count, segment_bits, sums)


cdef inline void sum_wide_rows(
    const uint32_t *pairs, const int32_t *places, const int32_t *weights, int count, int shift,
    int32_t *sums,
) noexcept nogil:
    """Four rows of a tile into sums[4][LANES / 2], for outputs whose pairs lie side by side."""
    cdef Vector totals[8]
    cdef Vector both
    cdef const uint32_t *knots
    cdef Py_ssize_t i, r
    for r in range(8):
        totals[r] = v.splat_i32(0)
    for i in range(count):
        for r in range(4):
            both, knots = v.splat_i32(weights[i * LANES + r]), &pairs[places[i * LANES + r]]
            totals[2 * r] = add_wide(totals[2 * r], both, v.load(knots), shift)
            totals[2 * r + 1] = add_wide(totals[2 * r + 1], both, v.load(&knots[LANES // 4]), shift)
    for r in range(8):
        v.store(&sums[r * (LANES // 4)], totals[r])
