"""The multi-level oriented edge energy descriptor of Maji, Berg and Malik (2008), section 4.1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from ikrt.errors import InputError
from ikrt.features.cell_descriptor import Boxes, CellDescriptor, Floats
from ikrt.features.oriented_edges import ORIENTATIONS, _edge_energy, as_image, pool_edges


class EdgeEnergy(CellDescriptor):
    """Turns grey crops (n, height, width) into histograms of oriented edge energy.

    The energy is L1-normalised within square blocks and summed over the square cells of each level.
    The finest level has weight 1, and each coarser one a quarter of the next. Columns run by
    level, row, column and orientation.

    Args:
        cells: each level's cell side in pixels, coarsest first. The defaults give the paper's 1,360
            features for 64x128 crops, and ``cells=(18, 9, 3), block=18`` its 656 for 18x36.
        block: the side of the blocks, in pixels.
        margin: a border around the window in each crop, which only the filters see.
    """

    def __init__(self, cells: Sequence[int] = (64, 32, 16, 8), block: int = 16, margin: int = 0):
        self.cells = cells
        self.block = block
        self.margin = margin

    def windows(self, frame: ArrayLike) -> Floats:
        """The features (rows, columns, features) of every window of a frame, a finest cell apart.

        Row i, column j is the window whose top left corner lies j cells across and i cells down.
        """
        check_is_fitted(self)
        return self._pool(as_image(frame, "the frame")[None], margin=0)[0]

    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        height, width = height - 2 * self.margin, width - 2 * self.margin
        sides = np.array([self.block, *self.cells])
        if len(sides) < 2 or sides.dtype.kind != "i" or sides.min() < 1 or self.margin < 0:
            raise InputError("cells and block must be whole numbers above 0, and margin 0 or more")
        if (sides % sides[-1]).any():
            raise InputError(f"the block and all cells must be multiples of the last, {sides[-1]}")
        if min(height, width) < 1 or (height % sides).any() or (width % sides).any():
            raise InputError(
                f"a {width}x{height} window can't be tiled by cells of {tuple(self.cells)} "
                f"and blocks of {self.block} pixels"
            )
        y, x = np.mgrid[0 : height : sides[-1], 0 : width : sides[-1]].astype(np.intp)
        tiles = [y // side * (width // side) + x // side for side in sides]
        firsts = np.cumsum([0, *(tile.max() + 1 for tile in tiles[1:-1])], dtype=np.intp)
        self._blocks = tiles[0].astype(np.intp)
        self._targets = ORIENTATIONS * (np.stack(tiles[1:], axis=-1) + firsts).astype(np.intp)
        self._stride = int(sides[-1])
        boxes = [
            (self.margin + left, self.margin + top, side, side)
            for side in self.cells
            for top in range(0, height, side)
            for left in range(0, width, side)
        ]
        return np.array(boxes), ORIENTATIONS

    def _describe(self, crops: Floats) -> Floats:
        return self._pool(crops, self.margin)

    def _pool(self, images: Floats, margin: int) -> NDArray[np.float32]:
        """(n, rows, columns, features). The filters run once, whatever the number of windows."""
        edges = [np.arange(margin, side - margin + 1, self._stride) for side in images.shape[1:]]
        places = np.maximum([len(each) for each in edges] - np.array(self._blocks.shape), 0)
        out = np.zeros((len(images), *places, len(self.groups_)), np.float32)
        if out.size:
            weights = np.float32(0.25) ** np.arange(self._targets.shape[2], dtype=np.float32)
            cells = pool_edges(images, edges[0], edges[1])
            _edge_energy.pool_windows(cells, self._blocks, self._targets, weights[::-1].copy(), out)
        return out
