"""Turns a data set into what a detector trains on: patches around objects, and scenes."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.images import Pixels, Size, image_size, read_image
from ikrt.datasets.types import Frame, Frames, Windows, read_crops
from ikrt.errors import InputError
from ikrt.learn.jitter import MARGIN_SHARE, largest_enlargement
from ikrt.learn.mining import Boxes, Scene
from ikrt.parallel import imap
from ikrt.runtime.frames import UNIT_SCALE, resample
from ikrt.workflow.ground_truth import GroundTruth, choose_label, crop_margin

MAX_POSITIVES = 6000  # more are thinned out evenly, which bounds memory
MIN_POSITIVES = 5
OBJECT_SHARE = 0.75  # of the window's side, where annotations let us choose


@dataclass(frozen=True)
class SceneFile:
    path: Path
    objects: Boxes = field(default_factory=lambda: np.empty((0, 4)))
    ignored: Boxes = field(default_factory=lambda: np.empty((0, 4)))

    def read(self) -> Scene:
        return Scene(read_image(self.path), self.objects, self.ignored)


@dataclass(frozen=True)
class Samples:
    label: str
    object_size: Size  # centred in the window
    patches: Pixels  # (n, height, width): the window, and the same margin on every side
    mirrored: bool  # whether the patches include their mirror images
    scenes: list[SceneFile]
    owners: NDArray[np.intp] | None = None  # the scene that each patch was cut from


def gather(dataset: Windows | Frames, window: Size, label: str | None) -> Samples:
    samples = (
        _from_crops(dataset, window)
        if isinstance(dataset, Windows)
        else _from_frames(dataset, window, label)
    )
    if len(samples.patches) < MIN_POSITIVES or len(samples.scenes) < 2:
        raise InputError(
            f"a detector needs at least {MIN_POSITIVES} objects and 2 frames, and there are "
            f"{len(samples.patches)} and {len(samples.scenes)}"
        )
    return samples


def _from_crops(dataset: Windows, window: Size) -> Samples:
    paths = [
        str(path) for path in dataset.positives[:: len(dataset.positives) // MAX_POSITIVES + 1]
    ]
    object_size, label = window, "object"
    if dataset.object_size is None:
        margin = crop_margin({image_size(path) for path in paths}, window)
        size = window[0] + 2 * margin, window[1] + 2 * margin
    else:  # INRIA's people, who get the same share of any window
        scale = OBJECT_SHARE * window[1] / dataset.object_size[1]
        width, height = (round(side * scale) for side in dataset.object_size)
        object_size, label = (min(width, window[0]), height), "person"
        size = _with_parity(np.multiply(image_size(paths[0]), scale), window)
    runs = [paths[start : start + 64] for start in range(0, len(paths), 64)]
    patches = np.concatenate(list(imap(partial(read_crops, size=size), runs, "reading positives")))
    scenes = [SceneFile(path) for path in dataset.negatives]
    return Samples(label, object_size, patches, dataset.mirrored, scenes)


def _with_parity(size: NDArray[np.float64], window: Size) -> Size:
    """The nearest size that has the window at its very centre."""
    if (size < window).any():
        raise InputError(f"a window of {window[0]}x{window[1]} is too wide for these crops")
    width, height = window + 2 * np.rint((size - window) / 2).astype(int)
    return int(width), int(height)


def _from_frames(frames: Frames, window: Size, label: str | None) -> Samples:
    label = choose_label(frames, label)
    every = GroundTruth(label, 1)
    boxes = np.concatenate([_split(every, frame)[0] for frame in frames])
    boxes = boxes[boxes[:, 2] > 0]
    if not len(boxes):
        raise InputError(f"every {label!r} in the frames is marked as ignored")
    aspect = np.median(boxes[:, 2] / boxes[:, 3])
    height = OBJECT_SHARE * min(window[1], window[0] / aspect)
    object_size = max(round(height * aspect), 4), max(round(height), 4)

    truth = GroundTruth(label, object_size[1] / largest_enlargement(window))
    scenes = [SceneFile(frame.path, *_split(truth, frame)) for frame in frames]
    owners = [index for index, scene in enumerate(scenes) if len(scene.objects)]
    if not owners:
        raise InputError(f"no {label!r} is {truth.min_height:g} pixels tall: use a smaller window")
    total = sum(len(scene.objects) for scene in scenes)
    owners = owners[:: total // MAX_POSITIVES + 1]
    cut = partial(_cut_objects, window, object_size[1])
    patches = list(imap(cut, [scenes[index] for index in owners], "cutting out objects"))
    sources = np.repeat(owners, [len(each) for each in patches])
    return Samples(label, object_size, np.concatenate(patches), False, scenes, sources)


def _split(truth: GroundTruth, frame: Frame) -> tuple[Boxes, Boxes]:
    return truth.split(frame, image_size(frame.path))


def _cut_objects(window: Size, object_height: int, scene: SceneFile) -> Pixels:
    margin = window[1] // MARGIN_SHARE
    size = window[0] + 2 * margin, window[1] + 2 * margin
    scales = scene.objects[:, 3:] / object_height
    corners = (scene.objects[:, :2] + scene.objects[:, 2:] / 2) / scales - np.divide(size, 2)
    return resample(read_image(scene.path), np.hstack([scales * UNIT_SCALE, corners.round()]), size)
