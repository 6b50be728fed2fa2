"""Tables and crops from arrays: in memory, or in .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.columns import (
    LABEL_NAMES,
    Request,
    assign_roles,
    check_shape,
    make_table,
    position_name,
    select,
)
from ikrt.datasets.images import to_grey
from ikrt.datasets.labels import listed
from ikrt.datasets.types import MAX_CROP_BYTES, Crops, Table, no_labels
from ikrt.errors import InputError

_SAMPLE_NAMES = ("x", "data", "features", "images", "arr_0")
_COLUMN_NAMES = ("columns", "feature_names")


def from_arrays(
    X: Any, y: Any, request: Request, groups: Any = None, names: Sequence[str] | None = None
) -> Table | Crops:
    """Rows or images X with labels y. Every column of X is a feature, but the group."""
    if hasattr(X, "columns"):
        if request.group is not None:
            if request.group not in X.columns:
                raise InputError(f"no group column {request.group!r} in {listed(X.columns)}")
            groups, X = X[request.group], X.drop(columns=request.group)
        names = list(X.columns) if all(isinstance(name, str) for name in X.columns) else None
    elif request.group is not None and groups is None:
        raise InputError("arrays have no named columns: give the group of each row as an array")
    if hasattr(X, "toarray"):
        check_shape(*X.shape)
        X = X.toarray()
    try:
        X = np.asarray(X)
    except ValueError as error:
        raise InputError("the rows or images of X differ in size") from error
    if not 2 <= X.ndim <= 4 or not X.size:
        raise InputError(f"X must be (rows, columns) or (images, height, width), not {X.shape}")
    y = no_labels(len(X)) if y is None else _labels(y, len(X), "label")
    groups = None if groups is None else _labels(groups, len(X), "group")
    if X.ndim > 2:
        grey = X.ndim == 3 and X.dtype == np.uint8
        pixels = X if grey else np.stack([to_grey(image) for image in X])
        return Crops(pixels, y, np.zeros(len(y), np.intp), groups)
    if names is not None:
        if len(names) != X.shape[1]:
            raise InputError(f"{len(names)} column names for {X.shape[1]} columns")
        X = select(X, names, request.schema)
        names = (request.schema and request.schema.names) or names
    return Table(_features(X, names), y, tuple(names) if names else None, groups)


def from_columns(table: Any, request: Request) -> Table | Crops:
    """A DataFrame, a structured array or a matrix, with the labels in one of its columns."""
    header = list(table.columns) if hasattr(table, "columns") else table.dtype.names
    if header is None and table.ndim != 2:
        return from_arrays(table, None, request)
    if not len(table):
        raise InputError("the table has no rows")
    names = [*map(str, header)] if header else [*map(position_name, range(table.shape[1]))]
    roles = assign_roles(names, bool(header), request)

    def column(position: int) -> NDArray[Any]:
        return np.asarray(table[header[position]] if header else table[:, position])

    check_shape(len(table), len(roles.features))
    X = np.column_stack([*map(column, roles.features)]) if header else table[:, roles.features]
    X = _features(X, [names[position] for position in roles.features])
    y = no_labels(len(X)) if roles.label is None else _labels(column(roles.label), len(X), "label")
    groups = None if roles.group is None else _labels(column(roles.group), len(X), "group")
    return make_table(X, y, groups, roles, request)


def read_npy(path: Path) -> NDArray[Any]:
    """An .npy file's array, mapped so that its size can be checked before it is read."""
    with _numpy_errors():
        return np.lib.format.open_memmap(path, mode="r")


def read_npz(path: Path, request: Request) -> Table | Crops:
    """An .npz file with the arrays X and y, and perhaps `feature_names` and the groups."""
    with _numpy_errors(), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_CROP_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_CROP_BYTES >> 30} GB")
    with _numpy_errors(), np.load(path, allow_pickle=False) as file:
        if len(file) == 1:
            return from_columns(file[file.files[0]], request)
        labels = [request.label] if request.label else [*LABEL_NAMES, "arr_1"]
        X, y = file[_key(file, _SAMPLE_NAMES)], file[_key(file, labels)]
        groups = file[_key(file, [request.group])] if request.group else None
        names = next(([*map(str, file[key])] for key in _COLUMN_NAMES if key in file), None)
    return from_arrays(X, y, request, groups, names)


def _key(keys: Collection[str], wanted: Sequence[str]) -> str:
    for name in wanted:
        for key in keys:
            if key.casefold() == name.casefold():
                return key
    raise InputError(f"no array is named {' or '.join(wanted)}: it holds {listed(keys)}")


@contextmanager
def _numpy_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise InputError(
                "it holds Python objects, which could run code: save text with astype(str)"
            ) from error
        raise InputError(f"damaged, or not a NumPy file: {error}") from error


def _features(X: NDArray[Any], names: Sequence[str] | None) -> NDArray[Any]:
    check_shape(*X.shape)

    def name(column: int) -> str:
        return f"column {names[column]!r}" if names else f"column {column}"

    if X.dtype.kind not in "buif":
        if X.dtype.kind not in "OUS":
            raise InputError(f"features must be real numbers, not {X.dtype}")
        numbers = np.empty(X.shape)
        for column in range(X.shape[1]):
            try:
                numbers[:, column] = X[:, column]
            except (TypeError, ValueError) as error:
                raise InputError(f"{name(column)} holds more than numbers: {error}") from error
        X = numbers
    if X.dtype.kind == "f" and not np.isfinite([X.min(), X.max()]).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        raise InputError(f"row {row} (from 0), {name(column)}: the value is {X[row, column]}")
    return np.asarray(X)


def _labels(values: Any, count: int, role: str) -> NDArray[Any]:
    y = np.asarray(values)
    if y.shape not in ((count,), (count, 1)):
        raise InputError(f"{count} samples need {count} {role}s, not an array of shape {y.shape}")
    y = y.reshape(count)
    if y.dtype.kind in "Of":
        from pandas import isna

        if isna(y).any():
            raise InputError(f"row {isna(y).argmax()} (from 0): the {role} is missing")
    if y.dtype.kind == "O":
        y = np.array(y.tolist())
    return y.astype(str) if y.dtype.kind in "OS" else y
