"""The four kinds of data set. Those made of image files hold paths, and read on demand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.images import Pixels, Size, image_size, read_image, resize
from ikrt.errors import InputError
from ikrt.parallel import imap

MAX_CROP_BYTES = 8 << 30
_FILES_PER_TASK = 256


def no_labels(count: int) -> NDArray[np.str_]:
    """The `y` of samples that came without labels. No real label is empty."""
    return np.full(count, "")


def is_labelled(samples: "Table | Crops") -> bool:
    """Whether every sample has a label."""
    return samples.y.dtype.kind != "U" or bool((samples.y != "").all())


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, with a label each."""

    X: NDArray[Any]
    y: NDArray[Any]
    columns: tuple[str, ...] | None = None
    groups: NDArray[Any] | None = None
    sources: NDArray[np.intp] | None = None  # the index of the file that each row came from
    label: str | None = None  # the column that y came from
    left_out: tuple[str, ...] = ()  # columns that name rows and don't measure them

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Crops:
    """Small images with a label each, in file order."""

    images: Sequence[str] | Pixels  # file names, or (n, height, width) pixels
    y: NDArray[Any]
    sources: NDArray[np.intp]  # the index of the folder that each crop came from
    groups: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def names(self) -> Sequence[str]:
        """Each crop's file, or its index where there are no files."""
        if isinstance(self.images, np.ndarray):
            return [str(index) for index in range(len(self))]
        return self.images

    @cached_property
    def size(self) -> Size:
        """The commonest (width, height), among up to a thousand evenly spaced crops."""
        if isinstance(self.images, np.ndarray):
            return self.images.shape[2], self.images.shape[1]
        return Counter(map(image_size, self.images[:: len(self) // 1000 + 1])).most_common(1)[0][0]

    def read(self, size: Size | None = None) -> Pixels:
        """All crops as (n, height, width), resized where they aren't (width, height) already."""
        width, height = size or self.size
        if isinstance(self.images, np.ndarray) and (width, height) == self.size:
            return self.images
        if len(self) * width * height > MAX_CROP_BYTES:
            raise InputError(
                f"{len(self):,} crops of {width}x{height} are more than the limit of"
                f" {MAX_CROP_BYTES >> 30} GB: use fewer or smaller crops"
            )
        crops = np.empty((len(self), height, width), np.uint8)
        start = 0
        for batch in self.batches((width, height), _FILES_PER_TASK):
            crops[start : start + len(batch)] = batch
            start += len(batch)
        return crops

    def batches(self, size: Size | None = None, n: int = _FILES_PER_TASK) -> Iterator[Pixels]:
        """The same as `read`, n crops at a time."""
        return imap(partial(read_crops, size=size or self.size), self.parts(n), "reading images")

    def parts(self, n: int = _FILES_PER_TASK) -> list[Sequence[str] | Pixels]:
        """`images` in runs of n, for workers that call `read_crops` themselves."""
        return [self.images[start : start + n] for start in range(0, len(self), n)]


def read_crops(images: Sequence[str] | Pixels, size: Size) -> Pixels:
    """Files or pixels as (n, height, width) crops of the given (width, height)."""
    crops = np.empty((len(images), size[1], size[0]), np.uint8)
    for index, image in enumerate(images):
        crops[index] = resize(read_image(image) if isinstance(image, str) else image, size)
    return crops


@dataclass(frozen=True, eq=False)
class Frame:
    """An image file and the objects in it.

    A box is x, y, width, height in pixels, with the image's top left corner at 0, 0: the first
    pixel alone is 0, 0, 1, 1.
    """

    path: Path
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    labels: tuple[str, ...] = ()
    ignore: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))
    visible: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))  # fraction, or 1
    image_id: int | str | None = None  # as a COCO file gave it
    format: str = ""  # of the annotation, such as "bbGt"


class Frames(tuple[Frame, ...]):
    """Annotated frames, in file order."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Windows:
    """Crops centred on an object, and frames without any."""

    positives: list[Path]
    negatives: list[Path]
    test_positives: list[Path] = field(default_factory=list)
    test_negatives: list[Path] = field(default_factory=list)
    mirrored: bool = False  # whether the positives already include their mirror images
    object_size: Size | None = None  # the object inside a positive, where the data set fixes it
    classes: tuple[str, ...] = ("neg", "pos")  # as the folders spell them

    def as_crops(self) -> Crops:
        """The same files as two classes."""
        y = np.repeat(self.classes, [len(self.negatives), len(self.positives)])
        return Crops([*map(str, self.negatives + self.positives)], y, np.zeros(len(y), np.intp))


Dataset = Table | Crops | Frames | Windows
