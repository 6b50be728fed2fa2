"""Turns exact curves of raw values into a FloatModel, with knots placed by largest error."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.curves import board_floats, column_ends, dense
from ikrt.tables.encoder import SEGMENTS, U_RANGE, Encoder, Kind
from ikrt.tables.float_model import FloatModel

Values = NDArray[np.float64]
# Raw rows (rows, columns) to each column's share of the margins (outputs, rows, columns)
Terms = Callable[[Values], Values]

QUANTILES = 129
SAMPLE_ROWS = 4096
FINE_SEGMENTS = 256
PLACING_OUTPUTS = 8
HEADROOM = 1 / 8  # of a column's range: new data soon strays a little past the data at hand
MOST_REACH = 256  # how far a curve may go from its middle, over the margins' usual spread
ROUNDING = 1e-7  # of the margins' spread; a smaller change is no change
# A column stays affine, which the board encodes fastest, while all such columns' errors together
# stay within this share of the margins' spread.
AFFINE_ERROR = 0.003


def column_quantiles(X: Any) -> Values:
    """(129, columns): values of each column from its least to its greatest, denser at the ends."""
    rows = np.random.default_rng(0).permutation(X.shape[0])[:SAMPLE_ROWS]
    levels = (1 - np.cos(np.linspace(0, np.pi, QUANTILES))) / 2
    quantiles = np.sort(dense(X[rows]), axis=0)[np.rint(levels * (len(rows) - 1)).astype(int)]
    quantiles = quantiles.astype(np.float64)
    quantiles[0], quantiles[-1] = column_ends(X, np.ones(X.shape[0], bool))
    return quantiles


def tabulate(
    terms: Terms, bias: Values, quantiles: Values, non_negative: bool, bytes_in: bool = False
) -> FloatModel:
    """Sample curves over the range of ``quantiles``. ``bytes_in``: the rows are uint8."""
    quantiles = board_floats(quantiles).astype(np.float64)
    terms = partial(_within_domain, terms, quantiles)
    quantiles = _without_far_tails(terms, quantiles)
    columns = quantiles.shape[1]
    spread = float(np.linalg.norm(terms(quantiles[::16]).std(axis=1), axis=1).max())
    low, high = quantiles[0], quantiles[-1]
    whole = np.all(quantiles % 1 == 0, axis=0)
    identity = bytes_in & (high - low >= U_RANGE / 2)

    room = HEADROOM * (high - low) * _open_ends(terms, low, high, non_negative, spread).T
    room = np.where(whole, np.floor(room), room)
    low = np.where(identity, 0, np.maximum(low - room[0], np.where(low < 0, -np.inf, 0)))
    high = np.where(identity, U_RANGE, high + room[1])
    ends = board_floats(np.array([low, high])).astype(np.float64)
    defined = np.array([np.isfinite(terms(end[None])).all(axis=(0, 1)) for end in ends])
    low, high = np.where(defined, ends, quantiles[[0, -1]])
    identity &= defined.all(axis=0)

    kinds = np.where(identity, Kind.IDENTITY, Kind.AFFINE).astype(np.uint8)
    even = np.linspace(low, high, SEGMENTS + 1)
    knots = np.where(whole, np.ceil(even), even)
    points = np.sort(board_floats(np.vstack([quantiles, knots])), axis=0).astype(np.float64)
    straight = _all_straight(terms, points, spread)
    if not straight:
        # Outputs share their knots, and bend in much the same places: where the data is.
        few = slice(None, None, -(-len(bias) // PLACING_OUTPUTS))
        heights = terms(points)[few]
        placed, placed_error = _place_knots(points, heights)
        affine = Encoder.affine(low, high)
        coarse = terms(affine.raw_values().T)[few].transpose(0, 2, 1)
        lines = FloatModel.of_all_columns(affine, coarse, bias[few]).terms(points)
        error = _root_mean_square(np.abs(lines - heights).max(axis=0))
        uneven = (error > AFFINE_ERROR * spread / np.sqrt(columns)) & (error > 3 * placed_error)
        uneven &= ~identity
        kinds[uneven], knots[:, uneven] = Kind.KNOTS, placed[:, uneven]

    encoder = Encoder(kinds, np.ascontiguousarray(knots.T, np.float32))
    open_ends = _open_ends(terms, low, high, non_negative, spread)
    segments = SEGMENTS if straight else FINE_SEGMENTS
    curves = np.ascontiguousarray(terms(encoder.raw_values(segments).T).transpose(0, 2, 1))
    middles = curves.mean(axis=2)  # large offsets cancel here, in float64
    curves -= middles[..., None]
    return FloatModel.of_all_columns(
        encoder, curves, bias + middles.sum(axis=1), open_ends, non_negative
    )


def _within_domain(terms: Terms, quantiles: Values, rows: Values) -> Values:
    """The terms, or NaN outside the data's range where they may be undefined, as a logarithm is."""
    try:
        with np.errstate(all="ignore"):
            return terms(rows)
    except ValueError:
        inside = np.clip(rows, quantiles[0], quantiles[-1])
        return np.where(inside == rows, terms(inside), np.nan)


def _without_far_tails(terms: Terms, quantiles: Values) -> Values:
    """Cut a column's range where its curve leaves what 16 bits can hold beside the usual values.

    A line through one huge outlier would otherwise round every other row to the same score.
    """
    middle = len(quantiles) // 2
    ends = terms(quantiles[[0, middle, -1]])
    usual = np.ptp(terms(quantiles[middle // 2 : -middle // 2 : 8]), axis=1)
    limit = MOST_REACH * max(1.0, float(np.linalg.norm(usual, axis=1).max()))
    if np.abs(ends - ends[:, 1:2]).max() <= limit:
        return quantiles
    reach = np.abs(terms(quantiles) - ends[:, 1:2]).max(axis=0)
    sides = slice(middle, None, -1), slice(middle, None)
    bounds = [
        [np.interp(limit, np.maximum.accumulate(far[side]), x[side]) for side in sides]
        for far, x in zip(reach.T, quantiles.T, strict=True)
    ]
    return np.clip(quantiles, *board_floats(np.transpose(bounds)))


def _open_ends(
    terms: Terms, low: Values, high: Values, non_negative: bool, spread: float
) -> NDArray[np.bool_]:
    """(columns, 2): whether a curve changes anywhere below low, and above high."""
    reach = np.array([0, 0.01, 0.1, 1, 100])[:, None] * np.where(high > low, high - low, 1)
    below = np.maximum(low - reach, 0 if non_negative else -np.inf)
    changes = [np.ptp(terms(x), axis=1).max(axis=0) for x in (below, high + reach)]
    return ~(np.column_stack(changes) <= ROUNDING * spread)  # NaN counts as a change


def _all_straight(terms: Terms, points: Values, spread: float) -> bool:
    """In batches, as a linear model may have very many columns and outputs."""
    ends = terms(points[[0, -1]])
    width = points[-1] - points[0]
    for batch in np.array_split(points, 8):
        chord = ends[:, :1] + np.diff(ends, axis=1) * _ratio(batch - points[0], width)
        if not np.abs(terms(batch) - chord).max() <= ROUNDING * spread:
            return False
    return True


def _place_knots(points: Values, heights: Values) -> tuple[Values, Values]:
    """Fifteen times, split the segment with the most error at its worst point, in every column.

    Most points are quantiles, so the error that counts is where the data is.
    Returns the knots (17, columns) and the error that remains.
    """
    count, columns = points.shape
    index, column = np.arange(count)[:, None], np.arange(columns)
    is_knot = np.zeros(points.shape, bool)
    is_knot[[0, -1]] = True
    for split in range(SEGMENTS):
        left = np.maximum.accumulate(np.where(is_knot, index, 0))
        right = np.minimum.accumulate(np.where(is_knot, index, count - 1)[::-1])[::-1]
        start, end = heights[:, left, column], heights[:, right, column]
        along = _ratio(points - points[left, column], points[right, column] - points[left, column])
        error = np.abs(start + (end - start) * along - heights).max(axis=0)
        if split < SEGMENTS - 1:
            segment = left * columns + column
            total = np.bincount(segment.ravel(), (error**2).ravel(), points.size)[segment]
            worst = np.where(total == total.max(axis=0), error, 0)
            is_knot[np.where(is_knot, -1, worst).argmax(axis=0), column] = True
    return points.T[is_knot.T].reshape(columns, -1).T, _root_mean_square(error)


def _ratio(part: Values, whole: Values) -> Values:
    return np.divide(part, whole, np.zeros_like(part), where=whole > 0)


def _root_mean_square(errors: Values) -> Values:
    return np.sqrt(np.mean(errors**2, axis=0))
