"""What users pass to a model (arrays, DataFrames, sparse matrices, crops), as plain arrays."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ikrt.errors import InputError
from ikrt.tables.fixed_model import FixedModel

# Input that must be copied or converted goes block by block, so that memory stays flat.
BLOCK_VALUES = 1 << 22


def block_slices(n_rows: int, width: int, values: int | None = None) -> Iterator[slice]:
    """Consecutive ranges of rows, each of about so many values. No rows give one range."""
    step = max((values or BLOCK_VALUES) // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def as_rows(X: Any, fixed: FixedModel, names: Sequence[str] | None) -> Any:
    """A numeric array or a CSR matrix, of whole rows or of just the columns that the model reads.

    One row may come as a 1-D array, and stays so.
    """
    if type(X) is not np.ndarray:
        if hasattr(X, "iloc"):
            return _from_pandas(X, fixed, names)
        if is_sparse(X):
            X = X.reshape(1, -1) if X.ndim == 1 else X
            _check_shape(X.shape, fixed)
            return X.tocsr()
        X = _array(X)
    _check_shape(X.shape, fixed)
    return X if X.dtype.kind in "fiub" else _to_numbers(used_columns(X, fixed), fixed, names)


def used_columns(rows: Any, fixed: FixedModel) -> NDArray[Any]:
    """The columns that the model reads, dense, from what `as_rows` gives."""
    if rows.shape[-1] != len(fixed.columns):
        rows = rows[:, fixed.columns] if rows.ndim == 2 else rows[fixed.columns]
    return rows.toarray() if is_sparse(rows) else rows


def as_crops(X: Any, width: int, height: int) -> NDArray[np.uint8]:
    """(n, height, width) grey crops, or one crop without the first axis."""
    crops = _array(X)
    if crops.ndim not in (2, 3) or crops.shape[-2:] != (height, width):
        colour = crops.ndim >= 3 and crops.shape[-1] in (3, 4)
        raise InputError(
            f"this model takes grey crops {width} wide and {height} high, as an array of shape "
            f"(n, {height}, {width}), not {crops.shape}"
            + (": convert colour with ikrt.datasets.images.to_grey" if colour else "")
        )
    return as_codes(crops, np.uint8, "pixels")


def as_codes(values: Any, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """Integers of any type as `dtype`, provided that they fit."""
    array = _array(values)
    if array.dtype == dtype:
        return array
    top = np.iinfo(dtype).max
    if array.dtype.kind not in "iu":
        raise InputError(f"{what} must be integers from 0 to {top}, not {array.dtype}")
    if array.size and (array.min() < 0 or array.max() > top):
        raise InputError(f"{what} must lie from 0 to {top}, not {array.min()} to {array.max()}")
    return array.astype(dtype)


def describe_invalid_value(rows: Any, fixed: FixedModel, names: Sequence[str] | None) -> str:
    """Name the first value that the runtime turned down."""
    for block in block_slices(rows.shape[0], len(fixed.columns)):
        values = used_columns(rows[block], fixed)
        with np.errstate(over="ignore"):
            rounded = values.astype(np.float32)
        bad = ~np.isfinite(rounded) | (fixed.non_negative & (rounded < 0))
        if bad.any():
            row, feature = np.unravel_index(bad.argmax(), bad.shape)
            return f"row {block.start + row}, {_column(feature, fixed, names)}: " + _fault(
                values[row, feature], rounded[row, feature]
            )
    return "the rows changed while the model was reading them"


def _fault(value: Any, rounded: np.float32) -> str:
    if np.isnan(value):
        return "the value is missing (NaN)"
    if np.isinf(value):
        return "the value is infinite"
    if np.isinf(rounded):
        return f"{value:g} is too large for float32"
    return f"{value:g} is negative, and the model's kernel is undefined below zero"


def _column(feature: Any, fixed: FixedModel, names: Sequence[str] | None) -> str:
    index = int(fixed.columns[feature])
    return f"column {index}" if names is None else f"column {names[index]!r}"


def _array(X: Any) -> NDArray[Any]:
    if hasattr(X, "mask") and np.ma.is_masked(X):
        return np.ma.filled(X.astype(np.float64), np.nan)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError("the input's rows or crops differ in size") from error


def _check_shape(shape: tuple[int, ...], fixed: FixedModel) -> None:
    if len(shape) not in (1, 2) or shape[-1] != fixed.n_inputs:
        raise InputError(f"this model takes rows of {fixed.n_inputs} columns, not shape {shape}")


def _from_pandas(frame: Any, fixed: FixedModel, names: Sequence[str] | None) -> NDArray[Any]:
    """A DataFrame, or a Series that is one row of one. Only its methods are used: no import."""
    labels = frame.axes[-1].tolist()
    by_position = names is None or labels == list(range(len(labels)))
    if by_position or labels == names:
        _check_shape(frame.shape, fixed)
        positions = fixed.columns.tolist()
    else:
        assert names is not None
        positions = _find(labels, [names[column] for column in fixed.columns.tolist()])
    if positions != list(range(len(labels))):
        frame = frame.take(positions, axis=frame.ndim - 1)
    dtypes = set(frame.dtypes) if frame.ndim == 2 else set()
    if len(dtypes) > 1 and all(dtype.kind in "fiub" for dtype in dtypes):
        return frame.to_numpy(np.float64, na_value=np.nan)  # by default, bools would give objects
    values = frame.to_numpy()
    if values.dtype.kind in "fiub":
        return values
    return _to_numbers(np.where(frame.isna(), np.nan, values.astype(object)), fixed, names)


def _find(labels: list[Any], wanted: list[str]) -> list[int]:
    counts = Counter(map(str, labels))
    for name in wanted:
        if counts[name] != 1:
            raise InputError(f"the input has {counts[name] or 'no'} columns named {name!r}")
    position = {str(label): index for index, label in enumerate(labels)}
    return [position[name] for name in wanted]


def _to_numbers(
    values: NDArray[Any], fixed: FixedModel, names: Sequence[str] | None
) -> NDArray[np.float64]:
    if values.dtype.kind not in "OUT":
        raise InputError(f"this model takes real numbers, not {values.dtype}")
    numbers = np.empty(values.shape, order="F")
    for feature in range(values.shape[-1]):
        try:
            numbers[..., feature] = values[..., feature]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{_column(feature, fixed, names)} isn't numeric: {error}") from error
    return numbers
