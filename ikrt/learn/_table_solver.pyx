"""The inner loops of table_solver.py, which derives the method.

A column's table is its curve at knots 1 to 16: sixteen floats, one cache line. The curve is 0 at
knot 0. Every sum has a fixed order, so the portable and the AVX2 build agree bit for bit.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from ikrt.runtime cimport vector as v
from ikrt.runtime.vector cimport LANES, Vector

include "../runtime/_tiles.pxi"

cdef enum:
    SEGMENTS = 16
    BATCH = 32  # rows that are looked up at once; a multiple of LANES
    GROUP = 16  # columns that are read at once
    MOST_SHRUNK_EPOCHS = 3  # work between complete passes
    CODES_BETWEEN_SIGNAL_CHECKS = 1 << 24

# For each code, the weights of the table entries below and above it. In the first segment the
# entry below belongs to the previous column, so its weight is 0, like the curve at knot 0.
cdef float SHARES[256][2]
for _code in range(256):
    SHARES[_code][1] = (_code & 15) / 16.0
    SHARES[_code][0] = 1 - SHARES[_code][1] if _code >= 16 else 0


ROWS_IN_A_BATCH = BATCH


@cython.final
cdef class Reader:
    """Rows of codes. The columns `mapped` of values are still raw, and go through table."""

    cdef const uint8_t[:, ::1] values
    cdef const int32_t[::1] mapped
    cdef const uint8_t[:, ::1] table  # (256, mapped)
    cdef uint8_t[:, ::1] scratch  # (BATCH, columns)
    cdef const uint8_t* rows[BATCH]
    cdef Py_ssize_t columns

    def __init__(self, values, mapped=None, table=None, scratch=None):
        self.values, self.mapped, self.table, self.scratch = values, mapped, table, scratch
        self.columns = self.values.shape[1]

    cdef void read(self, const int32_t* batch, Py_ssize_t count) noexcept nogil:
        """Point self.rows at up to BATCH rows."""
        cdef Py_ssize_t r
        for r in range(count):
            self.rows[r] = &self.values[batch[r], 0]
        if self.table is not None:
            for r in range(count):
                self.rows[r] = encode_row(
                    self.rows[r], self.rows[min(r + 1, count - 1)], self.columns, &self.mapped[0],
                    self.mapped.shape[0], &self.table[0, 0], &self.scratch[r, 0],
                )


cdef inline const uint8_t* encode_row(
    const uint8_t* row, const uint8_t* next_row, Py_ssize_t columns, const int32_t* mapped,
    Py_ssize_t count, const uint8_t* table, uint8_t* out,
) noexcept nogil:
    cdef Py_ssize_t k
    memcpy(out, row, columns)
    prefetch_lines(<uintptr_t>next_row, <int>min(columns, <Py_ssize_t>LONG_ROW))
    for k in range(count):
        out[mapped[k]] = table[row[mapped[k]] * count + k]
    return out


cdef inline int check_signals(Py_ssize_t* work, Py_ssize_t columns) except -1 nogil:
    work[0] += columns + 32  # a visit costs something however short the row
    if work[0] > CODES_BETWEEN_SIGNAL_CHECKS:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline void add_term(float* total, const float* table, size_t code) noexcept nogil:
    cdef const float* entries = table + (code >> 4) - 1
    total[0] += entries[0] * SHARES[code][0]
    total[1] += entries[1] * SHARES[code][1]


cdef double look_up(const float* tables, const uint8_t* row, Py_ssize_t columns) noexcept nogil:
    """The sum of the curves at one row. tables[-1] must be readable and finite."""
    cdef float totals[8]
    cdef Py_ssize_t j, k
    cdef double total = 0
    for k in range(8):
        totals[k] = 0
    for j in range(columns >> 2):
        for k in range(4):
            add_term(totals + 2 * k, tables + SEGMENTS * k, row[k])
        tables += 4 * SEGMENTS
        row += 4
    for k in range(columns & 3):
        add_term(totals, tables + SEGMENTS * k, row[k])
    for k in range(8):
        total += totals[k]
    return total


cdef void look_up_batch(
    const float* tables, Reader codes, const int32_t* batch, Py_ssize_t count, double* sums
) noexcept nogil:
    """The same for up to BATCH rows, several times faster: a table fits two vector registers."""
    cdef Vector tile[GROUP]
    cdef Vector values[4]
    cdef Vector totals[4]
    cdef Vector segment, fraction, lower, upper
    cdef Vector sixteenth = v.splat_f32(1 / 16.0), last = v.splat_f32(15), one = v.splat_f32(1)
    cdef float results[LANES]
    cdef int32_t columns[GROUP]
    cdef const uint32_t* table
    cdef Py_ssize_t first, group, column, width = codes.columns
    cdef Rows rows
    cdef int r, j, q, taken
    rows.row_step, rows.column_step = 0, 1  # these rows are scattered
    codes.read(batch, count)
    for first in range((count + LANES - 1) // LANES):
        first *= LANES
        rows.count = min(count - first, <Py_ssize_t>LANES)
        for r in range(LANES):
            rows.at[r] = <char*>codes.rows[min(first + r, count - 1)]
        for q in range(4):
            totals[q] = v.splat_f32(0)
        for group in range((width + GROUP - 1) // GROUP):
            column = max(0, min(group * GROUP, width - GROUP))  # the last overlaps the one before
            taken = <int>min(width, <Py_ssize_t>GROUP)
            for j in range(taken):
                columns[j] = <int32_t>column + j
            if group % 4 == 0:
                for r in range(LANES):
                    v.prefetch(<uintptr_t>rows.at[r] + column + 2 * LINE)
            read_bytes(&rows, columns, taken, tile)
            for j in range(group * GROUP - column, taken):
                table = <const uint32_t*>tables + SEGMENTS * (column + j)
                bytes_to_floats(tile[j], values)
                for q in range(4):
                    fraction = v.mul_f32(values[q], sixteenth)
                    segment = v.floor_f32(fraction, last)
                    upper = v.pick_of_16(table, segment)
                    lower = v.pick_of_16(table - 1, segment)
                    lower = v.bit_and(lower, v.at_least_f32(fraction, one))  # 0 at knot 0
                    fraction = v.sub_f32(fraction, v.float_of_i32(segment))
                    totals[q] = v.add_f32(
                        totals[q], v.add_f32(lower, v.mul_f32(v.sub_f32(upper, lower), fraction))
                    )
        in_row_order(totals, <int32_t*>results)
        for r in range(rows.count):
            sums[first + r] = results[r]


cdef void add_shared(
    float* tables, const uint8_t* row, Py_ssize_t columns, float step,
    const float* weights, const float* sections,
) noexcept nogil:
    """Add step * k(row, .) to the tables. sections (256, 16) holds k(code, knot)."""
    cdef float updated[SEGMENTS]  # going through a local tells the compiler that nothing overlaps
    cdef const float* section
    cdef float scale
    cdef Py_ssize_t j, k
    for j in range(columns):
        section = sections + SEGMENTS * row[j]
        scale = step * weights[j]
        for k in range(SEGMENTS):
            updated[k] = tables[k] + scale * section[k]
        for k in range(SEGMENTS):
            tables[k] = updated[k]
        tables += SEGMENTS


cdef void add_separate(
    float* tables, const uint8_t* row, Py_ssize_t columns, float step,
    const float* weights, const float* sections,
) noexcept nogil:
    """The same where each column has its own kernel. sections (columns, 17, 16): k(knot, knot)."""
    cdef float updated[SEGMENTS]
    cdef const float* section
    cdef float below, above
    cdef Py_ssize_t j, k
    for j in range(columns):
        section = sections + SEGMENTS * ((SEGMENTS + 1) * j + (row[j] >> 4))
        above = step * weights[j] * SHARES[row[j]][1]
        below = step * weights[j] - above
        for k in range(SEGMENTS):
            updated[k] = tables[k] + below * section[k] + above * section[SEGMENTS + k]
        for k in range(SEGMENTS):
            tables[k] = updated[k]
        tables += SEGMENTS


cdef double self_similarity(
    const uint8_t* row, Py_ssize_t columns, const float* weights,
    const float* diagonal, Py_ssize_t stride,
) noexcept nogil:
    """k(row, row), from k(code, code)."""
    cdef float even = 0, odd = 0
    cdef Py_ssize_t j
    for j in range(0, columns - 1, 2):
        even += weights[j] * diagonal[j * stride + row[j]]
        odd += weights[j + 1] * diagonal[(j + 1) * stride + row[j + 1]]
    if columns & 1:
        j = columns - 1
        even += weights[j] * diagonal[j * stride + row[j]]
    return even + odd


cdef inline bint satisfied(double alpha, double bound, double gradient) noexcept nogil:
    return alpha == 0 and gradient >= 0 or alpha == bound and gradient <= 0


cdef inline void shuffle(int32_t* items, Py_ssize_t count, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t i, other
    for i in range(count - 1, 0, -1):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's MMIX
        other = ((state[0] >> 32) * <uint64_t>(i + 1)) >> 32
        items[i], items[other] = items[other], items[i]


def sum_curves(Reader codes, const int32_t[::1] rows, const float[:, ::1] tables, double[::1] out):
    """out[i] = the sum of the curves at codes[rows[i]]. tables has a leading row of zeros."""
    cdef Py_ssize_t i, work = 0, columns = codes.columns
    with nogil:
        for i in range((rows.shape[0] + BATCH - 1) // BATCH):
            i *= BATCH
            look_up_batch(
                &tables[1, 0], codes, &rows[i], min(rows.shape[0] - i, <Py_ssize_t>BATCH), &out[i]
            )
            check_signals(&work, BATCH * columns)


def spread_over_knots(
    Reader codes, const int32_t[::1] rows, const double[::1] amounts, double[:, ::1] out
):
    """Share amounts[i] between the two knots around each code of rows[i], adding to out."""
    cdef Py_ssize_t i, j, work = 0, columns = codes.columns
    cdef double parts[16][2]
    cdef const uint8_t* row
    cdef double* knots
    cdef double* part
    with nogil:
        for i in range(rows.shape[0]):
            if i % BATCH == 0:
                codes.read(&rows[i], min(rows.shape[0] - i, <Py_ssize_t>BATCH))
            row = codes.rows[i % BATCH]
            for j in range(16):
                parts[j][1] = amounts[i] * j / 16
                parts[j][0] = amounts[i] - parts[j][1]
            for j in range(columns):
                knots = &out[j, row[j] >> 4]
                part = parts[row[j] & 15]
                knots[0], knots[1] = knots[0] + part[0], knots[1] + part[1]
            check_signals(&work, columns)


def descend(
    Reader codes,
    const double[::1] signs,
    const double[::1] bounds,
    const double[::1] ridge,  # added to the kernel's diagonal
    const float[::1] weights,
    const float[:, :, ::1] sections,  # (1, 256, 16) or (columns, 17, 16)
    const float[:, ::1] diagonal,  # (1 or columns, 256)
    const double[::1] to_centre,  # k(row, centre) - k(centre, centre) / 2
    double[::1] curvature,  # scratch, zeros
    int32_t[::1] order,  # the rows that take part
    double[::1] alpha,
    float[:, ::1] tables,  # of sum alpha y k(row, .), after a leading row of zeros
    double bias,
    double penalty,
    double tol,
    double max_epochs,
    uint64_t seed,
):
    """Improve alpha and tables in place. Returns the bias, the epochs and whether it converged."""
    cdef Py_ssize_t columns = codes.columns, count = order.shape[0], active = count
    cdef Py_ssize_t i, k, size, position, kept, visits = 0, deadline = 0, work = 0
    cdef bint shared = sections.shape[1] == 256, converged = False, complete
    cdef double imbalance = 0, pull = 0  # sum alpha y, and sum alpha y to_centre
    cdef double wanted, gradient, violation, error, updated, step
    cdef double slack = INFINITY, goal = INFINITY
    cdef double sums[BATCH]
    cdef bint stale = False
    cdef const uint8_t* row
    cdef float* curves = &tables[1, 0]

    with nogil:
        for i in range(alpha.shape[0]):
            imbalance += alpha[i] * signs[i]
            pull += alpha[i] * signs[i] * to_centre[i]
        while not converged and visits < max_epochs * count:
            shuffle(&order[0], active, &seed)
            complete = active == count
            violation = 0
            kept = 0
            for position in range(active):
                check_signals(&work, columns)
                i = order[position]
                wanted = 1 - alpha[i] * ridge[i]
                # Most rows need no step. A batch shows which; the others need a fresh look once
                # any row has stepped.
                if position % BATCH == 0:
                    size = min(active - position, <Py_ssize_t>BATCH)
                    look_up_batch(curves, codes, &order[position], size, sums)
                    for k in range(size):
                        sums[k] += imbalance * (penalty - to_centre[order[position + k]]) - pull
                    stale = False
                row = codes.rows[position % BATCH]
                gradient = signs[i] * (sums[position % BATCH] + bias) - wanted
                if stale and not satisfied(alpha[i], bounds[i], gradient):
                    gradient = signs[i] * (
                        look_up(curves, row, columns)
                        + imbalance * (penalty - to_centre[i]) - pull + bias
                    ) - wanted
                if satisfied(alpha[i], bounds[i], gradient):
                    if fabs(gradient) > slack:
                        continue  # shrinking: it rests until the next complete pass
                else:
                    violation = max(violation, fabs(gradient))
                    if curvature[i] == 0:  # most rows never need it
                        curvature[i] = penalty + ridge[i] + max(0.0, self_similarity(
                            row, columns, &weights[0], &diagonal[0, 0], 0 if shared else 256
                        ) - 2 * to_centre[i])
                    updated = min(max(alpha[i] - gradient / curvature[i], 0.0), bounds[i])
                    step = (updated - alpha[i]) * signs[i]
                    alpha[i] = updated
                    imbalance += step
                    stale = True
                    pull += step * to_centre[i]
                    if shared:
                        add_shared(curves, row, columns, step, &weights[0], &sections[0, 0, 0])
                    else:
                        add_separate(curves, row, columns, step, &weights[0], &sections[0, 0, 0])
                order[position], order[kept] = order[kept], order[position]
                kept += 1
            visits += active + 1
            active = kept

            bias += penalty * imbalance
            error = max(violation, fabs(penalty * imbalance))
            converged = complete and error <= tol
            slack = min(0.5 * error, 0.5)
            if complete:
                goal, deadline = max(0.7 * tol, 0.1 * error), visits + MOST_SHRUNK_EPOCHS * count
            # The imbalance doesn't count here: perhaps only a resting row can remove it.
            if violation <= goal or visits > deadline:
                active = count
    return bias, visits / <double>count, converged
