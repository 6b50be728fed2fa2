"""The five descriptors of Suard, Rakotomamonjy and Bensrhair (2007), as scikit-learn transformers.

Each maps grey crops (n, height, width) to float32 rows. After `fit`, `groups_` gives the cell of
every column, ready for `MKLClassifier(groups=...)`, and `cells_` gives every cell's box.
"""

from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.features.cell_descriptor import Boxes, CellDescriptor, Floats

# The paper's parameter sets: the cell's side in pixels and the block's in cells.
HOG_SETS = {"A": (8, 1), "B": (8, 2), "C": (16, 1), "D": (16, 2), "E": (32, 1), "F": (32, 2)}
# Nine parts of an upright person, as x, y, w, h in sixteenths of the crop: head, shoulders, waist,
# left and right arm, left and right leg, then the upper and the lower body.
BODY_REGIONS = (
    (6, 1, 4, 4),
    (4, 3, 8, 4),
    (4, 6, 8, 4),
    (3, 4, 4, 6),
    (9, 4, 4, 6),
    (4, 9, 4, 6),
    (8, 9, 4, 6),
    (4, 2, 8, 6),
    (4, 8, 8, 6),
)
_FLAT = 1e-5  # keeps a histogram without gradients at zero when it is normalised


class Pixels(CellDescriptor):
    """The grey levels as they are. A cell is one pixel."""

    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        return _grid(height, width, 1, 1).reshape(-1, 4), 1

    def _describe(self, crops: Floats) -> Floats:
        return crops


class GradientNorm(Pixels):
    """The length of the [-1 0 1] gradient at every pixel."""

    def _describe(self, crops: Floats) -> Floats:
        return _lengths(*_gradients(crops))


class HaarWavelets(CellDescriptor):
    """Vertical, horizontal and diagonal Haar coefficients of squares of 2**scale pixels.

    Squares lie a quarter of their side apart. The coefficients are orthonormal and keep their
    sign, as in the paper. `signed=False` gives their sizes, as in Papageorgiou and Poggio's.
    """

    def __init__(self, scale: int = 4, signed: bool = True) -> None:
        self.scale = scale
        self.signed = signed

    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        _check_whole("scale", self.scale, 2, 16)
        return _grid(height, width, 2**self.scale, 2**self.scale // 4).reshape(-1, 4), 3

    def _describe(self, crops: Floats) -> Floats:
        side = 2**self.scale
        tiles = _tile_sums(crops, side // 4)
        tiles = tiles[:, :-1] + tiles[:, 1:]
        quarters = (tiles[:, :, :-1] + tiles[:, :, 1:]) / side
        a, b = quarters[:, :-2, :-2], quarters[:, :-2, 2:]
        c, d = quarters[:, 2:, :-2], quarters[:, 2:, 2:]
        coefficients = np.stack([a - b + c - d, a + b - c - d, a - b - c + d], axis=-1)
        return coefficients if self.signed else np.abs(coefficients)


class HogShashua(CellDescriptor):
    """Orientation histograms of the four quarters of each of the `BODY_REGIONS`.

    A cell is a quarter. The four histograms of a region are scaled to unit length together.
    """

    def __init__(self, bins: int = 8) -> None:
        self.bins = bins

    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        _check_whole("bins", self.bins, 1, 180)
        _check_size(height, width, 16)
        left, top, right, bottom = _body_quarters().T
        ys, xs = _sixteenths(height), _sixteenths(width)
        boxes = [xs[left], ys[top], xs[right] - xs[left], ys[bottom] - ys[top]]
        return np.column_stack(boxes), self.bins

    def _describe(self, crops: Floats) -> NDArray[np.float64]:
        n, height, width = crops.shape
        ys, xs = _sixteenths(height), _sixteenths(width)
        tiles = _histograms(crops, ys, xs, self.bins).reshape(n, 16 * 16, self.bins)
        left, top, right, bottom = _body_quarters().T[:, :, None]
        row, column = np.divmod(np.arange(16 * 16), 16)
        inside = (left <= column) & (column < right) & (top <= row) & (row < bottom)
        return _unit_length((inside.astype(float) @ tiles).reshape(n, len(BODY_REGIONS), -1))


class HogDalal(CellDescriptor):
    """Orientation histograms of square cells, scaled to unit length in blocks a cell apart.

    A cell appears once for each block that holds it. The defaults are the paper's set B.
    """

    def __init__(self, cell: int = 8, block: int = 2, bins: int = 4) -> None:
        self.cell = cell
        self.block = block
        self.bins = bins

    @classmethod
    def parameter_set(cls, name: str) -> Self:
        """The paper's set "A" to "F"."""
        if name not in HOG_SETS:
            raise InputError(f"unknown parameter set {name!r}: choose from {', '.join(HOG_SETS)}")
        return cls(*HOG_SETS[name])

    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        _check_whole("cell", self.cell, 1, 4096)
        _check_whole("block", self.block, 1, 16)
        _check_whole("bins", self.bins, 1, 180)
        _check_size(height, width, self.cell * self.block)
        return self._blocks(_grid(height, width, self.cell, self.cell)).reshape(-1, 4), self.bins

    def _describe(self, crops: Floats) -> NDArray[np.float64]:
        ys, xs = (np.arange(0, length + 1, self.cell) for length in crops.shape[1:])
        blocks = self._blocks(_histograms(crops, ys, xs, self.bins))
        return _unit_length(blocks.reshape(len(crops), -1, self.block**2 * self.bins))

    def _blocks(self, cells: np.ndarray) -> np.ndarray:
        """(..., rows, columns, k) to (..., block rows, block columns, block, block, k)."""
        return np.moveaxis(sliding_window_view(cells, (self.block,) * 2, axis=(-3, -2)), -3, -1)


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def _check_size(height: int, width: int, side: int) -> None:
    if min(height, width) < side:
        raise InputError(f"the crops are {width}x{height}, but must be at least {side}x{side}")


def _grid(height: int, width: int, side: int, stride: int) -> Boxes:
    """(rows, columns, 4) boxes of all the squares that fit."""
    _check_size(height, width, side)
    y, x = np.mgrid[0 : height - side + 1 : stride, 0 : width - side + 1 : stride]
    return np.stack([x, y, np.full_like(x, side), np.full_like(x, side)], axis=-1)


def _sixteenths(length: int) -> NDArray[np.intp]:
    return np.arange(17) * length // 16


def _body_quarters() -> Boxes:
    """(36, 4) left, top, right and bottom edges, in sixteenths."""
    return np.array(
        [
            (left, top, left + w // 2, top + h // 2)
            for x, y, w, h in BODY_REGIONS
            for top in (y, y + h // 2)
            for left in (x, x + w // 2)
        ]
    )


def _gradients(crops: Floats) -> tuple[Floats, Floats]:
    """Central differences along x and y; zero where a neighbour would lie outside the crop."""
    # Differences over the flat batch are one long vector loop. Those that wrap are zeroed after.
    flat, width = crops.ravel(), crops.shape[2]
    dx, dy = np.empty((2, *crops.shape), np.float32)
    np.subtract(flat[2:], flat[:-2], out=dx.ravel()[1:-1])
    np.subtract(flat[2 * width :], flat[: -2 * width], out=dy.ravel()[width:-width])
    dx[:, :, 0] = dx[:, :, -1] = dy[:, 0] = dy[:, -1] = 0
    return dx, dy


def _lengths(dx: Floats, dy: Floats) -> Floats:
    return np.sqrt(dx * dx + dy * dy)  # several times as fast as np.hypot


def _orientation_bins(dx: Floats, dy: Floats, bins: int) -> NDArray[np.uint8]:
    """Which of `bins` equal parts of [0, 180) degrees holds each gradient."""
    # The cotangent falls as the angle rises, so a bin is a count of edges passed, with no arctan.
    # The edges are rounded so that those at 45, 90 and 135 degrees are exact.
    edges = np.round(1 / np.tan(np.pi * np.arange(1, bins) / bins), 12).astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        cotangents = dx / dy
    passed = np.zeros(dx.shape, np.uint8)
    for edge in edges:
        passed += (cotangents <= edge).view(np.uint8)
    return passed * (dy != 0)


def _histograms(crops: Floats, ys: np.ndarray, xs: np.ndarray, bins: int) -> np.ndarray:
    """(n, rows, columns, bins) gradient lengths, summed by orientation between these edges."""
    dx, dy = (d[:, : ys[-1], : xs[-1]] for d in _gradients(crops))
    n, rows, columns = len(crops), len(ys) - 1, len(xs) - 1
    row = np.repeat(np.arange(n * rows).reshape(n, rows), np.diff(ys), axis=1)
    slots = (row * (columns * bins))[:, :, None] + np.repeat(np.arange(columns) * bins, np.diff(xs))
    slots += _orientation_bins(dx, dy, bins)
    sums = np.bincount(slots.ravel(), _lengths(dx, dy).ravel(), n * rows * columns * bins)
    return sums.reshape(n, rows, columns, bins)


def _tile_sums(crops: Floats, side: int) -> Floats:
    n, rows, columns = len(crops), crops.shape[1] // side, crops.shape[2] // side
    strips = crops[:, : rows * side, : columns * side].reshape(n, rows, side, -1).sum(axis=2)
    return np.einsum("nrcs->nrc", strips.reshape(n, rows, columns, side))


def _unit_length(blocks: NDArray[np.float64]) -> NDArray[np.float64]:
    return blocks / np.sqrt(np.einsum("nbk,nbk->nb", blocks, blocks) + _FLAT**2)[:, :, None]
