"""The two large MKL problems, and the plain solver that ikrt's is compared with."""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from sklearn.svm import SVC

from benchmarks.papers.suard import draw_rows, read_crops
from benchmarks.papers.suard_experiments import cell_gram
from ikrt.features.suard import HogDalal

Labels = NDArray[np.bool_]
PLANTED_EVERY = 500  # groups


def set_b(inria: Path) -> tuple[NDArray[np.float32], Labels, NDArray[np.intp]]:
    """HOG set B of 1,000 crops to train on and then 1,000 to test on, their labels, the groups."""
    rng = np.random.default_rng(0)
    people, photographs, others = read_crops(inria, rng)
    crops = np.concatenate([people, others])[draw_rows(photographs, len(others), 500, rng)]
    hog = HogDalal.parameter_set("B")
    return hog.fit_transform(crops), np.repeat([True, False] * 2, 500), hog.groups_


def planted(rows: int, groups: int) -> tuple[NDArray[np.uint8], Labels, NDArray[np.intp]]:
    """Groups of four random bytes. The label is a noisy sum of sines of a few of them."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 256, (rows, 4 * groups), np.uint8)
    signal = X[:, :: 4 * PLANTED_EVERY] / 128 - 1
    score = np.sin(3 * signal + np.arange(signal.shape[1])).sum(axis=1)
    score += 0.25 * score.std() * rng.normal(size=rows)
    return X, score > np.median(score), np.arange(4 * groups) // 4


def plain_silp(
    X: NDArray[np.float32], y: Labels, groups: NDArray[np.intp], tol: float, seconds: float
) -> tuple[NDArray[np.float64], SVC, float]:
    """Sonnenburg's loop on Gaussian cells at C = 1: an SVC, then a linear program with its cut.

    Returns the best weights, their SVC, and the gap reached when it met tol or ran out of time.
    """
    start, count, n = time.process_time(), groups.max() + 1, len(y)
    grams = np.empty((count, n, n), np.float32)
    for cell in range(count):
        grams[cell] = cell_gram(X[:, groups == cell], n)
    weights, upper, gap = np.full(count, 1 / count), np.inf, np.inf
    cuts: list[NDArray[np.float32]] = []
    while gap > tol and (not cuts or time.process_time() - start < seconds):
        svc = SVC(kernel="precomputed").fit(np.tensordot(weights.astype(np.float32), grams, 1), y)
        dual = np.zeros(n, np.float32)
        dual[svc.support_] = svc.dual_coef_[0]
        cuts.append(abs(dual).sum() - (grams.reshape(-1, n) @ dual).reshape(count, n) @ dual / 2)
        if cuts[-1] @ weights < upper:
            upper, best = cuts[-1] @ weights, (weights, svc)
        program = linprog(
            np.append(np.zeros(count), 1),
            np.column_stack([cuts, -np.ones(len(cuts))]),
            np.zeros(len(cuts)),
            [np.append(np.ones(count), 0)],
            [1],
            [(0, None)] * count + [(None, None)],
        )
        weights, gap = program.x[:-1], 1 - program.fun / upper
    return *best, float(gap)
