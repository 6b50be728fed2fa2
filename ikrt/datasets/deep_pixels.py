"""The samples of image files with more than 8 bits, most of which Pillow would cut to 8."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import StrPath

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0


def deep_pixels(image: "ImageFile", path: StrPath) -> NDArray[Any] | None:
    """The upright samples of a file that Pillow has opened but not loaded, or None for 8 bits."""
    codec, _, offset, args = image.tile[0] if image.tile else ("", None, 0, "")
    packing = str(args[0] if isinstance(args, tuple) else args)
    if image.mode.startswith(("I", "F")):
        pixels = _upright(image)
        negative = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
        return -pixels.astype(np.float64) if negative else pixels
    if codec == "ppm" and image.mode == "RGB" and isinstance(args, tuple) and args[1] > 255:
        shape = image.height, image.width, 3
        return np.fromfile(path, ">u2", 3 * image.height * image.width, offset=offset).reshape(
            shape
        )
    if packing == "LA;16B":  # as four bytes: two of grey, then two of alpha
        quads = _upright(_repacked(image, "RGBA"))
        return quads[..., 0].astype(np.uint16) << 8 | quads[..., 1]
    if re.fullmatch(r"RGB[AX]?;16[BLN]", packing):
        from PIL import Image

        # Pillow keeps the high byte of each sample. Told the other byte order, it keeps the low.
        big_endian = packing[-1] == "B" or (packing[-1] == "N" and sys.byteorder == "big")
        with Path(path).open("rb") as file, Image.open(file) as again:
            low = _upright(_repacked(again, packing[:-1] + ("L" if big_endian else "B")))
        return _upright(image).astype(np.uint16) << 8 | low
    return None


def scientific_tiff(path: StrPath, check_size: Callable[[int, int], None]) -> NDArray[Any] | None:
    """A TIFF's first page if it is beyond Pillow: half or double floats, float colour, planes."""
    if not os.fspath(path).lower().endswith((".tif", ".tiff")):
        return None
    from tifffile import TiffFile, TiffFileError

    try:
        tiff = TiffFile(path)
    except TiffFileError:  # Pillow reads it by its content, or says what is wrong
        return None
    with tiff:
        page = tiff.pages.first
        floats = page.dtype is not None and page.dtype.kind == "f"
        odd_floats = floats and (page.bitspersample != 32 or page.samplesperpixel > 1)
        planes = page.axes == "SYX" and page.bitspersample > 8 and page.compression == 1
        if not (odd_floats or planes) or page.samplesperpixel > 4 or page.imagedepth > 1:
            return None
        check_size(page.imagewidth, page.imagelength)
        return np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray()


def _repacked(image: "ImageFile", packing: str) -> "ImageFile":
    image.tile = [
        tile._replace(args=(packing, *tile.args[1:]) if isinstance(tile.args, tuple) else packing)
        for tile in image.tile
    ]
    return image


def _upright(image: "ImageFile") -> NDArray[Any]:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)
