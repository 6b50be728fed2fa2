"""How well a classifier did, class by class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.metrics.classification import Roc, accuracy, recall_per_class, roc_curve

_MOST_CLASSES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class ClassReport:
    """A classifier's answers on labelled samples. Classes are given as indices into `classes`."""

    classes: list[str]
    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]
    margins: NDArray[np.float64] | None  # with two classes

    @classmethod
    def from_batches(
        cls, classes: NDArray[Any], truth: NDArray[np.intp], margins: Iterable[NDArray[np.float64]]
    ) -> "ClassReport":
        """From a model's `decision_function` of each batch, keeping one number a sample."""
        names = [str(name) for name in classes.tolist()]
        if len(names) > 2:
            return cls(names, truth, np.concatenate([m.argmax(axis=1) for m in margins]), None)
        joined = np.concatenate(list(margins))
        return cls(names, truth, (joined > 0).astype(np.intp), joined)

    @property
    def accuracy(self) -> float:
        return accuracy(self.truth, self.predicted)

    @property
    def recall(self) -> dict[str, float]:
        """The share that was found of each class that has samples."""
        recalls = recall_per_class(self.truth, self.predicted)
        return {self.classes[index]: recall for index, recall in recalls.items()}

    @property
    def roc(self) -> Roc | None:
        """With the second class as the positive one, if there are two and both have samples."""
        if self.margins is None or len(self.recall) < 2:
            return None
        return roc_curve(self.truth == 1, self.margins)

    def to_dict(self) -> dict[str, Any]:
        n = len(self.classes)
        confusion = np.bincount(self.truth * n + self.predicted, minlength=n * n).reshape(n, n)
        roc = self.roc
        return {
            "samples": len(self.truth),
            "accuracy": self.accuracy,
            "balanced_accuracy": float(np.mean(list(self.recall.values()))),
            "recall": self.recall,
            "samples_per_class": dict(zip(self.classes, confusion.sum(1).tolist(), strict=True)),
            "confusion": confusion.tolist(),
            "roc_area": None if roc is None else roc.area,
        }

    def summary(self) -> str:
        return summarize(self.to_dict())


def summarize(report: dict[str, Any]) -> str:
    """`ClassReport.to_dict()` for people. Of many classes, it shows those with the least recall."""
    counts, recall = report["samples_per_class"], report["recall"]
    shown = list(counts)
    if len(shown) > _MOST_CLASSES_SHOWN:
        shown = sorted(recall, key=recall.get)[:_MOST_CLASSES_SHOWN]
    width = max(map(len, [*shown, "class"]))
    area = "" if report["roc_area"] is None else f", ROC area {report['roc_area']:.4f}"
    lines = [
        f"accuracy {report['accuracy']:.2%} on {report['samples']:,} samples"
        f" (balanced {report['balanced_accuracy']:.2%}{area})",
        f"  {'class':<{width}}  {'samples':>9}  {'recall':>7}",
    ]
    for name in shown:
        found = f"{recall[name]:.2%}" if name in recall else "-"
        lines.append(f"  {name:<{width}}  {counts[name]:>9,}  {found:>7}")
    if len(shown) < len(counts):
        lines.append(f"  and {len(counts) - len(shown)} classes that are no worse")
    return "\n".join(lines)
