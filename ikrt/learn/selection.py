"""Selects columns by multiple kernel learning, with one kernel for each column.

Plain MKL lets C decide how many kernels survive. A budget needs every size in turn, so the two steps
of MKL (train, reweight by norm) alternate with a third: drop the columns of least weight. Dropping
a few at a time lets a column take over the weight of its near-copies before it is judged.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.kernels import TOTAL_WEIGHT
from ikrt.learn.table_solver import TableSolution, solve_tables

Values = NDArray[np.float64]

KEPT_SHARE = 0.75
ROUGH_TOLERANCE = 0.3
ROUGH_EPOCHS = 6


@dataclass(frozen=True)
class Selection:
    """A model on some columns, which is trained only roughly."""

    columns: NDArray[np.intp]  # increasing
    weights: Values  # of their kernels
    solution: TableSolution


def shrink(
    codes: NDArray[np.uint8],
    signs: Values,
    costs: Values,
    gram: Values,
    sizes: list[int],
    power: float = 1.0,
) -> Iterator[Selection]:
    """Yield a selection of each size, largest first."""
    columns = np.arange(codes.shape[1])
    weights = np.full(len(columns), TOTAL_WEIGHT / len(columns))
    alpha = None
    for size in sorted(sizes, reverse=True):
        while True:
            solution = solve_tables(
                codes, signs, costs, weights, gram,
                alpha=alpha, tol=ROUGH_TOLERANCE, max_epochs=ROUGH_EPOCHS, seed=len(columns),
            )  # fmt: skip
            alpha = solution.alpha
            if len(columns) <= size:
                break
            norms = weights * np.sqrt(solution.squared_norms) + 1e-30
            count = max(size, int(len(columns) * KEPT_SHARE))
            kept = np.sort(np.argsort(-norms, kind="stable")[:count])
            columns, codes = columns[kept], codes.take(kept, axis=1)
            weights = norms[kept] ** power
            weights *= TOTAL_WEIGHT / weights.sum()
        yield Selection(columns, weights, solution)
