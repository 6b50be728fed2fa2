"""What the papers' float descriptors share: checking, batching and naming their columns' cells."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ikrt.errors import InputError
from ikrt.progress import track

Floats = NDArray[np.float32]
Boxes = NDArray[np.intp]

_BATCH_PIXELS = 1 << 16  # so that NumPy's temporaries stay in the cache


class CellDescriptor(TransformerMixin, BaseEstimator, ABC):
    """A descriptor whose columns come cell by cell.

    Attributes:
        shape_: (height, width) of the crops.
        cells_: (cells, 4) boxes as x, y, w, h in pixels.
        groups_: (columns,) the index into `cells_` of each column.
    """

    @abstractmethod
    def _layout(self, height: int, width: int) -> tuple[Boxes, int]:
        """The cells' boxes, and the number of columns that each has."""

    @abstractmethod
    def _describe(self, crops: Floats) -> NDArray[np.floating]:
        """(n, ...) values in the order of the columns."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Take note of the crops' size. Nothing is learnt from their content."""
        _, height, width = _as_crops(X).shape
        self.cells_, columns = self._layout(height, width)
        self.groups_ = np.repeat(np.arange(len(self.cells_)), columns)
        self.shape_ = (height, width)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        crops = _as_crops(X)
        n, height, width = crops.shape
        if (height, width) != self.shape_:
            raise InputError(
                f"the crops are {width}x{height}, not {self.shape_[1]}x{self.shape_[0]} as in fit"
            )
        rows = np.empty((n, len(self.groups_)), np.float32)
        step = max(1, _BATCH_PIXELS // (height * width))
        for start in track(range(0, n, step), "Describing"):
            batch = crops[start : start + step].astype(np.float32, order="C")
            if crops.dtype.kind == "f" and not (finite := np.isfinite(batch)).all():
                raise InputError(f"crop {start + np.argwhere(~finite)[0, 0]} holds NaN or infinity")
            rows[start : start + step] = self._describe(batch).reshape(len(batch), -1)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _as_crops(X: ArrayLike) -> np.ndarray:
    try:
        crops = np.asarray(X)
    except ValueError:
        raise InputError("the crops must all have one size") from None
    if crops.ndim != 3 or crops.dtype.kind not in "buif" or 0 in crops.shape[1:]:
        raise InputError(
            f"expected grey crops of shape (n, height, width), not {crops.dtype} {crops.shape}"
        )
    return crops
