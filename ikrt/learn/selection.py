"""Ranks columns by multiple kernel learning, with one kernel for each column.

Plain MKL lets C decide how many kernels survive. A budget needs every size, so the two steps of MKL
(train, reweight by norm) alternate with a third: drop the columns that give least for their price.
Among many columns that is judged by norm, a share at a time, so that a column can take over the
weight of its near-copies. Once their covariance is affordable, it is judged by elimination.py.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.learn.elimination import eliminate, term_covariance
from ikrt.learn.kernels import TOTAL_WEIGHT
from ikrt.learn.table_solver import TableSolution, solve_tables
from ikrt.progress import track

Values = NDArray[np.float64]
Indices = NDArray[np.intp]

KEPT_BY_NORM = 0.65  # in one round
KEPT_BY_ELIMINATION = 1 / 16
MOST_ELIMINATED = 2400  # columns, with one output
ROWS_PER_ELIMINATED = 8  # with fewer, the covariance is mostly chance
# The solver gets about this many lookups, within these numbers of epochs.
LOOKUPS = 4e8
ROUGH_EPOCHS, FINE_EPOCHS = (4, 50), (10, 500)
ROUGH_TOLERANCE, FINE_TOLERANCE = 0.3, 0.1


@dataclass(frozen=True)
class Problem:
    """One SVM for each output, on the same codes."""

    codes: NDArray[np.uint8]  # (rows, columns)
    signs: NDArray[np.int8]  # (outputs, rows)
    costs: Values  # (rows,)
    gram: Values
    squared: bool = False  # the hinge

    def take(self, columns: Indices) -> "Problem":
        """Only these columns, which are in increasing order."""
        if len(columns) == self.codes.shape[1]:
            return self
        return replace(self, codes=self.codes.take(columns, axis=1))

    def solve(
        self, weights: Values, start: Sequence[TableSolution] = (), rough: bool = False
    ) -> list[TableSolution]:
        """Train with kernel weights in proportion to these."""
        affordable = LOOKUPS / len(self.signs) / (self.codes.size + 64 * len(self.codes))
        return [
            solve_tables(
                self.codes,
                self.signs[output],
                self.costs,
                _scaled(weights),
                self.gram,
                alpha=start[output].alpha if start else None,
                tol=ROUGH_TOLERANCE if rough else FINE_TOLERANCE,
                max_epochs=int(np.clip(affordable, *(ROUGH_EPOCHS if rough else FINE_EPOCHS))),
                seed=len(weights),
                squared=self.squared,
            )
            for output in track(range(len(self.signs)), "training")
        ]


@dataclass(frozen=True)
class Prices:
    """What columns cost, in any one unit."""

    own: Values  # (columns,), above 0
    # What is paid once for a group of columns: each column's group, and each group's price.
    shared: Sequence[tuple[NDArray[np.integer], Values]] = ()

    def among(self, columns: Indices) -> Values:
        """Each column's price if these are all there are. A group's is split among its members."""
        prices = self.own[columns].astype(np.float64)
        for groups, group_prices in self.shared:
            mine = groups[columns]
            prices += group_prices[mine] / np.bincount(mine)[mine]
        return prices


@dataclass(frozen=True)
class Ranking:
    """Columns in the reverse of the order in which they were dropped."""

    order: Indices
    weights: Values  # for each column, its kernel's when it was last trained

    def best(self, count: int) -> Indices:
        """In increasing order."""
        return np.sort(self.order[:count])


@dataclass(frozen=True)
class Selection:
    """A two-class model on some columns, which is trained only roughly."""

    columns: Indices  # increasing
    weights: Values  # of their kernels
    solution: TableSolution


def rank(
    problem: Problem, least: int = 1, prices: Prices | None = None, weights: Values | None = None
) -> Ranking:
    """Rank the columns, except among the best `least`. `weights` are from an earlier ranking."""
    columns = np.arange(problem.codes.shape[1])
    prices = prices or Prices(np.ones(len(columns)))
    most_eliminated = min(
        MOST_ELIMINATED / math.sqrt(len(problem.signs)),
        max(len(problem.codes) / ROWS_PER_ELIMINATED, 64),
    )
    solutions: list[TableSolution] = []
    if weights is None:
        weights = np.ones(len(columns))
        if len(columns) <= max(least, most_eliminated):
            solutions = problem.solve(weights, rough=True)
            weights = _reweighted(_norms(weights, solutions))
    weights, dropped = weights.copy(), []

    for count in track(_counts(len(columns), least, int(most_eliminated)), "selecting"):
        solutions = problem.solve(weights[columns], solutions, rough=True)
        norms = _norms(weights[columns], solutions)
        weights[columns] = _reweighted(norms)
        if len(columns) > most_eliminated:
            going = np.argsort(norms / np.sqrt(prices.among(columns)), kind="stable")[:-count]
        else:
            going = _eliminated(problem, solutions, count, prices, columns)
        dropped.append(columns[going])
        kept = np.delete(np.arange(len(columns)), going)
        columns, problem = columns[kept], problem.take(kept)
    return Ranking(np.concatenate([*dropped, columns])[::-1], weights)


def shrink(
    codes: NDArray[np.uint8], signs: ArrayLike, costs: ArrayLike, gram: Values, sizes: list[int]
) -> Iterator[Selection]:
    """For two classes, yield a selection of each size, largest first."""
    row_costs = np.broadcast_to(np.asarray(costs, np.float64), len(codes))
    problem = Problem(codes, np.asarray(signs, np.int8)[None], row_costs, gram)
    ranking = rank(problem, min(sizes))
    for size in sorted(sizes, reverse=True):
        columns = ranking.best(size)
        weights = _scaled(ranking.weights[columns])
        yield Selection(columns, weights, problem.take(columns).solve(weights, rough=True)[0])


def _counts(count: int, least: int, most_eliminated: int) -> list[int]:
    """How many columns are left after each round."""
    counts = []
    while count > least:
        if count > most_eliminated:
            count = max(int(count * KEPT_BY_NORM), most_eliminated, least)
        else:
            count = max(int(count * KEPT_BY_ELIMINATION), least)
        counts.append(count)
    return counts


def _eliminated(
    problem: Problem, solutions: list[TableSolution], count: int, prices: Prices, columns: Indices
) -> Indices:
    covariances = np.array([term_covariance(problem.codes, problem.costs, s) for s in solutions])
    return eliminate(covariances, count, lambda terms: prices.among(columns[terms]))


def _norms(weights: Values, solutions: Sequence[TableSolution]) -> Values:
    return _scaled(weights) * np.sqrt(sum(solution.squared_norms for solution in solutions))


def _reweighted(norms: Values) -> Values:
    """The step of MKL under a 3-norm, which spreads the weight. Sparseness comes from dropping."""
    roots = np.sqrt(norms) + 1e-12
    return roots / roots.mean()


def _scaled(weights: Values) -> Values:
    return weights * (TOTAL_WEIGHT / weights.sum())
