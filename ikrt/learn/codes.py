"""The bytes that the table solver reads, without a second copy of a large uint8 matrix."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ikrt.learn import _mkl
from ikrt.tables.curves import Names
from ikrt.tables.encoder import U_RANGE, Encoder

MOST_COPIED_BYTES = 1 << 26  # a copy trains faster, so a small matrix gets one


@dataclass(frozen=True)
class LazyCodes:
    """Raw bytes and their encoder. The solver encodes a row each time that it visits it."""

    values: NDArray[np.uint8]  # (rows, columns), in C order
    encoder: Encoder
    mapped: NDArray[np.int32]  # the columns whose encoder is not the identity
    table: NDArray[np.uint8]  # (256, mapped): the code of each value

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def take(self, columns: NDArray[np.intp], axis: Literal[1]) -> NDArray[np.uint8]:
        """The codes of some columns, as an array."""
        codes, encoder = self.values.take(columns, axis), self.encoder.take(columns)
        step = MOST_COPIED_BYTES // 16 // len(columns) + 1
        for start in range(0, len(codes), step):
            codes[start : start + step] = encoder.training_codes(codes[start : start + step])
        return codes


Codes = NDArray[np.uint8] | LazyCodes


def solver_codes(encoder: Encoder, X: Any, names: Names = None) -> Codes:
    """`encoder.training_codes(X)`, or for many bytes a stand-in that gives the same model."""
    mapped = np.flatnonzero(encoder.kinds).astype(np.int32)
    are_bytes = isinstance(X, np.ndarray) and X.dtype == np.uint8 and X.flags.c_contiguous
    if not (are_bytes and len(mapped) and X.size > MOST_COPIED_BYTES):
        return encoder.training_codes(X, names)
    every_value = np.arange(U_RANGE, dtype=np.uint8)[:, None].repeat(len(mapped), axis=1)
    return LazyCodes(X, encoder, mapped, encoder.take(mapped).training_codes(every_value))


def count_codes(
    codes: Codes, first: int, columns: int, amounts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(columns, 256): for the columns from `first` on, the rows' amounts summed by code."""
    if isinstance(codes, LazyCodes):
        codes, first = codes.take(np.arange(first, first + columns), axis=1), 0
    counts = np.zeros((columns, U_RANGE))
    _mkl.count_codes(codes, first, amounts, counts)
    return counts
