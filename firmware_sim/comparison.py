"""The board's decisions beside the float model's, and both beside the labels."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError

CHANGES_KEPT = 100
ACCURACY_TOLERANCE = 0.005
RECALL_TOLERANCE = 0.02


@dataclass(frozen=True)
class Tolerances:
    """The drops allowed, as fractions. None is the default, or one sample if that is more."""

    accuracy: float | None = None
    recall: float | None = None

    def __post_init__(self) -> None:
        for value in (self.accuracy, self.recall):
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"a tolerance is a fraction from 0 to 1, not {value!r}")


@dataclass(frozen=True)
class Change:
    """A sample on which rounding changed the decision."""

    sample: str
    truth: str | None
    float_decision: str
    board_decision: str
    float_margin: float | None = None  # how far the float model was from deciding otherwise
    pixels: NDArray[np.uint8] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Rate:
    """How many of some samples the board and the float model each got right."""

    name: str
    total: int
    hits: int
    float_hits: int | None
    tolerance: float

    @property
    def board(self) -> float:
        return self.hits / self.total

    @property
    def reference(self) -> float | None:
        return None if self.float_hits is None else self.float_hits / self.total

    @property
    def drop(self) -> float:
        return 0.0 if self.float_hits is None else (self.float_hits - self.hits) / self.total

    @property
    def passed(self) -> bool:
        return self.drop <= self.tolerance


class Comparison:
    """Counts by class. A detector has one class, whose samples are the annotated objects."""

    def __init__(
        self, classes: list[str], has_float: bool, tolerances: Tolerances, detector: bool = False
    ) -> None:
        self.classes, self.has_float, self.detector = classes, has_float, detector
        self.tolerances = tolerances
        self.totals, self.hits, self.float_hits = np.zeros((3, len(classes)), np.int64)
        self.false_alarms = self.float_false_alarms = 0
        self.changed = 0
        self.changes: list[Change] = []

    @property
    def room(self) -> int:
        """How many more changes will be kept in full."""
        return CHANGES_KEPT - len(self.changes)

    def add_labels(
        self, truth: NDArray[np.intp], board: NDArray[np.int32], floats: NDArray[np.intp] | None
    ) -> None:
        self.totals += np.bincount(truth, minlength=len(self.classes))
        self.hits += np.bincount(truth[truth == board], minlength=len(self.classes))
        if floats is not None:
            self.float_hits += np.bincount(truth[truth == floats], minlength=len(self.classes))

    @property
    def overall(self) -> Rate | None:
        """Accuracy, or the share of objects that a detector found. None without labels."""
        if not self.totals.any():
            return None
        name = "objects found" if self.detector else "accuracy"
        return self._rate(name, slice(None), self.tolerances.accuracy, ACCURACY_TOLERANCE)

    @property
    def recalls(self) -> dict[str, Rate]:
        """For each class of a classifier that the data holds."""
        return {
            name: self._rate(
                f"recall of {name}", slice(i, i + 1), self.tolerances.recall, RECALL_TOLERANCE
            )
            for i, name in enumerate(self.classes)
            if self.totals[i] and not self.detector
        }

    def _rate(self, name: str, classes: slice, tolerance: float | None, default: float) -> Rate:
        total, hits = int(self.totals[classes].sum()), int(self.hits[classes].sum())
        float_hits = int(self.float_hits[classes].sum()) if self.has_float else None
        # One borderline sample must not fail a small set, where it is several points by itself.
        tolerance = max(default, 1 / total) if tolerance is None else tolerance
        return Rate(name, total, hits, float_hits, tolerance)
