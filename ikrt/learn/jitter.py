"""Varies positives as a scan will meet them: off the grid, between scales, small and compressed."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ikrt.features.descriptor import Grid
from ikrt.runtime.frames import UNIT_SCALE, resample

Pixels = NDArray[np.uint8]
Size = tuple[int, int]

ZOOM = 2 ** (1 / 14)  # a little under half a step of the pyramid
SHIFT = 0.35  # of the stride
MARGIN_SHARE = 8  # a margin of 1/8 of the window's height leaves room for both


def largest_enlargement(window: Size) -> float:
    """Training prepares a detector for objects this much smaller than its own. A small window has
    no detail to spare."""
    return min(max(max(window) / 48, 1), 2)


def centres(patches: Pixels, window: Size) -> Pixels:
    left, top = (patches.shape[2] - window[0]) // 2, (patches.shape[1] - window[1]) // 2
    return patches[:, top : top + window[1], left : left + window[0]]


def with_margin(patches: Pixels, window: Size) -> Pixels:
    """Repeats the edges of patches that lack the room to jitter in."""
    margins = (np.array(patches.shape[1:]) - window[::-1]) // 2
    rows, columns = np.maximum(window[1] // MARGIN_SHARE - margins, 0)
    return np.pad(patches, [(0, 0), (rows, rows), (columns, columns)], "edge")


def jitter(patches: Pixels, grid: Grid, seed: int, worn: bool = False) -> Pixels:
    """One window near the centre of each patch. `worn` ones are enlarged from a poor, small copy.

    The pixels that features read never leave the patch, so there is no made-up border to learn.
    """
    window, stride = (grid.width, grid.height), grid.cell * grid.block
    rng = np.random.default_rng(seed)
    windows = np.empty((len(patches), *window[::-1]), np.uint8)
    for index, patch in enumerate(patches):
        reduction = 1.0
        if worn:
            size = np.rint(
                np.array(patch.shape[::-1]) / rng.uniform(1, largest_enlargement(window))
            )
            reduction = size[1] / len(patch)
            small = Image.fromarray(patch).resize(
                (int(size[0]), int(size[1])), Image.Resampling.BOX
            )
            patch = wear(np.asarray(small), rng)
        scale = reduction * ZOOM ** rng.uniform(-1, 1)
        windows[index] = _cut(patch, grid, scale, stride * SHIFT * rng.uniform(-1, 1, 2))
    return windows


def parts(patches: Pixels, grid: Grid, seed: int) -> Pixels:
    """Windows on a part of each object. As negatives, they keep a leg from passing for a person."""
    rng, reach = np.random.default_rng(seed), np.array([0.3 * grid.width, 0.6 * grid.height])
    return np.array(
        [_cut(each, grid, rng.uniform(0.4, 0.55), rng.uniform(-reach, reach)) for each in patches]
    )


def wear(image: Pixels, rng: np.random.Generator) -> Pixels:
    """The image as a cheap video camera would give it: flatter, and through JPEG.

    Negatives get this too. Otherwise its traces would be evidence of an object.
    """
    mean = image.mean()
    flat = (image - mean) * rng.uniform(0.4, 1) + mean + 0.5
    file = io.BytesIO()
    Image.fromarray(flat.astype(np.uint8)).save(file, "JPEG", quality=int(rng.integers(40, 95)))
    return np.asarray(Image.open(file))


def _cut(patch: Pixels, grid: Grid, scale: float, shift: NDArray[np.float64]) -> Pixels:
    size, window = np.array(patch.shape[::-1]), (grid.width, grid.height)
    unread = np.array([grid.left, grid.top]) - 1  # this much of the window may hang over each edge
    scale = min(scale, *(size / (window - 2 * unread)))
    room = size / scale - window
    corner = np.clip(np.rint(room / 2 + shift), -unread, np.floor(room + unread + 1e-9))
    return resample(patch, [scale * UNIT_SCALE, *corner], window)[0]
