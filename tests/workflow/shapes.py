"""Small synthetic crops."""

import numpy as np

SIDE = 16


def noisy(patterns, count, seed):
    """`count` crops of each named pattern, moved a little, on any background, with noise."""
    random = np.random.default_rng(seed)
    labels = np.tile(list(patterns), count)
    offsets = random.uniform(-1, 1, (len(labels), 2, 1, 1))
    grid = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    crops = np.array([patterns[k](*(grid + o)) for k, o in zip(labels, offsets, strict=True)])
    crops = 80 * crops + random.uniform(20, 140, (len(labels), 1, 1))
    return (crops + random.normal(0, 8, crops.shape)).clip(0, 255).astype(np.uint8), labels


def rings_and_discs(count, seed=0):
    patterns = {
        "disc": lambda y, x: np.hypot(y, x) < 6,
        "ring": lambda y, x: abs(np.hypot(y, x) - 4.5) < 1.5,
    }
    return noisy(patterns, count, seed)
