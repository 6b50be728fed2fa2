# cython: boundscheck=False
# Indexing here only takes addresses, also of a model without features. The tests use guard pages.
"""Encodes and scores matrices of any strides, tile by tile, on the stack and without the GIL."""

cimport cython
from cpython.buffer cimport (
    PyBUF_RECORDS,
    PyBUF_RECORDS_RO,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport strlen

from ikrt.runtime cimport vector as v
from ikrt.runtime.vector cimport LANES, VECTOR, Vector

include "_tiles.pxi"
include "_codes.pxi"
include "_lookups.pxi"
include "_strips.pxi"

VECTOR_BYTES = LANES


cdef extern from "ikrt_tables.c" nogil:
    enum:
        IKRT_CONST16
        IKRT_LINEAR16
        IKRT_WIDE

    int32_t ikrt_sum_const16(const uint8_t *, const uint8_t *, uint32_t, int32_t)
    int32_t ikrt_sum_linear16(const uint8_t *, const uint8_t *, uint32_t, int32_t)
    int32_t ikrt_sum_wide(const uint8_t *, const uint16_t *, uint32_t, int32_t, uint32_t)


cdef enum:
    CHUNK = 128 - 2 * THIRD  # features whose codes are held at once: 64 with AVX-512
    GROUP = 16  # features whose raw values are held at once
    FEW_ROWS = 3  # up to here, the board's loop beats a tile that is mostly empty

ctypedef enum Job:
    SCORE_CODES
    SCORE_ROWS
    ENCODE


cdef bint view_matrix(Py_buffer *buffer, Matrix *matrix) noexcept:
    """Describe a buffer of aligned, native numbers. A 1-D one is a column."""
    cdef bint two = buffer.ndim == 2
    if not (two or buffer.ndim == 1):
        return False
    matrix.data, matrix.type = <char *>buffer.buf, buffer.format[strlen(buffer.format) - 1]
    if matrix.type == b"l" and buffer.itemsize == 4:
        matrix.type = b"i"
    matrix.item_bytes = buffer.itemsize
    matrix.rows, matrix.row_step = buffer.shape[0], buffer.strides[0]
    matrix.columns = buffer.shape[1] if two else 1
    matrix.column_step = buffer.strides[1] if matrix.columns > 1 else buffer.itemsize
    return True


@cython.final
cdef class Kernels:
    """A model's arrays, which classifier.py lays out. Nothing here changes after construction."""

    cdef int layout, segment_bits
    cdef bint non_negative, identity, straight
    cdef Py_ssize_t n_inputs, n_features, n_outputs
    cdef const uint8_t[:, :, ::1] tables
    cdef const uint8_t[:, :, ::1] strip_tables
    cdef const uint32_t[:, :, ::1] pairs
    cdef const int32_t[::1] bias, columns, own_columns
    cdef const uint8_t[::1] kinds
    cdef const float[:, ::1] lines
    cdef const uint32_t[:, ::1] knots
    cdef Strips strips

    def __init__(
        self, layout, segment_bits, tables, strip_tables, pairs, bias,
        n_inputs, columns, own_columns, kinds, lines, knots, non_negative,
    ):
        self.layout, self.segment_bits = layout, segment_bits
        self.tables, self.strip_tables, self.pairs, self.bias = tables, strip_tables, pairs, bias
        self.n_outputs, self.n_features = self.tables.shape[0], self.tables.shape[1]
        self.n_inputs, self.columns, self.own_columns = n_inputs, columns, own_columns
        self.kinds, self.lines, self.knots = kinds, lines, knots
        self.non_negative, self.identity = non_negative, not kinds.any()
        self.straight = (kinds < KNOTS).all()
        self.strips.tables = &self.strip_tables[0, 0, 0]
        self.strips.pairs = self.strip_tables.shape[1]
        self.strips.interpolate, self.strips.bias = layout == IKRT_LINEAR16, self.bias[0]
        self.strips.starts, self.strips.slopes = &self.lines[0, 0], &self.lines[1, 0]

    def score_codes(self, codes, out):
        """Write int32 scores of codes."""
        return self.run(SCORE_CODES, codes, out)

    def score_rows(self, rows, out):
        """Write int32 scores of raw rows. False if a value is invalid."""
        return self.run(SCORE_ROWS, rows, out)

    def encode(self, rows, out):
        """Write the codes of raw rows, as contiguous rows. False if a value is invalid."""
        return self.run(ENCODE, rows, out)

    cdef bint run(self, Job job, source_array, out_array) except -1:
        # Typed memoryviews would allocate, and take longer than scoring a row does.
        cdef Py_buffer source_buffer, out_buffer
        cdef Matrix source, out
        cdef Extremes seen
        seen.as_signed = seen.as_unsigned = v.splat_i32(0)
        PyObject_GetBuffer(source_array, &source_buffer, PyBUF_RECORDS_RO)
        try:
            PyObject_GetBuffer(out_array, &out_buffer, PyBUF_RECORDS)
            try:
                if not (
                    view_matrix(&source_buffer, &source)
                    and view_matrix(&out_buffer, &out)
                    and self.accepts(job, &source, &out)
                ):
                    raise ValueError("the arrays' types or shapes don't suit this model")
                with nogil:
                    self.dispatch(job, &source, &out, &seen)
                return all_valid(&seen, self.non_negative)
            finally:
                PyBuffer_Release(&out_buffer)
        finally:
            PyBuffer_Release(&source_buffer)

    cdef bint accepts(self, Job job, const Matrix *source, const Matrix *out) noexcept:
        cdef int code_bytes = 2 if self.layout == IKRT_WIDE else 1
        cdef char code = b"H" if code_bytes == 2 else b"B"
        if job == SCORE_CODES:
            if source.type != code or source.columns != self.n_features:
                return False
        elif source.type not in b"BHfd" or source.columns not in (self.n_features, self.n_inputs):
            return False
        if out.rows != source.rows:
            return False
        if job == ENCODE:
            return (
                out.type == code and out.columns == self.n_features
                and out.column_step == code_bytes
            )
        return out.type == b"i" and out.columns == self.n_outputs

    cdef void dispatch(
        self, Job job, const Matrix *source, const Matrix *out, Extremes *seen
    ) noexcept nogil:
        """Run the fastest kernel that takes these arrays. Tiles take any."""
        cdef bint wide = self.layout == IKRT_WIDE, scoring = job != ENCODE
        cdef bint are_codes = job == SCORE_CODES or (
            self.identity and not wide and source.type == b"B"
        )
        cdef bint packed = (
            source.columns == self.n_features and source.column_step == source.item_bytes
        )
        cdef bint in_strips = packed and not wide and (
            self.strip_tables.shape[0] > 0 if scoring else self.n_features >= LANES
        )
        if packed and are_codes and scoring and (source.rows <= FEW_ROWS or not VECTOR):
            score_on_board(self, source, out)
        elif in_strips and are_codes and scoring and source.rows >= STRIP_ROWS:
            score_strips(<uint8_t *>NULL, &self.strips, source, out, seen)
        elif in_strips and self.straight and source.type == b"f":
            run_strips(<float *>NULL, job, &self.strips, source, out, seen)
        elif in_strips and self.straight and source.type == b"d":
            run_strips(<double *>NULL, job, &self.strips, source, out, seen)
        elif wide:
            run_tiles(<uint16_t *>NULL, self, job, are_codes, source, out, seen)
        else:
            run_tiles(<uint8_t *>NULL, self, job, are_codes, source, out, seen)


cdef inline void run_strips(
    const real *type, Job job, const Strips *model, const Matrix *source, const Matrix *out,
    Extremes *seen,
) noexcept nogil:
    if job == ENCODE:
        encode_strips(type, model, source, out, seen)
    else:
        score_strips(type, model, source, out, seen)


cdef void run_tiles(
    code_t *type, Kernels model, Job job, bint are_codes, const Matrix *source, const Matrix *out,
    Extremes *seen,
) noexcept nogil:
    cdef Vector codes[4 * CHUNK]
    cdef Rows rows, out_rows
    cdef Py_ssize_t tile, chunk, row, feature
    cdef int count
    cdef bint gathered = source.columns == model.n_features
    cdef const int32_t *columns = &model.own_columns[0] if gathered else &model.columns[0]
    for tile in range((source.rows + LANES - 1) // LANES):
        row = tile * LANES
        select_rows(source, row, &rows)
        select_rows(out, row, &out_rows)
        # One pass even without features, for the bias.
        for chunk in range(max((model.n_features + CHUNK - 1) // CHUNK, 1)):
            feature = chunk * CHUNK
            count = <int>min(model.n_features - feature, <Py_ssize_t>CHUNK)
            if are_codes:
                read_codes(type, &rows, &columns[feature], count, codes)
            elif rows.count == 1:
                encode_chunk(type, model, source, &rows, columns, feature, count, 1, codes, seen)
            else:
                encode_chunk(type, model, source, &rows, columns, feature, count, 4, codes, seen)
            if job != ENCODE and code_t is uint16_t and model.pairs.shape[0] < model.n_outputs:
                score_chunk_by_row(model, feature, count, codes, &out_rows)
            elif job != ENCODE:
                score_chunk(model, feature, count, codes, &out_rows)
            elif code_t is uint8_t:
                write_bytes(&out_rows, feature, count, codes)
            else:
                write_uint16(&out_rows, feature, count, codes)


cdef void score_on_board(Kernels model, const Matrix *codes, const Matrix *out) noexcept nogil:
    cdef Py_ssize_t row, output
    cdef const uint8_t *tables
    cdef const uint8_t *these
    cdef uint32_t count = <uint32_t>model.n_features
    cdef int32_t score
    for row in range(codes.rows):
        these = <uint8_t *>codes.data + row * codes.row_step
        for output in range(model.n_outputs):
            tables, score = &model.tables[output, 0, 0], model.bias[output]
            if model.layout == IKRT_CONST16:
                score = ikrt_sum_const16(tables, these, count, score)
            elif model.layout == IKRT_LINEAR16:
                score = ikrt_sum_linear16(tables, these, count, score)
            else:
                score = ikrt_sum_wide(tables, <uint16_t *>these, count, score, model.segment_bits)
            (<int32_t *>(out.data + row * out.row_step + output * out.column_step))[0] = score


cdef inline void read_codes(
    code_t *_, const Rows *rows, const int32_t *columns, int count, Vector *codes
) noexcept nogil:
    cdef int start, size, i
    for start in range(0, count, 16):
        size = min(count - start, 16)
        for i in range(start, start + size):
            prefetch_share(rows, columns[i])
        if code_t is uint8_t:  # the last sixteen overlap those before them
            i = max(start + size - 16, 0)
            read_bytes(rows, &columns[i], start + size - i, &codes[i])
        else:
            read_numbers(<uint16_t *>NULL, rows, &columns[start], size, &codes[4 * start])


cdef inline void encode_chunk(
    code_t *type, Kernels model, const Matrix *source, const Rows *rows, const int32_t *columns,
    Py_ssize_t first, int count, int vectors, Vector *codes, Extremes *seen,
) noexcept nogil:
    cdef Vector values[4 * GROUP]
    cdef Vector segments[4 * GROUP]
    cdef const uint8_t *kinds = &model.kinds[first]
    cdef const float *starts = &model.lines[0, first]
    cdef const float *slopes = &model.lines[1, first]
    cdef const Knots *knots = <const Knots *>&model.knots[first, 0]
    cdef int group, start, size, i, per_code = 1 if code_t is uint8_t else 4
    for group in range((count + GROUP - 1) // GROUP):
        start = group * GROUP
        size = min(count - start, <int>GROUP)
        read_floats(source.type, rows, &columns[first + start], size, values)
        search_knots(
            rows, &columns[first + start], &kinds[start], &knots[start], size, vectors, values,
            segments, seen,
        )
        for i in range(size):
            encode_feature(
                type, &values[4 * i], &segments[4 * i], kinds[start + i], starts[start + i],
                slopes[start + i], vectors, &codes[per_code * (start + i)],
            )


cdef void score_chunk(
    Kernels model, Py_ssize_t first, int count, const Vector *codes, const Rows *out
) noexcept nogil:
    cdef Vector sums[16]
    cdef Py_ssize_t step, output = 0
    cdef const uint32_t *pairs
    cdef const uint8_t *tables
    cdef int together, i
    while output < model.n_outputs:
        together = 4 if model.layout != IKRT_CONST16 and output + 4 <= model.n_outputs else 1
        for i in range(4 * together):
            sums[i] = v.splat_i32(model.bias[output + i // 4] if first == 0 else 0)
        tables = &model.tables[output, first, 0]
        if model.layout == IKRT_WIDE:
            pairs, step = &model.pairs[output, first, 0], model.pairs.strides[0] // 4
            if together == 4:
                sum_wide(pairs, step, 4, codes, count, model.segment_bits, sums)
            else:
                sum_wide(pairs, step, 1, codes, count, model.segment_bits, sums)
        elif together == 4:
            sum_linear16_four(tables, model.tables.strides[0], codes, count, sums)
        elif model.layout == IKRT_LINEAR16:
            sum_linear16(tables, codes, count, sums)
        else:
            sum_const16(tables, codes, count, sums)
        if together == 4 and out.column_step == 4 and out.count == LANES:
            write_four_sums(sums, out, 4 * output, first > 0)
        else:
            for i in range(together):
                write_sums(
                    &sums[4 * i], out.at[0] + (output + i) * out.column_step, out.row_step,
                    out.count, first > 0,
                )
        output += together


cdef void score_chunk_by_row(
    Kernels model, Py_ssize_t first, int count, const Vector *codes, const Rows *out
) noexcept nogil:
    """For wide tables with many outputs: pairs[group][feature][segment][output of the group]."""
    cdef int32_t places[CHUNK][LANES]
    cdef int32_t weights[CHUNK][LANES]
    cdef int32_t sums[2 * LANES]
    cdef Vector split[4]
    cdef const int32_t *bias = &model.bias[0]
    cdef int32_t before
    cdef char *score
    cdef Py_ssize_t group, output, r, step = out.column_step
    cdef int shift = 16 - model.segment_bits, size = LANES // 2, i, q
    for i in range(count):
        for q in range(4):
            split[q] = wide_weights(codes[4 * i + q], shift)
        in_row_order(split, weights[i])
        in_row_order(&codes[4 * i], places[i])
        for q in range(LANES):
            places[i][q] = ((i << model.segment_bits) + (places[i][q] >> shift)) * size
    for group in range(model.pairs.shape[0]):
        for r in range(out.count):
            if r % 4 == 0:
                sum_wide_rows(
                    &model.pairs[group, first, 0], &places[0][r], &weights[0][r], count, shift, sums
                )
            score = out.at[r] + group * size * step
            for output in range(min(model.n_outputs - group * size, <Py_ssize_t>size)):
                before = (<int32_t *>score)[0] if first else bias[group * size + output]
                (<int32_t *>score)[0] = before + sums[r % 4 * size + output]
                score += step


cdef inline void write_four_sums(
    const Vector *sums, const Rows *out, Py_ssize_t offset, bint add
) noexcept nogil:
    cdef Vector turned[4]
    cdef int q, i
    for q in range(4):
        transpose_4(sums[q], sums[4 + q], sums[8 + q], sums[12 + q], turned, 1)
        for i in range(4):
            if add:
                turned[i] = v.add_i32(turned[i], row_bytes(out, 4 * q + i, offset))
            scatter(<char **>&out.at[4 * q + i], offset, turned[i])


cdef inline void write_sums(
    const Vector *sums, char *out, Py_ssize_t step, Py_ssize_t n_rows, bint add
) noexcept nogil:
    cdef int32_t values[LANES]
    cdef Py_ssize_t r
    if step == 4 and n_rows == LANES and not add:
        in_row_order(sums, <int32_t *>out)
        return
    in_row_order(sums, values)
    if add:
        for r in range(n_rows):
            values[r] += (<int32_t *>(out + r * step))[0]
    for r in range(n_rows):
        (<int32_t *>(out + r * step))[0] = values[r]
