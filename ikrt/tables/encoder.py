"""The map from raw columns to u in [0, 256), the axis on which every curve is defined."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.curves import Names, board_floats, encode

SEGMENTS = 16
U_RANGE = 256


class Kind(IntEnum):
    """How one column is encoded. The values are those in the blob."""

    IDENTITY = 0  # u = x, for values that are bytes already
    AFFINE = 1  # the first knot goes to 0 and the last to 256
    KNOTS = 2  # knot j goes to 16 j, with straight lines between
    STEP = 3  # yes/no: 0 below the last knot, 255 from there on


@dataclass(frozen=True)
class Encoder:
    """One non-decreasing map for each column, clamped to [0, 256].

    A code is floor(u), at most 255. The wide layout's is floor(256 u), at most 65,535.
    """

    kinds: NDArray[np.uint8]  # (columns,)
    knots: NDArray[np.float32]  # (columns, 17), finite and non-decreasing

    @classmethod
    def identity(cls, n_columns: int) -> "Encoder":
        knots = np.linspace(0, U_RANGE, SEGMENTS + 1, dtype=np.float32)
        return cls(np.zeros(n_columns, np.uint8), np.tile(knots, (n_columns, 1)))

    @classmethod
    def affine(cls, lowest: np.ndarray, highest: np.ndarray) -> "Encoder":
        knots = np.linspace(board_floats(lowest), board_floats(highest), SEGMENTS + 1, axis=1)
        return cls(np.full(len(knots), Kind.AFFINE, np.uint8), np.ascontiguousarray(knots))

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, columns: NDArray[np.integer]) -> "Encoder":
        return Encoder(self.kinds[columns], self.knots[columns])

    def transform(self, X: Any, names: Names = None) -> NDArray[np.float32]:
        """u, unrounded, in the board's float32 arithmetic. Errors call the columns by ``names``."""
        return encode(self, X, np.float32, names)

    def training_codes(self, X: Any, names: Names = None) -> NDArray[np.uint8]:
        """The byte nearest to u, which the table solver reads. Bytes are not copied for nothing."""
        as_given = isinstance(X, np.ndarray) and X.dtype == np.uint8 and not self.kinds.any()
        if as_given and X.shape[1:] == self.kinds.shape:
            return np.ascontiguousarray(X)
        return encode(self, X, np.uint8, names)

    def raw_values(self, segments: int = SEGMENTS) -> NDArray[np.float64]:
        """(columns, segments + 1): the x at evenly spaced u from 0 to 256. Not for STEP columns."""
        knots = self.knots.astype(np.float64)
        even = np.linspace(knots[:, 0], knots[:, -1], SEGMENTS + 1, axis=1)
        knots = np.where((self.kinds == Kind.KNOTS)[:, None], knots, even)
        position = np.linspace(0, SEGMENTS, segments + 1)
        below = np.minimum(position.astype(int), SEGMENTS - 1)
        return knots[:, below] + (position - below) * np.diff(knots)[:, below]

    @cached_property
    def scales(self) -> NDArray[np.float32]:
        """(columns, 16) slopes du/dx of the segments; 0 where a segment has no width.

        A KNOTS column uses the last segment j <= 15 with knots[j] <= x, or segment 0 below them
        all: u = 16 j + (x - knots[j]) * scales[j], the product clamped to [0, 16]. An AFFINE
        column has one slope, repeated: u = (x - knots[0]) * scales[0].
        """
        knots = self.knots.astype(np.float64)
        whole = (knots[:, -1:] - knots[:, :1]) / SEGMENTS
        widths = np.where((self.kinds == Kind.KNOTS)[:, None], np.diff(knots), whole)
        slopes = np.divide(U_RANGE / SEGMENTS, widths, np.zeros_like(widths), where=widths > 0)
        return np.minimum(slopes, np.finfo(np.float32).max).astype(np.float32)
