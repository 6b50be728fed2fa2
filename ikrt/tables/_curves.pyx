"""Encodes rows and sums float curves, one cache-sized tile at a time.

The encoder's arithmetic is the board's, in float32. Any strides work, and nothing is copied but
the tile. Each function returns whether a value was out of the ordinary: not finite as a float32,
or below `lowest`. The caller then looks for it, which keeps that search out of these loops.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_MAX
from libc.stdint cimport int32_t, uint8_t

ctypedef fused raw_t:
    uint8_t
    float
    double

ctypedef fused encoded_t:
    uint8_t
    float

cdef enum:
    KNOTS = 2  # as in encoder.Kind
    STEP = 3
    TILE = 4096  # values
    WIDEST = 128  # columns of a tile: their tables stay in the first-level cache
    NARROWEST = 16  # where columns are contiguous, tall tiles read longer runs
    LANES = 16  # outputs that are summed together
    TILES_BETWEEN_SIGNAL_CHECKS = 4096

OUTPUT_LANES = LANES

cdef struct Tile:
    Py_ssize_t top, left, height, width
    float values[TILE]  # (height, width): raw, then u


cdef class Maps:
    """An Encoder's arrays, and the raw column that each of its maps reads."""

    cdef const int32_t[::1] columns
    cdef const uint8_t[::1] kinds
    cdef const float[:, ::1] knots, scales
    cdef const float[::1] offsets, slopes  # the first knot and scale of each column
    cdef float lowest

    def __init__(self, columns, kinds, knots, scales, float lowest):
        self.columns, self.kinds, self.knots, self.scales = columns, kinds, knots, scales
        self.offsets, self.slopes = knots[:, 0].copy(), scales[:, 0].copy()
        self.lowest = lowest


cdef inline float clamp(float value, float highest) noexcept nogil:
    """Infinity times a scale of 0 is NaN, which this takes to 0."""
    cdef float zero = 0
    value = value if value > zero else zero
    return value if value < highest else highest


cdef inline bint by_columns(const raw_t[:, :] X) noexcept nogil:
    return X.shape[0] > 1 and 0 < X.strides[0] < X.strides[1]


cdef void load(const raw_t[:, :] X, Maps maps, Tile* tile) noexcept nogil:
    cdef const int32_t* columns = &maps.columns[tile.left]
    cdef Py_ssize_t i, j, width = tile.width
    cdef const raw_t* source
    cdef float* target
    if X.strides[1] == sizeof(raw_t) and columns[width - 1] - columns[0] == width - 1:
        for i in range(tile.height):
            source, target = &X[tile.top + i, columns[0]], tile.values + i * width
            for j in range(width):
                target[j] = <float>source[j]
    else:
        for j in range(width):
            for i in range(tile.height):
                tile.values[i * width + j] = <float>X[tile.top + i, columns[j]]


cdef inline float through_knots(float x, const float* knots, const float* scales) noexcept nogil:
    cdef size_t segment = 8 * (knots[8] <= x)
    segment += 4 * (knots[segment + 4] <= x)
    segment += 2 * (knots[segment + 2] <= x)
    segment += knots[segment + 1] <= x
    return <float><int>(16 * segment) + clamp((x - knots[segment]) * scales[segment], 16)


cdef bint encode_tile(Maps maps, Tile* tile, float* u) noexcept nogil:
    """Every column is first taken as affine, in vectors; the others are then redone."""
    cdef Py_ssize_t i, j, column, width = tile.width, size = tile.height * tile.width
    cdef const float* offsets = &maps.offsets[tile.left]
    cdef const float* slopes = &maps.slopes[tile.left]
    cdef const float* x = tile.values
    cdef float lowest = maps.lowest, largest = FLT_MAX
    cdef int ordinary = 1
    for i in range(size):
        ordinary &= (x[i] >= lowest) & (x[i] <= largest)
    for i in range(tile.height):
        for j in range(width):
            u[i * width + j] = clamp((x[i * width + j] - offsets[j]) * slopes[j], 256)
    for j in range(width):
        column = tile.left + j
        if maps.kinds[column] == KNOTS:
            for i in range(tile.height):
                u[i * width + j] = through_knots(
                    x[i * width + j], &maps.knots[column, 0], &maps.scales[column, 0]
                )
        elif maps.kinds[column] == STEP:
            for i in range(tile.height):
                u[i * width + j] = 255 * (x[i * width + j] >= maps.knots[column, 16])
    return not ordinary


cdef class Tiles:
    """Walks a matrix, a band of rows at a time."""

    cdef Tile tile
    cdef float u[TILE]
    cdef Py_ssize_t rows, columns, tallest, widest, work
    cdef bint unusual

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, bint narrow):
        self.rows, self.columns = rows, columns
        self.widest = max(1, min(columns, NARROWEST if narrow else WIDEST))
        self.tallest = TILE // self.widest


cdef inline int advance(Tiles walk, const raw_t[:, :] X, Maps maps, int cost) except -1 nogil:
    """Encode the next tile into walk.u. Returns 0 at the end."""
    cdef Tile* tile = &walk.tile
    tile.left += tile.width
    if tile.left == walk.columns:
        tile.left, tile.top = 0, tile.top + tile.height
    if tile.top >= walk.rows or walk.columns == 0:
        return 0
    tile.height = min(walk.tallest, walk.rows - tile.top)
    tile.width = min(walk.widest, walk.columns - tile.left)
    load(X, maps, tile)
    walk.unusual |= encode_tile(maps, tile, walk.u)
    walk.work += cost
    if walk.work > TILES_BETWEEN_SIGNAL_CHECKS:
        walk.work = 0
        with gil:
            PyErr_CheckSignals()
    return 1


def encode(const raw_t[:, :] X, Maps maps, encoded_t[:, ::1] out):
    """Write u to out; if that is uint8, the whole number nearest to u, at most 255."""
    cdef Tiles walk = Tiles(X.shape[0], maps.columns.shape[0], by_columns(X))
    cdef Py_ssize_t i, j, width
    cdef const float* u
    cdef encoded_t* target
    cdef float half = 0.5
    with nogil:
        while advance(walk, X, maps, 1):
            width = walk.tile.width
            for i in range(walk.tile.height):
                u, target = walk.u + i * width, &out[walk.tile.top + i, walk.tile.left]
                for j in range(width):
                    if encoded_t is float:
                        target[j] = u[j]
                    else:
                        target[j] = min(<int>(u[j] + half), 255)
    return walk.unusual


cdef inline void locate(Tiles walk, int segments, int32_t* below) noexcept nogil:
    """Find each value's segment, and replace u by the fraction of it that lies below."""
    cdef Py_ssize_t i
    cdef float position, scale = segments / 256.0
    cdef float* u = walk.u
    cdef int32_t segment
    for i in range(walk.tile.height * walk.tile.width):
        position = u[i] * scale
        segment = min(<int32_t>position, segments - 1)
        below[i] = segment
        u[i] = position - <float>segment


cdef double sum_lines(
    const double* curves, Py_ssize_t entries, const int32_t* below, const float* fractions,
    Py_ssize_t width,
) noexcept nogil:
    cdef double shares[2 * WIDEST]
    cdef double totals[8]
    cdef const double* ends
    cdef Py_ssize_t j, k
    for j in range(width):
        shares[2 * j] = 1 - <double>fractions[j]
        shares[2 * j + 1] = fractions[j]
    for k in range(8):
        totals[k] = 0
    for j in range(width >> 2):
        for k in range(4):
            ends = curves + (4 * j + k) * entries + below[4 * j + k]
            totals[2 * k] += ends[0] * shares[8 * j + 2 * k]
            totals[2 * k + 1] += ends[1] * shares[8 * j + 2 * k + 1]
    for j in range(width & ~3, width):
        ends = curves + j * entries + below[j]
        totals[0] += ends[0] * shares[2 * j]
        totals[1] += ends[1] * shares[2 * j + 1]
    return (
        ((totals[0] + totals[2]) + (totals[4] + totals[6]))
        + ((totals[1] + totals[3]) + (totals[5] + totals[7]))
    )


cdef double sum_steps(
    const double* curves, Py_ssize_t entries, const int32_t* below, Py_ssize_t width
) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t j
    for j in range(width >> 1):
        even += curves[2 * j * entries + below[2 * j]]
        odd += curves[(2 * j + 1) * entries + below[2 * j + 1]]
    if width & 1:
        even += curves[(width - 1) * entries + below[width - 1]]
    return even + odd


def add_curves(
    const raw_t[:, :] X, Maps maps, const double[:, :, ::1] curves, bint interpolate,
    double[:, ::1] out,
):
    """Add to out (rows, outputs). curves is (outputs, features, segments + interpolate)."""
    cdef Tiles walk = Tiles(X.shape[0], maps.columns.shape[0], by_columns(X))
    cdef int32_t below[TILE]
    cdef Py_ssize_t i, output, width, entries = curves.shape[2]
    cdef const double* first
    with nogil:
        while advance(walk, X, maps, curves.shape[0]):
            locate(walk, entries - interpolate, below)
            width = walk.tile.width
            for output in range(curves.shape[0]):
                first = &curves[output, walk.tile.left, 0]
                for i in range(walk.tile.height):
                    out[walk.tile.top + i, output] += (
                        sum_lines(first, entries, below + i * width, walk.u + i * width, width)
                        if interpolate
                        else sum_steps(first, entries, below + i * width, width)
                    )
    return walk.unusual


cdef void sum_lanes(
    const float* curves, Py_ssize_t entries, const int32_t* below, const float* fractions,
    Py_ssize_t width, float* result,
) noexcept nogil:
    cdef float totals[LANES]
    cdef const float* ends
    cdef Py_ssize_t j, k
    for k in range(LANES):
        totals[k] = 0
    for j in range(width):
        ends = curves + LANES * (j * entries + below[j])
        for k in range(LANES):
            totals[k] += ends[k] + (ends[LANES + k] - ends[k]) * fractions[j]
    for k in range(LANES):
        result[k] = totals[k]


def add_many_curves(
    const raw_t[:, :] X, Maps maps, const float[:, :, :, ::1] curves, double[:, ::1] out
):
    """The same for many outputs. curves is (groups, features, segments + 1, OUTPUT_LANES)."""
    cdef Tiles walk = Tiles(X.shape[0], maps.columns.shape[0], True)
    cdef int32_t below[TILE]
    cdef float totals[LANES]
    cdef Py_ssize_t i, k, group, width, lanes, entries = curves.shape[2]
    cdef double* target
    with nogil:
        while advance(walk, X, maps, curves.shape[0]):
            locate(walk, entries - 1, below)
            width = walk.tile.width
            for group in range(curves.shape[0]):
                lanes = min(LANES, out.shape[1] - LANES * group)
                for i in range(walk.tile.height):
                    sum_lanes(
                        &curves[group, walk.tile.left, 0, 0], entries,
                        below + i * width, walk.u + i * width, width, totals,
                    )
                    target = &out[walk.tile.top + i, LANES * group]
                    for k in range(lanes):
                        target[k] += totals[k]
    return walk.unusual
