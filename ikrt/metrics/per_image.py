"""Detections against ground truth: log-average miss rate and average precision.

Boxes are rows of x, y, width and height. Detections have a score as well.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.metrics.bootstrap import Estimate, bootstrap
from ikrt.metrics.classification import Floats, counts_above

MIN_OVERLAP = 0.5
REFERENCE_FPPI = np.logspace(-2, 0, 9)
REFERENCE_RECALLS = np.linspace(0, 1, 101)


def with_aspect(boxes: Floats, aspect: float) -> Floats:
    """Boxes of the same height and centre whose width is ``aspect`` times their height."""
    result = np.array(boxes, np.float64)
    result[:, 2] = aspect * boxes[:, 3]
    result[:, 0] += (boxes[:, 2] - result[:, 2]) / 2
    return result


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each of the first boxes shares with each of the second."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., :2] + a[..., 2:4], b[..., :2] + b[..., 2:4])
    sides = np.maximum(sides - np.maximum(a[..., :2], b[..., :2]), 0)
    return sides[..., 0] * sides[..., 1]


class FrameMatches(NamedTuple):
    """One frame's result. Detections of ignored regions are in neither list."""

    objects: Floats  # (n, 5): each object, with the score that found it or -inf
    false_positives: Floats  # (m, 5)


def match_frame(detections: ArrayLike, objects: ArrayLike, ignored: ArrayLike = ()) -> FrameMatches:
    """Match greedily: the best detection first, each to the free object that it overlaps most.

    A detection that finds no object counts as false, unless half of it lies in one ignored box.
    """
    found = np.asarray(detections, np.float64).reshape(-1, 5)
    found = found[np.argsort(-found[:, 4], kind="stable")]
    truth = np.asarray(objects, np.float64).reshape(-1, 4)
    area = (found[:, 2] * found[:, 3])[:, None]
    shared = intersections(found, truth)
    overlap = shared / np.maximum(area + truth[:, 2] * truth[:, 3] - shared, np.finfo(float).tiny)

    excused = intersections(found, np.asarray(ignored, np.float64).reshape(-1, 4))
    false = excused.max(axis=1, initial=0) < MIN_OVERLAP * area[:, 0]
    scores = np.full(len(truth), -np.inf)
    for row in np.flatnonzero((overlap >= MIN_OVERLAP).any(axis=1)):
        best = overlap[row].argmax()
        if overlap[row, best] >= MIN_OVERLAP:
            scores[best], false[row] = found[row, 4], False
            overlap[:, best] = 0
    return FrameMatches(np.column_stack([truth, scores]), found[false])


@dataclass(frozen=True)
class Ranking:
    """The objects and false positives of all frames together, by descending score."""

    boxes: Floats  # (n, 5); missed objects come last, with a score of -inf
    is_object: NDArray[np.bool_]
    frame_index: NDArray[np.intp]
    frames: int

    @classmethod
    def collect(cls, frames: Iterable[FrameMatches]) -> "Ranking":
        boxes = [part for frame in frames for part in frame]
        sizes = [len(part) for part in boxes]
        if not any(sizes[::2]):
            raise InputError("the frames hold no object that counts")
        frame_index, is_false = np.divmod(np.repeat(np.arange(len(boxes)), sizes), 2)
        merged = np.concatenate(boxes)
        order = np.argsort(-merged[:, 4], kind="stable")
        return cls(merged[order], is_false[order] == 0, frame_index[order], len(boxes) // 2)

    @property
    def objects(self) -> int:
        return int(self.is_object.sum())

    def _counts(self, frame_weights: Floats | None) -> tuple[Floats, Floats, float]:
        """True and false positives at each threshold, and the number of objects (NaN for none)."""
        weights = (np.ones(self.frames) if frame_weights is None else frame_weights)[
            self.frame_index
        ]
        of_objects = weights * self.is_object
        true, false = counts_above(self.boxes[:, 4], of_objects, weights - of_objects)
        return true, false, float(of_objects.sum()) or np.nan

    def miss_curve(self, frame_weights: Floats | None = None) -> tuple[Floats, Floats]:
        """False positives per image (FPPI) and miss rate at each threshold."""
        true, false, objects = self._counts(frame_weights)
        return false / self.frames, 1 - true / objects

    def precision_curve(self, frame_weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Recall at each threshold, and the best precision at that recall or more."""
        true, false, objects = self._counts(frame_weights)
        precision = true / np.maximum(true + false, 1)
        return true / objects, np.maximum.accumulate(precision[::-1])[::-1]

    def log_average_miss_rate(self, frame_weights: Floats | None = None) -> float:
        """The geometric mean of the miss rate at nine points from 0.01 to 1 FPPI."""
        fppi, miss_rate = self.miss_curve(frame_weights)
        sampled = miss_rate[np.searchsorted(fppi, REFERENCE_FPPI * (1 + 1e-12), "right") - 1]
        return float(sampled.prod() ** (1 / len(sampled)))

    def average_precision(self, frame_weights: Floats | None = None) -> float:
        """COCO's AP at overlap 0.5: the mean precision at 101 recalls."""
        recall, precision = self.precision_curve(frame_weights)
        if np.isnan(recall[0]):
            return np.nan
        return float(np.append(precision, 0)[np.searchsorted(recall, REFERENCE_RECALLS)].mean())

    def estimates(self) -> tuple[Estimate, Estimate]:
        """Log-average miss rate and average precision, with intervals from resampling frames."""
        return (
            bootstrap(self.log_average_miss_rate, self.frames),
            bootstrap(self.average_precision, self.frames),
        )
