"""Trains a C-SVM by dual coordinate descent directly on tables, without a Gram matrix.

With p(u) the two interpolation weights that a code gives to its neighbouring knots, and G the
kernel between the 17 knots, the kernel between two rows is

    K(u, v) = sum_j weight_j p(u_j)' G p(v_j)

so each curve, weight_j G sum_i alpha_i y_i p(u_ij), is exactly a table of 17 numbers. A step reads
two entries of each table and adds one interpolated row of G to it: O(columns), whatever the number
of support vectors.

The problem is libsvm's, with a free bias. Its constraint s = sum alpha y = 0 is kept by the method
of multipliers: a pass minimises the dual plus bias * s + penalty * s^2 / 2, and then moves the bias
by penalty * s. Where s = 0 the origin of feature space is arbitrary, so it is put in the middle of
the data. That shrinks K(u, u), which divides every step.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.learn.codes import Codes, LazyCodes
from ikrt.runtime.classifier import aligned
from ikrt.runtime.cpu import fastest
from ikrt.tables.encoder import SEGMENTS, U_RANGE

if TYPE_CHECKING:
    from ikrt.learn import _table_solver
else:
    _table_solver = fastest("ikrt.learn._table_solver")

CENTRE_ROWS = 128  # from each class; the centre only sets the speed, so a rough one will do
# (256, 17): p(code)
SHARES = np.maximum(0, 1 - abs(np.arange(U_RANGE)[:, None] / 16 - np.arange(SEGMENTS + 1)))


@dataclass(frozen=True)
class TableSolution:
    """The margin of a row of codes u is bias + sum_j interp(u_j / 16, range(17), curves[j])."""

    curves: NDArray[np.float64]  # (columns, 17)
    bias: float
    alpha: NDArray[np.float64]  # (rows,) from 0 to each row's cost, or without bound if squared
    squared_norms: NDArray[np.float64]  # (columns,) alpha' Y K_j Y alpha, without the weight
    objective: float  # the dual: sum(alpha) - sum(weights * squared_norms) / 2 at the optimum
    converged: bool
    epochs: float  # rows visited, over the number of rows

    def margins(self, u: Codes) -> NDArray[np.float64]:
        """The margins of C-order codes, to float32 precision."""
        if u.shape[1] != len(self.curves):
            raise InputError(f"expected {len(self.curves)} columns, got {u.shape[1]}")
        return self.bias + _sum_curves(u, np.arange(len(u)), _tables(self.curves))


def solve_tables(
    u: Codes,
    signs: ArrayLike,
    costs: ArrayLike,
    kernel_weights: ArrayLike,
    gram: NDArray[np.float64],
    *,
    alpha: ArrayLike | None = None,
    squared: bool = False,
    tol: float = 0.05,
    max_epochs: int = 1000,
    seed: int = 0,
) -> TableSolution:
    """Train on C-order codes u (rows, columns), which are not copied.

    signs are -1 or 1, and costs each row's C; a row of cost 0 is left out. gram is the kernel
    between knots, (17, 17) or one for each column. alpha is a starting point. It stops when no
    margin is further than tol from its optimality condition, or after max_epochs * rows visits.

    A margin that falls short of 1 by s costs C s, or with ``squared`` C s^2 / 2.
    """
    rows, columns = u.shape
    y, bounds = _vector(signs, rows), _vector(costs, rows)
    weights = _vector(kernel_weights, columns)
    used = np.flatnonzero(bounds > 0)
    classes = used[y[used] > 0], used[y[used] <= 0]
    if not all(map(len, classes)):
        raise InputError("training needs rows of both classes with a weight above 0")
    mean_cost, ridge = bounds[used].mean(), np.zeros(rows)
    # A visit moves alpha by a short step, so the costly rows of a rare class need more visits.
    order = np.repeat(used, np.maximum(bounds[used] // (2 * mean_cost), 1).astype(np.intp))
    if squared:  # the dual of that loss has a ridge in place of the bounds
        ridge[used], bounds[used] = 1 / bounds[used], np.inf
    duals = np.zeros(rows) if alpha is None else np.clip(_vector(alpha, rows), 0, bounds)

    # Measuring from knot 0 makes every curve 0 there, which leaves 16 entries to a table.
    gram = gram - gram[..., :1, :] - gram[..., :, :1] + gram[..., :1, :1]
    few = np.concatenate([c[np.linspace(0, len(c) - 1, CENTRE_ROWS, dtype=int)] for c in classes])
    centre = knot_masses(u, few, np.full(len(few), 1 / len(few)))
    centre_curves = weights[:, None] * _times(gram, centre)
    centre_norm = float(np.vdot(centre, centre_curves))
    to_centre = np.zeros(rows)
    to_centre[used] = _sum_curves(u, used, _tables(centre_curves)) - centre_norm / 2
    variance = weights @ (centre * np.diagonal(gram, 0, -2, -1)).sum(axis=1) - centre_norm
    # Under a tiny C the first term alone would move the bias too slowly.
    penalty = max(0.25 * variance, 0.05 / mean_cost)

    support = np.flatnonzero(duals)
    tables = _tables(weights[:, None] * _times(gram, knot_masses(u, support, (duals * y)[support])))
    bias = 0.0
    free = support[duals[support] < bounds[support]][: 2 * CENTRE_ROWS]
    if len(free):  # these lie on the margin
        margins = _sum_curves(u, free, tables) - duals @ y * (to_centre[free] - penalty)
        bias = float(np.mean((y - y * duals * ridge)[free] - margins) + (duals * y) @ to_centre)

    by_code = SHARES @ gram
    bias, epochs, converged = _table_solver.descend(
        _reader(u),
        y,
        bounds,
        ridge,
        weights.astype(np.float32),
        aligned(by_code[None, :, 1:] if gram.ndim == 2 else gram[:, :, 1:], np.float32),
        np.atleast_2d(np.einsum("...ck,ck->...c", by_code, SHARES)).astype(np.float32),
        to_centre,
        np.zeros(rows),
        order.astype(np.int32),
        duals,
        tables,
        bias,
        penalty,
        tol,
        max_epochs,
        seed,
    )

    # The result is rebuilt from alpha in float64, free of the descent's rounding.
    support = np.flatnonzero(duals)
    imbalance = float(duals @ y)
    masses = knot_masses(u, support, (duals * y)[support]) - imbalance * centre
    unweighted = _times(gram, masses)
    squared_norms = np.maximum(np.einsum("jk,jk->j", masses, unweighted), 0)
    return TableSolution(
        curves=weights[:, None] * unweighted,
        bias=bias - float(np.vdot(masses, centre_curves)),
        alpha=duals,
        squared_norms=squared_norms,
        objective=float(
            duals.sum() - (weights @ squared_norms + ridge @ duals**2) / 2 - bias * imbalance
        ),
        converged=converged,
        epochs=epochs,
    )


def _reader(u: Codes) -> "_table_solver.Reader":
    if not isinstance(u, LazyCodes):
        return _table_solver.Reader(u)
    scratch = np.empty((_table_solver.ROWS_IN_A_BATCH, u.shape[1]), np.uint8)
    return _table_solver.Reader(u.values, u.mapped, u.table, scratch)


def _vector(values: ArrayLike, length: int) -> NDArray[np.float64]:
    return np.array(np.broadcast_to(values, length), np.float64)


def _times(gram: NDArray[np.float64], masses: NDArray[np.float64]) -> NDArray[np.float64]:
    return masses @ gram if gram.ndim == 2 else np.einsum("jk,jkl->jl", masses, gram)


def _tables(curves: NDArray[np.float64]) -> NDArray[np.float32]:
    return aligned(np.vstack([np.zeros(SEGMENTS), curves[:, 1:]]), np.float32)


def knot_masses(
    u: Codes, rows: NDArray[np.intp], amounts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(columns, 17): sum_i amounts[i] p(u[rows[i]]). For amounts alpha y, times G it is a curve."""
    masses = np.zeros((u.shape[1], SEGMENTS + 1))
    _table_solver.spread_over_knots(_reader(u), rows.astype(np.int32), amounts, masses)
    return masses


def _sum_curves(
    u: Codes, rows: NDArray[np.intp], tables: NDArray[np.float32]
) -> NDArray[np.float64]:
    sums = np.empty(len(rows))
    _table_solver.sum_curves(_reader(u), rows.astype(np.int32), tables, sums)
    return sums
