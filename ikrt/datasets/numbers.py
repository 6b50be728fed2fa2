"""Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5."""

import math
import re

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])

_SPACES = " '\u00a0\u202f\u2019"
_TRUTH = {"false": 0.0, "true": 1.0}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|\d*"
    return re.compile(rf"([+-]?)({whole})(?:[{decimal}](\d*))?(e[+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(cell: str, decimal: str) -> float:
    """The cell's value under the given decimal mark, or NaN. True and false are 1 and 0."""
    text = cell.strip().lower().replace("\u2212", "-")
    match = _PATTERNS[decimal].fullmatch(text)
    if match is None or not (match[2] or match[3]):
        return _TRUTH.get(text, math.nan)
    sign, whole, fraction, exponent = match.groups("")
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")


def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number: none, one, or both as for 1,234."""
    return "".join(mark for mark in _PATTERNS if not math.isnan(parse_number(cell, mark)))
