"""Accuracy, recall and ROC curves of a classifier, on plain arrays.

Throughout ikrt.metrics, a sample is accepted when its score is strictly above the threshold.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError

Floats = NDArray[np.float64]


def _hits(labels: ArrayLike, predicted: ArrayLike) -> NDArray[np.bool_]:
    labels, predicted = np.asarray(labels), np.asarray(predicted)
    if labels.ndim != 1 or labels.shape != predicted.shape or not labels.size:
        raise InputError(
            f"expected one prediction for each label, got shapes {predicted.shape} "
            f"and {labels.shape}"
        )
    return labels == predicted


def accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The share of samples that were predicted rightly."""
    return float(_hits(labels, predicted).mean())


def recall_per_class(labels: ArrayLike, predicted: ArrayLike) -> dict[Any, float]:
    """For each class among the labels, in sorted order, the share of it that was found."""
    hits = _hits(labels, predicted)
    classes, index = np.unique(np.asarray(labels), return_inverse=True)
    recalls = np.bincount(index, hits) / np.bincount(index)
    return dict(zip(classes.tolist(), recalls.tolist(), strict=True))


def as_scores(scores: ArrayLike, what: str) -> Floats:
    """A flat float array of at least one score. Infinities rank like any other value; NaN can't."""
    flat = np.asarray(scores, np.float64).ravel()
    if not flat.size:
        raise InputError(f"there are no {what}")
    if np.isnan(flat).any():
        raise InputError(f"the {what} hold NaN at index {np.isnan(flat).argmax()}")
    return flat


def false_alarms_allowed(rate: float, trials: float) -> int:
    """The most false alarms that stay within a rate."""
    # Without the nudge, 0.29 * 100 would round down to 28.
    return math.floor(rate * trials * (1 + 1e-12))


def threshold_for_false_alarms(
    negative_scores: ArrayLike, rate: float, trials: int | None = None
) -> float:
    """The lowest threshold that at most ``rate`` of the negatives exceed.

    Where only the highest scores were kept, or the rate is per frame, give the number of windows
    or frames as ``trials``. The result is -inf if all the given scores may pass.
    """
    scores = as_scores(negative_scores, "negative samples")
    if not 0 <= rate < (1 if trials is None else math.inf):
        raise InputError(f"a false-alarm rate must be at least 0 and below 1, not {rate}")
    rank = len(scores) - 1 - false_alarms_allowed(rate, trials or len(scores))
    return float(np.partition(scores, rank)[rank]) if rank >= 0 else -math.inf


def counts_above(descending_scores: Floats, *weights: NDArray[Any]) -> list[Floats]:
    """For each of ``weights``, its sum as a threshold falls past each distinct score, from 0.

    Tied scores pass together, so no curve depends on the order of the samples. A score of -inf
    never passes.
    """
    last_of_tie = np.flatnonzero(descending_scores > np.append(descending_scores[1:], -np.inf))
    return [np.append(0.0, np.cumsum(each)[last_of_tie]) for each in weights]


@dataclass(frozen=True)
class Roc:
    """Recall against false-alarm rate, at every threshold from the highest down."""

    false_alarm_rate: Floats
    recall: Floats

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.recall, self.false_alarm_rate))

    def recall_at(self, false_alarm_rate: ArrayLike) -> Floats:
        """The best recall of any threshold that stays within each rate."""
        return self.recall[np.searchsorted(self.false_alarm_rate, false_alarm_rate, "right") - 1]


def roc_curve(is_positive: ArrayLike, scores: ArrayLike) -> Roc:
    """The ROC curve of scores that should be high where ``is_positive`` is true."""
    scores, positive = as_scores(scores, "scores"), np.asarray(is_positive, bool)
    if not np.array_equal(positive, is_positive):
        raise InputError("is_positive must be true or false for each sample: pass labels == label")
    if positive.shape != scores.shape:
        raise InputError(f"there are {positive.size} labels for {scores.size} scores")
    if positive.all() or not positive.any():
        raise InputError("a ROC curve needs both positive and negative samples")
    order = np.argsort(-scores)
    found, false = counts_above(scores[order], positive[order], ~positive[order])
    return Roc(np.append(false / (~positive).sum(), 1), np.append(found / positive.sum(), 1))
