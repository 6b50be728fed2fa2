"""The float model: bias + sum_i h_i(u_i(x)), with each h_i sampled evenly in u."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.encoder import Encoder


@dataclass(frozen=True)
class FloatModel:
    """What a solver learns and `quantize` rounds. Two classes share one output."""

    n_inputs: int  # the width of a raw row
    columns: NDArray[np.int32]  # (features,) the raw column that each feature reads, increasing
    encoder: Encoder  # (features,)
    curves: NDArray[
        np.float64
    ]  # (outputs, features, segments + 1); 16 to 256 segments, a power of 2
    bias: NDArray[np.float64]  # (outputs,)
    # (features, 2): the estimator's curve keeps changing below the first knot, above the last.
    # Tables can't follow it there, so such a value is clamped and reported.
    open_ends: NDArray[np.bool_]
    non_negative: bool = False  # the kernel is undefined below zero, so such a value is an error
