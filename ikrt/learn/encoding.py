"""Learns each column's map to u: the cheapest kind that still tells its values apart."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.tables.curves import (
    FLOAT32_MAX,
    Names,
    board_floats,
    check_values,
    column_ends,
    dense,
    row_blocks,
)
from ikrt.tables.encoder import SEGMENTS, U_RANGE, Encoder, Kind

SAMPLE_ROWS = 2048  # shapes are judged on a sample; the ends of a column come from every row
SAMPLE_VALUES = 1 << 21  # columns are taken in groups, so that a sample holds no more than this
# A column's crowding is the chance that two of its different values are less than a segment apart:
# 0.12 if it is uniform, about 0.25 if Gaussian, 0.45 if exponential, and 1 with a huge outlier.
# More than a limit calls for knots. Among many columns each matters less and knots cost more, so
# the limit rises between these two widths.
NARROW_AND_WIDE = (32, 256)
MOST_CROWDING = (0.33, 0.75)
MOST_BYTE_CROWDING = (0.33, 0.95)
# Quantiles that crowd towards the ends, where rare faults are.
LEVELS = (1 - np.cos(np.linspace(0, np.pi, SEGMENTS + 1))) / 2


def fit_encoder(
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    names: Names = None,
    raw_kernel: bool = False,
) -> Encoder:
    """The encoder for an array or a CSR matrix. Every class counts equally, however rare.

    For a ``raw_kernel`` it only places the knots at which the kernel is exact, so it makes no steps
    and uses knots as freely in a wide table as in a narrow one.
    """
    X = X if hasattr(X, "tocsr") else np.asarray(X)
    weights = np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, float)
    lowest, highest = column_ends(X, weights > 0)
    if not np.isfinite([lowest, highest]).all():
        check_values(X, names=names)
    _warn_if_float32_fails(lowest, highest, names)
    lowest, highest = board_floats(lowest), board_floats(highest)

    kinds = np.full(X.shape[1], Kind.AFFINE, np.uint8)
    knots = np.linspace(lowest, highest, SEGMENTS + 1, axis=1, dtype=np.float64)
    whole, two_valued = np.zeros((2, X.shape[1]), bool)
    byte_crowding = np.ones(X.shape[1])
    width = 1 if raw_kernel else X.shape[1]
    limit = np.interp(width, NARROW_AND_WIDE, MOST_CROWDING)
    rows = _balanced_sample(np.asarray(y), weights)
    step = SAMPLE_VALUES // len(rows)
    for start in range(0, X.shape[1], step):
        group = slice(start, start + step)
        sample = board_floats(dense(X[rows, group]))
        low, high = lowest[group], highest[group]
        whole[group] = np.all(sample == np.rint(sample), axis=0) & (low % 1 == 0) & (high % 1 == 0)
        two_valued[group] = np.all((sample == low) | (sample == high), axis=0) & (low < high)
        gaps = np.abs(sample - np.roll(sample, 1, axis=0))
        if X.dtype == np.uint8:
            byte_crowding[group] = _crowding(gaps, U_RANGE / SEGMENTS)
        for column in np.flatnonzero(_crowding(gaps, (high - low) / SEGMENTS) > limit):
            kinds[start + column] = Kind.KNOTS
            knots[start + column] = _quantile_knots(sample[:, column], low[column], high[column])

    two_valued &= not raw_kernel
    two_valued[two_valued] = _only_ends(X, np.flatnonzero(two_valued), lowest, highest, weights > 0)
    kinds[two_valued] = Kind.STEP
    middle = knots[two_valued, SEGMENTS // 2]
    knots[two_valued] = np.linspace(lowest[two_valued], middle, SEGMENTS + 1, axis=1)
    knots[whole] = np.ceil(knots[whole])

    # Bytes that need no encoding at all are faster still, and are trained on without a copy.
    if np.median(byte_crowding) <= limit:
        limit = np.interp(width, NARROW_AND_WIDE, MOST_BYTE_CROWDING)
    fits_bytes = (byte_crowding <= limit) & ((highest - lowest >= 32) | (highest == lowest))
    kinds[fits_bytes] = Kind.IDENTITY
    knots[fits_bytes] = Encoder.identity(1).knots
    return Encoder(kinds, knots.astype(np.float32))


def _warn_if_float32_fails(lowest: np.ndarray, highest: np.ndarray, names: Names) -> None:
    size = np.maximum(abs(lowest), abs(highest))
    spread = highest / 2 - lowest / 2
    # Below 2 ** 24 whole numbers are exact; a spread of a few float64 roundings is a constant.
    exact = (size <= 2**24) & (lowest % 1 == 0) & (highest % 1 == 0)
    lost = (spread < 4 * np.finfo(np.float32).eps * size) & (spread > 1e-14 * size) & ~exact
    lost |= (size > FLOAT32_MAX) | ((spread > 0) & (spread < 1e-36))
    if lost.any():
        column = int(lost.argmax())
        name = column if names is None else repr(str(names[column]))
        warnings.warn(
            f"column {name} runs from {lowest[column]:.12g} to {highest[column]:.12g}, which the "
            "board's float32 can't resolve: subtract its offset or scale it before training",
            stacklevel=2,
        )


def _balanced_sample(y: np.ndarray, weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """Rows in random order, each about as often as its share of its class's weight."""
    labels = np.unique(y)
    classes = labels.searchsorted(y)
    order = np.argsort(classes.astype(np.min_scalar_type(len(labels))), kind="stable")  # by radix
    order = order[weights[order] > 0]
    shares = np.cumsum(weights[order] / np.bincount(classes, weights)[classes[order]])
    count = min(SAMPLE_ROWS, 8 * len(order))
    random = np.random.default_rng(0)
    points = (np.arange(count) + random.random(count)) * (shares[-1] / count)
    return random.permutation(order[np.searchsorted(shares[:-1], points)])


def _crowding(gaps: NDArray[np.float32], width: np.ndarray | float) -> NDArray[np.float64]:
    different = np.count_nonzero(gaps, axis=0)
    apart = np.count_nonzero(gaps >= np.maximum(width, np.finfo(np.float32).tiny), axis=0)
    return np.where(different > 0, 1 - apart / np.maximum(different, 1), 0)


def _only_ends(
    X: Any, columns: np.ndarray, lowest: np.ndarray, highest: np.ndarray, used: np.ndarray
) -> NDArray[np.bool_]:
    only = np.ones(len(columns), bool)
    for rows, block in row_blocks(X) if len(columns) else ():
        values = board_floats(block[:, columns][used[rows]])
        only &= np.all((values == lowest[columns]) | (values == highest[columns]), axis=0)
    return only


def _quantile_knots(sample: np.ndarray, lowest: float, highest: float) -> NDArray[np.float64]:
    values, counts = np.unique(np.append(sample, (lowest, highest)), return_counts=True)
    # No knot can split a tie, so a common value such as 0 may not take them all.
    mass = np.cumsum(np.minimum(counts, max(1, (counts.sum() - counts.max()) // 8)))
    if len(values) > SEGMENTS + 1:
        inner = np.searchsorted(mass, LEVELS[1:-1] * mass[-1])
        # The second value from each end stays a knot at least, to fence off a lone outlier.
        values = values[np.unique([0, *np.clip(inner, 1, len(values) - 2), len(values) - 1])]
    places = np.rint(np.linspace(0, SEGMENTS, len(values)))
    return np.interp(np.arange(SEGMENTS + 1), places, values)
