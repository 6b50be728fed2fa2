"""The kinds of feature in the pool of a classifier of crops."""

from collections.abc import Sequence
from typing import NamedTuple

from ikrt.features.descriptor import GREY, MAGNITUDE, ORIENTATIONS, PATTERNS

Pair = tuple[int, int]


class Recipe(NamedTuple):
    """One shape, on some channels, at every position of a lattice. Lengths are in cells."""

    channels: Sequence[int]
    size: Pair
    lattice: Pair
    floor: float  # the least contrast, for each pixel of the area
    gain: float = 0  # the share of the mean magnitude that counts as contrast
    around: int | None = 1  # how far the magnitude is taken beyond the area; None: the context
    minus: Pair | int | None = None  # a twin at this offset, or the area and this far around it


EDGES = (MAGNITUDE, *ORIENTATIONS)
CROP_RECIPES = [
    *(Recipe(ORIENTATIONS, size, (1, 1), 4, 0.2) for size in [(1, 1), (2, 2), (1, 3), (3, 1)]),
    *(Recipe(ORIENTATIONS, size, (1, 1), 2, 0.2, None) for size in [(1, 2), (2, 4), (4, 2)]),
    *(Recipe([MAGNITUDE], size, (1, 1), 20, 1) for size in [(1, 1), (1, 3)]),
    *(Recipe([MAGNITUDE], size, (1, 1), 5, 1, None) for size in [(1, 1), (2, 2)]),
    *(Recipe(EDGES, (2, 2), (1, 1), 4, 0.2, minus=offset) for offset in [(2, 0), (0, 2)]),
    *(Recipe(EDGES, (1, 3), (1, 1), 4, 0.2, minus=(dx, 0)) for dx in (1, 2)),
    *(Recipe([GREY], size, (1, 1), 9, 1, None, minus=6) for size in [(1, 1), (2, 3)]),
    Recipe([GREY], (1, 1), (1, 1), 9, 0.5, minus=1),
    *(Recipe([GREY], (1, 2), (1, 1), 4, 0.5, minus=offset) for offset in [(1, 0), (2, 0), (0, 2)]),
    Recipe(PATTERNS, (1, 1), (1, 1), 0.03),
    *(Recipe(PATTERNS, size, (1, 1), 0.015) for size in [(2, 2), (1, 3), (3, 2)]),
]
