"""Random changes to crops, which make more training samples of the same class.

None is safe for every task: a mirror turns an arrow round, and blur is the very thing that tells a
dirty lens from a clean one. Training tries each on validation data first.
"""

from collections.abc import Callable, Collection

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

_PIXELS_AT_ONCE = 1 << 19


def _uniform(random: Generator, crops: Floats, low: float, high: float) -> Floats:
    """One value for each crop, shaped to broadcast over its pixels."""
    return random.uniform(low, high, (len(crops), 1, 1)).astype(np.float32)


def _mirror(crops: Floats, random: Generator) -> Floats:
    return np.where(_uniform(random, crops, 0, 1) < 0.6, crops[:, :, ::-1], crops)


def _move(crops: Floats, random: Generator) -> Floats:
    """Shift by up to 3% of the size, and stretch each axis by up to 5%."""
    reach = 0.03 * np.sqrt(crops[0].size)

    def resampling(length: int) -> Floats:
        places, middle = np.arange(length, dtype=np.float32), (length - 1) / 2
        sources = (places[:, None] - middle) * _uniform(random, crops, 0.95, 1.05) + middle
        sources += _uniform(random, crops, -reach, reach)
        return np.maximum(1 - np.abs(sources.clip(0, length - 1) - places), 0)

    moved = resampling(crops.shape[1]) @ crops @ resampling(crops.shape[2]).transpose(0, 2, 1)
    # Resampling blurs, so half of the crops are left as they are.
    return np.where(_uniform(random, crops, 0, 1) < 0.5, moved, crops)


def _focus(crops: Floats, random: Generator) -> Floats:
    """Blur or sharpen."""
    padded = np.pad(crops, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    blurred = (rows[:, :, :-2] + 2 * rows[:, :, 1:-1] + rows[:, :, 2:]) / 16
    return crops + _uniform(random, crops, -1, 1.3) * (crops - blurred)


def _gamma(crops: Floats, random: Generator) -> Floats:
    return 255 * (crops.clip(0, 255) / 255) ** np.exp(_uniform(random, crops, -0.8, 0.8))


def _contrast(crops: Floats, random: Generator) -> Floats:
    mean = crops.mean(axis=(1, 2), keepdims=True)
    return mean + (crops - mean) * np.exp(_uniform(random, crops, -1.2, 0.7))


def _noise(crops: Floats, random: Generator) -> Floats:
    return crops + _uniform(random, crops, 0, 14) * (random.random(crops.shape, np.float32) - 0.5)


# In the order in which they are applied.
CHANGES: dict[str, Callable[[Floats, Generator], Floats]] = {
    "mirror": _mirror,
    "move": _move,
    "focus": _focus,
    "gamma": _gamma,
    "contrast": _contrast,
    "noise": _noise,
}


def augment(crops: Pixels, changes: Collection[str], seed: int) -> Pixels:
    """One changed copy of each of (n, height, width) crops."""
    random = np.random.default_rng(seed)
    copies = np.empty_like(crops)
    for batch in np.array_split(np.arange(len(crops)), crops.size // _PIXELS_AT_ONCE + 1):
        pixels = crops[batch].astype(np.float32)
        for name, change in CHANGES.items():
            if name in changes:
                pixels = change(pixels, random)
        copies[batch] = (pixels + 0.5).clip(0, 255)
    return copies
