"""Percentile bootstrap intervals for statistics that take a weight for each unit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ikrt.metrics.classification import Floats

RESAMPLES = 500


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def bootstrap(statistic: Callable[..., float], *units: int) -> Estimate:
    """Resample each set of independent units, such as frames, with replacement.

    ``statistic`` gets one array for each set, which says how often each unit was drawn, so what it
    has sorted stays sorted. It returns NaN for a draw that it can't judge. The seed is fixed.
    """
    random = np.random.default_rng(0)

    def draw(count: int) -> Floats:
        return np.bincount(random.integers(count, size=count), minlength=count).astype(np.float64)

    resampled = [statistic(*map(draw, units)) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(statistic(*map(np.ones, units)), float(low), float(high))
