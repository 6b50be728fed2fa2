"""From float curves to integer tables in one layout.

Each table is fitted to its curve by least squares over the 256 codes, weighted by how often the
data gives each code, and aimed at where in the code's interval the data lies. That one fit makes
up for floor() dropping half a code on average, except in columns whose values sit on the codes,
and it gives a const16 bin the mean of its data rather than the value at its middle.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.runtime.classifier import CACHED_VALUES
from ikrt.tables.encoder import SEGMENTS, U_RANGE, Kind
from ikrt.tables.fixed_model import FixedModel, Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model_inputs import block_slices

# Scores stay within half of int32, which leaves room for rounding and for any useful threshold.
MAX_SCORE = 2**30
FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class CodeCounts:
    """Where the data lies on each feature's axis."""

    counts: NDArray[np.float64]  # (features, 256) rows that give each code
    positions: NDArray[np.float64]  # (features, 256) their mean u

    @classmethod
    def of(cls, model: FloatModel, values: NDArray[Any]) -> "CodeCounts":
        """Count (rows, features) raw values."""
        n, u = values.shape[1], model.encoder.transform(values)
        codes = np.arange(U_RANGE)
        unseen = np.tile(codes + 0.5, (len(Kind), 1))  # the position of a code that no row gives
        unseen[Kind.IDENTITY], unseen[Kind.STEP] = codes, codes // 128 * 255
        counts, positions = np.empty((n, U_RANGE)), unseen[model.encoder.kinds]
        for block in block_slices(n, len(values) + U_RANGE, CACHED_VALUES):
            some, size = u[:, block], counts[block].size
            cells = np.minimum(some, U_RANGE - 1).astype(np.intp) + np.arange(0, size, U_RANGE)
            counts[block] = np.bincount(cells.ravel(), minlength=size).reshape(-1, U_RANGE)
            sums = np.bincount(cells.ravel(), some.ravel(), size).reshape(-1, U_RANGE)
            seen = counts[block] > 0
            positions[block] = np.where(seen, sums / (counts[block] + ~seen), positions[block])
        return cls(counts, positions)


def round_half_away(values: ArrayLike) -> NDArray[np.float64]:
    """The one rounding rule: to nearest, halves away from zero, so -h gives the negated tables."""
    fraction, whole = np.modf(values)
    return whole + np.trunc(2 * fraction)


def round_model(
    model: FloatModel, layout: Layout, data: CodeCounts, segments: int = SEGMENTS
) -> FixedModel:
    """The fixed-point model. Only the wide layout may have more than 16 segments."""
    if layout == "wide":
        step = (model.curves.shape[2] - 1) // segments
        entries, basis = model.curves[:, :, ::step], _hats(np.arange(U_RANGE), segments)
    else:
        entries, basis = _fit_entries(model, layout, data)
    dtype: Any = np.int16 if layout == "wide" else np.int8
    gain = 16 if layout == "linear16" else 1  # score units in one unit of a table entry

    centres = entries.max(axis=2) / 2 + entries.min(axis=2) / 2
    entries = entries - centres[:, :, None]
    bias = model.bias + centres.sum(axis=1)
    scale = _largest_scale(np.abs(entries).max(axis=2), bias, gain * np.iinfo(dtype).max)
    exact = entries * (scale / gain)
    tables = round_half_away(exact)

    # Rounding errors add up over features. Their mean over the data goes into the bias.
    shares = data.counts @ basis / np.maximum(data.counts.sum(axis=1, keepdims=True), 1)
    drift = gain * np.einsum("ofe,fe->o", tables - exact, shares)
    return replace(
        blank_model(model),
        layout=layout,
        tables=tables.astype(dtype),
        bias=round_half_away(bias * scale - drift).astype(np.int32),
        scale=scale,
    )


def blank_model(model: FloatModel) -> FixedModel:
    """A model with the float one's inputs, and scores of zero."""
    return FixedModel(
        layout="const16",
        tables=np.zeros((*model.curves.shape[:2], SEGMENTS), np.int8),
        bias=np.zeros(len(model.bias), np.int32),
        scale=1.0,
        threshold=0,
        n_inputs=model.n_inputs,
        columns=model.columns,
        encoder=model.encoder,
        open_ends=model.open_ends,
        non_negative=model.non_negative,
    )


def _hats(u: NDArray[Any], segments: int) -> NDArray[np.float64]:
    """(len(u), segments + 1) weights of the knots in a linear interpolation at u."""
    return np.maximum(1 - np.abs(u[:, None] * (segments / U_RANGE) - np.arange(segments + 1)), 0)


def _fit_entries(
    model: FloatModel, layout: Layout, data: CodeCounts
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Unrounded entries (outputs, features, entries), and their weights (256, entries) by code."""
    # Every code gets some weight, so that the table follows the curve where there was no data.
    # A line can overshoot where a mean can't, so it needs more.
    if layout == "const16":
        basis, floor = np.repeat(np.eye(SEGMENTS), U_RANGE // SEGMENTS, axis=0), 1 / 16
    else:
        basis, floor = _hats(np.arange(U_RANGE), SEGMENTS), 1 + data.counts[:1].sum() / 1024
    outputs, features, samples = model.curves.shape
    size = basis.shape[1]
    products = (basis[:, :, None] * basis[:, None, :]).reshape(U_RANGE, -1)
    entries = np.empty((outputs, features, size))
    for block in block_slices(features, outputs * U_RANGE, CACHED_VALUES):
        weights = data.counts[block] + floor
        # Fitting the rise from the first knot keeps a flat curve exactly flat.
        start = model.curves[:, block, :1]
        rises = (model.curves[:, block] - start).reshape(outputs, -1)
        at = data.positions[block] * ((samples - 1) / U_RANGE)
        segment = np.minimum(at.astype(np.intp), samples - 2)
        left = segment + samples * np.arange(len(at))[:, None]
        below, above = rises.take(left, axis=1), rises.take(left + 1, axis=1)
        moments = (below + (above - below) * (at - segment)) * weights @ basis
        normal = (weights @ products).reshape(-1, size, size)
        fitted = np.linalg.solve(normal, moments.transpose(1, 2, 0))
        entries[:, block] = start + fitted.transpose(2, 0, 1)
    return entries, basis


def _largest_scale(peaks: NDArray[np.float64], bias: NDArray[np.float64], max_term: int) -> float:
    """The most score units to a margin unit at which every term and every sum still fits.

    peaks is (outputs, features). Rounding adds at most 8 to a term, and as much to the bias, so
    with up to 2**20 features the accumulator's bound stays under MAX_SCORE + 2**24 + 1.
    """
    worst_sum, worst_term = (np.abs(bias) + peaks.sum(axis=1)).max(), peaks.max(initial=0)
    if worst_sum == 0:
        return 1.0
    with np.errstate(divide="ignore", over="ignore"):
        limit = min(max_term / worst_term, MAX_SCORE / worst_sum, np.float64(FLOAT32.max))
    if not limit >= FLOAT32.smallest_normal:
        raise InputError(f"scores of up to {worst_sum:.3g} are too large for fixed point")
    return float(np.float32(limit))
