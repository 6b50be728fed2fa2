# The commonest batch, faster than tiles do it: contiguous rows, one output, straight-line encoders.
#
# A strip is 16 rows of LANES codes, as they lie in memory. It is turned in registers, and only as
# far as pairs of features, which is the form that a multiply-add of neighbours wants anyway. Each
# block of a vector then holds other features, so classifier.py lays the tables out to match:
# [strip][pair][feature of the pair][left knots, right knots][block][16].

cdef enum:
    STRIP_ROWS = 16

ctypedef fused strip_value:
    uint8_t
    float
    double

ctypedef struct Strips:
    const uint8_t *tables
    Py_ssize_t pairs  # in a strip: 8. Were it a constant, GCC would unroll and spill registers.
    bint interpolate
    int32_t bias
    const float *starts
    const float *slopes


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
    segments[1] = v.narrow_i16(v.high_nibble_u16(upper), v.high_nibble_u16(lower))
    if interpolate:
        upper, lower = v.bit_and(upper, v.splat_u8(15)), v.bit_and(lower, v.splat_u8(15))
        add_knots(tables + LANES, segments, upper, lower, partial)
        add_knots(tables, segments, v.sub_u8(whole, upper), v.sub_u8(whole, lower), partial)
    else:
        add_knots(tables, segments, v.splat_u8(1), v.splat_u8(1), partial)


cdef inline void turn_8_rows(const char *codes, Py_ssize_t step, Vector *turned) noexcept nogil:
    """Fill every other vector of turned[16] with one pair of features."""
    cdef Vector low[4]
    cdef Vector high[4]
    cdef Vector a, b
    cdef int i
    for i in range(4):
        a, b = v.load(codes + 2 * i * step), v.load(codes + (2 * i + 1) * step)
        low[i], high[i] = v.zip_low_16(a, b), v.zip_high_16(a, b)
    transpose_4(low[0], low[1], low[2], low[3], turned, 2)
    transpose_4(high[0], high[1], high[2], high[3], &turned[8], 2)


cdef inline void add_strip(
    const Strips *model, Py_ssize_t strip, const Vector *turned, Vector *sums
) noexcept nogil:
    cdef const uint8_t *tables = model.tables + strip * 32 * LANES
    cdef Vector partial[2]
    cdef Py_ssize_t i
    partial[0] = partial[1] = v.splat_u8(0)
    if model.interpolate:
        for i in range(model.pairs):
            add_pair(tables + i * 4 * LANES, turned[2 * i], turned[2 * i + 1], True, partial)
    else:
        for i in range(model.pairs):
            add_pair(tables + i * 4 * LANES, turned[2 * i], turned[2 * i + 1], False, partial)
    # Even rows apart from odd ones, which is cheaper than widening them in order.
    for i in range(2):
        sums[2 * i] = v.add_i32(sums[2 * i], v.dot_i16(v.splat_i32(1), partial[i]))
        sums[2 * i + 1] = v.add_i32(sums[2 * i + 1], v.shift_right_i32(partial[i], 16))


cdef inline void write_strip_sums(
    const Vector *sums, int32_t bias, char *out, Py_ssize_t step, Py_ssize_t n_rows
) noexcept nogil:
    cdef int32_t by_block[LANES]
    cdef Vector rows[4]
    cdef Py_ssize_t r
    for r in range(0, 4, 2):
        rows[r] = v.zip_low_32(sums[r], sums[r + 1])
        rows[r + 1] = v.zip_high_32(sums[r], sums[r + 1])
    in_row_order(rows, by_block)
    for r in range(STRIP_ROWS, LANES):
        by_block[r % STRIP_ROWS] += by_block[r]
    for r in range(n_rows):
        (<int32_t *>(out + r * step))[0] = bias + by_block[r]


cdef inline void encode_strip(
    const real *rows, Py_ssize_t step, Py_ssize_t n_rows, Py_ssize_t column, const Strips *model,
    char *codes, Py_ssize_t code_step, Extremes *seen,
) noexcept nogil:
    cdef Vector x[4]
    cdef Vector start[4]
    cdef Vector slope[4]
    cdef Extremes extremes = seen[0]
    cdef const real *row
    cdef uintptr_t later, next_band = <uintptr_t>rows + STRIP_ROWS * step
    cdef Py_ssize_t r
    cdef int q, floats = LANES // 4
    for q in range(4):
        start[q] = v.load(&model.starts[column + q * floats])
        slope[q] = v.load(&model.slopes[column + q * floats])
    for r in range(n_rows):
        row = <const real *>(<const char *>rows + r * step) + column
        later = next_band + (STRIP_ROWS * column + r * LANES) * sizeof(real)
        if step > 4 * LONG_ROW:  # a band has a quarter of the largest tile's rows
            later = <uintptr_t>row + 8 * LINE
        prefetch_lines(later, LANES * sizeof(real))
        for q in range(4):
            if real is float and not THIRD:  # whole AVX-512 loads from RAM are slower
                x[q] = v.load(&row[q * floats])
            else:
                x[q] = spaced_numbers(&row[q * floats], 4)
        watch(&extremes, x, 4)
        for q in range(4):
            x[q] = v.mul_f32(v.sub_f32(x[q], start[q]), slope[q])
        v.store(codes + r * code_step, v.bytes_of_f32(x[0], x[1], x[2], x[3]))
    seen[0] = extremes


cdef inline Py_ssize_t strip_column(Py_ssize_t strip, Py_ssize_t width) noexcept nogil:
    """The last strip overlaps the one before it."""
    return min(strip * LANES, width - LANES)


cdef void encode_strips(
    const real *_, const Strips *model, const Matrix *source, const Matrix *out, Extremes *seen
) noexcept nogil:
    cdef Py_ssize_t band, strip, row, column
    for band in range((source.rows + STRIP_ROWS - 1) // STRIP_ROWS):
        row = band * STRIP_ROWS
        for strip in range((source.columns + LANES - 1) // LANES):
            column = strip_column(strip, source.columns)
            encode_strip(
                <const real *>(source.data + row * source.row_step), source.row_step,
                min(source.rows - row, <Py_ssize_t>STRIP_ROWS), column, model,
                out.data + row * out.row_step + column, out.row_step, seen,
            )


cdef void score_strips(
    const strip_value *_, const Strips *model, const Matrix *source, const Matrix *out,
    Extremes *seen,
) noexcept nogil:
    """Score codes, of which there must be 16 rows or more, or raw values."""
    cdef Vector sums[4]
    cdef Vector encoded[STRIP_ROWS]
    cdef Vector turned[2][16]
    cdef Py_ssize_t band, strip, row, column, step = source.row_step, code_step = step
    cdef Py_ssize_t n_rows = min(source.rows, <Py_ssize_t>STRIP_ROWS)
    cdef Py_ssize_t n_strips = (source.columns + LANES - 1) // LANES
    cdef const char *rows
    cdef char *codes
    cdef int q
    for q in range(STRIP_ROWS):
        encoded[q] = v.splat_u8(0)
    for band in range((source.rows + STRIP_ROWS - 1) // STRIP_ROWS):
        row = min(band * STRIP_ROWS, source.rows - n_rows)
        rows = source.data + row * step
        for q in range(4):
            sums[q] = v.splat_i32(0)
        # Each strip is turned a round before it is added, so that neither waits for the other.
        for strip in range(n_strips + 1):
            if strip < n_strips:
                column = strip_column(strip, source.columns)
                if strip_value is uint8_t:
                    prefetch_lines(
                        <uintptr_t>rows + STRIP_ROWS * (step + column), STRIP_ROWS * LANES
                    )
                    codes = <char *>rows + column
                else:
                    codes, code_step = <char *>encoded, LANES
                    encode_strip(
                        <strip_value *>rows, step, n_rows, column, model, codes, LANES, seen
                    )
                turn_8_rows(codes, code_step, &turned[strip & 1][0])
                turn_8_rows(codes + 8 * code_step, code_step, &turned[strip & 1][1])
            if strip > 0:
                add_strip(model, strip - 1, turned[~strip & 1], sums)
        write_strip_sums(sums, model.bias, out.data + row * out.row_step, out.row_step, n_rows)
