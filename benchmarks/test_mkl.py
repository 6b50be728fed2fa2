"""Multiple kernel learning: on Gram matrices against SILP and MKLpy, on tables against one SVM."""

import tracemalloc

import numpy as np
import pytest
from sklearn.svm import SVC

from benchmarks.mkl_problems import PLANTED_EVERY, plain_silp, planted, set_b
from benchmarks.papers.suard_experiments import GAP, cell_gram
from ikrt import AdditiveSVC, MKLClassifier
from ikrt.learn.mkl import Gaussian

SET_B = "MKL fit, 420 Gaussian kernels x 1,000 rows"
SILP_SECONDS = 30  # if it is cut short, its `gap` shows it and the ratio is a lower bound
TRAIN = 1000


@pytest.fixture(scope="module")
def cells(data_dir):
    return set_b(data_dir / "INRIAPerson")


def fit_once(benchmark, estimator, X, y):
    """Time one fit, and note the peak of its arrays' memory together with the input's."""
    tracemalloc.start()
    benchmark.pedantic(estimator.fit, (X, y), rounds=1)
    benchmark.extra_info["peak_bytes"] = tracemalloc.get_traced_memory()[1] + X.nbytes
    tracemalloc.stop()


def weighted_test_gram(X, groups, weights):
    kept = np.flatnonzero(weights)
    return sum(weights[cell] * cell_gram(X[:, groups == cell], TRAIN)[TRAIN:] for cell in kept)


def test_set_b(benchmark, cells):
    X, y, groups = cells
    benchmark.group = SET_B
    mkl = MKLClassifier(groups, Gaussian(1), 1, tol=GAP)
    fit_once(benchmark, mkl, X[:TRAIN], y[:TRAIN])
    accuracy = mkl.score(X[TRAIN:], y[TRAIN:])
    benchmark.extra_info.update(who="ikrt", gap=mkl.duality_gap_, accuracy=accuracy)


def test_set_b_silp(benchmark, cells):
    X, y, groups = cells
    benchmark.group = SET_B
    arguments = X[:TRAIN], y[:TRAIN], groups, GAP, SILP_SECONDS
    weights, svc, gap = benchmark.pedantic(plain_silp, arguments, rounds=1)
    accuracy = svc.score(weighted_test_gram(X, groups, weights), y[TRAIN:])
    who = "SILP over SVC" if gap <= GAP else f"SILP over SVC, cut short at gap {gap:.2g}"
    benchmark.extra_info.update(who=who, gap=gap, accuracy=accuracy)


def test_set_b_mklpy(benchmark, cells):
    """EasyMKL is one quadratic program, for a different objective: MKLpy has no solver for ours."""
    algorithms, torch = pytest.importorskip("MKLpy.algorithms"), pytest.importorskip("torch")
    X, y, groups = cells
    benchmark.group = SET_B

    def fit():
        grams = [cell_gram(X[:TRAIN, groups == cell], TRAIN) for cell in range(groups.max() + 1)]
        learner = SVC(kernel="precomputed")
        easy = algorithms.EasyMKL(learner=learner)
        return easy.fit(list(map(torch.from_numpy, grams)), torch.from_numpy(y[:TRAIN] * 1))

    easy = benchmark.pedantic(fit, rounds=1)
    gram = weighted_test_gram(X, groups, easy.solution.weights.numpy())
    benchmark.extra_info.update(who="MKLpy EasyMKL", accuracy=easy.learner.score(gram, y[TRAIN:]))


@pytest.mark.parametrize("who", ["ikrt", "one AdditiveSVC"])
@pytest.mark.parametrize(("rows", "count"), [(1000, 25), (50_000, 5000)])
def test_additive(benchmark, rows, count, who):
    X, y, groups = planted(rows + 2000, count)
    benchmark.group = f"MKL fit, {count:,} groups of 4 bytes x {rows:,} rows"
    estimator = MKLClassifier(groups) if who == "ikrt" else AdditiveSVC()
    fit_once(benchmark, estimator, X[:rows], y[:rows])
    benchmark.extra_info.update(who=who, accuracy=estimator.score(X[rows:], y[rows:]))
    if who == "ikrt":
        benchmark.extra_info["gap"] = estimator.duality_gap_
        benchmark.extra_info["planted_weight"] = estimator.kernel_weights_[::PLANTED_EVERY].sum()
