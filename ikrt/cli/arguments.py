"""Arguments and argument types that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError

from ikrt.amounts import parse_amount

DATA_HELP = (
    "a table (CSV, TSV, LIBSVM, .npy, .npz), a folder with a subfolder for each class, or"
    " annotated frames (VOC, COCO, YOLO, KITTI, bbGt, PASCAL 1.00)"
)
LABEL_HELP = "a table's label column, or the annotated class to detect"
SEARCH_OPTIONS = ("min_height", "max_height", "threshold")


def add_search_arguments(parser: ArgumentParser) -> None:
    """Add SEARCH_OPTIONS, which `Model.detect` takes."""
    add = parser.add_argument_group("a detector's search").add_argument
    add("--min-height", type=count, metavar="PIXELS", help="the smallest object to look for")
    add("--max-height", type=count, metavar="PIXELS", help="the largest")
    add("--threshold", type=float, metavar="MARGIN", help="lower finds more (default: the model's)")


def byte_count(text: str) -> int:
    """4096, 64K or 1.5M, in units of 1024."""
    return _amount(text, 1024, "4096 or 64K")


def count(text: str) -> int:
    """2000, 50k or 1.5M, in units of 1000."""
    number = _amount(text, 1000, "2 or 50k")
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


def _amount(text: str, thousand: int, examples: str) -> int:
    number = parse_amount(text, thousand)
    if number is None:
        raise ArgumentTypeError(f"expected a number such as {examples}, not {text!r}")
    return number
