"""A detector's work on whole frames, in the units of Python: pixels and SVM margins."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.datasets.images import to_grey
from ikrt.errors import InputError
from ikrt.runtime.frames import (
    MAX_ENLARGEMENT,
    MAX_FRAME_SIDE,
    MAX_HITS,
    OVERFLOW,
    UNIT_SCALE,
    FrameScanner,
    Hits,
    Search,
    resample,
)
from ikrt.tables.fixed_model import FixedModel
from ikrt.tables.float_model import FloatModel

FIRST_HITS = 4096  # room for more is made only when a frame needs it
_WINDOWS_TOGETHER = 1024
_INT32 = np.iinfo(np.int32)


class Detector:
    """Margins here have the model's threshold subtracted, like those of `decision_function`."""

    def __init__(self, fixed: FixedModel, blob: bytes) -> None:
        if fixed.descriptor is None or fixed.scanner is None:
            raise InputError("this model is not a detector: train one with --window WxH")
        self.fixed, self.descriptor = fixed, fixed.descriptor
        self.window_size = fixed.descriptor.width, fixed.descriptor.height
        self.object_size = fixed.scanner.object_size
        self.runtime = FrameScanner(blob)

    def search(
        self,
        shape: tuple[int, ...],
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
        roi: Sequence[int] | None = None,
        scale_step: float | None = None,
    ) -> Search:
        """The board's ikrt_search for a frame of this shape, checked."""
        height, width = shape
        if not (0 < width <= MAX_FRAME_SIDE and 0 < height <= MAX_FRAME_SIDE):
            raise InputError(
                f"frames are 1 to {MAX_FRAME_SIDE} pixels a side, not {width}x{height}"
            )
        least = math.ceil(self.object_size[1] / MAX_ENLARGEMENT)
        top = MAX_FRAME_SIDE if max_height is None else min(max_height, MAX_FRAME_SIDE)
        if min_height is None:  # a maximum below the usual minimum asks for that height alone
            min_height = min(self.object_size[1], top)
        if not least <= min_height <= top:
            raise InputError(
                f"heights from {min_height} to {top} can't be searched: this detector needs "
                f"{least} <= min_height <= max_height"
            )
        if scale_step is not None and not 1.01 <= scale_step <= 4:
            raise InputError(f"scale_step must be between 1.01 and 4, not {scale_step}")
        if threshold is not None and math.isnan(threshold):
            raise InputError("the threshold is NaN")
        score = self.fixed.threshold + (threshold or 0) * self.fixed.scale
        return Search(
            math.floor(min(max(score, _INT32.min), _INT32.max)),
            round(min_height),
            round(top),
            math.ceil((scale_step or 0) * UNIT_SCALE),
            0,
            *_region(roi, width, height),
        )

    def detect(self, frame: NDArray[np.uint8], search: Search) -> NDArray[np.float64]:
        room = FIRST_HITS
        while True:
            boxes, status = self.runtime.boxes(frame, search._replace(max_hits=room), room)
            if status != OVERFLOW:
                return self.in_margins(boxes)
            room = _more(room)

    def hits(self, frame: NDArray[np.uint8], search: Search, padded: bool) -> Hits:
        """Every window above the threshold."""
        room = FIRST_HITS
        while True:
            hits = self.runtime.hits(frame, search._replace(max_hits=room), padded)
            if len(hits.windows) < room:
                return hits
            room = _more(room)

    def window_scores(self, frame: NDArray[np.uint8], scale_step: float) -> NDArray[np.float64]:
        search = self.search(frame.shape, threshold=-math.inf, scale_step=scale_step)
        hits = self.hits(frame, search, padded=False)
        margins = np.full(hits.scanned, -np.inf)
        margins[: len(hits.scores)] = (hits.scores - self.fixed.threshold) / self.fixed.scale
        return margins

    def float_detect(
        self, frame: NDArray[np.uint8], search: Search, float_model: FloatModel
    ) -> NDArray[np.float64]:
        """The windows that pass the gates, scored by the curves as they were before rounding."""
        x, y, width, height = search[-4:]
        region = np.ascontiguousarray(frame[y : y + height, x : x + width])
        hits = self.hits(frame, search._replace(threshold=_INT32.min), padded=True)
        windows = hits.windows.copy()
        scores = np.rint(self.float_margins(region, hits, float_model) * self.fixed.scale)
        windows[:, 0] = scores.clip(_INT32.min, _INT32.max)
        boxes = self.runtime.suppress(region, windows[windows[:, 0] > search.threshold])
        boxes[:, :2] += x, y
        return self.in_margins(boxes)

    def float_margins(
        self, frame: NDArray[np.uint8], hits: Hits, float_model: FloatModel
    ) -> NDArray[np.float64]:
        """The float model's own margins for these windows, without the threshold."""
        places, margins = self.runtime.places(hits), np.empty(len(hits.windows))
        for first in range(0, len(places), _WINDOWS_TOGETHER):
            part = slice(first, first + _WINDOWS_TOGETHER)
            codes = self.descriptor.transform(resample(frame, places[part], self.window_size))
            margins[part] = float_model.decision_function(codes)
        return margins

    def in_margins(self, boxes: NDArray[np.int32]) -> NDArray[np.float64]:
        """The board's boxes, with their scores as margins."""
        rows = boxes.astype(np.float64)
        rows[:, 4] = (rows[:, 4] - self.fixed.threshold) / self.fixed.scale
        return rows


def as_frame(image: ArrayLike) -> NDArray[np.uint8]:
    return np.ascontiguousarray(to_grey(image))


def _more(room: int) -> int:
    if room >= MAX_HITS:
        raise InputError(f"over {MAX_HITS:,} windows pass: raise the threshold or min_height")
    return min(32 * room, MAX_HITS)


def _region(roi: Sequence[int] | None, width: int, height: int) -> tuple[int, int, int, int]:
    if roi is None:
        return 0, 0, width, height
    if len(roi) == 4:
        x, y, w, h = map(round, roi)
        if 0 <= x < x + w <= width and 0 <= y < y + h <= height:
            return x, y, w, h
    raise InputError(
        f"roi must be x, y, width, height inside the {width}x{height} frame, not {roi}"
    )
