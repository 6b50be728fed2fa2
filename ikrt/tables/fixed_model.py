"""The fixed-point model: everything that the blob holds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ikrt.features.descriptor import Descriptor
from ikrt.features.scanner import Scanner
from ikrt.tables.encoder import Encoder

Layout = Literal["const16", "linear16", "wide"]


@dataclass(frozen=True)
class FixedModel:
    """score = bias + one term for each feature, in int32. With table T and code c, the term is

    const16   T[c >> 4]
    linear16  T[h] * (16 - l) + T[h + 1] * l, with h = c >> 4 and l = c & 15
    wide      floor((T[h] * (w - l) + T[h + 1] * l + w / 2) / w), with a 16-bit code,
              w = 65536 / segments, h = c // w and l = c % w

    Two classes share one output and the second wins if score > threshold. Otherwise the first
    of the highest scores wins.
    """

    layout: Layout
    # (outputs, features, entries): 16 int8, 17 int8, or segments + 1 int16
    tables: NDArray[np.int8] | NDArray[np.int16]
    bias: NDArray[np.int32]  # (outputs,)
    scale: float  # score units in one unit of SVM margin; exact as a float32
    threshold: int
    # These five are as in FloatModel. An image model's inputs are its descriptor's codes.
    n_inputs: int
    columns: NDArray[np.int32]
    encoder: Encoder
    open_ends: NDArray[np.bool_]
    non_negative: bool = False
    descriptor: Descriptor | None = None  # an image model's
    scanner: Scanner | None = None  # a detector's

    def accumulator_bound(self) -> int:
        """The largest magnitude that a score, or any partial sum of one, can reach."""
        largest = np.maximum(self.tables.max(axis=2), -self.tables.min(axis=2).astype(np.int64))
        terms = largest.sum(axis=1) * (16 if self.layout == "linear16" else 1)
        return int((np.abs(self.bias.astype(np.int64)) + terms).max())
