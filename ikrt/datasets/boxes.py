"""Annotation files that hold one image's boxes: VOC, PASCAL 1.00, bbGt, KITTI and YOLO.

Each reader turns its format's pixel origin into `Frame`'s, where 0, 0 is the image's corner.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from ikrt.datasets.images import image_size
from ikrt.datasets.labels import tidy
from ikrt.datasets.text import check_file_size, open_text
from ikrt.datasets.types import Frame
from ikrt.errors import InputError

MAX_ANNOTATION_BYTES = 16 << 20

# KITTI gives occlusion in words: none, partly, largely, unknown.
_KITTI_VISIBLE = {0: 1.0, 1: 0.75, 2: 0.25}
_BBGT_NUMBERS = {"0": 9, "1": 9, "2": 10, "3": 11}
_POINT = r"\(\s*(-?[\d.]+)\s*,\s*(-?[\d.]+)\s*\)"
_PASCAL_BOX = re.compile(
    rf'Bounding box for object \d+\s+"([^"]*)"[^:]*:\s*{_POINT}\s*-\s*{_POINT}'
)
_PASCAL_ORIGIN = re.compile(rf"Top left pixel co-ordinates\s*:\s*{_POINT}")
_PASCAL_SIZE = re.compile(r"Image size[^:\n]*:\s*(\d+)\s*x\s*(\d+)")
_NUMBER = r"[ \t]+[-+]?[\d.][\d.,eE+-]*"
_SIGNS = {
    "VOC": re.compile(r"<annotation[\s>]"),
    "PASCAL": re.compile(r"PASCAL Annotation Version|Bounding box for object"),
    "bbGt": re.compile(r"%\s*bbGt"),
    "KITTI": re.compile(rf"^[ \t]*[^\W\d][\w-]*(?:{_NUMBER}){{14,15}}[ \t]*$", re.M),
    "YOLO": re.compile(rf"^[ \t]*\d+(?:\.0*)?(?:{_NUMBER}){{4,}}[ \t]*$", re.M),
}
FORMATS = tuple(_SIGNS)


class Box(NamedTuple):
    """One object, in `Frame`'s coordinates."""

    label: str
    x: float
    y: float
    width: float
    height: float
    ignore: bool = False
    visible: float = 1.0


def format_of(path: Path) -> str | None:
    """Which of FORMATS a file's first lines are in, if any."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(4096)
    head = re.sub("[\0\ufffd]", "", head)  # so that UTF-16 is refused by name, not overlooked
    return next((name for name, sign in _SIGNS.items() if sign.search(head)), None)


def read_boxes(path: Path, format: str, image: Path, names: Sequence[str] | None = None) -> Frame:
    """An image's frame, from its annotation file. `names` are YOLO's class names."""
    check_file_size(path, MAX_ANNOTATION_BYTES)
    readers = {
        "VOC": partial(_voc, path, image),
        "PASCAL": partial(_pascal, path, image),
        "bbGt": partial(_bbgt, path),
        "KITTI": partial(_kitti, path),
        "YOLO": partial(_yolo, path, image, names),
    }
    return make_frame(image, readers[format](), path, format)


def make_frame(
    image: Path, boxes: Iterable[Box], source: Path, format: str, image_id: int | str | None = None
) -> Frame:
    """The frame that holds these boxes."""
    found = list(boxes)
    for box in found:
        if not all(map(math.isfinite, box[1:5])) or box.width < 0 or box.height < 0:
            raise InputError(
                f"{source}: a {box.label!r} in {image.name} is {box.width:g}x{box.height:g} pixels"
                f" at {box.x:g}, {box.y:g}"
            )
    return Frame(
        image,
        np.array([box[1:5] for box in found], np.float64).reshape(-1, 4),
        tuple(tidy(box.label) for box in found),
        # A box without area is a slip of the mouse, which nothing could match.
        np.array([box.ignore or not box.width * box.height for box in found], bool),
        np.array([box.visible for box in found], np.float64),
        image_id,
        format,
    )


def check_annotated_size(image: Path, width: float, height: float, source: Path) -> None:
    """Refuse boxes that were drawn before the image was resized or turned. 0 means unstated."""
    if width and height and (size := image_size(image)) != (width, height):
        raise InputError(
            f"{source} describes a {width:g}x{height:g} image, but {image} is {size[0]}x{size[1]}"
            " once upright: the boxes would be misplaced"
        )


def _voc(path: Path, image: Path) -> Iterator[Box]:
    """Corners are inclusive and count from 1. `difficult` objects are ignored."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{path} is not readable XML: {error}") from error

    def number(element: Element, tag: str, default: str = "") -> float:
        text = (element.findtext(tag) or "").strip() or default
        try:
            return float({"false": 0, "true": 1, "unspecified": 0}.get(text.lower(), text))
        except ValueError:
            raise InputError(f"{path}: <{tag}> should be a number, not {text!r}") from None

    width, height = (number(root, f"size/{side}", "0") for side in ("width", "height"))
    check_annotated_size(image, width, height, path)
    for item in root.iterfind("object"):
        name = (item.findtext("name") or "").strip()
        if not name:
            raise InputError(f"{path}: an <object> has no <name>")
        x0, y0, x1, y1 = (number(item, f"bndbox/{t}") for t in ("xmin", "ymin", "xmax", "ymax"))
        difficult = bool(number(item, "difficult", "0"))
        yield Box(name, x0 - 1, y0 - 1, x1 - x0 + 1, y1 - y0 + 1, difficult)


def _pascal(path: Path, image: Path) -> Iterator[Box]:
    """Corners are inclusive, and the file states their origin: 0 in INRIA, 1 in Penn-Fudan."""
    text = path.read_text("utf-8-sig", "replace")  # INRIA's own name is in Latin-1, and isn't used
    boxes = _PASCAL_BOX.findall(text)
    stated = re.search(r"Objects with ground truth\s*:\s*(\d+)", text)
    if stated is None and not boxes and text.strip():
        raise InputError(f"{path} is not a PASCAL 1.00 annotation in UTF-8")
    if len(boxes) != text.count("Bounding box for") or (stated and int(stated[1]) and not boxes):
        raise InputError(f"{path}: a bounding box is not (Xmin, Ymin) - (Xmax, Ymax)")
    if size := _PASCAL_SIZE.search(text):
        check_annotated_size(image, int(size[1]), int(size[2]), path)
    origin = _PASCAL_ORIGIN.search(text)
    left, top = _numbers(origin.groups(), str(path)) if origin else (1, 1)
    for name, *corners in boxes:
        x0, y0, x1, y1 = _numbers(corners, str(path))
        label = "person" if name.startswith("PASperson") else name.removeprefix("PAS")
        yield Box(label, x0 - left, y0 - top, x1 - x0 + 1, y1 - y0 + 1)


def _bbgt(path: Path) -> Iterator[Box]:
    """Positions count from 1, as MATLAB does. Visibility and angles are as in bbGt's loader."""
    count = _BBGT_NUMBERS["0"]
    for where, fields in _lines(path):
        if fields[0].startswith("%"):
            if version := re.search(r"bbGt version ?= ?([0-3])\b", " ".join(fields)):
                count = _BBGT_NUMBERS[version[1]]
            continue
        if len(fields) != 1 + count:
            raise InputError(f"{where}: a bbGt row is a label and {count} numbers")
        values = [*_numbers(fields[1:], where), 0, 0]
        (x, y, width, height), occluded, seen = values[:4], values[4], values[5:9]
        visible = 1.0
        if occluded and any(seen):
            visible = 0 if seen == values[:4] else seen[2] * seen[3] / max(width * height, 1)
        if angle := math.radians(values[10]):  # the upright box around the turned ellipse
            cos, sin = math.cos(angle), math.sin(angle)
            sides = math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
            x, y, width, height = x + (width - sides[0]) / 2, y + (height - sides[1]) / 2, *sides
        yield Box(fields[0], x - 1, y - 1, width, height, bool(values[9]), min(visible, 1))


def _kitti(path: Path) -> Iterator[Box]:
    """Edges count from 0. `DontCare` regions are ignored."""
    for where, fields in _lines(path):
        if len(fields) not in (15, 16):
            raise InputError(f"{where}: a KITTI row is a type and 14 numbers")
        truncated, occluded, _, left, top, right, bottom = _numbers(fields[1:8], where)
        ignore = fields[0].casefold() == "dontcare"
        visible = 1 if ignore else min(1 - truncated, _KITTI_VISIBLE.get(int(occluded), 0))
        yield Box(fields[0], left, top, right - left, bottom - top, ignore, visible)


def _yolo(path: Path, image: Path, names: Sequence[str] | None) -> Iterator[Box]:
    """A class index, then the centre and the size as fractions of the image."""
    columns, rows = image_size(image)
    for where, fields in _lines(path):
        if len(fields) != 5:
            raise InputError(f"{where}: a YOLO row is class, x, y, width, height")
        index, x, y, width, height = _numbers(fields, where)
        if not all(-0.5 <= value <= 1.5 for value in (x, y, width, height)):
            raise InputError(f"{where}: YOLO's values are fractions of the image, not pixels")
        if not index.is_integer() or index < 0 or (names and index >= len(names)):
            raise InputError(f"{where}: there is no class {fields[0]}")
        label = names[int(index)] if names else str(int(index))
        left, top = (x - width / 2) * columns, (y - height / 2) * rows
        yield Box(label, left, top, width * columns, height * rows)


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if (fields := line.split()) and not fields[0].startswith("#"):
                yield f"{path}, line {number}", fields


def _numbers(fields: Sequence[str], where: str) -> list[float]:
    # Cells are split at blanks and have no thousands, so a comma can only be a decimal mark.
    try:
        values = [float(field.replace(",", ".")) for field in fields]
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error
    if not all(map(math.isfinite, values)):
        raise InputError(f"{where}: a value is NaN or infinite")
    return values
