"""Any kernels for multiple kernel learning, through their Gram matrices.

Only the lower triangles are kept, in float32, cut into strips of rows. A strip of all the kernels
is one matrix (kernels, entries), so weighing the kernels and measuring their q are each a
matrix-vector product a strip, at the speed of memory.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.learn import _mkl
from ikrt.learn.codes import Codes
from ikrt.learn.kernels import Values
from ikrt.learn.table_solver import SHARES
from ikrt.progress import track

MAX_GRAM_BYTES = 8 << 30
STRIP_ROWS = 64
STEPS_PER_ROW = 30  # of the pair solver, in one round
_EXPANDED_TOGETHER = 64  # columns


class Term(Protocol):
    """A kernel on a group of columns. Adding a constant to it changes no SVM."""

    def rows(self, X: Any) -> np.ndarray: ...

    def pairs(self, a: np.ndarray, b: np.ndarray) -> NDArray[np.floating]: ...


class AdditiveTerm:
    """An additive kernel on the training rows' codes, exactly as the tables interpolate it."""

    def __init__(self, codes: Codes, columns: NDArray[np.intp], gram: Values) -> None:
        self.codes, self.columns = codes, columns
        values, vectors = np.linalg.eigh(gram)
        kept = values >= 1e-12 * values[-1]
        self.features = (SHARES @ (vectors[:, kept] * np.sqrt(values[kept]))).astype(np.float32)

    def rows(self, X: Any) -> NDArray[np.uint8]:
        return self.codes.take(self.columns, axis=1)

    def pairs(self, a: np.ndarray, b: np.ndarray) -> NDArray[np.floating]:
        values = np.zeros((len(a), len(b)))
        for first in range(0, a.shape[1], _EXPANDED_TOGETHER):
            some = slice(first, first + _EXPANDED_TOGETHER)
            left, right = (self.features.take(codes[:, some], axis=0) for codes in (a, b))
            values += left.reshape(len(a), -1) @ right.reshape(len(b), -1).T
        return values


def check_size(kernels: int, rows: int) -> None:
    """Refuse, before anything is computed, a problem whose Gram matrices would be too large."""
    size = 4 * rows * (kernels * (rows + STRIP_ROWS) // 2 + rows)
    if size > MAX_GRAM_BYTES:
        raise InputError(
            f"{kernels:,} Gram matrices of {rows:,} rows need {size / 2**30:,.1f} GB, over the"
            f" limit of {MAX_GRAM_BYTES >> 30} GB: use fewer, or additive kernels, which need none"
        )


class GramKernels:
    """The terms' Gram matrices over the rows of X. `scales` brings each to unit variance."""

    def __init__(self, terms: Sequence[Term], X: np.ndarray, costs: Values) -> None:
        n = len(costs)
        self.spans = [(top, min(top + STRIP_ROWS, n)) for top in range(0, n, STRIP_ROWS)]
        self.strips = [
            np.empty((len(terms), (end - top) * end), np.float32) for top, end in self.spans
        ]
        shares = costs / costs.sum()
        own = np.zeros(len(terms))
        with np.errstate(over="ignore", invalid="ignore"):
            for k, term in enumerate(track(terms, "computing kernels")):
                rows = term.rows(X)
                for (top, end), strip in zip(self.spans, self.strips, strict=True):
                    values = term.pairs(rows[top:end], rows[:end])
                    own[k] += values.diagonal(top) @ shares[top:end]
                    strip[k] = values.ravel()
            variances = own - self._quadratic(shares[None])
        if not np.isfinite(variances).all():
            raise InputError(
                f"kernel {np.isfinite(variances).argmin()} overflows on these values:"
                " lower its degree or rescale its columns"
            )
        self.varies = variances > 1e-30
        self.scales = self.varies / np.where(self.varies, variances, 1)
        self.combined = np.empty((n, n), np.float32)

    def train(
        self, weights: Values, signs: Values, costs: Values, alpha: Values, tol: float
    ) -> tuple[Values, Values]:
        gram, factors = self.combined, (weights * self.scales).astype(np.float32)
        for (top, end), strip in zip(self.spans, self.strips, strict=True):
            gram[top:end, :end] = (factors @ strip).reshape(-1, end)
            gram[:top, top:end] = gram[top:end, :top].T
        coefficients = alpha * signs
        residuals = signs - np.einsum("ij,oj->oi", gram, coefficients)  # sums in float64
        for y, coefficient, residual in zip(signs, coefficients, residuals, strict=True):
            low, high = np.minimum(y * costs, 0), np.maximum(y * costs, 0)
            _mkl.optimise_pairs(gram, low, high, coefficient, residual, tol, STEPS_PER_ROW * len(y))
        np.abs(coefficients, out=alpha)
        return signs - residuals, self.scales * self._quadratic(coefficients)

    def _quadratic(self, vectors: Values) -> Values:
        """(kernels,) v' K v, summed over the rows v of vectors."""
        sums = np.zeros(len(self.strips[0]))
        for (top, end), strip in zip(self.spans, self.strips, strict=True):
            products = vectors[:, top:end].T @ vectors[:, :end]
            products[:, :top] *= 2  # these stand for the upper triangle too
            sums += strip @ products.astype(np.float32).ravel()
        return sums
