"""Backward elimination: drops the terms of a sum that the other terms can best stand in for.

The margin is a sum of one term for each column. Regress it on the terms that are left, with c the
coefficients and A the inverse of the terms' covariance. Dropping term j and regressing again adds
c_j^2 / A_jj to the squared error, and changes A by rank one. A term's own norm can't tell that:
it is small for each of ten near-copies, one of which should stay.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.table_solver import TableSolution
from ikrt.tables.encoder import SEGMENTS, U_RANGE
from ikrt.tables.model_inputs import block_slices

Values = NDArray[np.float64]
Indices = NDArray[np.intp]

SAMPLE_ROWS = 12_000
RIDGE = 0.01  # on correlations; it keeps exact copies and flat terms invertible


def term_covariance(codes: NDArray[np.uint8], costs: Values, solution: TableSolution) -> Values:
    """(columns, columns), over rows weighted by their cost and their nearness to the boundary."""
    shares = np.cumsum(costs / (1 + solution.margins(codes) ** 2))
    points = (np.arange(SAMPLE_ROWS) + 0.5) * (shares[-1] / SAMPLE_ROWS)
    rows, counts = np.unique(np.searchsorted(shares, points), return_counts=True)
    weights = (counts / SAMPLE_ROWS).astype(np.float32)

    curves = solution.curves.astype(np.float32)
    steps = np.linspace(0, 1, U_RANGE // SEGMENTS, endpoint=False, dtype=np.float32)
    by_code = (curves[:, :-1, None] + np.diff(curves)[:, :, None] * steps).ravel()
    starts = U_RANGE * np.arange(len(curves))
    terms = np.empty((len(rows), len(curves)), np.float32)
    for block in block_slices(*terms.shape):
        terms[block] = by_code.take(codes[rows[block]] + starts)
    terms -= weights @ terms
    terms *= np.sqrt(weights)[:, None]
    return (terms.T @ terms).astype(np.float64)


def eliminate(covariances: Values, count: int, prices: Callable[[Indices], Values]) -> Indices:
    """The terms in the order in which to drop them, until `count` are left.

    covariances is (outputs, terms, terms). prices(terms) says what each costs, given that these are
    all that is left. The next to go is the one that adds least error for its price.
    """
    spreads = np.sqrt(np.einsum("ojj->oj", covariances))
    units = np.where(spreads > 0, spreads, 1)
    correlations = covariances / (units[:, :, None] * units[:, None, :])
    inverse = np.linalg.inv(correlations + RIDGE * np.eye(spreads.shape[1]))
    coefficients = spreads - RIDGE * (inverse @ spreads[:, :, None])[:, :, 0]

    terms, dropped = np.arange(spreads.shape[1]), []
    while len(terms) > count:
        # Applying a batch of rank-one changes in one product is many times faster.
        batch = min(len(terms) // 8 + 1, len(terms) - count)
        changes = np.zeros((len(inverse), batch, len(terms)))
        diagonal = np.einsum("ojj->oj", inverse).copy()
        left = np.arange(len(terms))
        for step in range(batch):
            errors = (coefficients[:, left] ** 2 / diagonal[:, left]).sum(axis=0)
            j = left[np.argmin(errors / prices(terms[left]))]
            row = inverse[:, j] - (changes[:, None, :step, j] @ changes[:, :step])[:, 0]
            coefficients -= row * (coefficients[:, j] / row[:, j])[:, None]
            changes[:, step] = row / np.sqrt(row[:, j, None])
            diagonal -= changes[:, step] ** 2
            left = left[left != j]
            dropped.append(terms[j])
        terms, coefficients, changes = terms[left], coefficients[:, left], changes[:, :, left]
        inverse = inverse.take(left, axis=1).take(left, axis=2)
        inverse -= changes.transpose(0, 2, 1) @ changes
    return np.array(dropped, np.intp)
