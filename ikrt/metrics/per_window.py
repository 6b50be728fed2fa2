"""Miss rate against false positives per window (FPPW): the DET curve of Dalal and Triggs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.metrics.bootstrap import Estimate, bootstrap
from ikrt.metrics.classification import Floats, as_scores, counts_above, false_alarms_allowed

KEPT_NEGATIVES = 100_000


class FrameTop(NamedTuple):
    """The highest window scores of one object-free frame, and how many windows it has."""

    scores: Floats
    windows: int


def frame_top(window_scores: ArrayLike, keep: int = KEPT_NEGATIVES) -> FrameTop:
    """Reduce a frame's scores to what the curve needs. -inf marks a window rejected early."""
    scores = np.asarray(window_scores, np.float64).ravel()
    passed = scores[scores != -np.inf]
    return FrameTop(passed[_highest(passed, keep)], scores.size)


def _highest(scores: Floats, keep: int) -> NDArray[np.intp]:
    """Indices of the ``keep`` highest scores, in their order. Of tied scores the first stay."""
    if len(scores) <= keep:
        return np.arange(len(scores))
    lowest = np.partition(scores, -keep)[-keep]
    kept = scores > lowest
    kept[np.flatnonzero(scores == lowest)[: keep - kept.sum()]] = True
    return np.flatnonzero(kept)


@dataclass(frozen=True)
class Det:
    """The scores of all positive windows, and of the highest negative ones."""

    positives: Floats
    negatives: Floats  # descending
    negative_frames: NDArray[np.intp]  # the frame of each of those
    frame_windows: NDArray[np.int64]  # the number of windows in each frame
    truncated: bool  # whether lower negatives may have been dropped

    @classmethod
    def collect(
        cls, positive_scores: ArrayLike, frames: Iterable[FrameTop], keep: int = KEPT_NEGATIVES
    ) -> "Det":
        """Stream over the negative frames, holding at most about ``3 * keep`` scores."""
        positives = as_scores(positive_scores, "positive windows")
        scores, origins = [np.empty(0)], [np.empty(0, np.intp)]
        windows: list[int] = []
        held = 0

        def prune() -> int:
            merged = np.concatenate(scores)
            kept = _highest(merged, keep)
            scores[:], origins[:] = [merged[kept]], [np.concatenate(origins)[kept]]
            return len(kept)

        for index, frame in enumerate(frames):
            scores.append(frame.scores)
            origins.append(np.full(len(frame.scores), index))
            windows.append(frame.windows)
            held += len(frame.scores)
            if held > 2 * keep:
                held = prune()
        if not any(windows):
            raise InputError("no object-free frame is large enough to hold a window")
        truncated = prune() == keep
        order = np.argsort(-scores[0], kind="stable")
        return cls(positives, scores[0][order], origins[0][order], np.array(windows), truncated)

    @property
    def windows(self) -> int:
        """The number of negative windows."""
        return int(self.frame_windows.sum())

    def reaches(self, fppw: float) -> bool:
        """Whether enough of the highest negatives were kept to find the threshold for this rate."""
        return not self.truncated or false_alarms_allowed(fppw, self.windows) < len(self.negatives)

    def threshold(self, fppw: float) -> float:
        """The lowest threshold that gives at most this rate of false positives."""
        if not self.reaches(fppw):
            raise InputError(f"too few negative scores were kept to reach {fppw:g} FPPW")
        return self._threshold(fppw, np.ones(len(self.frame_windows)))

    def _threshold(self, fppw: float, frame_weights: Floats) -> float:
        allowed = false_alarms_allowed(fppw, float(frame_weights @ self.frame_windows))
        # The answer nearly always lies near the top, and a bootstrap asks thousands of times.
        for frames in (self.negative_frames[: 2 * allowed + 100], self.negative_frames):
            rank = np.searchsorted(np.cumsum(frame_weights[frames]), allowed, "right")
            if rank < len(frames):
                return float(self.negatives[rank])
        return float(self.negatives[-1]) if self.truncated else -np.inf

    def miss_rate(self, fppw: float) -> float:
        return float(np.mean(self.positives <= self.threshold(fppw)))

    def miss_rate_estimate(self, fppw: float, objects: ArrayLike | None = None) -> Estimate:
        """The miss rate with an interval, from resampling the objects and the negative frames.

        ``objects`` numbers the object that each positive shows, from 0. A crop and its mirror image
        aren't independent, so they should share a number.
        """
        self.threshold(fppw)
        shown = np.arange(len(self.positives)) if objects is None else np.asarray(objects)

        def statistic(object_weights: Floats, frame_weights: Floats) -> float:
            missed = self.positives <= self._threshold(fppw, frame_weights)
            return float(np.average(missed, weights=object_weights[shown]))

        return bootstrap(statistic, int(shown.max()) + 1, len(self.frame_windows))

    def curve(self) -> tuple[Floats, Floats]:
        """FPPW and miss rate at every threshold that the kept negatives cover."""
        scores = np.concatenate([self.positives, self.negatives])
        order = np.argsort(-scores)
        if self.truncated:
            order = order[scores[order] > self.negatives[-1]]
        positive = order < len(self.positives)
        found, false = counts_above(scores[order], positive, ~positive)
        return false / self.windows, 1 - found / len(self.positives)
