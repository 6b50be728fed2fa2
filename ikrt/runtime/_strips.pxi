# The commonest batch, faster than tiles do it: contiguous rows, one output, straight-line encoders.
#
# A strip is 16 rows of LANES codes, as they lie in memory. It is turned in registers, and only as
# far as pairs of features, which is the form that a multiply-add of neighbours wants anyway. Each
# block of a vector then holds other features, so classifier.py lays the tables out to match:
# [strip][feature in its block][left knots, right knots][block][16].

cdef enum:
    STRIP_ROWS = 16
    STRIP_TABLES = 32 * LANES  # bytes


cdef inline void add_knots(
    const uint8_t *tables, const Vector *segments, Vector upper, Vector lower, Vector *partial
) noexcept nogil:
    """Look two features up for 16 rows, and add them with the weights of each eight rows."""
    cdef Vector a = v.lookup_u8(v.load(tables), segments[0])
    cdef Vector b = v.lookup_u8(v.load(tables + 2 * LANES), segments[1])
    partial[0] = v.add_i16(partial[0], v.dot_i8(upper, v.zip_low_8(a, b)))
    partial[1] = v.add_i16(partial[1], v.dot_i8(lower, v.zip_high_8(a, b)))


cdef inline void add_pair(
    const uint8_t *tables, Vector upper, Vector lower, bint interpolate, Vector *partial
) noexcept nogil:
    """Each 16 bits of upper (rows 0 to 7) and lower (8 to 15) are one row's two codes."""
    cdef Vector first = v.splat_i32(0x00F000F0), whole = v.splat_u8(16)
    cdef Vector segments[2]
    segments[0] = v.shift_right_u16(
        v.narrow_i16(v.bit_and(upper, first), v.bit_and(lower, first)), 4
    )
    segments[1] = v.narrow_i16(v.shift_right_u16(upper, 12), v.shift_right_u16(lower, 12))
    if interpolate:
        upper, lower = v.bit_and(upper, v.splat_u8(15)), v.bit_and(lower, v.splat_u8(15))
        add_knots(tables + LANES, segments, upper, lower, partial)
        add_knots(tables, segments, v.sub_u8(whole, upper), v.sub_u8(whole, lower), partial)
    else:
        add_knots(tables, segments, v.splat_u8(1), v.splat_u8(1), partial)


cdef inline Vector two_rows(const char *codes, Py_ssize_t step, int row, bint high) noexcept nogil:
    cdef Vector a = v.load(codes + row * step), b = v.load(codes + (row + 1) * step)
    return v.zip_high_16(a, b) if high else v.zip_low_16(a, b)


cdef inline void turn_8_rows(
    const char *codes, Py_ssize_t step, bint high, Vector *pairs
) noexcept nogil:
    transpose_4(
        two_rows(codes, step, 0, high),
        two_rows(codes, step, 2, high),
        two_rows(codes, step, 4, high),
        two_rows(codes, step, 6, high),
        pairs,
        1,
    )


cdef inline void add_half_strip(
    const uint8_t *tables, const char *codes, Py_ssize_t step, bint high, bint interpolate,
    Vector *partial,
) noexcept nogil:
    cdef Vector upper[4]
    cdef Vector lower[4]
    cdef int i
    turn_8_rows(codes, step, high, upper)
    turn_8_rows(codes + 8 * step, step, high, lower)
    for i in range(4):
        add_pair(tables + (4 * high + i) * 4 * LANES, upper[i], lower[i], interpolate, partial)


cdef inline void add_strip(
    const uint8_t *tables, const char *codes, Py_ssize_t step, bint interpolate, Vector *sums
) noexcept nogil:
    cdef Vector partial[2]
    partial[0] = partial[1] = v.splat_u8(0)
    add_half_strip(tables, codes, step, False, interpolate, partial)
    add_half_strip(tables, codes, step, True, interpolate, partial)
    add_widened(partial[0], partial[1], sums)


cdef inline void write_strip_sums(
    const Vector *sums, int32_t bias, char *out, Py_ssize_t step, Py_ssize_t n_rows
) noexcept nogil:
    cdef int32_t by_block[LANES]
    cdef Py_ssize_t r
    in_row_order(sums, by_block)
    for r in range(n_rows):
        (<int32_t *>(out + r * step))[0] = bias + by_block[r] + (by_block[r + SECOND] if SECOND else 0)


cdef inline void encode_strip(
    const real *values, Py_ssize_t step, Py_ssize_t n_rows, const float *starts,
    const float *slopes, char *codes, Py_ssize_t code_step, Extremes *seen,
) noexcept nogil:
    cdef Vector x[4]
    cdef Vector start[4]
    cdef Vector slope[4]
    cdef Extremes extremes = seen[0]
    cdef const real *row
    cdef Py_ssize_t r
    cdef int q, line, floats = LANES // 4
    for q in range(4):
        start[q], slope[q] = v.load(&starts[q * floats]), v.load(&slopes[q * floats])
    for r in range(n_rows):
        row = <const real *>(<const char *>values + r * step)
        for line in range(LANES * <int>sizeof(real) // LINE):
            v.prefetch(<uintptr_t>row + STRIP_ROWS * step + line * LINE)
        for q in range(4):
            if real is float:
                x[q] = v.load(&row[q * floats])
            else:
                x[q] = v.load_blocks_f64(&row[q * floats], &row[(q + 1) * floats - 4])
        watch(&extremes, x)
        for q in range(4):
            x[q] = v.mul_f32(v.sub_f32(x[q], start[q]), slope[q])
        v.store(codes + r * code_step, v.bytes_of_f32(x[0], x[1], x[2], x[3]))
    seen[0] = extremes
