"""The float model: bias + sum_i h_i(u_i(x)), with each h_i sampled evenly in u."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.curves import CurveSum, Names, squeeze
from ikrt.tables.encoder import U_RANGE, Encoder


def winners(margins: NDArray[np.float64]) -> NDArray[np.intp]:
    """The index of each row's class, for margins as `decision_function` gives them."""
    return (margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)


@dataclass(frozen=True)
class FloatModel:
    """What a solver learns and `quantize` rounds. Two classes share one output."""

    n_inputs: int  # the width of a raw row
    columns: NDArray[np.int32]  # (features,) the raw column that each feature reads, increasing
    encoder: Encoder  # (features,)
    # (outputs, features, segments + 1); 16 to 256 segments, a power of 2
    curves: NDArray[np.float64]
    bias: NDArray[np.float64]  # (outputs,)
    # (features, 2): the estimator's curve keeps changing below the first knot, above the last.
    # Tables can't follow it there, so such a value is clamped and reported.
    open_ends: NDArray[np.bool_]
    non_negative: bool = False  # the kernel is undefined below zero, so such a value is an error

    @classmethod
    def of_all_columns(
        cls,
        encoder: Encoder,
        curves: NDArray[np.float64],
        bias: NDArray[np.float64],
        open_ends: NDArray[np.bool_] | None = None,
        non_negative: bool = False,
    ) -> "FloatModel":
        """A model with a curve for every raw column; by default flat past the knots."""
        width = len(encoder)
        open_ends = np.zeros((width, 2), bool) if open_ends is None else open_ends
        columns = np.arange(width, dtype=np.int32)
        return cls(width, columns, encoder, curves, bias, open_ends, non_negative)

    @cached_property
    def margins(self) -> CurveSum:
        """The function from raw rows to (rows, outputs) margins."""
        return CurveSum(
            self.n_inputs, self.columns, self.encoder, self.curves, self.bias, self.non_negative
        )

    def decision_function(self, X: Any, names: Names = None) -> NDArray[np.float64]:
        """Margins of raw rows, dense or sparse: (rows,) for one output, else (rows, outputs)."""
        return squeeze(self.margins(X, names))

    def terms(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        """(outputs, rows, n_inputs): each column's share of the margins, without the bias."""
        segments = self.curves.shape[2] - 1
        position = self.encoder.transform(X[:, self.columns]) * (segments / U_RANGE)
        below = np.minimum(position.astype(np.intp), segments - 1)
        start, end = (self.curves[:, np.arange(len(self.columns)), below + k] for k in (0, 1))
        terms = np.zeros((len(self.bias), *X.shape))
        terms[:, :, self.columns] = start + (end - start) * (position - below)
        return terms
