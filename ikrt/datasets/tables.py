"""Table files of any format, alone or several as one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.arrays import from_arrays, from_columns, read_npy, read_npz
from ikrt.datasets.columns import Request, Schema, check_shape
from ikrt.datasets.labels import parse_labels
from ikrt.datasets.libsvm import is_libsvm, read_libsvm
from ikrt.datasets.text import open_text
from ikrt.datasets.types import Crops, Table
from ikrt.errors import InputError

_LONGEST_LINE = 1 << 22
_NOT_TABLES = {
    (".xlsx", ".xls", ".ods"): 'this is a workbook: save the sheet as "CSV UTF-8"',
    (".zip", ".gz", ".bz2", ".xz", ".tar"): "this is an archive: unpack it",
    (".xml", ".yaml", ".yml"): "give the folder of the annotations, such as labels/train",
}


def read_tables(paths: Sequence[Path], request: Request) -> Table | Crops:
    """The files' rows, one after another. Later files are matched to the first one's columns."""
    if len(paths) == 2 and all(path.suffix.lower() == ".npy" for path in paths):
        X, y = sorted(map(read_npy, paths), key=np.size, reverse=True)
        if y.dtype.names is None and y.size == len(y):
            return from_arrays(X, y, request)
    parts = [_read(paths[0], request)]
    first = parts[0]
    if isinstance(first, Table) and request.schema is None:
        request = replace(request, schema=Schema(first.X.shape[1], first.columns, first.label))
    parts += [_read(path, request) for path in paths[1:]]

    y = _joined([part.y for part in parts])
    groups = None if request.group is None else _joined([part.groups for part in parts])
    sources = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tables = [part.X for part in parts if isinstance(part, Table)]
    if isinstance(first, Table) and len(tables) == len(parts):
        check_shape(len(y), first.X.shape[1])
        X = np.concatenate(tables) if len(tables) > 1 else first.X
        return replace(first, X=X, y=y, groups=groups, sources=sources)
    if isinstance(first, Table) or tables:
        raise InputError("some of the files hold rows and some hold images")
    crops = [part.read(first.size) for part in parts if isinstance(part, Crops)]
    return Crops(np.concatenate(crops), y, sources, groups)


def _read(path: Path, request: Request) -> Table | Crops:
    try:
        data = _read_format(path, request)
        if request.schema and isinstance(data, Table) and data.X.shape[1] != request.schema.count:
            raise InputError(f"{data.X.shape[1]} features, where {request.schema.count} are needed")
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from error
    return data


def _read_format(path: Path, request: Request) -> Table | Crops:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return from_columns(read_npy(path), request)
    if suffix == ".npz":
        return read_npz(path, request)
    for suffixes, advice in _NOT_TABLES.items():
        if suffix in suffixes:
            raise InputError(advice)
    with open_text(path) as file:
        head = [file.readline(_LONGEST_LINE) for _ in range(20)]
        if _LONGEST_LINE in map(len, head):
            raise InputError(f"a line is longer than the limit of {_LONGEST_LINE:,} characters")
        file.seek(0)
        if is_libsvm(head):
            return read_libsvm(file, request)
        from ikrt.datasets.csv_table import read_csv  # pandas takes a while to import

        return read_csv(file, request)


def _joined(labels: list[Any]) -> NDArray[Any]:
    return parse_labels(np.concatenate([part.astype(str) for part in labels]))
