"""Sizes and counts as people write them: 4096, 0x1000, 64K, 64 KiB or 1.5M."""

import re
from fractions import Fraction

_SCALED = re.compile(r"(\d{1,18}(?:\.\d{1,18})?) *(?:([KMG])I?)?B?")
_HEXADECIMAL = re.compile(r"0X[\dA-F]{1,16}")


def parse_amount(amount: object, thousand: int) -> int | None:
    """The whole number meant, or None. K, M and G are powers of `thousand`: 1,000 or 1,024."""
    text = str(amount).strip().upper()
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    match = _SCALED.fullmatch(text)
    if match is None:
        return None
    number = Fraction(match[1])
    if match[2]:
        return int(number * thousand ** " KMG".index(match[2]))
    return int(number) if number.denominator == 1 else None
