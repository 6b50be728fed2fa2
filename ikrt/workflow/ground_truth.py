"""Which of a frame's boxes a detector must find, and where in a positive crop its window lies."""

from dataclasses import dataclass

import numpy as np

from ikrt.datasets.images import Pixels, Size, resize
from ikrt.datasets.labels import listed, object_kind
from ikrt.datasets.types import Frame, Frames
from ikrt.errors import InputError
from ikrt.metrics.classification import Floats
from ikrt.metrics.per_image import with_aspect

# The Caltech pedestrian benchmark's rules (Dollár, Wojek, Schiele and Perona, 2009).
PEDESTRIAN_ASPECT = 0.41
PEDESTRIAN_MIN_HEIGHT = 50
PEDESTRIAN_MIN_VISIBLE = 0.65
PEDESTRIAN_BORDER = 5

# Labels in lower case: what a pedestrian detector can't be blamed for finding, and regions that
# nobody annotated.
LIKE_PEDESTRIANS = {"people", "person?", "person-fa", "person_sitting", "cyclist"}
UNANNOTATED = {"ignore", "dontcare"}


def choose_label(frames: Frames, label: str | None, preferred: str = "") -> str:
    """The label asked for; else the preferred one, if the frames have it; else their only one."""
    kinds = {
        object_kind(name): name for name in sorted({n for frame in frames for n in frame.labels})
    }
    if not kinds:
        raise InputError("the frames have no boxes")
    wanted = object_kind(preferred if label is None else label)
    if wanted in kinds:
        return kinds[wanted]
    choices = kinds.keys() - UNANNOTATED - (LIKE_PEDESTRIANS if "person" in kinds else set())
    if label is None and len(choices) == 1:
        return kinds[choices.pop()]
    problem = "choose the objects with --label" if label is None else f"no box is a {label!r}"
    raise InputError(f"{problem}: the labels are {listed(kinds.values(), 20)}")


@dataclass(frozen=True)
class GroundTruth:
    """The objects of one label that are at least ``min_height`` pixels tall."""

    label: str
    min_height: float

    @property
    def is_pedestrian(self) -> bool:
        """Whether Caltech's rules on aspect, occlusion and the border apply."""
        return object_kind(self.label) == "person"

    def split(self, frame: Frame, size: Size) -> tuple[Floats, Floats]:
        """The boxes that must be found in a frame of this size, and those that may be.

        Boxes of other objects are in neither list: a detection of one is false.
        """
        kinds = [object_kind(label) for label in frame.labels]
        excused = UNANNOTATED | (LIKE_PEDESTRIANS if self.is_pedestrian else set())
        if frame.format == "KITTI" and object_kind(self.label) == "car":
            excused.add("van")  # as KITTI's own evaluation does
        labelled = np.array([kind == object_kind(self.label) for kind in kinds], bool)
        relevant = labelled | np.array([kind in excused for kind in kinds], bool)
        boxes = frame.boxes
        # YOLO's fractions of the frame turn a height of 50 into 49.9998.
        corners, sides = boxes[:, :2].round(2), boxes[:, 2:].round(2)
        counted = labelled & ~frame.ignore & (sides[:, 1] >= self.min_height)
        if self.is_pedestrian:
            clearance = np.minimum(corners, size - (corners + sides)).min(axis=1)
            counted &= (clearance >= PEDESTRIAN_BORDER) & (frame.visible >= PEDESTRIAN_MIN_VISIBLE)
        return self.standardise(boxes[counted]), boxes[relevant & ~counted]

    def standardise(self, boxes: Floats) -> Floats:
        """A pedestrian's width depends on the stride, so all get one aspect. Others keep theirs."""
        return with_aspect(boxes, PEDESTRIAN_ASPECT) if self.is_pedestrian else boxes


def crop_margin(sizes: set[Size], window: Size) -> int:
    """The margin around the window in positives of these sizes, or 0 if they are to be resized.

    They have one if they are all larger than the window by the same amount on every side, and of
    another aspect, as 96x160 is for 64x128.
    """
    if len(sizes) != 1:
        return 0
    [(width, height)] = sizes
    spare = width - window[0]
    if spare != height - window[1] or spare % 2 or width * window[1] == height * window[0]:
        return 0
    return max(spare // 2, 0)


def are_windows(sizes: set[Size], window: Size) -> bool:
    """Whether crops of these sizes all have the window's aspect, to within a pixel."""
    return all(
        abs(width * window[1] - height * window[0]) <= max(window) for width, height in sizes
    )


def centre_window(crop: Pixels, window: Size, scale: float | None) -> Pixels:
    """The window at the centre of a scaled crop, whose border is repeated if it falls short.

    Without a scale, the whole crop is resized to the window.
    """
    if scale is None:
        return resize(crop, window)
    height, width = crop.shape
    # An even number of pixels to spare keeps the object at the very centre.
    spare_x = round((width * scale - window[0]) / 2)
    spare_y = round((height * scale - window[1]) / 2)
    scaled = resize(crop, (max(window[0] + 2 * spare_x, 1), max(window[1] + 2 * spare_y, 1)))
    rows = np.clip(spare_y + np.arange(window[1]), 0, scaled.shape[0] - 1)
    columns = np.clip(spare_x + np.arange(window[0]), 0, scaled.shape[1] - 1)
    return scaled[np.ix_(rows, columns)]
