"""Kernel matrices, and the exact evaluation of intersection curves by binary search."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MIN
from libc.math cimport log2
from libc.stdint cimport uint16_t, uintptr_t

from ikrt.runtime cimport vector as v

cpdef enum Pairing:
    INTERSECTION
    CHI2
    JENSEN_SHANNON

ctypedef fused real:
    float
    double

cdef enum:
    PANEL = 64  # rows of Z that are met at once, along a vector loop
    QUAD = 4  # rows of X that share each load from a panel
    BAND = 64  # rows of X that stay in cache while the panels pass
    SEARCHES = 8  # run side by side, so that they wait for memory together
    STRIP = 16  # columns of X that are turned on their side at once

PANEL_ROWS = PANEL


cdef inline int check_signals(Py_ssize_t* work, Py_ssize_t nanoseconds) except -1 nogil:
    work[0] += nanoseconds  # roughly
    if work[0] > 10_000_000:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline double entropy_term(double x) noexcept nogil:
    return x * log2(x) if x > 0 else 0


cdef inline double pair(Pairing kind, double x, double z) noexcept nogil:
    if kind == INTERSECTION:
        return z if z < x else x
    if kind == CHI2:
        return 2 * x * z / (x + z + DBL_MIN)
    return (entropy_term(x + z) - entropy_term(x) - entropy_term(z)) / 2


cdef inline void meet_panel(
    Pairing kind, const double** rows, const double* panel, Py_ssize_t columns, double* out
) noexcept nogil:
    """out (QUAD, PANEL): the kernel between four rows and a panel's, two columns at a time."""
    cdef double totals[QUAD * PANEL]
    cdef double first[QUAD]
    cdef double second[QUAD]
    cdef double y, z
    cdef Py_ssize_t j, k, q
    for k in range(QUAD * PANEL):
        totals[k] = 0
    for j in range(0, columns, 2):
        for q in range(QUAD):
            first[q], second[q] = rows[q][j], rows[q][j + 1]
        for k in range(PANEL):
            y, z = panel[k], panel[PANEL + k]
            for q in range(QUAD):
                totals[q * PANEL + k] += pair(kind, first[q], y) + pair(kind, second[q], z)
        panel += 2 * PANEL
    for k in range(QUAD * PANEL):
        out[k] = totals[k]


def kernel_matrix(
    Pairing kind, const double[:, ::1] X, const double[:, :, ::1] panels, double[:, :] out
):
    """out[i, l] = K(X[i], Z[l]).

    panels (panels, columns, PANEL_ROWS) holds Z, padded. The number of columns is even.
    """
    cdef Py_ssize_t band, p, i, q, k, count = X.shape[0], columns = X.shape[1], work = 0
    cdef double totals[QUAD * PANEL]
    cdef const double* rows[QUAD]
    with nogil:
        for band in range((count + BAND - 1) // BAND):
            for p in range((out.shape[1] + PANEL - 1) // PANEL):
                i = band * BAND
                while i < min((band + 1) * BAND, count):
                    for q in range(QUAD):
                        rows[q] = &X[min(i + q, count - 1), 0]
                    if kind == INTERSECTION:  # a constant kind lets the compiler drop the others
                        meet_panel(INTERSECTION, rows, &panels[p, 0, 0], columns, totals)
                    elif kind == CHI2:
                        meet_panel(CHI2, rows, &panels[p, 0, 0], columns, totals)
                    else:
                        meet_panel(JENSEN_SHANNON, rows, &panels[p, 0, 0], columns, totals)
                    for q in range(min(<Py_ssize_t>QUAD, count - i)):
                        for k in range(min(<Py_ssize_t>PANEL, out.shape[1] - p * PANEL)):
                            out[i + q, p * PANEL + k] = totals[q * PANEL + k]
                    i += QUAD
                    check_signals(&work, 32 * columns)


# A column's range is cut into as many equal buckets as it has values, and its guide says where
# each bucket starts. That leaves a few steps of a binary search, and all log m at worst.
cdef inline double bucket_scale(const double* values, Py_ssize_t count) noexcept nogil:
    return count / max(values[count - 1] - values[0], 1e-300)


cdef inline Py_ssize_t bucket_of(
    double x, double lowest, double scale, double last
) noexcept nogil:
    cdef double position = (x - lowest) * scale
    position = position if position < last else last
    return max(<Py_ssize_t>(position if position > -last else -last), 0)


def make_guides(const double[:, ::1] values, uint16_t[:, ::1] guides):
    """guides (columns, values + 1): the last value in an earlier bucket, or equal to the first."""
    cdef Py_ssize_t j, bucket, r, count = values.shape[1]
    cdef double scale
    for j in range(values.shape[0]):
        r, scale = 0, bucket_scale(&values[j, 0], count)
        for bucket in range(count + 1):
            while r + 1 < count and (
                values[j, r + 1] == values[j, 0]
                or bucket_of(values[j, r + 1], values[j, 0], scale, count - 1) < bucket
            ):
                r += 1
            guides[j, bucket] = r


cdef inline void search(
    const double* values, const uint16_t* guide, Py_ssize_t count, double scale, const double* x,
    Py_ssize_t* found,
) noexcept nogil:
    """For each x, the last of the sorted values that is at most x, or else equal to the first."""
    cdef Py_ssize_t k, bucket, half, span = 1
    for k in range(SEARCHES):
        bucket = bucket_of(x[k], values[0], scale, count - 1)
        found[k] = guide[bucket]
        span = max(span, guide[bucket + 1] - found[k] + 1)
    for k in range(SEARCHES):
        found[k] = min(found[k], count - span)
    while span > 1:
        half = span >> 1
        for k in range(SEARCHES):
            found[k] += half & -<Py_ssize_t>(values[found[k] + half] <= x[k])  # no branch to miss
        span -= half


cdef void add_curve(
    const double* x, Py_ssize_t rows, const double* values, const double* heights,
    const uint16_t* guide, Py_ssize_t count, double first_slope, double* out,
) noexcept nogil:
    cdef Py_ssize_t found[SEARCHES]
    cdef Py_ssize_t group, k, r
    cdef double slope, scale = bucket_scale(values, count)
    for group in range((rows + SEARCHES - 1) // SEARCHES):
        if 8 * group < count:  # a line of the next column's curve, which follows in memory
            v.prefetch(<uintptr_t>(values + count + 8 * group))
            v.prefetch(<uintptr_t>(heights + count + 8 * group))
            v.prefetch(<uintptr_t>(guide + count + 8 * group))
        search(values, guide, count, scale, x, found)
        for k in range(min(<Py_ssize_t>SEARCHES, rows - group * SEARCHES)):
            r = found[k]
            if x[k] < values[0]:
                slope = first_slope
            elif r == count - 1:
                slope = 0
            else:
                slope = (heights[r + 1] - heights[r]) / (values[r + 1] - values[r])
            out[k] += heights[r] + slope * (x[k] - values[r])
        x += SEARCHES
        out += SEARCHES


def add_sorted(
    const real[:, :] X, const double[:, ::1] values, const double[:, ::1] heights,
    const uint16_t[:, ::1] guides, double first_slope, double[:, ::1] out,
):
    """Add h_j(X[i, j]) to out[j, i], or if out has one row, to out[0, i].

    h_j goes through the sorted values[j] at heights[j]. Below them it has first_slope, and above
    them it is flat. This works column by column, so that one curve stays in cache.
    """
    cdef double[:, ::1] strip = np.zeros((STRIP, X.shape[0] + SEARCHES))
    cdef Py_ssize_t first, width, i, j, rows = X.shape[0], work = 0
    with nogil:
        for first in range((X.shape[1] + STRIP - 1) // STRIP):
            first *= STRIP
            width = min(<Py_ssize_t>STRIP, X.shape[1] - first)
            for i in range(rows):
                v.prefetch(<uintptr_t>&X[i, first + width - 1] + 16 * X.strides[0])
                for j in range(width):
                    strip[j, i] = X[i, first + j]
            for j in range(width):
                add_curve(
                    &strip[j, 0], rows, &values[first + j, 0], &heights[first + j, 0],
                    &guides[first + j, 0], values.shape[1], first_slope,
                    &out[min(first + j, out.shape[0] - 1), 0],
                )
                check_signals(&work, 8 * rows)
