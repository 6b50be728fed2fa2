"""Labelled samples, as the fitting of a classifier sees them: every class counts equally."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ikrt.learn.kernels import knot_gram
from ikrt.learn.selection import Problem

Values = NDArray[np.float64]

# A sample this close to the boundary, in margin units, counts as only partly right or wrong.
SOFTNESS = 0.1
_SHIFTS = np.linspace(-1, 1, 81)


@dataclass(frozen=True)
class Samples:
    """Rows or crops."""

    X: Any
    labels: NDArray[np.intp]  # indices into classes
    classes: NDArray[Any]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[Any]) -> "Samples":
        return replace(self, X=self.X[rows], labels=self.labels[rows])

    def at_most(self, count: int) -> "Samples":
        """A random sample of about this size. Common classes are thinned, and rare ones kept."""
        if len(self) <= count:
            return self
        order = np.random.default_rng(0).permutation(len(self))
        order = order[np.argsort(self.labels[order], kind="stable")]
        labels = self.labels[order]
        place_in_class = np.arange(len(self)) - np.searchsorted(labels, labels)
        chosen = np.argsort(place_in_class, kind="stable")[: max(count, len(self.classes))]
        return self.take(np.sort(order[chosen]))

    @property
    def shares(self) -> Values:
        """Each sample's weight. They sum to 1, and each class that has samples gets as much."""
        counts = np.bincount(self.labels)
        return 1 / (counts[self.labels] * np.count_nonzero(counts))

    def problem(self, codes: NDArray[np.uint8], total_cost: float, kernel: str) -> Problem:
        """One against all on these samples' codes, with C summing to `total_cost` over the rows."""
        positives = np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])
        signs = np.where(self.labels == positives[:, None], np.int8(1), np.int8(-1))
        # Against all others, the plain hinge would give up on a class that overlaps them.
        return Problem(codes, signs, total_cost * self.shares, knot_gram(kernel), len(signs) > 1)

    def credit(self, margins: Values) -> Values:
        """What each sample adds to a balanced accuracy that is smooth, so that ties are rare."""
        if margins.ndim == 1:
            lead = np.where(self.labels == 1, margins, -margins)
        else:
            own = self.labels[:, None] == np.arange(margins.shape[1])
            lead = (margins[own] - np.where(own, -np.inf, margins).max(axis=1)) / 2
        return self.shares * expit(lead / SOFTNESS)

    def best_shift(self, margins: Values) -> float:
        """What to add to two-class margins for the most credit; near 0 if the gain is doubtful."""
        if margins.ndim > 1 or np.ptp(self.labels) == 0:
            return 0.0
        doubt = 2 * self.shares.max() * _SHIFTS**2
        credits = np.array([self.credit(margins + shift).sum() for shift in _SHIFTS])
        return float(_SHIFTS[np.argmax(credits - doubt)])


def clearly_better(credit: Values, other: Values) -> bool:
    """By more than the standard error of the difference, on the same samples."""
    gains = credit - other
    return bool(gains.sum() > max(gains.std() * np.sqrt(len(gains)), 0.001))
