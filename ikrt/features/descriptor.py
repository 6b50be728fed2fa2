"""The board's integer descriptor: which features to read from a window. The board's C reads them.

A feature is the sum of one channel over a rectangle of cells, less that over a second rectangle if
its shape has one, relative to the contrast in a third. docs/blob-format.md has the arithmetic.
"""

import struct
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.runtime.frames import image_code

MAGNITUDE = 0
ORIENTATIONS = range(1, 9)
GREY = 9
PATTERNS = range(10, 69)
FAMILIES = ("gradient", "grey", "lbp")

_NEIGHBOUR = [("dx", "i1"), ("dy", "i1"), ("width", "u1"), ("height", "u1"), ("factor", "<u2")]
SHAPE = np.dtype(
    [
        ("width", "u1"),
        ("height", "u1"),
        ("floor", "<u2"),
        ("minus", _NEIGHBOUR),
        ("norm", _NEIGHBOUR),
    ]
)
FEATURE = np.dtype([("channel", "u1"), ("shape", "u1"), ("x", "u1"), ("y", "u1")])
_CROPS_TOGETHER = 16
_HEADER = struct.Struct("<3H11B")


@dataclass(frozen=True)
class Grid:
    """How a window is divided. Gradient and grey sums are taken over cells, LBP over blocks."""

    width: int  # of the window, in pixels
    height: int
    left: int  # where the first cell starts
    top: int
    cell: int  # pixels along the side of a cell
    block: int  # cells along the side of a block
    columns: int  # blocks
    rows: int
    shift: int  # cell sums are divided by 2**shift, so that a rectangle's fits 16 bits
    zoom: int = 1  # 2: the window is enlarged first, and the grid counts the enlarged pixels


@dataclass(frozen=True, eq=False)
class Descriptor:
    grid: Grid
    shapes: NDArray[Any]  # of SHAPE
    features: NDArray[Any]  # of FEATURE

    def __len__(self) -> int:
        return len(self.features)

    @property
    def width(self) -> int:
        return self.grid.width

    @property
    def height(self) -> int:
        return self.grid.height

    @property
    def normalised(self) -> NDArray[np.bool_]:
        """For each feature, whether it reads the magnitude too."""
        return (self.shapes["norm"]["width"] > 0)[self.features["shape"]]

    @cached_property
    def planes(self) -> NDArray[np.uint8]:
        """The channels that are kept in memory, in increasing order."""
        used = np.bincount(self.features["channel"], minlength=1)
        used[MAGNITUDE] += self.normalised.any()
        return np.flatnonzero(used).astype(np.uint8)

    @property
    def channels(self) -> tuple[str, ...]:
        """The families of channels that are computed, and linked into firmware."""
        return tuple(FAMILIES[family] for family in sorted(set(family_of(self.planes))))

    @property
    def workspace_bytes(self) -> int:
        return image_code.describe_workspace_bytes(self._section)

    def transform(self, crops: ArrayLike) -> NDArray[np.uint8]:
        """(n, features) codes of (n, height, width) uint8 crops."""
        crops = np.ascontiguousarray(crops)
        if crops.dtype != np.uint8 or crops.shape[1:] != (self.height, self.width):
            raise InputError(
                f"expected uint8 crops of shape (n, {self.height}, {self.width}), "
                f"not {crops.dtype} of shape {crops.shape}"
            )
        codes = np.empty((len(crops), len(self)), np.uint8)
        workspaces = np.empty((_CROPS_TOGETHER, self.workspace_bytes // 2), np.uint16)
        image_code.describe(self._section, crops, workspaces, codes)
        return codes

    def take(self, columns: ArrayLike) -> "Descriptor":
        """Only these features, in this order, and the shapes that they use."""
        features = self.features[np.asarray(columns)]
        used, features["shape"] = np.unique(features["shape"], return_inverse=True)
        return replace(self, shapes=self.shapes[used], features=features)

    def largest_section(self, count: int) -> int:
        """The most bytes that any `count` of the features take in a blob."""
        shapes, planes = min(count, len(self.shapes)), min(count + 1, len(self.planes))
        return _HEADER.size + planes + shapes * SHAPE.itemsize + count * FEATURE.itemsize

    def to_bytes(self) -> bytes:
        return self._section

    @classmethod
    def from_bytes(cls, section: bytes) -> "Descriptor":
        """Read a section that the board's loader has accepted."""
        width, height, _, *grid, n_shapes, n_planes, _ = _HEADER.unpack_from(section)
        planes = np.frombuffer(section, np.uint8, n_planes, _HEADER.size)
        shapes = np.frombuffer(section, SHAPE, n_shapes, _HEADER.size + n_planes)
        features = np.frombuffer(
            section, FEATURE, -1, _HEADER.size + n_planes + shapes.nbytes
        ).copy()
        features["channel"] = planes[features["channel"]]
        return cls(Grid(width, height, *grid), shapes, features)

    @cached_property
    def _section(self) -> bytes:
        width, height, *grid = astuple(self.grid)
        counts = len(self.shapes), len(self.planes), int((self.planes <= GREY).sum())
        features = self.features.copy()
        features["channel"] = np.searchsorted(self.planes, features["channel"])
        header = _HEADER.pack(width, height, len(self), *grid, *counts)
        return header + self.planes.tobytes() + self.shapes.tobytes() + features.tobytes()


def family_of(channels: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Indices into FAMILIES."""
    return np.digitize(channels, [GREY, PATTERNS.start])
