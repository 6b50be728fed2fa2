"""The "weak features" of Lazebnik, Schmid and Ponce's spatial pyramid, as Maji et al. use them."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from ikrt.errors import InputError
from ikrt.features.oriented_edges import ORIENTATIONS, as_image, pool_edges
from ikrt.progress import track

SCALES = 2
MAX_LEVELS = 6


class SpatialPyramid(TransformerMixin, BaseEstimator):
    """Turns grey images of any sizes into pyramids of edge point counts. Nothing is learnt.

    Edge points are found in eight orientations, at full and at half resolution. Level l counts them
    in a grid of 2^l by 2^l cells, weighted so that the intersection of two rows is the pyramid
    match kernel. Each row sums to 1, or to 0 for an image without edges. Columns run by level, row,
    column, scale and orientation.

    Args:
        levels: the number of levels. Four give the paper's 1,360 features.
        threshold: the least filter response of an edge point, in the pixels' units. A sharp step
            gives about half its height.
    """

    def __init__(self, levels: int = 4, threshold: float = 2.0):
        self.levels = levels
        self.threshold = threshold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[ArrayLike]) -> NDArray[np.float32]:
        if self.levels not in range(1, MAX_LEVELS + 1) or not self.threshold > 0:
            raise InputError(f"levels must be 1 to {MAX_LEVELS}, and the threshold above 0")
        rows = [
            self._describe(as_image(image, f"image {index}"))
            for index, image in enumerate(track(X, "Describing"))
        ]
        columns = SCALES * ORIENTATIONS * (4**self.levels - 1) // 3
        return np.array(rows, np.float32).reshape(-1, columns)

    def _describe(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        # A point of the half-size image stands for twice the length of edge.
        counts = np.concatenate([self._count(image), 2 * self._count(_halve(image))], axis=-1)
        levels = []
        for level in reversed(range(self.levels)):
            levels.append(counts.ravel() / 2 ** (self.levels - max(level, 1)))
            if level:
                counts = _sum_quads(counts)
        row = np.concatenate(levels[::-1])
        return (row / (row.sum() or 1)).astype(np.float32)

    def _count(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        cells = 2 ** (self.levels - 1)
        rows, columns = (np.arange(cells + 1) * side // cells for side in image.shape)
        return pool_edges(image[None], rows, columns, self.threshold)[0]


def _sum_quads(grid: NDArray[np.float32]) -> NDArray[np.float32]:
    pairs = grid[::2] + grid[1::2]
    return pairs[:, ::2] + pairs[:, 1::2]


def _halve(image: NDArray[np.float32]) -> NDArray[np.float32]:
    odd = [(0, side % 2) for side in image.shape]
    return _sum_quads(np.pad(image, odd, "edge")) / 4
