"""Running a detector over image files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import write_file
from ikrt.datasets.images import read_colour, read_image
from ikrt.errors import InputError
from ikrt.parallel import imap
from ikrt.tables.model import Model

_COLOUR = (0, 255, 0)


@dataclass(frozen=True)
class Detections:
    """For each image, rows of x, y, width, height, score."""

    images: Sequence[Path]
    boxes: list[NDArray[np.float64]]

    def to_dict(self) -> dict[str, Any]:
        fields = ("x", "y", "width", "height", "score")
        return {
            "images": [
                {
                    "image": str(image),
                    "detections": [dict(zip(fields, row, strict=True)) for row in rows.tolist()],
                }
                for image, rows in zip(self.images, self.boxes, strict=True)
            ]
        }

    def summary(self) -> str:
        lines = []
        for image, rows in zip(self.images, self.boxes, strict=True):
            lines.append(f"{image}: {len(rows)} found")
            lines += [
                f"  x {x:5.0f}  y {y:5.0f}  width {w:4.0f}  height {h:4.0f}  score {score:6.2f}"
                for x, y, w, h, score in rows.tolist()
            ]
        return "\n".join(lines)


def detect_in_files(
    model: Model, images: Sequence[Path], drawings: Sequence[Path] = (), **search: Any
) -> Detections:
    """Detect in each file, passing `search` to `Model.detect`. `drawings` are files to write."""
    if model.fixed.scanner is None:
        raise InputError("this model is a classifier: `ikrt train --window WxH` makes a detector")
    work = partial(_detect, model, search, bool(drawings))
    boxes = []
    for index, (found, png) in enumerate(imap(work, [p.absolute() for p in images], "detecting")):
        boxes.append(found)
        if drawings:
            write_file(drawings[index], png)
    return Detections(images, boxes)


def _detect(
    model: Model, search: dict[str, Any], draw: bool, image: Path
) -> tuple[NDArray[np.float64], bytes]:
    boxes = model.detect(read_image(image), **search)
    return boxes, _drawn(image, boxes) if draw else b""


def _drawn(path: Path, boxes: NDArray[np.float64]) -> bytes:
    from PIL import ImageDraw

    picture = read_colour(path)
    pen = ImageDraw.Draw(picture)
    thickness = max(picture.size) // 800 + 1
    for x, y, width, height, score in boxes.tolist():
        pen.rectangle((x, y, x + width - 1, y + height - 1), outline=_COLOUR, width=thickness)
        size = 10 * thickness
        pen.text((x, max(y - size - 2, 0)), f"{score:.2f}", _COLOUR, font_size=size)
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1)
    return png.getvalue()
