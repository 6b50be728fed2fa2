"""The paper's C-SVM: libsvm on the whole Gram matrix, and the curves of its support vectors."""

from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from ikrt.errors import InputError
from ikrt.learn import kernels
from ikrt.learn.kernels import GeneralizedIntersection, Kernel, Values
from ikrt.progress import track
from ikrt.runtime.cpu import fastest
from ikrt.tables.curves import BLOCK_VALUES, FLOAT32_MAX

if TYPE_CHECKING:
    from ikrt.learn import _support_vectors
else:
    _support_vectors = fastest("ikrt.learn._support_vectors")

MAX_ROWS = 25_000  # a Gram matrix of 5 GB
MAX_VALUES = 1 << 28  # 2 GB of rows in float64
GRAM_BAND = 256
MOST_COMMON_PART = 1000  # times the variance in feature space
_PAIRINGS: dict[Any, _support_vectors.Pairing] = {
    np.minimum: _support_vectors.Pairing.INTERSECTION,
    kernels.chi2: _support_vectors.Pairing.CHI2,
    kernels.jensen_shannon: _support_vectors.Pairing.JENSEN_SHANNON,
}


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise InputError(
            f'solver="exact" takes at most {MAX_ROWS:,} rows and {MAX_VALUES:,} values, not '
            f'{rows:,} x {columns:,}: use solver="tables", which needs no Gram matrix'
        )


def unwarped(kernel: Kernel, x: Values) -> tuple[Kernel, Values]:
    """Some kernels are a simpler one on warped values."""
    if isinstance(kernel, GeneralizedIntersection):
        return np.minimum, kernel.warp(np.asarray(x, np.float64))
    if kernel is kernels.hellinger:
        return np.multiply, np.sqrt(x, dtype=np.float64)
    return kernel, x


class KernelRows:
    """Computes K(X, Z) for a fixed Z."""

    def __init__(self, kernel: Kernel, Z: Values) -> None:
        self.kernel = kernel
        simple, self.Z = unwarped(kernel, Z)
        self.pairing = next((p for known, p in _PAIRINGS.items() if known is simple), None)
        if self.pairing is not None:
            size = _support_vectors.PANEL_ROWS
            padded = np.pad(self.Z, ((0, -len(Z) % size), (0, Z.shape[1] % 2)))
            self.Z = padded.reshape(-1, size, padded.shape[1]).transpose(0, 2, 1).copy()

    def fill(self, X: Values, out: Values) -> Values:
        """out[i, l] = K(X[i], Z[l]), for as many rows of Z as out has columns."""
        simple, X = unwarped(self.kernel, X)
        if self.pairing is not None:
            even = np.zeros((len(X), self.Z.shape[1]))  # k(0, 0) is 0
            even[:, : X.shape[1]] = X
            _support_vectors.kernel_matrix(self.pairing, even, self.Z, out)
        elif simple is np.multiply:
            out[...] = X @ self.Z[: out.shape[1]].T
        else:
            out[...] = 0
            for x, z in zip(X.T, self.Z[: out.shape[1]].T, strict=True):
                out += simple(*np.broadcast_arrays(x[:, None], z))
        return out


@dataclass(frozen=True)
class SupportVectorSum:
    """margin = bias + weight * sum_l coefficients[l] K(x, vectors[l]), for each output."""

    kernel: Kernel
    weight: float
    vectors: Values  # (support vectors, columns), shared by the outputs
    coefficients: Values  # (outputs, support vectors): alpha y
    bias: Values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def is_piecewise_linear(self) -> bool:
        return self.kernel is np.minimum or isinstance(self.kernel, GeneralizedIntersection)

    def standard(self, X: Values) -> Values:
        """(rows, outputs) margins, from the kernel with every support vector."""
        margins = np.empty((len(X), len(self.bias)))
        step = max(1, BLOCK_VALUES // len(self.vectors))
        for start in range(0, len(X), step):
            block = np.asarray(X[start : start + step], np.float64)
            values = self._kernel_rows.fill(block, np.empty((len(block), len(self.vectors))))
            margins[start : start + step] = values @ self.coefficients.T
        return self.weight * margins + self.bias

    def by_search(self, X: Values) -> Values:
        """The same margins, from a binary search in each column's sorted support values."""
        warped = unwarped(self.kernel, X)[1]
        margins = np.tile(self.bias[:, None], len(X))
        for curves, out in zip(self._sorted, margins, strict=True):
            _support_vectors.add_sorted(warped, *curves, out[None])
        return margins.T

    def terms(self, X: Values, outputs: slice = slice(None)) -> Values:
        """(outputs, rows, columns): the curves h_j(X[i, j])."""
        coefficients = self.weight * self.coefficients[outputs]
        terms = np.zeros((len(coefficients), *X.T.shape))
        if self.is_piecewise_linear:
            warped = unwarped(self.kernel, X)[1]
            for curves, out in zip(self._sorted[outputs], terms, strict=True):
                _support_vectors.add_sorted(warped, *curves, out)
        else:
            own = coefficients.any(axis=0)
            for j, values in enumerate(self.vectors[own].T):
                pairs = self.kernel(*np.broadcast_arrays(values[:, None], X[:, j]))
                terms[:, j] = coefficients[:, own] @ pairs
        return terms.transpose(0, 2, 1)

    @cached_property
    def _kernel_rows(self) -> KernelRows:
        return KernelRows(self.kernel, self.vectors)

    @cached_property
    def _sorted(self) -> list[tuple[Values, Values, NDArray[np.uint16], float]]:
        """For each output: each column's sorted support values, h there, guides, the first slope.

        With c = alpha y, h(s) is the sum of c x over x <= s, plus s times the sum of the other c.
        """
        outputs = []
        for coefficients in self.weight * self.coefficients:
            own = np.flatnonzero(coefficients)
            values = np.ascontiguousarray(unwarped(self.kernel, self.vectors[own])[1].T)
            order = values.argsort(axis=1)
            values, c = np.take_along_axis(values, order, axis=1), coefficients[own][order]
            total = float(coefficients.sum())  # 0 but for the solver's rounding
            heights = np.cumsum(c * values, axis=1) + values * (total - np.cumsum(c, axis=1))
            guides = np.empty((len(values), len(own) + 1), np.uint16)  # holds MAX_ROWS
            _support_vectors.make_guides(values, guides)
            outputs.append((values, heights, guides, total))
        return outputs


def solve_exactly(
    X: Values,
    outputs: list[NDArray[np.int8]],
    costs: Values,
    kernel: Kernel,
    weight: float,
    tol: float,
) -> tuple[SupportVectorSum, NDArray[np.intp], int]:
    """One SVM for each output's signs; the support vectors' rows; and libsvm's step count."""
    gram = _gram(kernel, X, weight)
    means = gram.mean(axis=0)
    if not np.abs(means).max() < FLOAT32_MAX / len(X):
        raise InputError("the kernel is too large on these values, or not finite: scale them")
    # libsvm keeps the matrix in float32, where a large common part would drown the differences.
    # The free bias makes that part irrelevant, so it is taken out.
    if abs(means.mean()) > MOST_COMMON_PART * (gram.diagonal().mean() - means.mean()):
        gram -= means
        gram -= (means - means.mean())[:, None]
    else:
        means[:] = 0

    coefficients, bias, steps = np.zeros((len(outputs), len(X))), np.empty(len(outputs)), 0
    for output, signs in enumerate(track(outputs, "training")):
        svm = SVC(kernel="precomputed", tol=tol, max_iter=max(10_000_000, 100 * len(X)))
        _fit_interruptibly(svm, gram, signs, costs)
        coefficients[output, svm.support_] = svm.dual_coef_[0]
        bias[output] = svm.intercept_[0] - coefficients[output] @ means
        steps = max(steps, int(svm.n_iter_[0]))
    support = np.flatnonzero(coefficients.any(axis=0))
    machine = SupportVectorSum(kernel, weight, X[support], coefficients[:, support], bias)
    return machine, support, steps


def _gram(kernel: Kernel, X: Values, weight: float) -> Values:
    gram, kernel_rows = np.empty((len(X), len(X))), KernelRows(kernel, X)
    for start in track(range(0, len(X), GRAM_BAND), "kernel matrix"):
        stop = start + GRAM_BAND
        band = kernel_rows.fill(X[start:stop], gram[start:stop, :stop])
        band *= weight
        gram[:start, start:stop] = band[:, :start].T
    return gram


def _fit_interruptibly(svm: SVC, *arguments: np.ndarray) -> None:
    """libsvm never looks for Ctrl-C, so it runs in a thread that the caller can walk away from."""
    done: Future[SVC] = Future()

    def fit() -> None:
        try:
            done.set_result(svm.fit(*arguments))
        except Exception as error:
            done.set_exception(error)

    thread = Thread(target=fit, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    done.result()
