# Tiles: LANES rows of a matrix turned on their side, so that one vector holds one feature.
#
# A feature's bytes fill one vector, in row order. Its 32-bit numbers fill four: vector q holds
# rows 4q to 4q + 3 in its first block, and in each further block those 16 rows later.
# Narrowing and widening within blocks then lead from one form to the other.

cdef enum:
    SECOND = 16 % LANES  # the first row of each block; a block that isn't there repeats another
    THIRD = 32 % LANES
    FOURTH = 48 % LANES
    LINE = 64  # bytes in a cache line
    LONG_ROW = 4096  # bytes; from here on, the next tile would push this one out of the cache

ctypedef fused real:
    float
    double

ctypedef fused number:
    float
    double
    uint16_t

ctypedef struct Matrix:
    char *data
    Py_ssize_t rows, columns
    Py_ssize_t row_step, column_step, item_bytes  # all in bytes
    char type  # as in the struct module

ctypedef struct Rows:
    char *at[LANES]  # a short tile repeats its last row
    Py_ssize_t count
    Py_ssize_t row_step, column_step, item_bytes


cdef inline void select_rows(const Matrix *matrix, Py_ssize_t first, Rows *rows) noexcept nogil:
    cdef Py_ssize_t r, step = matrix.row_step
    cdef char *start = matrix.data + first * step
    rows.count = min(matrix.rows - first, <Py_ssize_t>LANES)
    rows.row_step, rows.column_step, rows.item_bytes = step, matrix.column_step, matrix.item_bytes
    for r in range(LANES):
        rows.at[r] = start + r * step
    for r in range(rows.count, LANES):
        rows.at[r] = rows.at[rows.count - 1]


cdef inline void scatter(char **rows, Py_ssize_t offset, Vector a) noexcept nogil:
    """Store each block in its row, counting from rows[0]."""
    v.store_blocks(rows[0] + offset, rows[SECOND] + offset, a)
    if THIRD:
        v.store_blocks(rows[THIRD] + offset, rows[FOURTH] + offset, v.last_blocks(a))


cdef inline void in_row_order(const Vector *numbers, int32_t *out) noexcept nogil:
    cdef int q
    for q in range(4):
        v.store_blocks(&out[4 * q], &out[4 * q + SECOND], numbers[q])
        if THIRD:
            v.store_blocks(&out[4 * q + THIRD], &out[4 * q + FOURTH], v.last_blocks(numbers[q]))


cdef inline void prefetch_lines(uintptr_t address, int size) noexcept nogil:
    cdef int line
    for line in range((size + LINE - 1) // LINE):
        v.prefetch(address + line * LINE)


cdef inline void prefetch_share(const Rows *rows, Py_ssize_t column) noexcept nogil:
    """Fetch one column's worth of what comes later: the hardware doesn't follow LANES rows at once.

    Called between the features' arithmetic, it lets memory and the CPU work at the same time.
    """
    cdef uintptr_t offset = column * rows.column_step
    cdef int size = <int>(LANES * rows.item_bytes)
    if rows.column_step != rows.item_bytes:  # further down the column
        prefetch_lines(<uintptr_t>rows.at[0] + offset + max(2 * size, <int>(4 * LINE)), size)
    elif rows.row_step >= LONG_ROW:  # further along the rows, taking them in turn
        prefetch_lines(<uintptr_t>rows.at[column % LANES] + (column // LANES + 1) * size, size)
    else:  # the next tile, in address order
        prefetch_lines(<uintptr_t>rows.at[0] + LANES * (rows.row_step + offset), size)


cdef inline void transpose_4(
    Vector a, Vector b, Vector c, Vector d, Vector *out, int step
) noexcept nogil:
    """Transpose 4 x 4 numbers of 32 bits in each block."""
    cdef Vector ac = v.zip_low_32(a, c), bd = v.zip_low_32(b, d)
    out[0], out[step] = v.zip_low_32(ac, bd), v.zip_high_32(ac, bd)
    ac, bd = v.zip_high_32(a, c), v.zip_high_32(b, d)
    out[2 * step], out[3 * step] = v.zip_low_32(ac, bd), v.zip_high_32(ac, bd)


cdef inline void zip_4(Vector a, Vector b, Vector c, Vector d, Vector *out) noexcept nogil:
    """The first half of transposing 16 x 16 bytes: four rows become 16 numbers of 32 bits."""
    cdef Vector ab = v.zip_low_8(a, b), cd = v.zip_low_8(c, d)
    out[0], out[4] = v.zip_low_16(ab, cd), v.zip_high_16(ab, cd)
    ab, cd = v.zip_high_8(a, b), v.zip_high_8(c, d)
    out[8], out[12] = v.zip_low_16(ab, cd), v.zip_high_16(ab, cd)


cdef inline void finish_16(Vector *tile) noexcept nogil:
    """The second half, in place."""
    cdef int i
    for i in range(0, 16, 4):
        transpose_4(tile[i], tile[i + 1], tile[i + 2], tile[i + 3], &tile[i], 1)


cdef inline Vector row_bytes(const Rows *rows, int row, Py_ssize_t column) noexcept nogil:
    return v.join(
        v.load_blocks(rows.at[row] + column, rows.at[row + SECOND] + column),
        v.load_blocks(rows.at[row + THIRD] + column, rows.at[row + FOURTH] + column),
    )


cdef inline void read_16_bytes(const Rows *rows, Py_ssize_t column, Vector *tile) noexcept nogil:
    cdef Vector half[16]
    cdef int i
    for i in range(4):
        zip_4(
            row_bytes(rows, 4 * i, column),
            row_bytes(rows, 4 * i + 1, column),
            row_bytes(rows, 4 * i + 2, column),
            row_bytes(rows, 4 * i + 3, column),
            &half[i],
        )
    for i in range(0, 16, 4):
        transpose_4(half[i], half[i + 1], half[i + 2], half[i + 3], &tile[i], 1)


cdef inline void read_byte_column(const Rows *rows, Py_ssize_t column, Vector *out) noexcept nogil:
    cdef Py_ssize_t offset = column * rows.column_step
    cdef int r
    if rows.row_step == 1 and rows.count == LANES:
        out[0] = v.load(rows.at[0] + offset)
    else:
        for r in range(LANES):
            (<char *>out)[r] = rows.at[r][offset]


cdef inline bint consecutive(const int32_t *columns, int count) noexcept nogil:
    return columns[count - 1] - columns[0] == count - 1


cdef void read_bytes(
    const Rows *rows, const int32_t *columns, int count, Vector *tile
) noexcept nogil:
    """Fill tile[count] from increasing columns of a uint8 matrix."""
    cdef int start, i = 0
    while i < count:
        start = min(i, count - 16)  # the last sixteen overlap those before them
        if rows.column_step == 1 and start >= 0 and consecutive(&columns[start], 16):
            read_16_bytes(rows, columns[start], &tile[start])
            i = start + 16
        else:
            read_byte_column(rows, columns[i], &tile[i])
            i += 1


cdef void write_bytes(
    const Rows *rows, Py_ssize_t column, int count, const Vector *tile
) noexcept nogil:
    """The reverse, into contiguous rows."""
    cdef Vector turned[16]
    cdef int start, i, r
    if count < 16:
        for i in range(count):
            for r in range(rows.count):
                rows.at[r][column + i] = (<const char *>&tile[i])[r]
        return
    for start in range(0, count, 16):
        start = min(start, count - 16)
        for i in range(4):
            r = start + 4 * i
            zip_4(tile[r], tile[r + 1], tile[r + 2], tile[r + 3], &turned[i])
        finish_16(turned)
        for r in range(16):
            scatter(<char **>&rows.at[r], column + start, turned[r])


cdef inline Vector low_16(Vector a) noexcept nogil:
    return v.shift_right_i32(v.shift_left_i32(a, 16), 16)


cdef void write_uint16(
    const Rows *rows, Py_ssize_t column, int count, const Vector *tile
) noexcept nogil:
    """Likewise, from tile[count][4] of int32."""
    cdef int32_t values[LANES]
    cdef Vector turned[8]
    cdef const Vector *t
    cdef int start, i, q, r
    for start in range(0, count - 7, 8):
        for q in range(4):
            t = &tile[4 * start + q]
            transpose_4(t[0], t[4], t[8], t[12], turned, 1)
            transpose_4(t[16], t[20], t[24], t[28], &turned[4], 1)
            for i in range(4):
                scatter(
                    <char **>&rows.at[4 * q + i], 2 * (column + start),
                    v.narrow_i32(low_16(turned[i]), low_16(turned[4 + i])),
                )
    for i in range(count & ~7, count):
        in_row_order(&tile[4 * i], values)
        for r in range(rows.count):
            (<uint16_t *>rows.at[r])[column + i] = <uint16_t>values[r]


cdef inline void bytes_to_floats(Vector a, Vector *out) noexcept nogil:
    cdef Vector low = v.zip_low_8(a, a), high = v.zip_high_8(a, a)
    cdef int q
    out[0], out[1] = v.zip_low_16(low, low), v.zip_high_16(low, low)
    out[2], out[3] = v.zip_low_16(high, high), v.zip_high_16(high, high)
    for q in range(4):
        out[q] = v.float_of_i32(v.bit_and(out[q], v.splat_i32(255)))


cdef inline Vector four_numbers(
    const number *a, const number *b, const number *c, const number *d
) noexcept nogil:
    """Four numbers for each block."""
    if number is float:
        return v.join(v.load_blocks(a, b), v.load_blocks(c, d))
    elif number is double:
        return v.join(v.load_blocks_f64(a, b), v.load_blocks_f64(c, d))
    else:
        return v.join(v.load_blocks_u16(a, b), v.load_blocks_u16(c, d))


cdef inline Vector spaced_numbers(const number *first, int step) noexcept nogil:
    return four_numbers(
        first, first + SECOND // 16 * step, first + THIRD // 16 * step, first + FOURTH // 16 * step
    )


cdef inline Vector row_numbers(
    const number *_, const Rows *rows, int row, Py_ssize_t column
) noexcept nogil:
    return four_numbers(
        <number *>rows.at[row] + column, <number *>rows.at[row + SECOND] + column,
        <number *>rows.at[row + THIRD] + column, <number *>rows.at[row + FOURTH] + column,
    )


cdef inline void read_number_column(
    const number *_, const Rows *rows, Py_ssize_t column, Vector *out
) noexcept nogil:
    cdef Py_ssize_t offset = column * rows.column_step
    cdef number *values = <number *>(rows.at[0] + offset)
    cdef number gathered[LANES]
    cdef int i
    if rows.row_step != sizeof(number) or rows.count < LANES:
        for i in range(LANES):
            gathered[i] = (<number *>(rows.at[i] + offset))[0]
        values = gathered
    for i in range(4):
        out[i] = spaced_numbers(&values[4 * i], 16)


cdef inline void read_16_numbers(
    const number *_, const Rows *rows, Py_ssize_t column, Vector *tile
) noexcept nogil:
    """Reads each row only once, into a copy that the cache can hold."""
    cdef float copies[LANES][16]
    cdef Vector four[4]
    cdef int r, k, q
    for r in range(LANES):
        for q in range(64 // LANES):
            k = q * LANES // 4
            v.store(&copies[r][k], spaced_numbers(<number *>rows.at[r] + column + k, 4))
    for k in range(0, 16, 4):
        for q in range(4):
            for r in range(4):
                four[r] = spaced_numbers(&copies[4 * q + r][k], 16 * 16)
            transpose_4(four[0], four[1], four[2], four[3], &tile[4 * k + q], 4)


cdef void read_numbers(
    const number *type, const Rows *rows, const int32_t *columns, int count, Vector *tile
) noexcept nogil:
    """Fill tile[count][4] from increasing columns: with int32 from uint16, else with float32."""
    cdef int start, q, i = 0
    cdef Py_ssize_t column
    cdef bint packed = rows.column_step == sizeof(number)
    # Rows a multiple of 1 KB apart evict each other from the cache.
    if packed and rows.row_step % 1024 == 0 and count == 16 and consecutive(columns, 16):
        read_16_numbers(type, rows, columns[0], tile)
        return
    while i < count:
        start = min(i, count - 4)
        if packed and start >= 0 and consecutive(&columns[start], 4):
            column = columns[start]
            for q in range(4):
                transpose_4(
                    row_numbers(type, rows, 4 * q, column),
                    row_numbers(type, rows, 4 * q + 1, column),
                    row_numbers(type, rows, 4 * q + 2, column),
                    row_numbers(type, rows, 4 * q + 3, column),
                    &tile[4 * start + q],
                    4,
                )
            i = start + 4
        else:
            read_number_column(type, rows, columns[i], &tile[4 * i])
            i += 1


cdef inline float read_float(char type, const char *value) noexcept nogil:
    if type == b"d":
        return <float>(<const double *>value)[0]
    if type == b"f":
        return (<const float *>value)[0]
    return (<const uint16_t *>value)[0] if type == b"H" else (<const uint8_t *>value)[0]


cdef inline void read_floats(
    char type, const Rows *rows, const int32_t *columns, int count, Vector *tile
) noexcept nogil:
    """Fill tile[count][4] with float32 from increasing columns; for one row, tile[count][0]."""
    cdef int i
    if rows.count == 1:
        for i in range(count):
            tile[4 * i] = v.splat_f32(read_float(type, rows.at[0] + columns[i] * rows.column_step))
    elif type == b"f":
        read_numbers(<float *>NULL, rows, columns, count, tile)
    elif type == b"d":
        read_numbers(<double *>NULL, rows, columns, count, tile)
    elif type == b"H":
        read_numbers(<uint16_t *>NULL, rows, columns, count, tile)
        for i in range(4 * count):
            tile[i] = v.float_of_i32(tile[i])
    else:
        read_bytes(rows, columns, count, tile)
        for i in range(count - 1, -1, -1):
            bytes_to_floats(tile[i], &tile[4 * i])
