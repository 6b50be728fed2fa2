"""The kernels that are not additive, which only `MKLClassifier` takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.learn.kernels import Values
from ikrt.progress import track
from ikrt.tables.curves import Names, check_values, row_blocks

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

    def embed(self, scaled: Values) -> Values:
        """Each row with its squared length and a 1, which make the exponents one product."""
        lengths = np.einsum("ij,ij->i", scaled, scaled)
        return np.column_stack([scaled, lengths, np.ones(len(scaled))])

    def pairs(self, a: Values, b: Values) -> NDArray[np.float32]:
        """The kernel between embedded rows, less 1: so a wide one keeps its digits in float32."""
        exponents = np.column_stack([2 * a[:, :-2], -a[:, -1], -a[:, -2]]) @ b.T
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

    def embed(self, scaled: Values) -> Values:
        return scaled

    def pairs(self, a: Values, b: Values) -> Values:
        """The kernel between embedded rows, less 1."""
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
        values, shares = X.take(columns, axis=1), costs / costs.sum()
        used = values if costs.all() else values[costs > 0]
        varies = used.min(axis=0) < used.max(axis=0)
        centre = shares @ values
        deviations = values - centre
        spread = np.sqrt(varies.sum() * (shares @ np.square(deviations, out=deviations)))
        standardising = np.divide(1, spread, np.zeros_like(spread), where=varies & (spread > 0))
        return cls(kernel, columns, centre, kernel.scales(standardising))

    def rows(self, X: np.ndarray) -> Values:
        scaled = X.take(self.columns, axis=1) - self.centre
        scaled *= self.scales
        return self.kernel.embed(scaled)

    def pairs(self, a: Values, b: Values) -> NDArray[np.floating]:
        return self.kernel.pairs(a, b)


@dataclass(frozen=True)
class JointSum:
    """A weighted sum of terms, between new rows and the support vectors."""

    terms: list[JointTerm]
    factors: Values
    vectors: np.ndarray  # the support vectors, raw

    @cached_property
    def _embedded(self) -> list[Values]:
        return [term.rows(self.vectors) for term in self.terms]

    def margins(self, X: Any, coefficients: Values, names: Names) -> Values:
        """(rows, outputs) without a bias, for alpha y (outputs, support vectors)."""
        check_values(
            X, names=names, columns=np.unique(np.concatenate([t.columns for t in self.terms]))
        )
        out = np.zeros((X.shape[0], len(coefficients)))
        step = max(32, _PAIRS_TOGETHER // max(len(self.vectors), 1))
        for rows, block in track(row_blocks(X), "scoring"):
            block = np.ascontiguousarray(block)  # or each term's `take` would copy it all
            for term, factor, vectors in zip(self.terms, self.factors, self._embedded, strict=True):
                embedded, weighted = term.rows(block), factor * coefficients.T
                for top in range(0, len(block), step):
                    some = slice(top, top + step)
                    out[rows][some] += term.pairs(embedded[some], vectors) @ weighted
        return out
