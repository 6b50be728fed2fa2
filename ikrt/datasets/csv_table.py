"""CSV and TSV tables, as spreadsheets save them. Messages count rows as a spreadsheet does."""

import csv
import re
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ikrt.datasets.columns import Request, Roles, assign_roles, check_shape, make_table
from ikrt.datasets.csv_layout import Layout, find_decimal_mark, find_layout, split_rows
from ikrt.datasets.numbers import MISSING, decimal_marks, parse_number
from ikrt.datasets.types import Table, no_labels
from ikrt.errors import InputError
from ikrt.progress import track

_HEAD_LINES = 100
_HEAD_CHARACTERS = 1 << 16
_CELLS_PER_CHUNK = 1 << 21


def read_csv(file: TextIO, request: Request) -> Table:
    """The table in an open file, with its labels still as text."""
    try:
        layout = find_layout(_head(file), request)
        roles = assign_roles(layout.names, layout.has_header, request)
        features = [layout.cells[position] for position in roles.features]
        decimal = find_decimal_mark(_rewind(file, layout), layout.delimiter, features)
        X, y, groups = _read_rows(_rewind(file, layout), layout, roles, decimal)
    except (csv.Error, pd.errors.ParserError) as error:
        if long_row := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(int(long_row[1]) + layout.skipped_rows) from error
        raise InputError("a quote is never closed, or this is not a table") from error
    return make_table(X, y, groups, roles, request)


def _head(file: TextIO) -> list[str]:
    """Lines enough to get past the titles: fewer of them where they are long."""
    lines = file.readlines(_HEAD_CHARACTERS)
    return [*lines, *islice(file, 8)][:_HEAD_LINES]


def _rewind(file: TextIO, layout: Layout) -> TextIO:
    """The file, at the table's first row of values."""
    file.seek(0)
    for _ in islice(split_rows(iter(file.readline, ""), layout.delimiter), layout.skipped_rows):
        pass
    return file


def _read_rows(
    file: TextIO, layout: Layout, roles: Roles, decimal: str
) -> tuple[NDArray[np.float64], NDArray[np.str_], NDArray[np.str_] | None]:
    texts = [position for position in (roles.label, roles.group) if position is not None]
    chunks = pd.read_csv(
        file,
        sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
        decimal=decimal,
        header=None,
        names=range(layout.width),
        dtype={layout.cells[position]: object for position in texts},
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=_CELLS_PER_CHUNK // layout.width + 1,
    )
    margins = sorted(set(range(layout.width)) - set(layout.cells))
    features = [layout.cells[position] for position in roles.features]
    names = [layout.names[position] for position in roles.features]
    blocks, words, count = [], [], 0
    for chunk in track(chunks, "reading rows"):
        chunk.index += layout.skipped_rows + 1
        chunk = _without_blank_rows(chunk, features[0])
        count += len(chunk)
        check_shape(count, len(roles.features))
        stray = chunk[margins].notna().any(axis=1)
        if stray.any():
            raise _too_long(stray.idxmax())
        blocks.append(_numbers(chunk[features], names, decimal))
        words.append(chunk[[layout.cells[position] for position in texts]])
    if not count:
        raise InputError("there are no rows below the header")
    joined = pd.concat(words)
    found = {k: _words(joined[layout.cells[k]], layout.names[k]) for k in texts}
    y = no_labels(count) if roles.label is None else found[roles.label]
    return np.concatenate(blocks), y, None if roles.group is None else found[roles.group]


def _without_blank_rows(chunk: pd.DataFrame, feature: int) -> pd.DataFrame:
    def is_blank(cell: Any) -> bool:
        return pd.isna(cell) or not str(cell).strip()

    first = chunk[feature]
    suspects = chunk[first.isna() if first.dtype.kind in "fiub" else first.map(is_blank)]
    if suspects.empty:
        return chunk
    return chunk.drop(suspects.index[suspects.map(is_blank).all(axis=1)])


def _numbers(cells: pd.DataFrame, names: list[str], decimal: str) -> NDArray[np.float64]:
    texts = [place for place, dtype in cells.dtypes.items() if dtype.kind not in "fiub"]
    parsed = cells.copy(deep=False) if texts else cells
    for place in texts:
        codes, spellings = pd.factorize(cells[place], use_na_sentinel=False)
        parsed[place] = np.array([parse_number(str(cell), decimal) for cell in spellings])[codes]
    X = np.ascontiguousarray(parsed.to_numpy(np.float64))
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        cell = cells.iat[row, column]
        raise InputError(
            f"row {cells.index[row]}, column {names[column]!r}: {_fault(cell, decimal)}"
        )
    return X


def _fault(cell: Any, decimal: str) -> str:
    text = str(cell).strip()
    if text.lower() in MISSING:
        return "the value is missing: fill it in, or remove the row"
    if isinstance(cell, float):
        return "the value is infinite"
    if decimal_marks(text):
        return f"{text!r} doesn't have the decimal mark {decimal!r} of the numbers before it"
    return f"{text[:40]!r} is not a number: correct it, encode the column, or give it as --label"


def _words(column: pd.Series, title: str) -> NDArray[np.str_]:
    """A label or group column. NA is a name like any other, except among numbers."""
    codes, spellings = pd.factorize(column.fillna(""))
    names = [spelling.strip() for spelling in spellings]
    numeric = all(name.lower() in MISSING or decimal_marks(name) for name in names)
    numeric = numeric and any(name[-1:].isdigit() for name in names)
    for code, name in enumerate(names):
        if not name or (numeric and name.lower() in MISSING):
            row = column.index[np.argmax(codes == code)]
            raise InputError(f"row {row}, column {title!r}: the value is missing")
    return np.array(names)[codes]


def _too_long(row: int) -> InputError:
    return InputError(
        f"row {row} has a value outside the table's columns: is a delimiter unquoted?"
    )
