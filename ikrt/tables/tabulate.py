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
HEADROOM = 1 / 8  # of a column's range: new data soon strays a little past the data at hand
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
        heights = terms(points)
        placed, placed_error = _place_knots(points, heights)
        affine = Encoder.affine(low, high)
        even_error = np.abs(_sample(terms, bias, affine, SEGMENTS).terms(points) - heights).max(0)
        error = _root_mean_square(even_error)
        uneven = (error > AFFINE_ERROR * spread / np.sqrt(columns)) & (error > 3 * placed_error)
        uneven &= ~identity
        kinds[uneven], knots[:, uneven] = Kind.KNOTS, placed[:, uneven]

    encoder = Encoder(kinds, np.ascontiguousarray(knots.T, np.float32))
    open_ends = _open_ends(terms, low, high, non_negative, spread)
    segments = SEGMENTS if straight else FINE_SEGMENTS
    return _sample(terms, bias, encoder, segments, open_ends, non_negative)


def _within_domain(terms: Terms, quantiles: Values, rows: Values) -> Values:
    """The terms, or NaN outside the data's range where they may be undefined, as a logarithm is."""
    try:
        with np.errstate(all="ignore"):
            return terms(rows)
    except ValueError:
        inside = np.clip(rows, quantiles[0], quantiles[-1])
        return np.where(inside == rows, terms(inside), np.nan)


def _sample(
    terms: Terms,
    bias: Values,
    encoder: Encoder,
    segments: int,
    open_ends: NDArray[np.bool_] | None = None,
    non_negative: bool = False,
) -> FloatModel:
    curves = np.ascontiguousarray(terms(encoder.raw_values(segments).T).transpose(0, 2, 1))
    middles = curves.mean(axis=2)  # large offsets cancel here, in float64
    return FloatModel.of_all_columns(
        encoder, curves - middles[..., None], bias + middles.sum(axis=1), open_ends, non_negative
    )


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
