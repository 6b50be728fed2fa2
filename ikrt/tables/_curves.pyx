"""Encodes rows without rounding and sums float curves, on the runtime's tiles of LANES rows.

The encoder's arithmetic is the board's, in float32. Any strides work. Each function returns
whether it met a value that is not finite as a float32, or is negative where that is forbidden.
The caller then looks for it, which keeps that search out of these loops.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t

from ikrt.runtime cimport vector as v
from ikrt.runtime.vector cimport LANES, Vector

include "../runtime/_tiles.pxi"
include "../runtime/_codes.pxi"

ctypedef fused raw_t:
    uint8_t
    float
    double

ctypedef fused encoded_t:
    uint8_t
    float

cdef enum:
    GROUP = 16  # features whose raw values are held at once
    CHUNK = 64  # features whose u is held at once; sums leave float32 after each chunk
    OUTPUTS = 16  # summed side by side by add_many_outputs
    OUTPUT_VECTORS = 4 * OUTPUTS // LANES
    CHUNKS_BETWEEN_SIGNAL_CHECKS = 1 << 13

OUTPUTS_IN_A_GROUP = OUTPUTS
VECTOR_BYTES = LANES


@cython.final
cdef class Maps:
    """An Encoder as curves.py lays it out, and the raw column that each feature reads."""

    cdef const int32_t[::1] columns
    cdef const uint8_t[::1] kinds
    cdef const float[:, ::1] lines  # (2, features): the start, then the slope
    cdef const uint32_t[:, ::1] knots  # structs Knots
    cdef bint non_negative

    def __init__(self, columns, kinds, lines, knots, non_negative):
        self.columns, self.kinds, self.lines, self.knots = columns, kinds, lines, knots
        self.non_negative = non_negative


# A place in a matrix, and the u of the chunk there.
ctypedef struct Walk:
    Vector u[4 * CHUNK]
    Extremes seen
    Matrix matrix
    Rows rows
    Py_ssize_t row, feature, work
    int count


cdef void describe(const raw_t[:, :] X, Matrix *matrix) noexcept:
    matrix.data, matrix.item_bytes = <char *>&X[0, 0], sizeof(raw_t)
    matrix.rows, matrix.columns = X.shape[0], X.shape[1]
    matrix.row_step, matrix.column_step = X.strides[0], X.strides[1]
    matrix.type = b"B" if raw_t is uint8_t else b"f" if raw_t is float else b"d"


cdef void begin(Walk *walk, const raw_t[:, :] X) noexcept:
    describe(X, &walk.matrix)
    walk.seen.as_signed = walk.seen.as_unsigned = v.splat_i32(0)
    walk.row = walk.feature = walk.work = walk.count = 0


cdef inline void finish_feature(
    Vector *x, const Vector *segments, uint8_t kind, float start, float slope, int vectors
) noexcept nogil:
    """After search_knots, replace one feature's x by u."""
    cdef Vector below
    cdef int q
    if kind < KNOTS:
        for q in range(vectors):
            x[q] = v.mul_f32(v.sub_f32(x[q], v.splat_f32(start)), v.splat_f32(slope))
            x[q] = v.clamp_f32(x[q], v.splat_f32(256))
    elif kind == STEP:
        for q in range(vectors):
            x[q] = v.bit_and(v.at_least_f32(x[q], v.splat_f32(start)), v.splat_f32(255))
    else:
        for q in range(vectors):
            below = v.float_of_i32(v.shift_left_i32(segments[q], 4))
            x[q] = v.sub_f32(v.clamp_f32(x[q], v.splat_f32(16)), below)
    for q in range(vectors, 4):
        x[q] = x[0]


cdef inline void encode_chunk(Walk *walk, Maps maps, int vectors) noexcept nogil:
    cdef Vector segments[4 * GROUP]
    cdef const int32_t *columns = &maps.columns[walk.feature]
    cdef const uint8_t *kinds = &maps.kinds[walk.feature]
    cdef const float *starts = &maps.lines[0, walk.feature]
    cdef const float *slopes = &maps.lines[1, walk.feature]
    cdef const Knots *knots = <const Knots *>&maps.knots[walk.feature, 0]
    cdef int group, start, size, i
    for group in range((walk.count + GROUP - 1) // GROUP):
        start = group * GROUP
        size = min(walk.count - start, <int>GROUP)
        read_floats(walk.matrix.type, &walk.rows, &columns[start], size, &walk.u[4 * start])
        search_knots(
            &walk.rows, &columns[start], &kinds[start], &knots[start], size, vectors,
            &walk.u[4 * start], segments, &walk.seen,
        )
        for i in range(start, start + size):
            finish_feature(
                &walk.u[4 * i], &segments[4 * (i - start)], kinds[i], starts[i], slopes[i], vectors
            )


cdef int advance(Walk *walk, Maps maps, Py_ssize_t outputs) except -1 nogil:
    """Encode the next chunk. Returns 0 at the end."""
    cdef Py_ssize_t features = maps.columns.shape[0]
    walk.feature += walk.count
    if walk.feature == features:
        walk.feature, walk.row = 0, walk.row + LANES
    if walk.row >= walk.matrix.rows:
        return 0
    if walk.feature == 0:
        select_rows(&walk.matrix, walk.row, &walk.rows)
    walk.count = <int>min(features - walk.feature, <Py_ssize_t>CHUNK)
    if walk.rows.count == 1:
        encode_chunk(walk, maps, 1)
    else:
        encode_chunk(walk, maps, 4)
    walk.work += outputs
    if walk.work > CHUNKS_BETWEEN_SIGNAL_CHECKS:
        walk.work = 0
        with gil:
            PyErr_CheckSignals()
    return 1


cdef inline Vector nearest(Vector u) noexcept nogil:
    return v.floor_f32(v.add_f32(u, v.splat_f32(0.5)), v.splat_f32(255))


def encode(const raw_t[:, :] X, Maps maps, encoded_t[:, ::1] out):
    """Write u to out; if that is uint8, the whole number nearest to u, at most 255."""
    cdef Walk walk
    cdef Vector codes[CHUNK]
    cdef float values[LANES]
    cdef Rows rows
    cdef Matrix target
    cdef Vector *u
    cdef int i, r
    begin(&walk, X)
    describe[encoded_t](out, &target)
    with nogil:
        while advance(&walk, maps, 1):
            for i in range(walk.count):
                u = &walk.u[4 * i]
                if encoded_t is uint8_t:
                    codes[i] = v.narrow_i16(
                        v.narrow_i32(nearest(u[0]), nearest(u[1])),
                        v.narrow_i32(nearest(u[2]), nearest(u[3])),
                    )
                else:
                    in_row_order(u, <int32_t *>values)
                    for r in range(walk.rows.count):
                        out[walk.row + r, walk.feature + i] = values[r]
            if encoded_t is uint8_t:
                select_rows(&target, walk.row, &rows)
                write_bytes(&rows, walk.feature, walk.count, codes)
    return not all_valid(&walk.seen, maps.non_negative)


cdef void locate(Walk *walk, int segments, Vector *below) noexcept nogil:
    """Find each value's segment, and replace u by the fraction of that segment below it."""
    cdef Vector position, scale = v.splat_f32(segments / 256.0), last = v.splat_f32(segments - 1)
    cdef int i
    for i in range(4 * walk.count):
        position = v.mul_f32(walk.u[i], scale)
        below[i] = v.floor_f32(position, last)
        walk.u[i] = v.sub_f32(position, v.float_of_i32(below[i]))


cdef inline void put_in_row_order(Vector *tile, int count) noexcept nogil:
    cdef Vector numbers[4]
    cdef int i, q
    for i in range(count):
        for q in range(4):
            numbers[q] = tile[4 * i + q]
        in_row_order(numbers, <int32_t *>&tile[4 * i])


def add_any_curves(
    const raw_t[:, :] X, Maps maps, const double[:, :, ::1] curves, bint interpolate,
    double[:, ::1] out,
):
    """Add to out (rows, outputs). curves is (outputs, features, segments + interpolate)."""
    cdef Walk walk
    cdef Vector below[4 * CHUNK]
    cdef double totals[LANES]
    cdef const int32_t *segments
    cdef const float *fractions
    cdef const double *curve
    cdef const double *ends
    cdef Py_ssize_t output, i, r
    begin(&walk, X)
    with nogil:
        while advance(&walk, maps, curves.shape[0]):
            locate(&walk, curves.shape[2] - interpolate, below)
            put_in_row_order(below, walk.count)
            put_in_row_order(walk.u, walk.count if interpolate else 0)
            for output in range(curves.shape[0]):
                for r in range(LANES):
                    totals[r] = 0
                for i in range(walk.count):
                    curve = &curves[output, walk.feature + i, 0]
                    segments, fractions = <int32_t *>&below[4 * i], <float *>&walk.u[4 * i]
                    if interpolate:
                        for r in range(walk.rows.count):
                            ends = curve + segments[r]
                            totals[r] += ends[0] + (ends[1] - ends[0]) * fractions[r]
                    else:
                        for r in range(walk.rows.count):
                            totals[r] += curve[segments[r]]
                for r in range(walk.rows.count):
                    out[walk.row + r, output] += totals[r]
    return not all_valid(&walk.seen, maps.non_negative)


cdef inline void sum_short(
    const float *lines, Py_ssize_t output_step, int outputs, const Walk *walk, int vectors,
    double *out, Py_ssize_t row_step,
) noexcept nogil:
    """Add up to four outputs, which share the search for each value's segment."""
    cdef Vector totals[4][4]
    cdef float sums[4][LANES]
    cdef Vector position, segment, fraction, term
    cdef const uint32_t *table
    cdef Py_ssize_t i, q, k
    for k in range(outputs):
        for q in range(4):
            totals[k][q] = v.splat_f32(0)
    for i in range(walk.count):
        for q in range(vectors):
            position = v.mul_f32(walk.u[4 * i + q], v.splat_f32(1 / 16.0))
            segment = v.floor_f32(position, v.splat_f32(15))
            fraction = v.sub_f32(position, v.float_of_i32(segment))
            for k in range(outputs):
                table = <const uint32_t *>lines + k * output_step + 32 * i
                term = v.mul_f32(fraction, v.pick_of_16(table + 16, segment))
                term = v.add_f32(term, v.pick_of_16(table, segment))
                totals[k][q] = v.add_f32(totals[k][q], term)
    for k in range(outputs):
        in_row_order(totals[k], <int32_t *>sums[k])
    for i in range(walk.rows.count):
        for k in range(outputs):
            out[i * row_step + k] += sums[k][i]


def add_short_curves(
    const raw_t[:, :] X, Maps maps, const float[:, :, :, ::1] lines, double[:, ::1] out
):
    """The same for 16 segments, which fit vector registers.

    lines is (outputs, features, 2, 16): each segment's start, then its rise.
    """
    cdef Walk walk
    cdef Py_ssize_t output, outputs = lines.shape[0], step = 32 * lines.shape[1]
    cdef const float *first
    cdef double *target
    begin(&walk, X)
    with nogil:
        while advance(&walk, maps, outputs):
            output = 0
            while output < outputs:
                first, target = &lines[output, walk.feature, 0, 0], &out[walk.row, output]
                if walk.rows.count <= 4:
                    sum_short(first, step, 1, &walk, 1, target, outputs)
                elif output + 4 > outputs:
                    sum_short(first, step, 1, &walk, 4, target, outputs)
                else:
                    sum_short(first, step, 4, &walk, 4, target, outputs)
                    output += 3
                output += 1
    return not all_valid(&walk.seen, maps.non_negative)


cdef inline void sum_outputs(
    const float *lines, const int32_t *offsets, const float *fractions, int count, float *out
) noexcept nogil:
    cdef Vector totals[OUTPUT_VECTORS]
    cdef Vector fraction, term
    cdef const float *line
    cdef int i, k, step = LANES // 4
    for k in range(OUTPUT_VECTORS):
        totals[k] = v.splat_f32(0)
    for i in range(count):
        line, fraction = lines + offsets[i * LANES], v.splat_f32(fractions[i * LANES])
        for k in range(OUTPUT_VECTORS):
            term = v.mul_f32(v.load(line + OUTPUTS + k * step), fraction)
            totals[k] = v.add_f32(totals[k], v.add_f32(term, v.load(line + k * step)))
    for k in range(OUTPUT_VECTORS):
        v.store(out + k * step, totals[k])


def add_many_outputs(
    const raw_t[:, :] X, Maps maps, const float[:, :, :, :, ::1] lines, double[:, ::1] out
):
    """The same with vectors across outputs. lines is (groups, features, segments, 2, OUTPUTS)."""
    cdef Walk walk
    cdef Vector below[4 * CHUNK]
    cdef float totals[OUTPUTS]
    cdef double *target
    cdef Py_ssize_t group, r, k
    cdef int i, segments = lines.shape[2]
    begin(&walk, X)
    with nogil:
        while advance(&walk, maps, out.shape[1]):
            locate(&walk, segments, below)
            for i in range(4 * walk.count):  # from a segment to the offset of its 32 floats
                below[i] = v.shift_left_i32(v.add_i32(below[i], v.splat_i32(i // 4 * segments)), 5)
            put_in_row_order(below, walk.count)
            put_in_row_order(walk.u, walk.count)
            for group in range(lines.shape[0]):
                for r in range(walk.rows.count):
                    sum_outputs(
                        &lines[group, walk.feature, 0, 0, 0],
                        <int32_t *>below + r, <float *>walk.u + r, walk.count, totals,
                    )
                    target = &out[walk.row + r, OUTPUTS * group]
                    for k in range(min(out.shape[1] - OUTPUTS * group, <Py_ssize_t>OUTPUTS)):
                        target[k] += totals[k]
    return not all_valid(&walk.seen, maps.non_negative)
