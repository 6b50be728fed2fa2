"""Argument types that several commands share."""

import re
from argparse import ArgumentTypeError

DATA_HELP = (
    "a table (CSV, TSV, LIBSVM, .npy, .npz), a folder with a subfolder for each class, or"
    " annotated frames (VOC, COCO, YOLO, KITTI, bbGt, PASCAL 1.00)"
)


def byte_count(text: str) -> int:
    """4096, 64K or 1.5M, in units of 1024."""
    return _scaled(text.upper().removesuffix("B").removesuffix("I"), 1024, text, "4096 or 64K")


def count(text: str) -> int:
    """2000, 50k or 1.5M, in units of 1000."""
    number = _scaled(text.upper(), 1000, text, "2 or 50k")
    if number < 1:
        raise ArgumentTypeError(f"must be at least 1, not {text}")
    return number


def rate(text: str) -> float:
    """0.001, 1e-3 or 0.1%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def window(text: str) -> tuple[int, int]:
    """64x128, as (width, height)."""
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if match is None:
        raise ArgumentTypeError(f"expected width x height, such as 64x128, not {text!r}")
    return int(match[1]), int(match[2])


def _scaled(digits: str, unit: int, text: str, examples: str) -> int:
    match = re.fullmatch(r"(\d{1,18})|(\d{1,9}(?:\.\d+)?) ?([KMG])", digits)
    if match is None:
        raise ArgumentTypeError(f"expected a number such as {examples}, not {text!r}")
    return int(match[1]) if match[1] else int(float(match[2]) * unit ** " KMG".index(match[3]))
