"""A pool: the features that a classifier may use, in order of merit, and models of any size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.selection import Prices, Problem, Ranking, rank
from ikrt.tables.encoder import SEGMENTS
from ikrt.tables.fixed_model import Layout
from ikrt.tables.model import Model
from ikrt.workflow.budget import Budget
from ikrt.workflow.fit_samples import Samples

Values = NDArray[np.float64]
Indices = NDArray[np.intp]

LOOKUP_INSTRUCTIONS = 4


class Pool(ABC):
    """Subclasses say what the features are, and what they cost."""

    layouts: Sequence[Layout]  # cheapest first
    may_hold_noise: bool  # so that fewer features than fit are worth trying
    ample = math.inf  # features; if so many fit, cheaper pools aren't tried
    variant: Any  # what sets this pool apart from the others on the same samples

    def __init__(
        self, samples: Samples, problem: Problem, budget: Budget, weights: Values | None = None
    ) -> None:
        self.samples, self.problem, self.budget, self._weights = samples, problem, budget, weights
        self._trained: dict[int, tuple[Values, Values]] = {}

    def __len__(self) -> int:
        return self.problem.codes.shape[1]

    @abstractmethod
    def model_bytes(self, columns: Indices, layout: Layout) -> int:
        """The exact size of the blob."""

    @abstractmethod
    def rounded(self, columns: Indices, curves: Values, bias: Values, layout: Layout) -> Model:
        """The model with these curves, (outputs, columns, 17)."""

    @abstractmethod
    def byte_prices(self) -> Prices:
        """What the features take, beside their tables."""

    @abstractmethod
    def instruction_prices(self) -> Prices:
        """The same on a Cortex-M4, roughly. It only steers the ranking."""

    def best(self, count: int) -> Indices:
        return np.arange(len(self)) if count >= len(self) else self._ranking.best(count)

    def model(self, count: int, layout: Layout) -> Model:
        """The trained model on the best features."""
        columns = self.best(count)
        if count not in self._trained:
            weights = self._ranking.weights[columns] if count < len(self) else self._weights
            weights = np.ones(count) if weights is None else weights
            self._trained[count] = self._train(self.problem.take(columns), weights)
        return self.rounded(columns, *self._trained[count], layout)

    def _train(self, problem: Problem, weights: Values) -> tuple[Values, Values]:
        """The curves and the bias of each output."""
        solutions = problem.solve(weights)
        curves = np.array([solution.curves for solution in solutions])
        return curves, np.array([solution.bias for solution in solutions])

    @cached_property
    def _ranking(self) -> Ranking:
        return rank(self.problem, prices=self._prices(), weights=self._weights)

    def _prices(self) -> Prices:
        """Those of each limited resource, scaled so that the average feature costs 1."""
        outputs, limited = len(self.problem.signs), []
        if self.budget.max_instructions is not None:
            limited.append((self.instruction_prices(), LOOKUP_INSTRUCTIONS * outputs))
        if self.budget.max_model_bytes is not None or not limited:
            limited.append((self.byte_prices(), SEGMENTS * outputs))
        total = Prices(np.zeros(len(self)))
        for prices, tables in limited:
            unit = prices.own.mean() + tables
            shared = [(groups, price / unit) for groups, price in prices.shared]
            own = total.own + (prices.own + tables) / unit
            total = replace(total, own=own, shared=[*total.shared, *shared])
        return total
