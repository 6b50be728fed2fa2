"""Kernel matrices, and the exact evaluation of intersection curves by binary search."""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MIN
from libc.math cimport log2

cpdef enum Pairing:
    INTERSECTION
    CHI2
    JENSEN_SHANNON

cdef enum:
    PANEL = 16  # rows of Z that one row of X meets at once, in vector registers
    BAND = 32  # rows of X that stay in cache while the panels pass
    SEARCHES = 8  # run side by side, so that they wait for memory together
    SEARCH_BAND = 2048  # rows that are looked up in a column while it is in cache

PANEL_ROWS = PANEL


cdef inline double entropy_term(double x) noexcept nogil:
    return x * log2(x) if x > 0 else 0


cdef inline double pair(Pairing kind, double x, double z) noexcept nogil:
    if kind == INTERSECTION:
        return z if z < x else x
    if kind == CHI2:
        return 2 * x * z / (x + z + DBL_MIN)
    return (entropy_term(x + z) - entropy_term(x) - entropy_term(z)) / 2


cdef inline void meet_panel(
    Pairing kind, const double* x, const double* panel, Py_ssize_t columns, double* result
) noexcept nogil:
    cdef double totals[PANEL]
    cdef Py_ssize_t j, k
    for k in range(PANEL):
        totals[k] = 0
    for j in range(columns):
        for k in range(PANEL):
            totals[k] += pair(kind, x[j], panel[j * PANEL + k])
    for k in range(PANEL):
        result[k] = totals[k]


def kernel_matrix(
    Pairing kind, const double[:, ::1] X, const double[:, :, ::1] panels, double[:, :] out
):
    """out[i, l] = K(X[i], Z[l]), where panels (panels, columns, PANEL_ROWS) holds Z, padded."""
    cdef Py_ssize_t band, p, i, k, columns = X.shape[1], work = 0
    cdef double totals[PANEL]
    with nogil:
        for band in range((X.shape[0] + BAND - 1) // BAND):
            for p in range((out.shape[1] + PANEL - 1) // PANEL):
                for i in range(band * BAND, min((band + 1) * BAND, X.shape[0])):
                    if kind == INTERSECTION:  # a constant kind lets the compiler drop the others
                        meet_panel(INTERSECTION, &X[i, 0], &panels[p, 0, 0], columns, totals)
                    elif kind == CHI2:
                        meet_panel(CHI2, &X[i, 0], &panels[p, 0, 0], columns, totals)
                    else:
                        meet_panel(JENSEN_SHANNON, &X[i, 0], &panels[p, 0, 0], columns, totals)
                    for k in range(min(PANEL, out.shape[1] - p * PANEL)):
                        out[i, p * PANEL + k] = totals[k]
                work += columns
                if work > 1 << 14:
                    work = 0
                    with gil:
                        PyErr_CheckSignals()


cdef inline void search(
    const double* values, Py_ssize_t count, const double* x, Py_ssize_t* found
) noexcept nogil:
    """For each x, the last of the sorted values that is at most x, or the first. No branches."""
    cdef Py_ssize_t k, half, probe
    for k in range(SEARCHES):
        found[k] = 0
    while count > 1:
        half = count >> 1
        for k in range(SEARCHES):
            probe = found[k] + half
            found[k] = probe if values[probe] <= x[k] else found[k]
        count -= half


def add_sorted(
    const double[:, :] X, const double[:, ::1] values, const double[:, ::1] heights,
    double first_slope, double[:] out,
):
    """Add sum_j h_j(X[i, j]) to out[i]. h_j goes through (values[j], heights[j]), sorted.

    Below the first value it has first_slope; above the last it is flat.
    """
    cdef Py_ssize_t band, start, stop, group, j, i, k, r, count = values.shape[1], work = 0
    cdef Py_ssize_t found[SEARCHES]
    cdef double x[SEARCHES]
    cdef double slope
    cdef const double* at
    cdef const double* height
    with nogil:
        for band in range((X.shape[0] + SEARCH_BAND - 1) // SEARCH_BAND):
            start = band * SEARCH_BAND
            stop = min(start + SEARCH_BAND, X.shape[0])
            for j in range(X.shape[1]):
                at, height = &values[j, 0], &heights[j, 0]
                for group in range((stop - start + SEARCHES - 1) // SEARCHES):
                    i = start + group * SEARCHES
                    for k in range(SEARCHES):
                        x[k] = X[min(i + k, stop - 1), j]
                    search(at, count, x, found)
                    for k in range(min(SEARCHES, stop - i)):
                        r = found[k]
                        if x[k] < at[0]:
                            slope = first_slope
                        elif r == count - 1:
                            slope = 0
                        else:
                            slope = (height[r + 1] - height[r]) / (at[r + 1] - at[r])
                        out[i + k] += height[r] + slope * (x[k] - at[r])
                work += stop - start
                if work > 1 << 21:
                    work = 0
                    with gil:
                        PyErr_CheckSignals()
