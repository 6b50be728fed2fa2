"""The board's detector on the host, in the board's integer units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.runtime.cpu import fastest

if TYPE_CHECKING:
    from ikrt.runtime import _image as image_code
else:
    image_code = fastest("ikrt.runtime._image")

# These mirror ikrt_detect.h and ikrt_scan.h.
UNIT_SCALE = 1 << 16
MAX_FRAME_SIDE = 16384
MAX_ENLARGEMENT = 4
MAX_HITS = 1 << 22
OVERFLOW = 2
_HIT_SIZE = 6
_STRIP_WIDTH = 2048  # wider planes would no longer stay in the cache


class Search(NamedTuple):
    """ikrt_search: a zero selects the default, in every field but the threshold."""

    threshold: int
    min_height: int = 0
    max_height: int = 0
    scale_step: int = 0
    max_hits: int = 0
    roi_x: int = 0
    roi_y: int = 0
    roi_width: int = 0
    roi_height: int = 0


@dataclass(frozen=True)
class Hits:
    """Windows that passed the gates and the threshold, best first."""

    windows: NDArray[np.int64]  # (n, 4): score, scale, row, column
    scanned: int  # all the windows that were looked at
    padded: bool

    @property
    def scores(self) -> NDArray[np.int64]:
        return self.windows[:, 0]


class FrameScanner:
    """Runs a detector's blob over C-contiguous grey frames. Threads may share it."""

    def __init__(self, blob: bytes) -> None:
        self._detector = image_code.Detector(blob)

    def boxes(
        self, frame: NDArray[np.uint8], search: Search, capacity: int
    ) -> tuple[NDArray[np.int32], int]:
        """What ikrt_detect gives: (n, 5) rows of x, y, width, height and score, and its status."""
        boxes = np.empty((capacity, 5), np.int32)
        workspace = self._workspace(search.max_hits)
        status, count = self._detector.detect(frame, search._asdict(), workspace, boxes)
        _check(status, search)
        return boxes[:count], status

    def hits(self, frame: NDArray[np.uint8], search: Search, padded: bool = True) -> Hits:
        """The best search.max_hits windows, before non-maximum suppression."""
        heap = np.empty((search.max_hits, _HIT_SIZE), np.uint16)
        status, count, scanned = self._detector.scan(
            frame, search._asdict(), padded, self._workspace(1), heap
        )
        _check(status, search)
        keys = heap[:count][np.lexsort(heap[:count].T[::-1])].astype(np.int64)
        rank, scale = (keys[:, 0:4:2] << 16 | keys[:, 1:4:2]).T
        return Hits(np.column_stack([2**31 - 1 - rank, scale, keys[:, 4:]]), scanned, padded)

    def places(self, hits: Hits) -> NDArray[np.int64]:
        """(n, 3): each hit's scale, and the corner of its window on that level."""
        side, *pad = self._detector.grid()
        corners = hits.windows[:, [3, 2]] * side - np.multiply(pad, hits.padded)
        return np.column_stack([hits.windows[:, 1], corners])

    def suppress(self, frame: NDArray[np.uint8], windows: NDArray[np.int64]) -> NDArray[np.int32]:
        """The boxes that padded windows, laid out as in Hits, leave after suppression."""
        room = len(windows) + 1
        boxes = np.empty((room, 5), np.int32)
        heap = np.empty((room, _HIT_SIZE), np.uint16)
        return boxes[: self._detector.suppress(frame, windows, heap, boxes)]

    def _workspace(self, max_hits: int) -> NDArray[np.uint16]:
        return np.empty(self._detector.workspace_bytes(_STRIP_WIDTH, max_hits) // 2, np.uint16)


def resample(
    frame: NDArray[np.uint8], places: ArrayLike, size: tuple[int, int]
) -> NDArray[np.uint8]:
    """Patches (n, height, width) of the pyramid that the detector sees.

    places is (n, 3): a scale in 1/65536, and a corner on that level. Outside the frame, its edge
    repeats.
    """
    width, height = size
    places = np.ascontiguousarray(places, np.int64).reshape(-1, 3)
    scales, reach = places[:, :1], np.hstack([places[:, 1:], places[:, 1:] + size])
    averaged = reach * scales >> np.frexp(np.maximum(scales, UNIT_SCALE))[1] - 1
    if (scales < 1).any() or (scales > min(frame.shape) * UNIT_SCALE).any():
        raise InputError(f"a frame of {frame.shape[1]}x{frame.shape[0]} has no such pyramid level")
    if (averaged < -4000).any() or (averaged > MAX_FRAME_SIDE + 4000).any():
        raise InputError("a patch lies far outside its frame")
    patches = np.empty((len(places), height, width + 32), np.uint8)  # room for whole vectors
    scratch = np.empty(image_code.level_bytes(width), np.uint8)
    image_code.resample(np.ascontiguousarray(frame), places, width, scratch, patches)
    return np.ascontiguousarray(patches[:, :, :width])


def _check(status: int, search: Search) -> None:
    if status < 0:
        raise InputError(f"the detector refuses this frame or search (status {status}): {search}")
