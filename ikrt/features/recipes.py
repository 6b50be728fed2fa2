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
_EVERY_CELL = (1, 1)
CROP_RECIPES = [
    # Edges, relative to the contrast next to them, or to that of the context.
    *(Recipe(ORIENTATIONS, size, _EVERY_CELL, 4, 0.2) for size in [(1, 1), (1, 3), (3, 1)]),
    Recipe(ORIENTATIONS, (2, 2), _EVERY_CELL, 3, 0.2, 0),
    *(Recipe(EDGES, size, _EVERY_CELL, 2, 0.2, None) for size in [(1, 2), (2, 4), (4, 2), (2, 8)]),
    Recipe([MAGNITUDE], (1, 1), _EVERY_CELL, 20, 1),
    Recipe([MAGNITUDE], (1, 1), _EVERY_CELL, 5, 1, None),
    # Edges, less those beside them or around them.
    *(Recipe(EDGES, (2, 2), _EVERY_CELL, 4, 0.2, minus=twin) for twin in ((2, 0), (0, 2), 6)),
    *(Recipe(EDGES, (1, 3), _EVERY_CELL, 4, 0.2, minus=(dx, 0)) for dx in (1, 2)),
    *(Recipe(EDGES, (1, 2), _EVERY_CELL, 3, 0.2, minus=around) for around in (1, 6)),
    # Grey levels, likewise.
    *(Recipe([GREY], size, _EVERY_CELL, 9, 1, None, minus=6) for size in [(1, 1), (2, 3)]),
    *(Recipe([GREY], (1, 1), _EVERY_CELL, 6, 0.5, minus=twin) for twin in (1, (1, 0), (0, 1))),
    *(Recipe([GREY], (1, 2), _EVERY_CELL, 4, 0.5, minus=twin) for twin in [(1, 0), (2, 0), (0, 2)]),
    Recipe([GREY], (2, 1), _EVERY_CELL, 4, 0.5, minus=(0, 1)),
    # With no gain they need no gradient, which most of a small model's instructions go to.
    *(Recipe([GREY], (1, 1), _EVERY_CELL, 12, minus=twin) for twin in (1, 6, (0, 1), (1, 1))),
    *(Recipe([GREY], (1, 2), _EVERY_CELL, 12, minus=(dx, 0)) for dx in (1, 2)),
    Recipe([GREY], (2, 2), _EVERY_CELL, 128),
    *(Recipe(PATTERNS, size, _EVERY_CELL, 0.03) for size in [(1, 2), (2, 2), (1, 4), (3, 2)]),
]
