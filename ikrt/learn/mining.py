"""Collects negative windows from frames: at random, or those that a detector scores highest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.jitter import wear
from ikrt.metrics.per_image import intersections
from ikrt.parallel import imap
from ikrt.runtime.frames import UNIT_SCALE, resample
from ikrt.tables.model import Model

Pixels = NDArray[np.uint8]
Boxes = NDArray[np.float64]
Size = tuple[int, int]

HARD_MARGIN = -1.0  # a window below this wouldn't change the SVM
MAX_OVERLAP = 0.3  # of a negative with an object (over their union), or with an ignored region
_CANDIDATES = 2048  # hits looked at in a frame


@dataclass(frozen=True)
class Scene:
    """A frame, the places in it that are not negatives, and the heights to search."""

    pixels: Pixels
    objects: Boxes
    ignored: Boxes
    min_height: float | None = None
    max_height: float | None = None

    def is_clear(self, boxes: Boxes) -> NDArray[np.bool_]:
        areas = np.prod(boxes[:, 2:4], axis=1, keepdims=True)
        common = intersections(boxes, self.objects)
        union = areas + np.prod(self.objects[:, 2:], axis=1) - common
        covered = intersections(boxes, self.ignored) / areas
        return np.hstack([common / union, covered]).max(axis=1, initial=0) < MAX_OVERLAP


SceneReader = Callable[[], Scene]  # reads its frame only when called, so memory stays bounded


def read_mirrored(read: SceneReader) -> Scene:
    scene = read()
    width = scene.pixels.shape[1]
    objects, ignored = (
        np.column_stack([width - boxes[:, 0] - boxes[:, 2], boxes[:, 1:]])
        for boxes in (scene.objects, scene.ignored)
    )
    return Scene(np.ascontiguousarray(scene.pixels[:, ::-1]), objects, ignored)


def read_rescaled(read: SceneReader, seed: list[int], object_height: int) -> Scene:
    """The same frame with its pyramid's levels in other places, which makes every window new."""
    return replace(read(), min_height=object_height * np.random.default_rng(seed).uniform(1, 1.12))


def read_worn(read: SceneReader, seed: list[int], object_height: int, enlargement: float) -> Scene:
    """A poor copy, in which to seek small objects. Each scene gets a part of the heights."""
    scene, rng = read(), np.random.default_rng(seed)
    smallest = object_height / enlargement ** rng.uniform(0.5, 1)
    return replace(
        scene, pixels=wear(scene.pixels, rng), min_height=smallest, max_height=1.3 * smallest
    )


def random_negatives(
    scenes: Sequence[SceneReader], window: Size, object_size: Size, count: int
) -> Pixels:
    """About this many windows in random order, spread over the scenes, positions and scales."""
    scenes = scenes[:: len(scenes) // count + 1]
    cut = partial(_random_windows, window, object_size, -(-count // len(scenes)))
    windows = np.concatenate(list(imap(cut, list(enumerate(scenes)), "sampling negatives")))
    return windows[np.random.default_rng(0).permutation(len(windows))]


def hard_negatives(model: Model, scenes: Sequence[SceneReader], count: int) -> Pixels:
    """The highest-scoring windows, at most this many, and not too many from any one scene."""
    each = max(8 * count // len(scenes), 8)
    found = imap(partial(_hard_windows, model, each), scenes, "mining negatives")
    return _best(found, count)


def _random_windows(
    window: Size, object_size: Size, count: int, item: tuple[int, SceneReader]
) -> Pixels:
    scene, rng = item[1](), np.random.default_rng(item[0])
    frame = np.array(scene.pixels.shape[::-1])
    smallest = (scene.min_height or object_size[1]) / object_size[1]
    largest = min(*(frame / window), (scene.max_height or np.inf) / object_size[1])
    if largest < smallest:
        return np.empty((0, *window[::-1]), np.uint8)
    # A level's share of all windows falls with the square of its scale.
    scales = rng.uniform(largest**-2, smallest**-2, (count, 1)) ** -0.5
    corners = rng.random((count, 2)) * (frame / scales - window)
    places = np.hstack([scales * UNIT_SCALE, corners]).astype(np.int64)
    places = places[scene.is_clear(_object_boxes(places, window, object_size))]
    return resample(scene.pixels, places, window)


def _hard_windows(model: Model, count: int, read: SceneReader) -> tuple[NDArray[np.int64], Pixels]:
    scene, detector = read(), model.detector
    search = detector.search(scene.pixels.shape, scene.min_height, scene.max_height, HARD_MARGIN)
    hits = detector.runtime.hits(scene.pixels, search._replace(max_hits=_CANDIDATES))
    places = detector.runtime.places(hits)
    boxes = _object_boxes(places, detector.window_size, detector.object_size)
    best = np.flatnonzero(scene.is_clear(boxes))[:count]
    return hits.scores[best], resample(scene.pixels, places[best], detector.window_size)


def _object_boxes(places: NDArray[np.int64], window: Size, object_size: Size) -> Boxes:
    corners = places[:, 1:] + np.subtract(window, object_size) / 2
    sizes = np.broadcast_to(object_size, corners.shape)
    return np.hstack([corners, sizes]) * places[:, :1] / UNIT_SCALE


def _best(found: Iterable[tuple[NDArray[np.int64], Pixels]], count: int) -> Pixels:
    """The windows of the highest scores. At most twice that many are held at a time."""
    held: list[tuple[NDArray[np.int64], Pixels]] = []

    def prune() -> None:
        scores, windows = map(np.concatenate, zip(*held, strict=True))
        best = np.argsort(-scores, kind="stable")[:count]
        held[:] = [(scores[best], windows[best])]

    waiting = 0
    for part in found:
        held.append(part)
        waiting += len(part[0])
        if waiting > count:
            prune()
            waiting = 0
    prune()
    return held[0][1]
