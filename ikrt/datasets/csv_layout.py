"""Finding the table in a CSV or TSV file: its delimiter, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ikrt.datasets.columns import LABEL_NAMES, Request, check_shape, position_name
from ikrt.datasets.labels import tidy
from ikrt.datasets.numbers import MISSING, decimal_marks
from ikrt.errors import InputError

# In order of preference: decimal commas can make a semicolon file look comma-separated.
_DELIMITERS = "\t;|, "
_CELLS_PER_COLUMN = 30
_AMOUNT = re.compile(r"(?<![\w^-])(?!1/)\d")  # 12 V and $5, but not m/s2 or 1/min


@dataclass(frozen=True)
class Layout:
    """Where a file's table lies."""

    delimiter: str
    skipped_rows: int  # titles, the header and units
    width: int  # cells in the longest row
    cells: list[int]  # each column's place in a row: empty margins are not columns
    names: list[str]
    has_header: bool


def split_rows(lines: Iterable[str], delimiter: str) -> Iterable[list[str]]:
    """Lines as lists of cells. A space stands for any run of blanks."""
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_layout(head: Sequence[str], request: Request) -> Layout:
    """The layout of a file that starts with these lines."""
    delimiter = _find_delimiter(head)
    rows = [[tidy(cell) for cell in row] for row in split_rows(head, delimiter)]
    width = max(map(len, rows))
    check_shape(0, width)
    filled = {number: row for number, row in enumerate(rows) if any(row)}
    usual = Counter(sum(map(bool, row)) for row in reversed(filled.values())).most_common(1)[0][0]

    # A title fills fewer cells than a row of the table. The header may lack one, above row numbers.
    def is_title(row: list[str]) -> bool:
        blanks = usual - sum(map(bool, row))
        remark = row[0].startswith("#") and len(row) < usual
        return remark or blanks > 1 or (blanks == 1 and (usual == 2 or len(row) < usual))

    first = next(number for number, row in filled.items() if not is_title(row))
    table = [row + [""] * (width - len(row)) for number, row in filled.items() if number >= first]
    top, body = table[0], table[1:]
    has_header = _is_header(top, body[-_CELLS_PER_COLUMN:], request)
    if not has_header and first != min(filled):
        # What looked like titles may be the header, or rows with gaps. Neither may go unseen.
        first = min(number for number, row in filled.items() if sum(map(bool, row)) > 1)
        top = filled[first] + [""] * (width - len(filled[first]))
        has_header = _is_header(top, table[-_CELLS_PER_COLUMN:], request)
    skipped = first + has_header
    numbers_below = [number for number in filled if number > first]
    if has_header and (below := [filled[number] for number in numbers_below]):
        if _has_row_names(filled[first], below):
            top = ["", *top[:-1]]
        elif _is_units(below[0], below[-1]):
            skipped = numbers_below[0] + 1

    cells = [k for k in range(width) if top[k] or 2 * sum(bool(r[k]) for r in body) > len(body)]
    names = [position_name(position) for position in range(len(cells))]
    if has_header:
        if top[0].startswith("# "):  # numpy.savetxt's header
            top[0] = top[0][2:]
        if not top[cells[-1]]:
            raise InputError(f"row {first + 1}, the header, names fewer columns than the rows hold")
        names = [top[cell] or name for cell, name in zip(cells, names, strict=True)]
        names[0] = top[cells[0]] or "Unnamed: 0"
    return Layout(delimiter, skipped, width, cells, names, has_header)


def find_decimal_mark(lines: Iterable[str], delimiter: str, cells: Sequence[int]) -> str:
    """The mark of the first number in these cells that can be read only one way."""
    comma = '"' if delimiter == "," else ","
    doubtful = None
    for row in split_rows((line for line in lines if "." in line or comma in line), delimiter):
        for cell in (row[k] for k in cells if k < len(row)):
            marks = decimal_marks(cell) if "." in cell or "," in cell else ""
            if len(marks) == 1:
                return marks
            if marks and delimiter == "," and "." in cell:
                return "."  # who separates cells with commas has a decimal point
            doubtful = doubtful or (marks and cell)
    if doubtful:
        raise InputError(
            f"{doubtful.strip()} could be a fraction or thousands, and no other number settles it:"
            " save the numbers without thousands separators, or with a fourth decimal"
        )
    return "."


def _find_delimiter(head: Sequence[str]) -> str:
    lines = [line for line in head if line.strip()]
    if not lines:
        raise InputError("the file is empty")
    if any("\0" in line for line in lines):
        raise InputError("not a table in UTF-8 text")

    def regular_rows(delimiter: str) -> int:
        try:
            rows = list(split_rows(lines, delimiter))
        except csv.Error:  # a whole wide row taken as one cell
            return 0
        # Spreadsheets leave out empty cells at the end of a row, so only filled ones count.
        widths = Counter(sum(bool(cell.strip()) for cell in row) for row in rows)
        return max((count for width, count in widths.items() if width > 1), default=0)

    regular = {delimiter: regular_rows(delimiter) for delimiter in _DELIMITERS}
    if not any(regular.values()):
        raise InputError("found one column only: a table needs features and a label")
    spaces = regular.pop(" ")
    if spaces > 3 * max(regular.values()):
        return " "
    return next(d for d, count in regular.items() if count >= 0.8 * max(regular.values()))


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """R's write.table numbers the rows, and leaves that column out of the header."""
    numbers = [row[0] for row in body if len(row) == len(header) + 1]
    return len(numbers) > 2 and numbers == [str(k + 1) for k in range(len(body))]


def _is_units(row: list[str], later: list[str]) -> bool:
    """Loggers put rpm and km/h below the header: words, and only where later rows have numbers."""
    pairs = [pair for pair in zip(row, later, strict=False) if pair[0].casefold() not in MISSING]
    return all(
        decimal_marks(value) and not (decimal_marks(unit) or _AMOUNT.search(unit))
        for unit, value in pairs
    )


def _is_header(top: list[str], body: list[list[str]], request: Request) -> bool:
    filled = [cell for cell in top if cell]
    given = request.label or (request.schema and request.schema.label) or ""
    label_names = {*LABEL_NAMES, given.casefold()} - {"y"}  # y may be a label itself, beside n
    if not any(map(decimal_marks, filled)):
        return True
    if len(filled) > 3 and filled[:-1] == [str(k) for k in range(len(filled) - 1)]:
        return True  # pandas numbers the columns that have no names
    for k, cell in enumerate(top):
        if cell.casefold() not in MISSING and not decimal_marks(cell):
            numbers = sum(bool(decimal_marks(row[k])) for row in body)
            if cell.casefold() in label_names or 2 * numbers > len(body):
                return True
    return False
