"""Applies encoders and evenly sampled float curves to raw rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ikrt.errors import InputError
from ikrt.runtime.classifier import aligned_zeros, encoder_records, in_pieces
from ikrt.runtime.cpu import fastest

if TYPE_CHECKING:
    from ikrt.tables import _curves
    from ikrt.tables.encoder import Encoder
else:
    _curves = fastest("ikrt.tables._curves", avx512=True)

BLOCK_VALUES = 1 << 21  # sparse rows, and rows of other types, are converted this many at a time
MANY_OUTPUTS = 7  # from here on, vectors run across outputs rather than across rows
FLOAT32_MAX = float(np.finfo(np.float32).max)
NATIVE_TYPES = (np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64))
Names = Sequence[str] | np.ndarray | None


def as_rows(X: Any, width: int) -> Any:
    """X as an array, or a CSR matrix if it is sparse, with this many columns."""
    X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
    if X.ndim != 2 or X.shape[1] != width:
        raise InputError(f"expected rows of {width} columns, got an array of shape {X.shape}")
    return X


def dense(X: Any) -> np.ndarray:
    """An array of a type that the Cython loops read; X itself if it is one."""
    X = X.toarray() if hasattr(X, "toarray") else X
    return X if X.dtype in NATIVE_TYPES and X.flags.aligned else X.astype(np.float64)


def row_blocks(
    X: Any, values: int = BLOCK_VALUES, whole: bool = False
) -> Iterator[tuple[slice, np.ndarray]]:
    """The rows of X, dense, in blocks of bounded size; with ``whole``, in one if that is free."""
    free = whole and isinstance(X, np.ndarray) and X.dtype in NATIVE_TYPES
    step = max(1, X.shape[0] if free else values // max(1, X.shape[1]))
    for start in range(0, X.shape[0] if X.shape[1] else 0, step):
        rows = slice(start, start + step)
        yield rows, dense(X[rows])


def board_floats(values: np.ndarray) -> NDArray[np.float32]:
    """Values as the board sees them, kept small enough that their differences are finite."""
    if values.dtype == np.uint8:
        return values.astype(np.float32)
    return np.clip(values, -FLOAT32_MAX / 2, FLOAT32_MAX / 2).astype(np.float32, copy=False)


def column_ends(X: Any, used: NDArray[np.bool_]) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each column, over the rows that are used."""
    lowest, highest = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    for rows, block in row_blocks(X):
        if used[rows].any():
            kept = block if used[rows].all() else block[used[rows]]
            if X.shape[1] < 16:  # NumPy is slow across short rows
                kept = np.asfortranarray(kept)
            lowest, highest = np.minimum(lowest, kept.min(0)), np.maximum(highest, kept.max(0))
    return lowest, highest


def check_numeric(X: Any) -> None:
    """Name a DataFrame's column of text or dates, which NumPy and scikit-learn don't."""
    if hasattr(X, "select_dtypes"):
        for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
            try:
                np.asarray(column, object).astype(np.float64)
            except (ValueError, TypeError) as error:
                raise InputError(f"column {name!r} is not numeric: {error}") from error


def check_values(
    X: Any, non_negative: bool = False, names: Names = None, columns: np.ndarray | None = None
) -> None:
    """Raise an error that names the first NaN, infinite or forbidden negative value."""
    for rows, block in row_blocks(X):
        values = block if columns is None else block[:, columns]
        good = np.isfinite(values)
        if non_negative:
            good &= values >= 0
        if not good.all():
            row, column = np.unravel_index(good.argmin(), good.shape)
            value = values[row, column]
            column = column if columns is None else columns[column]
            name = column if names is None else repr(str(names[column]))
            where = f"column {name}, row {rows.start + row}"
            if np.isfinite(value):
                raise InputError(f"Negative values in data don't suit this kernel: {where}")
            raise InputError(f"{where} is {'NaN' if np.isnan(value) else 'infinite'}")


def squeeze(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """(rows, outputs) as scikit-learn gives it: (rows,) for one output."""
    return margins[:, 0] if margins.shape[1] == 1 else margins


def _maps(encoder: Encoder, columns: np.ndarray, non_negative: bool) -> _curves.Maps:
    kinds = np.ascontiguousarray(encoder.kinds, np.uint8)
    lines, records = encoder_records(kinds, encoder.knots, encoder.scales)
    return _curves.Maps(
        np.ascontiguousarray(columns, np.int32), kinds, lines, records, non_negative
    )


def encode(encoder: Encoder, X: Any, dtype: DTypeLike, names: Names = None) -> np.ndarray:
    """u as float32, or rounded to the nearest uint8."""
    X = as_rows(X, len(encoder))
    maps = _maps(encoder, np.arange(len(encoder)), non_negative=False)
    u = np.empty(X.shape, dtype)
    if sum(_curves.encode(block, maps, u[rows]) for rows, block in row_blocks(X, whole=True)):
        check_values(X, names=names)
    return u


@dataclass(frozen=True)
class CurveSum:
    """bias + the sum of curves over equal segments of u, with any number of segments."""

    n_inputs: int
    columns: NDArray[np.int32]
    encoder: Encoder
    # (outputs, features, segments + 1) ends of lines, or (outputs, features, segments) steps
    curves: NDArray[np.float64]
    bias: NDArray[np.float64]
    non_negative: bool = False
    interpolate: bool = True

    def __post_init__(self) -> None:
        # The Cython loops trust these.
        outputs, features, entries = self.curves.shape
        if not (
            features == len(self.columns) == len(self.encoder)
            and self.bias.shape == (outputs,)
            and entries > self.interpolate
            and np.all(np.diff(self.columns, prepend=-1, append=self.n_inputs) > 0)
        ):
            raise InputError("the model's curves, columns, encoder and bias don't match")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _add(self) -> Callable[[np.ndarray, NDArray[np.float64]], bool]:
        """The fastest loop for this shape, bound to the tables as it wants them."""
        maps, curves = _maps(self.encoder, self.columns, self.non_negative), self.curves
        outputs, features, entries = curves.shape
        # With AVX-512 one permute looks up 16 segments, which is the faster way for any outputs.
        in_a_register = entries == 17 and _curves.VECTOR_BYTES == 64
        if self.interpolate and outputs >= MANY_OUTPUTS and not in_a_register:
            size = _curves.OUTPUTS_IN_A_GROUP
            groups = aligned_zeros((-(-outputs // size), features, entries - 1, 2, size))
            for group, start in zip(groups, range(0, outputs, size), strict=True):
                part = curves[start : start + size].transpose(1, 2, 0)
                group[:, :, 0, : part.shape[2]] = part[:, :-1]
                group[:, :, 1, : part.shape[2]] = np.diff(part, axis=1)
            return lambda X, out: _curves.add_many_outputs(X, maps, groups, out)
        if self.interpolate and entries == 17:
            lines = aligned_zeros((outputs, features, 2, 16))
            lines[:, :, 0], lines[:, :, 1] = curves[:, :, :-1], np.diff(curves)
            return lambda X, out: _curves.add_short_curves(X, maps, lines, out)
        curves = np.ascontiguousarray(curves, np.float64)
        return lambda X, out: _curves.add_any_curves(X, maps, curves, self.interpolate, out)

    def __call__(self, X: Any, names: Names = None) -> NDArray[np.float64]:
        """(rows, outputs) margins of raw rows."""
        X = as_rows(X, self.n_inputs)
        if not (len(self.columns) and X.shape[0]):
            return np.tile(self.bias, (X.shape[0], 1))
        out = np.empty((X.shape[0], len(self.bias)))
        blocks = [(slice(None), X)] if isinstance(X, np.ndarray) else row_blocks(X)
        if sum(self._write(block, out[rows]) for rows, block in blocks):
            check_values(X, self.non_negative, names, self.columns)
        return out

    def _write(self, X: np.ndarray, out: NDArray[np.float64]) -> bool:
        """Write the margins of dense rows, and return whether a value may be invalid."""
        add, native, doubts = self._add, X.dtype in NATIVE_TYPES, []

        def run(piece: slice) -> None:
            whole_numbers = not native and X.dtype.kind in "iub"
            out[piece] = self.bias
            doubts.append(
                add(X[piece].astype(np.float32) if whole_numbers else dense(X[piece]), out[piece])
            )

        cost = len(self.columns) * (2 * len(self.bias) + 2) + 8
        in_pieces(run, len(X), cost, len(self.bias) if native else X.shape[1])
        return any(doubts)
