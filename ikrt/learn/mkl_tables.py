"""Additive kernels for multiple kernel learning, without a Gram matrix.

A weighted sum of additive kernels is one additive kernel with a weight for each column, so a round
is one warm-started `solve_tables` on the columns that still have a weight. Each kernel's q is a sum
over its columns of m' G m, where m is the column's share of alpha y at each of the 17 knots.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ikrt.learn.codes import Codes, count_codes
from ikrt.learn.kernels import Values
from ikrt.learn.table_solver import SHARES, knot_masses, solve_tables
from ikrt.progress import track

EPOCHS_PER_ROUND = 4  # the weights are about to move, so more would mostly be wasted
LEAST_LOOKUPS_PER_ROUND = 3e6  # but on a small table a round's overhead is worth more epochs
_COUNTED_TOGETHER = 128  # columns whose histograms fit in the cache


def column_variances(codes: Codes, gram: Values, sample_weight: Values | None = None) -> Values:
    """(..., columns): each column's variance in the feature space of each gram (..., 17, 17).

    That is mean k(u, u) - mean k(u, v). A group's variance is the sum over its columns, and a
    kernel divided by it no longer gains weight from the mere size or spread of its group.
    """
    rows, columns = codes.shape
    amounts = (
        np.full(rows, 1 / rows) if sample_weight is None else sample_weight / sample_weight.sum()
    )
    own = np.einsum("ck,...kl,cl->...c", SHARES, gram, SHARES)
    variances = np.empty((*gram.shape[:-2], columns))
    for first in track(range(0, columns, _COUNTED_TOGETHER), "scaling kernels"):
        counts = count_codes(codes, first, min(_COUNTED_TOGETHER, columns - first), amounts)
        spread = own @ counts.T - _quadratic(gram, counts @ SHARES)
        varies = (np.count_nonzero(counts, axis=1) > 1) & (spread > 1e-12 * abs(gram).max())
        variances[..., first : first + len(counts)] = np.where(varies, spread, 0)
    return variances


class TableKernels:
    """Kernel k is grams[functions[k]], summed over the columns groups[k], at unit variance."""

    def __init__(
        self,
        codes: Codes,
        grams: Values,
        functions: NDArray[np.intp],
        groups: Sequence[NDArray[np.intp]],
        costs: Values,
        seed: int,
    ) -> None:
        self.codes, self.functions, self.groups, self.seed = codes, functions, groups, seed
        # From knot 0, as in the solver, so that every curve is 0 there.
        self.grams = grams = grams - grams[:, :1] - grams[:, :, :1] + grams[:, :1, :1]
        sizes = [len(group) for group in groups]
        places = np.concatenate(groups) + codes.shape[1] * np.repeat(functions, sizes)
        # (kernels, functions * columns)
        members = csr_array(
            (np.ones(len(places)), places, np.cumsum([0, *sizes])),
            shape=(len(groups), len(grams) * codes.shape[1]),
        )
        variances = members @ column_variances(codes, grams, costs).ravel()
        self.varies = variances > 0
        members.data *= np.repeat(self.varies / np.where(self.varies, variances, 1), sizes)
        self.members = members

    def fold(self, weights: Values) -> tuple[NDArray[np.intp], Values, Values]:
        """The weighted sum as one kernel: its columns, their weights, and its knot Gram matrix.

        That is (17, 17), or one for each column where several functions are mixed.
        """
        shares = (weights @ self.members).reshape(len(self.grams), -1)
        columns = np.flatnonzero(shares.any(axis=0))
        if not len(columns):  # a table model needs a column, if only with a flat curve
            return np.zeros(1, np.intp), np.zeros(1), self.grams[0]
        used = np.flatnonzero(shares.any(axis=1))
        if len(used) == 1:
            return columns, shares[used[0], columns], self.grams[used[0]]
        return columns, np.ones(len(columns)), np.tensordot(shares[:, columns], self.grams, (0, 0))

    def curves(self, weights: Values, coefficients: Values) -> tuple[NDArray[np.intp], Values]:
        """The kept columns, and their curves (outputs, kept, 17) for alpha y (outputs, rows)."""
        columns, scales, gram = self.fold(weights)
        curves = [_curves(self._masses(c)[columns], scales, gram) for c in coefficients]
        return columns, np.array(curves)

    def train(
        self, weights: Values, signs: Values, costs: Values, alpha: Values, tol: float
    ) -> tuple[Values, Values]:
        columns, scales, gram = self.fold(weights)
        rows, width = self.codes.shape
        if 2 * len(columns) <= width:
            codes: Codes = self.codes.take(columns, axis=1)
        else:  # copying most of the columns would cost more memory than it saves time
            codes, chosen, columns = self.codes, columns, np.arange(width)
            scales = _scattered(scales, chosen, width)
            gram = gram if gram.ndim == 2 else _scattered(gram, chosen, width)
        epochs = max(EPOCHS_PER_ROUND, int(LEAST_LOOKUPS_PER_ROUND / (codes.size + 32 * rows)))

        margins, norms = np.empty(signs.shape), np.zeros((len(self.grams), width))
        for output, y in enumerate(signs):
            self.seed += 1
            solution = solve_tables(
                codes, y, costs, scales, gram,
                alpha=alpha[output], tol=tol, max_epochs=epochs, seed=self.seed,
            )  # fmt: skip
            alpha[output] = _balanced(solution.alpha, y, costs)
            masses = self._masses(alpha[output] * y)
            norms += _quadratic(self.grams, masses)
            curves = _curves(masses[columns], scales, gram)
            margins[output] = replace(solution, curves=curves, bias=0.0).margins(codes)
        return margins, self.members @ norms.ravel()

    def _masses(self, coefficients: Values) -> Values:
        support = np.flatnonzero(coefficients)
        return knot_masses(self.codes, support, coefficients[support])


def _quadratic(grams: Values, masses: Values) -> Values:
    return np.einsum("...jk,jk->...j", masses @ grams, masses)


def _curves(masses: Values, scales: Values, gram: Values) -> Values:
    return scales[:, None] * (masses[:, None] @ gram)[:, 0]


def _scattered(values: Values, places: NDArray[np.intp], length: int) -> Values:
    full = np.zeros((length, *values.shape[1:]))
    full[places] = values
    return full


def _balanced(alpha: Values, signs: Values, costs: Values) -> Values:
    """alpha with sum(alpha y) exactly 0, which the descent only nears and the lower bound needs."""
    excess = alpha @ signs
    heavy = signs * excess > 0
    # Rows on the margin can give way at no cost to the objective.
    free = heavy & (alpha < costs)
    giving = free if alpha[free].sum() > abs(excess) else heavy
    if not giving.any():
        return alpha
    return np.where(giving, alpha * max(1 - abs(excess) / alpha[giving].sum(), 0), alpha)
