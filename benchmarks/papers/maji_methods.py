"""The classifiers that Maji, Berg and Malik compare, and how their Table 1 is timed."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import ikrt

Rows = NDArray[np.float32]
Scorer = Callable[[Rows], NDArray[Any]]

BINS = {"linear": (5, 10, 30, 60), "constant": (10, 30, 100, 300)}
LINEAR_SVM, EXACT, QUANTIZED = "linear SVM", "exact", "default quantize"
TIMED_ROWS = 10_000
STANDARD_ROWS = 1_000  # the standard evaluator is timed on these, and its time scaled


class Trained(NamedTuple):
    """An intersection SVM, its fixed-point model, and a linear SVM on the same features."""

    svm: ikrt.AdditiveSVC
    model: ikrt.Model
    linear: Any


def paper_svm(C: float) -> ikrt.AdditiveSVC:
    return ikrt.AdditiveSVC(C=C, solver="exact", encoder=None)


def train(X: Rows, y: NDArray[Any], C: float, linear: Any) -> Trained:
    """Train the intersection SVM, to stand beside a fitted linear one."""
    svm = paper_svm(C).fit(X, y)
    return Trained(svm, ikrt.quantize(svm, X), linear)


def binned(kind: str, bins: int) -> str:
    return f"{bins} {kind} bins"


def scorers(trained: Trained) -> dict[str, Scorer]:
    """The decision function of every method whose accuracy is reported."""
    return {
        LINEAR_SVM: trained.linear.decision_function,
        EXACT: trained.svm.evaluator("exact").decision_function,
        **{
            binned(kind, bins): trained.svm.evaluator(kind, bins).decision_function
            for kind, counts in BINS.items()
            for bins in counts
        },
        QUANTIZED: trained.model.decision_function,
    }


def costs(trained: Trained, X: Rows, linear_bins: int = 30) -> dict[str, Any]:
    """One two-class classifier's line of Table 1: seconds for 10,000 rows, and bytes."""
    svm, model = trained.svm, trained.model
    rows = np.resize(X, (TIMED_ROWS, X.shape[1]))
    weights = np.ones(X.shape[1], np.float32)  # their values don't change the time
    evaluators = {
        "standard": svm.evaluator("standard"),
        EXACT: svm.evaluator("exact"),
        "constant bins": svm.evaluator("constant", 100),
        "linear bins": svm.evaluator("linear", linear_bins),
    }
    seconds, sizes = (
        {LINEAR_SVM: _seconds(lambda x: x @ weights, rows)},
        {LINEAR_SVM: weights.nbytes},
    )
    for name, evaluator in evaluators.items():
        timed = rows[:STANDARD_ROWS] if name == "standard" else rows
        seconds[name], sizes[name] = _seconds(evaluator.decision_function, timed), evaluator.nbytes
    seconds[QUANTIZED], sizes[QUANTIZED] = (
        _seconds(model.decision_function, rows),
        model.model_bytes,
    )
    return {
        "support_vectors": len(svm.support_),
        "features": X.shape[1],
        "layout": model.layout,
        "seconds": seconds,
        "bytes": sizes,
    }


def _seconds(scorer: Scorer, rows: Rows) -> float:
    """The least processor time of three runs, so that threads and other programs don't count."""
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            start = time.process_time()
            scorer(rows)
            times.append(time.process_time() - start)
    return min(times) * TIMED_ROWS / len(rows)
