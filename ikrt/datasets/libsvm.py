"""Tables in LIBSVM's sparse text format. A column's name is its index in the file."""

import io
import re
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np

from ikrt.datasets.columns import Request, check_shape
from ikrt.datasets.types import Table
from ikrt.errors import InputError

_ROW = re.compile(r"\s*[+-]?\d[\d.,e+]*\s+(qid|\d+):[^\s:;]+(\s+\d+:|\s*#|\s*$)")
_CHUNK_CHARACTERS = 1 << 22


def is_libsvm(lines: Sequence[str]) -> bool:
    """Whether a file that starts with these lines holds `label index:value ...` rows."""
    return any(map(_ROW.match, lines))


def read_libsvm(file: TextIO, request: Request) -> Table:
    """The table in an open file. Its `qid` fields are the groups, on request."""
    parts: list[Any] = []
    line = 1
    while lines := file.readlines(_CHUNK_CHARACTERS):
        parts.append(_parse(lines, line))
        line += len(lines)
    y = np.concatenate([labels for _, labels, _ in parts])
    queries = np.concatenate([queries for _, _, queries in parts])
    if request.group is not None and (request.group != "qid" or len(queries) != len(y)):
        raise InputError("a LIBSVM file can be grouped only by qid, given in every row")

    # Zeros are left out, so a file shows neither how many columns there are nor if they start at 0.
    schema = request.schema
    end = max(rows.shape[1] for rows, _, _ in parts)
    first = 0 if any((rows.indices == 0).any() for rows, _, _ in parts) else 1
    if schema and schema.names and all(name.isdecimal() for name in schema.names):
        indices: Sequence[int] = [int(name) for name in schema.names]
        if first < min(indices):
            raise InputError("the indices start at 0, but the model's start at 1")
    else:
        indices = range(first, max(end, first + schema.count) if schema else end)
    check_shape(len(y), len(indices))
    X = np.empty((len(y), len(indices)))
    start = 0
    for rows, labels, _ in parts:
        rows.resize(len(labels), max(end, max(indices) + 1))
        X[start : start + len(labels)] = rows[:, list(indices)].toarray()
        start += len(labels)
    return Table(X, y, tuple(map(str, indices)), queries if request.group else None)


def _parse(lines: list[str], first_line: int) -> Any:
    from sklearn.datasets import load_svmlight_file

    text = io.BytesIO("".join(lines).encode())
    try:
        rows, labels, queries = load_svmlight_file(text, zero_based=True, query_id=True)
        if not (np.isfinite(rows.data).all() and np.isfinite(labels).all()):
            raise ValueError("a value is NaN or infinite")
    except (ValueError, OverflowError) as error:
        if len(lines) > 1:  # the parser doesn't say where: bisect
            half = len(lines) // 2
            _parse(lines[:half], first_line)
            _parse(lines[half:], first_line + half)
        raise InputError(f"line {first_line} is not `label index:value ...`: {error}") from None
    return rows, labels, queries
