"""The kernels that are not additive, which only `MKLClassifier` takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.progress import track
from ikrt.tables.curves import Names, check_values, row_blocks

Values = NDArray[np.float64]

MAX_DEGREE = 10
_PAIRS_TOGETHER = 1 << 16  # so that NumPy's temporaries stay in the cache


@dataclass(frozen=True)
class Gaussian:
    """exp(-|x - z|^2 / (2 bandwidth^2)), with the bandwidth in the columns' own units.

    Without a bandwidth it is exp(-mean((x - z)^2)) of the standardised columns.
    """

    bandwidth: float | None = None

    def __post_init__(self) -> None:
        width = self.bandwidth
        if width is not None and not (
            isinstance(width, int | float | np.number) and 0 < width < np.inf
        ):
            raise InputError(f"a Gaussian kernel's bandwidth must be above 0, not {width!r}")

    def scales(self, standardising: Values) -> Values:
        """What to multiply the centred columns by, given the factors that standardise them."""
        if self.bandwidth is None:
            return standardising
        return (standardising > 0) / (np.sqrt(2) * self.bandwidth)

    def pairs(self, a: Values, b: Values) -> NDArray[np.float32]:
        """The kernel between scaled rows, less 1: so a wide one keeps its digits in float32."""
        a_norms, b_norms = np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b)
        exponents = (2 * a) @ b.T
        exponents -= a_norms[:, None]
        exponents -= b_norms
        values = exponents.clip(-80, 0, out=exponents).astype(np.float32)  # no slow subnormals
        return np.expm1(values, out=values)


@dataclass(frozen=True)
class Polynomial:
    """(1 + mean(x z))^degree of the standardised columns. Degree 1 is the plain linear kernel."""

    degree: int = 2

    def __post_init__(self) -> None:
        if not (isinstance(self.degree, int | np.integer) and 1 <= self.degree <= MAX_DEGREE):
            raise InputError(
                f"a polynomial kernel's degree must be a whole number from 1 to {MAX_DEGREE},"
                f" not {self.degree!r}"
            )

    def scales(self, standardising: Values) -> Values:
        return standardising

    def pairs(self, a: Values, b: Values) -> Values:
        """The kernel between scaled rows, less 1."""
        base = a @ b.T + 1
        values = base.copy()
        for _ in range(self.degree - 1):  # many times as fast as a general power
            values *= base
        return values - 1


Joint = Gaussian | Polynomial


@dataclass(frozen=True)
class JointTerm:
    """A kernel on a group of columns, with the centre and scale that it learnt for them."""

    kernel: Joint
    columns: NDArray[np.intp]
    centre: Values
    scales: Values

    @classmethod
    def fit(
        cls, kernel: Joint, columns: NDArray[np.intp], X: np.ndarray, costs: Values
    ) -> "JointTerm":
        values, shares = X[:, columns].astype(np.float64), costs / costs.sum()
        varies = np.ptp(values[costs > 0], axis=0) > 0
        centre = shares @ values
        spread = np.sqrt(varies.sum() * (shares @ (values - centre) ** 2))
        standardising = np.divide(1, spread, np.zeros_like(spread), where=varies & (spread > 0))
        return cls(kernel, columns, centre, kernel.scales(standardising))

    def rows(self, X: np.ndarray) -> Values:
        return (X[:, self.columns] - self.centre) * self.scales

    def pairs(self, a: Values, b: Values) -> NDArray[np.floating]:
        return self.kernel.pairs(a, b)


@dataclass(frozen=True)
class JointSum:
    """A weighted sum of terms, between new rows and the support vectors."""

    terms: list[JointTerm]
    factors: Values
    vectors: np.ndarray  # the support vectors, raw

    @cached_property
    def _scaled(self) -> list[Values]:
        return [term.rows(self.vectors) for term in self.terms]

    def margins(self, X: Any, coefficients: Values, names: Names) -> Values:
        """(rows, outputs) without a bias, for alpha y (outputs, support vectors)."""
        check_values(
            X, names=names, columns=np.unique(np.concatenate([t.columns for t in self.terms]))
        )
        out = np.zeros((X.shape[0], len(coefficients)))
        step = max(32, _PAIRS_TOGETHER // max(len(self.vectors), 1))
        for rows, block in track(row_blocks(X), "scoring"):
            for term, factor, vectors in zip(self.terms, self.factors, self._scaled, strict=True):
                scaled, weighted = term.rows(block), factor * coefficients.T
                for top in range(0, len(block), step):
                    some = slice(top, top + step)
                    out[rows][some] += term.pairs(scaled[some], vectors) @ weighted
        return out
