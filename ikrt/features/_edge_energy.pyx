"""Oriented filtering, suppression and pooling for the edge energy descriptors."""

from cython cimport view
from libc.math cimport fabsf
from libc.string cimport memset

cdef enum:
    ORIENTATIONS = 8
    RUN = 512  # pixels filtered at once, so that their sums and inputs stay in the cache


cdef inline float tap(const float *pixel, Py_ssize_t offset, float weight) noexcept nogil:
    return weight * (pixel[offset] - pixel[-offset])


cdef void filter_magnitude(
    const float *pixels, Py_ssize_t count, const Py_ssize_t[::1] offsets, const float[::1] weights,
    float *energy,
) noexcept nogil:
    """|response| of an odd filter, given by half of its taps, which come in fours."""
    cdef float sums[RUN]
    cdef const float *p
    cdef float w0, w1, w2, w3
    cdef Py_ssize_t o0, o1, o2, o3, run, length, k, i
    for run in range((count + RUN - 1) // RUN):
        p = pixels + run * RUN
        length = min(count - run * RUN, <Py_ssize_t>RUN)
        memset(sums, 0, sizeof(sums))
        for k in range(0, offsets.shape[0], 4):
            o0, o1, o2, o3 = offsets[k], offsets[k + 1], offsets[k + 2], offsets[k + 3]
            w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for i in range(length):
                sums[i] += (
                    (tap(p + i, o0, w0) + tap(p + i, o1, w1))
                    + (tap(p + i, o2, w2) + tap(p + i, o3, w3))
                )
        for i in range(length):
            energy[run * RUN + i] = fabsf(sums[i])


cdef void add_peaks(
    const float *energy, Py_ssize_t count, Py_ssize_t straight, Py_ssize_t diagonal, float blend,
    float threshold, float *sums,
) noexcept nogil:
    """Add what is no lower than either neighbour across the edge, or count it past a threshold."""
    cdef float ahead, behind, value, vote
    cdef Py_ssize_t i
    for i in range(count):
        ahead = energy[i + straight] + blend * (energy[i + diagonal] - energy[i + straight])
        behind = energy[i - straight] + blend * (energy[i - diagonal] - energy[i - straight])
        value = energy[i]
        vote = 1 if threshold > 0 else value
        sums[i] += vote if (value >= ahead) & (value >= behind) & (value > threshold) else 0


def pool_orientation(
    const float[:, :, ::1] padded, Py_ssize_t border,
    const Py_ssize_t[::1] offsets, const float[::1] weights,
    Py_ssize_t straight, Py_ssize_t diagonal, float blend, float threshold,
    const Py_ssize_t[::1] row_edges, const Py_ssize_t[::1] column_edges, float[:, :, :] out,
):
    """Sum one orientation's suppressed energy between the edges, into ``out`` (n, rows, columns).

    Offsets and neighbours are steps in the flat padded image, which is filtered as one long row.
    ``border`` must exceed the filter's reach, because suppression looks one pixel further.
    """
    cdef Py_ssize_t stride = padded.shape[2], width = stride - 2 * border
    cdef Py_ssize_t count = (padded.shape[1] - 2 * border + 1) * stride + width + 2
    cdef float[::1] energy = view.array((count,), sizeof(float), "f")
    cdef float[::1] sums = view.array((width,), sizeof(float), "f")
    cdef Py_ssize_t image, row, column, x, y
    cdef float total
    with nogil:
        for image in range(padded.shape[0]):
            filter_magnitude(
                &padded[image, border - 1, border - 1], count, offsets, weights, &energy[0]
            )
            for row in range(out.shape[1]):
                memset(&sums[0], 0, width * sizeof(float))
                for y in range(row_edges[row], row_edges[row + 1]):
                    add_peaks(
                        &energy[(y + 1) * stride + 1], width, straight, diagonal, blend, threshold,
                        &sums[0],
                    )
                for column in range(out.shape[2]):
                    total = 0
                    for x in range(column_edges[column], column_edges[column + 1]):
                        total += sums[x]
                    out[image, row, column] = total


def pool_windows(
    const float[:, :, :, ::1] cells, const Py_ssize_t[:, ::1] blocks,
    const Py_ssize_t[:, :, ::1] targets, const float[::1] level_weights, float[:, :, :, ::1] out,
):
    """Add the pyramid of every window of ``cells`` to ``out`` (n, tops, lefts, features).

    For each finest cell of a window, ``blocks`` numbers the block that normalises it, and
    ``targets`` gives the first feature of the cell that holds it at each level.
    """
    cdef Py_ssize_t rows = blocks.shape[0], columns = blocks.shape[1]
    cdef Py_ssize_t block_count = blocks[rows - 1, columns - 1] + 1
    cdef float[::1] norms = view.array((block_count,), sizeof(float), "f")
    cdef float share[ORIENTATIONS]
    cdef const float *cell
    cdef float *target
    cdef float total, weight
    cdef Py_ssize_t image, top, left, row, column, level, k
    with nogil:
        for image in range(out.shape[0]):
            for top in range(out.shape[1]):
                for left in range(out.shape[2]):
                    memset(&norms[0], 0, block_count * sizeof(float))
                    for row in range(rows):
                        for column in range(columns):
                            cell = &cells[image, top + row, left + column, 0]
                            total = 0
                            for k in range(ORIENTATIONS):
                                total += cell[k]
                            norms[blocks[row, column]] += total
                    for row in range(rows):
                        for column in range(columns):
                            total = norms[blocks[row, column]]
                            if total == 0:
                                continue
                            cell = &cells[image, top + row, left + column, 0]
                            for k in range(ORIENTATIONS):
                                share[k] = cell[k] / total
                            for level in range(level_weights.shape[0]):
                                target = &out[image, top, left, targets[row, column, level]]
                                weight = level_weights[level]
                                for k in range(ORIENTATIONS):
                                    target[k] += weight * share[k]
