"""OpenCV's default people detector, behind the methods that `evaluate_detector` calls.

To evaluate it: python -m benchmarks.opencv_people DATA
"""

import argparse
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.images import Pixels
from ikrt.datasets.load import load
from ikrt.datasets.types import Frames, Windows
from ikrt.progress import show_progress
from ikrt.workflow.evaluate_detector import evaluate_detector

STRIDE = (8, 8)
SCALE_STEP = 2 ** (1 / 6)
PADDING = (16, 16)  # the window's margin, so that a person can be found at the frame's edge
LOWEST_SCORE = -1.5  # far past one false positive per image
# Greedy suppression of the person's boxes. On Caltech frames, no other overlap and no setting of
# OpenCV's own grouping gave it a clearly lower miss rate.
MAX_OVERLAP = 0.3


class OpenCvPeople:
    classes = np.array(["background", "person"])
    window_size = (64, 128)
    object_size = (40, 96)

    def __init__(self) -> None:
        self.hog = cv2.HOGDescriptor()
        self.hog.setSVMDetector(np.array(cv2.HOGDescriptor.getDefaultPeopleDetector()))

    def window_scores(self, frame: Pixels, scale_step: float = 1.2) -> NDArray[np.float64]:
        """The margin of every unpadded window, at every scale."""
        levels = self._pyramid(frame, 1, scale_step)
        margins = [self.hog.detect(level, -np.inf, STRIDE, (0, 0))[1] for level in levels]
        return np.concatenate([np.empty(0), *map(np.ravel, margins)])

    def detect(
        self, frame: Pixels, min_height: int | None = None, threshold: float | None = None
    ) -> NDArray[np.float64]:
        """Rows of x, y, w, h and score, around the person.

        This scans as detectMultiScale does, but that clips its boxes, which then can't be shrunk.
        """
        lowest = max(threshold or 0, LOWEST_SCORE)
        margin = np.subtract(self.window_size, self.object_size) / 2
        zoom = self.object_size[1] / (min_height or self.object_size[1])
        rows = [
            [*(np.append(corner + margin, self.object_size) * len(frame) / len(level)), score]
            for level in self._pyramid(frame, zoom, SCALE_STEP)
            for corner, score in zip(*self.hog.detect(level, lowest, STRIDE, PADDING), strict=True)
        ]
        found = np.reshape(rows, (-1, 5))
        kept = cv2.dnn.NMSBoxes(
            found[:, :4].tolist(), (found[:, 4] - lowest).tolist(), 0, MAX_OVERLAP
        )
        return found[np.array(kept, int)]

    def _pyramid(self, frame: Pixels, zoom: float, scale_step: float) -> Iterator[np.ndarray]:
        base = cv2.resize(frame, None, fx=zoom, fy=zoom)
        size = np.array(base.shape[::-1], float)
        while (np.rint(size) >= self.window_size).all():
            yield cv2.resize(base, np.rint(size).astype(int), interpolation=cv2.INTER_LINEAR_EXACT)
            size /= scale_step


def main() -> None:
    parser = argparse.ArgumentParser(description="Evaluate OpenCV's default people detector.")
    parser.add_argument("data", help="the INRIA folder, or annotated frames")
    dataset = load(parser.parse_args().data)
    if not isinstance(dataset, Frames | Windows):
        parser.error("the data must be the INRIA folder, or annotated frames")
    with show_progress():
        print(evaluate_detector(OpenCvPeople(), dataset).summary())


if __name__ == "__main__":
    main()
