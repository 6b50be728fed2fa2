"""One repeat of each of Suard's three experiments.

Rows come training half first. MKL is ikrt's; the single kernels and their plain average are
scikit-learn's SVC, on Gram matrices at the same unit variance.
"""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ikrt import MKLClassifier
from ikrt.learn.mkl import Gaussian, Polynomial

Values = NDArray[np.floating]
Labels = NDArray[np.bool_]
# weights: {kernel: weight}; scores: {method: (AUC, accuracy)}
Outcome = dict[str, dict[Any, Any]]

BANDWIDTHS = (0.1, 0.5, 1, 2, 5, 10, 20, 50)
COSTS = (0.1, 1, 10)
GAP = 0.01
CANDIDATE_CELLS = 5


def combine_descriptors(rows: Mapping[str, Values], y: Labels) -> dict[str, Outcome]:
    """Section IV-A: a linear kernel for each standardised descriptor, then without Dalal's."""
    grams = {name: _linear_gram(X) for name, X in rows.items()}
    singles = {name: _svc(gram, y) for name, gram in grams.items()}
    outcomes = {}
    for title, left_out in (("all five", None), ("without HogDalal", "HogDalal")):
        names = [name for name in rows if name != left_out]
        groups = np.repeat(np.arange(len(names)), [rows[name].shape[1] for name in names])
        X = np.hstack([rows[name] for name in names])
        mkl = _fit(MKLClassifier(groups, Polynomial(1), 1, tol=GAP), X, y)
        outcomes[title] = _outcome(
            mkl, X, y, {name: singles[name] for name in names}, (grams[name] for name in names)
        )
    return outcomes


def choose_parameters(X: Values, y: Labels) -> dict[str, Outcome]:
    """Section IV-B: one linear and eight Gaussian kernels on one descriptor, for three Cs."""
    exponents = _exponents(X, len(y) // 2)
    grams = {"linear": _linear_gram(X)}
    grams |= {f"Gaussian {width}": _gaussian_gram(exponents / width**2) for width in BANDWIDTHS}
    kernels = [Polynomial(1), *map(Gaussian, BANDWIDTHS)]
    outcomes = {}
    for C in COSTS:
        mkl = _fit(MKLClassifier(np.zeros(X.shape[1]), kernels, C, tol=GAP), X, y)
        singles = {name: _svc(gram, y, C) for name, gram in grams.items()}
        outcomes[f"C = {C}"] = _outcome(mkl, X, y, singles, grams.values(), C)
    return outcomes


def select_cells(X: Values, y: Labels, groups: NDArray[np.intp]) -> Outcome:
    """Section IV-C: a Gaussian kernel of bandwidth 1 for each cell, and the additive refit."""
    n, cells = len(y) // 2, groups.max() + 1
    mkl = _fit(MKLClassifier(groups, Gaussian(1), 1, tol=GAP), X, y)
    refit = mkl.refit_additive(X[:n], y[:n])

    # An SVM for every cell would take longer than all the rest, so only those get one whose
    # kernels agree best with the training labels.
    total, alignments, signs = np.zeros((2 * n, n)), [], 2.0 * y[:n] - 1
    for cell in range(cells):
        gram = cell_gram(X[:, groups == cell], n)
        total += gram
        alignments.append(signs @ gram[:n] @ signs)
    candidates = nlargest(CANDIDATE_CELLS, range(cells), key=alignments.__getitem__)
    return {
        "weights": dict(enumerate(mkl.kernel_weights_.tolist())),
        "scores": {
            "MKL": _score(mkl.decision_function(X[n:]), y),
            "plain average": _svc(total / cells, y),
            "best single": max(_svc(cell_gram(X[:, groups == c], n), y) for c in candidates),
            "no selection": _svc(cell_gram(X, n), y),
            "additive refit": _score(refit.decision_function(X[n:]), y),
        },
    }


def cell_gram(X: Values, n: int) -> Values:
    """The Gaussian kernel of bandwidth 1 between all rows and the first n, at unit variance."""
    return _gaussian_gram(_exponents(X, n))


def _fit(mkl: MKLClassifier, X: Values, y: Labels) -> MKLClassifier:
    return mkl.fit(X[: len(y) // 2], y[: len(y) // 2])


def _outcome(
    mkl: MKLClassifier,
    X: Values,
    y: Labels,
    singles: Mapping[str, tuple[float, float]],
    grams: Iterable[Values],
    C: float = 1,
) -> Outcome:
    return {
        "weights": dict(zip(singles, mkl.kernel_weights_.tolist(), strict=True)),
        "scores": {
            "MKL": _score(mkl.decision_function(X[len(y) // 2 :]), y),
            "plain average": _svc(np.mean(list(grams), axis=0), y, C),
            "best single": max(singles.values()),
            **singles,
        },
    }


def _score(test_margins: Values, y: Labels) -> tuple[float, float]:
    truth = y[len(y) // 2 :]
    return float(roc_auc_score(truth, test_margins)), float(np.mean((test_margins > 0) == truth))


def _svc(gram: Values, y: Labels, C: float = 1) -> tuple[float, float]:
    n = gram.shape[1]
    return _score(
        SVC(C=C, kernel="precomputed").fit(gram[:n], y[:n]).decision_function(gram[n:]), y
    )


def _unit_variance(gram: Values) -> Values:
    """In place, for a kernel between all rows and the training rows."""
    train = gram[: gram.shape[1]]
    gram *= 1 / (train.diagonal().mean() - train.mean())
    return gram


def _linear_gram(X: Values) -> Values:
    n = len(X) // 2
    standard = StandardScaler().fit(X[:n]).transform(X)
    return _unit_variance((standard @ standard[:n].T).astype(np.float64))


def _exponents(X: Values, n: int) -> Values:
    """-|x - z|^2 / 2, as one matrix product."""
    halves, ones = np.square(X, dtype=np.float64).sum(axis=1) / 2, np.ones(len(X))
    left, right = np.column_stack([X, -halves, ones]), np.column_stack([X, ones, -halves])
    return left @ right[:n].T


def _gaussian_gram(exponents: Values) -> Values:
    return _unit_variance(np.exp(exponents, out=exponents))
