"""The "weak features" of Lazebnik, Schmid and Ponce's spatial pyramid, as Maji et al. use them."""

from collections.abc import Iterable
from itertools import groupby, islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from ikrt.errors import InputError
from ikrt.features.cell_descriptor import Floats
from ikrt.features.oriented_edges import ORIENTATIONS, as_image, pool_edges
from ikrt.progress import track

SCALES = 2
MAX_LEVELS = 6
_BATCH_PIXELS = 1 << 16  # small images of one size share the cost of the calls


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

    def __init__(self, levels: int = 4, threshold: float = 12.0):
        self.levels = levels
        self.threshold = threshold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        return self

    def transform(self, X: Iterable[ArrayLike]) -> Floats:
        if self.levels not in range(1, MAX_LEVELS + 1) or not self.threshold > 0:
            raise InputError(f"levels must be 1 to {MAX_LEVELS}, and the threshold above 0")
        images = (as_image(image, f"image {i}") for i, image in enumerate(track(X, "Describing")))
        columns = SCALES * ORIENTATIONS * (4**self.levels - 1) // 3
        rows, brightest = [np.empty((0, columns), np.float32)], 0.0
        for (height, width), alike in groupby(images, np.shape):
            while batch := list(islice(alike, 1 + _BATCH_PIXELS // (height * width))):
                pixels = np.array(batch)
                brightest = max(brightest, float(pixels.max()))
                rows.append(self._describe(pixels))
        if 0 < brightest <= 1 <= self.threshold:
            raise InputError(
                f"the pixels run from 0 to 1, so no edge reaches threshold={self.threshold:g}: "
                "multiply them by 255"
            )
        return np.concatenate(rows)

    def _describe(self, images: Floats) -> Floats:
        # A point of the half-size image stands for twice the length of edge.
        counts = np.concatenate([self._count(images), 2 * self._count(_halve(images))], axis=-1)
        levels = []
        for level in reversed(range(self.levels)):
            levels.append(counts.reshape(len(images), -1) / 2 ** (self.levels - max(level, 1)))
            if level:
                counts = _sum_quads(counts)
        rows = np.hstack(levels[::-1])
        totals = rows.sum(axis=1, keepdims=True)
        return np.divide(rows, totals, out=rows, where=totals > 0)

    def _count(self, images: Floats) -> Floats:
        cells = 2 ** (self.levels - 1)
        rows, columns = (np.arange(cells + 1) * side // cells for side in images.shape[1:])
        return pool_edges(images, rows, columns, self.threshold)


def _sum_quads(grids: Floats) -> Floats:
    pairs = grids[:, ::2] + grids[:, 1::2]
    return pairs[:, :, ::2] + pairs[:, :, 1::2]


def _halve(images: Floats) -> Floats:
    odd = [(0, side % 2) for side in images.shape[1:]]
    return _sum_quads(np.pad(images, [(0, 0), *odd], "edge") / np.float32(4))
