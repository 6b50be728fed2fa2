"""The float model: bias + sum_i h_i(u_i(x)), with each h_i sampled evenly in u."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.curves import CurveSum, Names
from ikrt.tables.encoder import Encoder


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

    @cached_property
    def margins(self) -> CurveSum:
        """The function from raw rows to (rows, outputs) margins."""
        return CurveSum(
            self.n_inputs, self.columns, self.encoder, self.curves, self.bias, self.non_negative
        )

    def decision_function(self, X: Any, names: Names = None) -> NDArray[np.float64]:
        """Margins of raw rows, dense or sparse: (rows,) for one output, else (rows, outputs)."""
        margins = self.margins(X, names)
        return margins[:, 0] if margins.shape[1] == 1 else margins
