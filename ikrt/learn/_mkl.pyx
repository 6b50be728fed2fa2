"""The inner loops of multiple kernel learning."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t

cdef enum:
    ENTRIES_BETWEEN_SIGNAL_CHECKS = 1 << 24


def count_codes(
    const uint8_t[:, ::1] codes, Py_ssize_t first, const double[::1] amounts, double[:, ::1] out
):
    """out[j, codes[i, first + j]] += amounts[i], for as many columns as out (columns, 256) has."""
    cdef Py_ssize_t i, j, columns = out.shape[0]
    cdef const uint8_t* row
    cdef double amount
    with nogil:
        for i in range(codes.shape[0]):
            row, amount = &codes[i, first], amounts[i]
            for j in range(columns):
                out[j, row[j]] += amount


def optimise_pairs(
    const float[:, ::1] gram,
    const double[::1] low,
    const double[::1] high,
    double[::1] coefficients,  # alpha y, between low and high, summing to 0
    double[::1] residuals,  # y - gram @ coefficients
    double tol,
    Py_ssize_t max_steps,
):
    """Sequential minimal optimisation of a C-SVM, in place, choosing pairs by their gain.

    libsvm does the same, but can neither start from the last round's answer nor be interrupted.
    """
    cdef Py_ssize_t n = gram.shape[0], i, up, down = 0, work = 0
    cdef double step = 0, top, slope, curvature, gain, best_gain, best_curvature, widest
    cdef const float* rising = &gram[0, 0]
    cdef const float* falling = rising
    cdef float[::1] diagonal = gram[0].copy()
    with nogil:
        for i in range(n):
            diagonal[i] = gram[i, i]
        while True:
            top, up = -INFINITY, 0
            for i in range(n):
                residuals[i] -= step * (<double>rising[i] - falling[i])
                if (residuals[i] > top) & (coefficients[i] < high[i]):
                    top, up = residuals[i], i

            # The gain of a pair is slope^2 / curvature; cross-multiplying saves the divisions.
            rising = &gram[up, 0]
            best_gain, best_curvature, widest = 0, 1, 0
            for i in range(n):
                slope = (top - residuals[i]) * (coefficients[i] > low[i])
                curvature = max(<double>diagonal[up] + diagonal[i] - 2.0 * rising[i], 1e-7)
                widest = max(widest, slope)
                gain = slope * fabs(slope)
                if gain * best_curvature > best_gain * curvature:
                    best_gain, best_curvature, down = gain, curvature, i
            if widest <= tol or max_steps == 0:
                break

            falling = &gram[down, 0]
            step = min(
                (top - residuals[down]) / best_curvature,
                high[up] - coefficients[up],
                coefficients[down] - low[down],
            )
            coefficients[up] = min(coefficients[up] + step, high[up])
            coefficients[down] = max(coefficients[down] - step, low[down])
            max_steps -= 1
            work += n
            if work > ENTRIES_BETWEEN_SIGNAL_CHECKS:
                work = 0
                with gil:
                    PyErr_CheckSignals()
