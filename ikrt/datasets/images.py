"""Image files and arrays to the 8-bit grey pixels that the board sees."""

import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.atomic import StrPath
from ikrt.datasets.deep_pixels import deep_pixels, scientific_tiff
from ikrt.datasets.folders import natural_order, walk
from ikrt.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

Pixels = NDArray[np.uint8]
Size = tuple[int, int]  # width, height

MAX_PIXELS = 80_000_000
SUFFIXES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".pnm", ".bmp", ".tif", ".tiff", ".webp")

# These count as images too, so that they are refused by name and not passed over as stray files.
_UNREADABLE = (".avif", ".dng", ".exr", ".gif", ".hdr", ".heic", ".jp2")
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP")
_DECODER_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    TypeError,
    LookupError,
    struct.error,
    zlib.error,
)
_LUMA = (19595, 38470, 7471)  # ITU-R BT.601 in 16 fractional bits, as Pillow has it
_EXIF_ORIENTATION = 0x0112
_PLAIN_PGM = re.compile(rb"P5\s+(\d{1,4})\s+(\d{1,4})\s+255\s")
_SMALL_FILE = 1 << 15


def is_image(name: str) -> bool:
    """Whether a file's name promises an image."""
    return name.lower().endswith(SUFFIXES + _UNREADABLE)


def find_images(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """The given files, and the images at any depth in the given folders, in natural order."""
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            names = natural_order(filter(is_image, walk(path)))
            if not names:
                raise InputError(f"{path} holds no images ({' '.join(SUFFIXES)})")
            found += map(Path, names)
        elif path.exists():
            found.append(path)
        else:
            raise InputError(f"{path}: no such file or folder")
    return found


def read_image(path: StrPath) -> Pixels:
    """An image file as (height, width) grey pixels, turned upright as its EXIF tag says."""
    pixels = _read_small_pgm(path)
    if pixels is not None:
        return pixels
    return np.array(_decode(path, "L"))


def read_colour(path: StrPath) -> "Image":
    """The same picture as `read_image`, in RGB, to draw on."""
    return _decode(path, "RGB")


def image_size(path: StrPath) -> Size:
    """The size of what `read_image` returns, as a rule from the file's header alone."""
    pixels = _read_small_pgm(path)
    pixels = _read_scientific_tiff(path) if pixels is None else pixels
    if pixels is not None:
        return pixels.shape[1], pixels.shape[0]
    with _open(path) as image:
        # Pillow turns a TIFF by itself, and decodes a whole PNG in search of a late EXIF chunk.
        tagged = image.format != "TIFF" and "exif" in image.info
        sideways = tagged and image.getexif().get(_EXIF_ORIENTATION) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


def to_grey(array: ArrayLike) -> Pixels:
    """A grey, RGB or RGBA array as (height, width) uint8.

    Alpha is dropped. Any other type than uint8 is stretched linearly, its lowest value to 0 and
    its highest to 255, so nothing is clipped and a thermal frame keeps its contrast.
    """
    pixels = np.asarray(array)
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or not 1 <= channels <= 4 or pixels.dtype.kind not in "buif":
        raise InputError(
            "an image is an array of numbers of shape (height, width) or (height, width, 3 or 4),"
            f" not {pixels.dtype} of shape {pixels.shape}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    if channels >= 3 and pixels.dtype == np.uint8:
        luma = np.full(pixels.shape[:2], 1 << 15, np.uint32)
        for channel, weight in enumerate(_LUMA):
            luma += pixels[..., channel] * np.uint32(weight)
        return (luma >> 16).astype(np.uint8)
    if channels >= 3:
        pixels = pixels[..., :3] @ (np.array(_LUMA) / 65536)
    elif pixels.ndim == 3:
        pixels = pixels[..., 0]
    return pixels if pixels.dtype == np.uint8 else _stretch(pixels)


def resize(image: Pixels, size: Size) -> Pixels:
    """The image at (width, height): bilinear, and averaged where it shrinks."""
    if image.shape == (size[1], size[0]):
        return image
    from PIL import Image

    return np.array(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))


def _stretch(pixels: NDArray[np.generic]) -> Pixels:
    values = pixels.astype(np.float64)
    if not np.isfinite(values).all():
        raise InputError("the image holds NaN or infinite pixels")
    if values.size:
        values -= values.min()
        values *= 255 / (values.max() or 1)
    return np.rint(values).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is more than the limit of {MAX_PIXELS:,} pixels")


def _read_small_pgm(path: StrPath) -> Pixels | None:
    """Crop sets come as thousands of raw PGMs. This reads them faster than Pillow opens them."""
    if not os.fspath(path).endswith(".pgm"):
        return None
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
        content = file.read(_SMALL_FILE)
    header = _PLAIN_PGM.match(content)
    if header is None:
        return None
    width, height = int(header[1]), int(header[2])
    if not 0 < width * height <= len(content) - header.end():
        return None
    return np.ndarray((height, width), np.uint8, bytearray(content), header.end())


def _read_scientific_tiff(path: StrPath) -> Pixels | None:
    with _named_errors(path):
        samples = scientific_tiff(path, _check_size)
        return None if samples is None else to_grey(samples)


def _decode(path: StrPath, mode: str) -> "Image":
    from PIL import Image, ImageOps

    if (pixels := _read_scientific_tiff(path)) is not None:
        return Image.fromarray(pixels).convert(mode)
    with _open(path) as image:
        if (samples := deep_pixels(image, path)) is not None:
            return Image.fromarray(to_grey(samples)).convert(mode)
        ImageOps.exif_transpose(image, in_place=True)
        image.info.pop("transparency", None)
        return image.convert(mode)


@contextmanager
def _open(path: StrPath) -> Iterator["ImageFile"]:
    from PIL import Image

    with (
        _named_errors(path),
        Path(path).open("rb") as file,
        Image.open(file, formats=_FORMATS) as image,
    ):
        _check_size(*image.size)
        yield image


@contextmanager
def _named_errors(path: StrPath) -> Iterator[None]:
    from PIL import Image

    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path} is damaged, or not a PNG, JPEG, PGM, PPM, BMP, TIFF or WebP image"
        ) from error
    except _DECODER_ERRORS as error:
        if getattr(error, "filename", None):  # missing or forbidden, and it says so itself
            raise
        raise InputError(f"{path} is damaged: {error}") from error
