"""The pools of candidate features from which training selects a descriptor."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.features.descriptor import (
    FEATURE,
    GREY,
    MAGNITUDE,
    ORIENTATIONS,
    PATTERNS,
    SHAPE,
    Descriptor,
    Grid,
)
from ikrt.features.recipes import CROP_RECIPES, EDGES, Pair, Recipe

MIN_SIDE = 8
MAX_SIDE = 256
MAX_CELL = 12
CROP_CELLS, WINDOW_CELLS = 72, 400  # roughly
MAX_POOL = 16_000  # beyond it, positions are thinned out
CONTEXT_CELLS = 72  # the largest rectangle


def crop_pool(width: int, height: int, zoom: int = 1) -> Descriptor:
    """For a classifier of crops, which treats a crop as the whole image."""
    _check_size(width, height)
    grid = _grid(zoom * width, zoom * height, zoom * _cell_for(width, height, CROP_CELLS), border=0)
    return _pool(replace(grid, width=width, height=height, zoom=zoom), CROP_RECIPES)


def best_zoom(width: int, height: int) -> int:
    """In cells of a few pixels, gradients and patterns are too coarse and too few. Enlarging such
    crops takes a quarter off the error of ranking Daimler's, in cross-validation."""
    return 2 if _cell_for(width, height, CROP_CELLS) <= 3 else 1


def window_pool(width: int, height: int) -> Descriptor:
    """For a detector: every pixel that a feature depends on lies inside the window."""
    _check_size(width, height)
    cell = _cell_for(width, height, WINDOW_CELLS)
    # One pixel of border would do. The rest is room to jitter positives that have no margin.
    return _pool(_grid(width, height, cell, border=max(cell, 2)), _WINDOW_RECIPES)


_WINDOW_RECIPES = [
    Recipe(ORIENTATIONS, (2, 2), (1, 2), 0.6, 0.18),
    Recipe(ORIENTATIONS, (1, 3), (1, 3), 0.6, 0.18),
    Recipe(ORIENTATIONS, (2, 6), (1, 3), 0.5, 0.18),
    Recipe(ORIENTATIONS, (3, 1), (2, 2), 0.6, 0.18),
    *(Recipe(ORIENTATIONS, size, (1, 4), 0.5, 0.15) for size in [(1, 8), (2, 16)]),
    Recipe(ORIENTATIONS, (6, 1), (2, 2), 0.5, 0.15),
    Recipe(ORIENTATIONS, (4, 4), (2, 2), 0.3, 0.18, None),
    Recipe([MAGNITUDE], (2, 2), (1, 1), 1, 1, None),
    Recipe([MAGNITUDE], (1, 2), (1, 1), 1.5, 1),
    *(
        Recipe(EDGES, (2, 4), (2, 3), 0.6, 0.18, minus=offset)
        for offset in [(2, 0), (4, 0), (0, 4)]
    ),
    Recipe(EDGES, (2, 2), (2, 2), 0.6, 0.15, 2, minus=2),
    Recipe([GREY], (2, 2), (1, 1), 1, 1, None, minus=3),
    Recipe([GREY], (1, 3), (1, 2), 1, 0.3, minus=1),
    Recipe([GREY], (1, 2), (1, 2), 1, 0.3, minus=(1, 0)),
    Recipe([GREY], (2, 1), (1, 1), 1, 0.3, minus=(0, 1)),
    *(Recipe([GREY], (2, 3), (1, 2), 1, 0.5, minus=offset) for offset in [(2, 0), (0, 3)]),
    *(Recipe([GREY], (2, 4), (1, 2), 1, 0.7, None, minus=(dx, 0)) for dx in (4, 6)),
    Recipe(PATTERNS, (2, 2), (1, 2), 0.025),
    Recipe(PATTERNS, (3, 4), (2, 2), 0.02),
    Recipe(PATTERNS, (2, 4), (1, 4), 0.02, minus=(2, 0)),
]


def _check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise InputError(
            f"a window is {MIN_SIDE} to {MAX_SIDE} pixels a side, not {width}x{height}"
        )


def _cell_for(width: int, height: int, cells: int) -> int:
    """The side that gives about this many cells, and at least two blocks each way."""
    side = int(math.sqrt(width * height / cells))
    return max(1, min(max(side, 2), MAX_CELL, (min(width, height) - 2) // 4))


def _grid(width: int, height: int, cell: int, border: int) -> Grid:
    side = 2 * cell
    columns, rows = (width - 2 * border) // side, (height - 2 * border) // side
    shift = max(0, math.ceil(math.log2(cell**2 * 64 / 256)))
    left, top = (width - columns * side) // 2, (height - rows * side) // 2
    return Grid(width, height, left, top, cell, 2, columns, rows, shift)


def _pool(grid: Grid, recipes: list[Recipe]) -> Descriptor:
    shapes = np.array([_shape(grid, recipe) for recipe in recipes], SHAPE)
    features = np.array(
        [
            (channel, index, x, y)
            for index, recipe in enumerate(recipes)
            for x, y in _positions(grid, recipe)
            for channel in recipe.channels
        ],
        FEATURE,
    )
    kept = np.random.default_rng(0).permutation(len(features))[:MAX_POOL]
    return Descriptor(grid, shapes, features).take(np.sort(kept))


def _extent(grid: Grid, recipe: Recipe) -> Pair:
    per_block = 1 if recipe.channels is PATTERNS else grid.block
    return grid.columns * per_block, grid.rows * per_block


def _positions(grid: Grid, recipe: Recipe) -> Iterator[Pair]:
    offset = recipe.minus if isinstance(recipe.minus, tuple) else (0, 0)
    room = np.subtract(_extent(grid, recipe), recipe.size) - offset
    xs, ys = (
        range(r % step // 2, r + 1, step) for r, step in zip(room, recipe.lattice, strict=True)
    )
    return product(xs, ys)


def _shape(grid: Grid, recipe: Recipe) -> tuple[object, ...]:
    size, extent = np.array(recipe.size), np.array(_extent(grid, recipe))

    def neighbour(
        outer: NDArray[np.int64], factor: float, offset: Pair | None = None
    ) -> tuple[int, ...]:
        """A rectangle about the area's centre, and the factor that puts it on the area's scale."""
        outer = np.minimum(outer, extent)
        corner = (size - outer) // 2 if offset is None else offset
        return (*corner, *outer, round(4096 * factor * min(1, size.prod() / outer.prod())))

    # No sum of grey levels may wrap round.
    cells = min(CONTEXT_CELLS, (0xFFFF << grid.shift) // (255 * grid.cell**2))
    context = np.array([min(extent[0], 8), cells // min(extent[0], 8)])
    minus: tuple[int, ...] = (0,) * 5
    norm = minus
    if isinstance(recipe.minus, tuple):
        minus = neighbour(size, 1, recipe.minus)
    elif recipe.minus is not None:
        minus = neighbour(np.minimum(size + 2 * recipe.minus, context), 1)
    if recipe.gain:
        norm = neighbour(
            context if recipe.around is None else size + 2 * recipe.around, recipe.gain
        )
    if recipe.channels is PATTERNS:
        pixels = size.prod() * (grid.cell * grid.block) ** 2
    else:
        pixels = size.prod() * grid.cell**2 / 2**grid.shift
        if GREY not in recipe.channels:  # enlarging a crop flattens its gradients
            pixels /= grid.zoom
    return (*size, max(1, round(recipe.floor * pixels)), minus, norm)
