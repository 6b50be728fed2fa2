"""Runs an encoder and tables over batches: lays their arrays out, and cuts batches into pieces."""

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ikrt.runtime import threads
from ikrt.runtime.cpu import fastest

if TYPE_CHECKING:
    from ikrt.runtime import _classifier
else:
    _classifier = fastest("ikrt.runtime._classifier", avx512=True)

CONST16, LINEAR16, WIDE = range(3)
IDENTITY, AFFINE, KNOTS, STEP = range(4)
NATIVE_TYPES = frozenset(map(np.dtype, [np.uint8, np.uint16, np.float32, np.float64]))
TILE_ROWS = 64
MANY_OUTPUTS = 8
# A piece is this many table lookups, a fraction of a millisecond: worth waking a thread for,
# and no wait after Ctrl-C. Encoding a value costs about as much as two.
PIECE_LOOKUPS = 1 << 23
UNBROKEN_LOOKUPS = 1 << 26  # on one thread, scoring this many is quicker without pieces
# Scores on their way to labels, and converted inputs, go in pieces that stay in the cache.
CACHED_VALUES = 1 << 16

Kernel = Callable[[NDArray[Any], NDArray[Any]], bool]


class InvalidValueError(Exception):
    """A value is NaN, infinite, or negative where it mustn't be. The caller finds out which."""


class Classifier:
    """The arrays are FixedModel's and its encoder's.

    Rows are 2-D and real, and have either every input column or only those that features read.
    """

    def __init__(
        self,
        layout: int,
        tables: NDArray[Any],
        bias: NDArray[np.int32],
        n_inputs: int,
        columns: NDArray[np.int32],
        kinds: NDArray[np.uint8],
        knots: NDArray[np.float32],
        scales: NDArray[np.float32],
        non_negative: bool,
    ) -> None:
        self.n_outputs, self.n_features, entries = tables.shape
        self.code_type = np.dtype(np.uint16 if layout == WIDE else np.uint8)
        self.score_shape = () if self.n_outputs == 1 else (self.n_outputs,)
        self._columns = np.ascontiguousarray(columns, np.int32)
        self._codes_cost = (self.n_features + 8) * self.n_outputs
        self._row_cost = self._codes_cost + 2 * self.n_features
        tables = np.ascontiguousarray(tables, "<i2" if layout == WIDE else np.int8)
        lines, records = encoder_records(kinds, knots, scales)
        self._kernels = _classifier.Kernels(
            layout,
            entries.bit_length() - 1,
            tables.view(np.uint8),
            _strip_tables(tables),
            _knot_pairs(tables),
            np.ascontiguousarray(bias, np.int32),
            n_inputs,
            self._columns,
            np.arange(self.n_features, dtype=np.int32),
            np.ascontiguousarray(kinds, np.uint8),
            lines,
            records,
            non_negative,
        )

    def scores(self, codes: NDArray[Any], out: NDArray[np.int32]) -> None:
        if codes.itemsize > 1 and not codes.flags.aligned:
            codes = codes.copy()
        lookups = len(codes) * self._codes_cost
        if lookups <= PIECE_LOOKUPS or (lookups <= UNBROKEN_LOOKUPS and threads.count() == 1):
            self._kernels.score_codes(codes, out)
        else:
            self._in_pieces(self._kernels.score_codes, codes, out, self._codes_cost)

    def encode(self, rows: NDArray[Any]) -> NDArray[Any]:
        codes = np.empty((len(rows), self.n_features), self.code_type)
        self._in_pieces(self._kernels.encode, rows, codes, 3 * self.n_features + 8)
        return codes

    def decide(
        self,
        rows: NDArray[Any],
        finish: Callable[[NDArray[np.int32], NDArray[Any]], object],
        out: NDArray[Any],
    ) -> None:
        """Score raw rows piece by piece, and have finish(scores, piece of out) make the results."""

        def kernel(some_rows: NDArray[Any], some_out: NDArray[Any]) -> bool:
            scores = np.empty((len(some_rows), *self.score_shape), np.int32)
            valid = self._kernels.score_rows(some_rows, scores)
            finish(scores, some_out)
            return valid

        self._in_pieces(kernel, rows, out, self._row_cost, self.n_outputs)

    def _in_pieces(
        self,
        kernel: Kernel,
        rows: NDArray[Any],
        out: NDArray[Any],
        cost: int,
        held_per_row: int = 0,
    ) -> None:
        """Run a kernel, at `cost` lookups a row, on pieces of the rows and of out."""
        native = rows.dtype in NATIVE_TYPES and rows.flags.aligned

        def run(piece: slice) -> None:
            if not kernel(rows[piece] if native else self._floats(rows[piece]), out[piece]):
                raise InvalidValueError

        in_pieces(run, len(rows), cost, max(held_per_row, 0 if native else self.n_features))

    def _floats(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        used = rows if rows.shape[1] == self.n_features else rows[:, self._columns]
        with np.errstate(over="ignore"):
            return used.astype(np.float32)


def in_pieces(run: Callable[[slice], None], rows: int, cost: int, held_per_row: int) -> None:
    """Run on ranges of rows, in threads if that pays. A row takes `cost` lookups."""
    step = PIECE_LOOKUPS // cost
    if held_per_row:
        step = min(step, CACHED_VALUES // held_per_row)
    n_pieces = max(-(-rows // max(step, 1)), 1)
    step = (rows // n_pieces // TILE_ROWS + 1) * TILE_ROWS  # even pieces of whole tiles
    if rows <= step:
        run(slice(None))
    else:
        pieces = [slice(start, start + step) for start in range(0, rows, step)]
        threads.for_each(run, pieces, min(threads.count(), 2 * rows * cost // PIECE_LOOKUPS))


def _strip_tables(tables: NDArray[Any]) -> NDArray[np.uint8]:
    """The tables as _strips.pxi reads them, or none if it can't take this model."""
    lanes, (outputs, features, _) = _classifier.VECTOR_BYTES, tables.shape
    if outputs > 1 or tables.itemsize > 1 or features < lanes or sys.byteorder == "big":
        return np.empty((0, 0, 0), np.uint8)
    # The last strip starts early, and has zero tables for the features that it meets again.
    padded = np.insert(tables[0], [features - features % lanes] * (-features % lanes), 0, axis=0)
    sides = np.stack([padded[:, :16], padded[:, -16:]], axis=1).view(np.uint8)
    strips = sides.reshape(-1, lanes // 16, 16, 2, 16).transpose(0, 2, 3, 1, 4)
    return aligned(strips.reshape(-1, 8, 4 * lanes))


def _knot_pairs(tables: NDArray[Any]) -> NDArray[np.uint32]:
    """Both knots of each segment of wide tables in one number; many outputs' lie side by side."""
    if tables.itemsize == 1:
        return np.empty((0, 0, 0), np.uint32)
    outputs, features, entries = tables.shape
    lanes = _classifier.VECTOR_BYTES
    in_registers = entries - 1 <= lanes // 2 and lanes > 32  # one AVX-512 permute looks these up
    size = 1 if outputs < MANY_OUTPUTS or in_registers else lanes // 2
    groups = -(-outputs // size)
    knots = np.zeros((groups * size, features, entries), np.uint32)
    knots[:outputs] = tables.view("<u2")
    pairs = (knots[:, :, :-1] | knots[:, :, 1:] << 16).reshape(groups, size, features, entries - 1)
    return aligned(pairs.transpose(0, 2, 3, 1)).reshape(groups, features, (entries - 1) * size)


def encoder_records(
    kinds: NDArray[np.uint8], knots: NDArray[np.float32], scales: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """The starts and slopes (2, features) of lines and steps, and _codes.pxi's structs Knots."""
    lines = np.stack([np.where(kinds == STEP, knots[:, -1], knots[:, 0]), scales[:, 0]])
    lines[:, kinds == IDENTITY] = [[0], [1]]
    quarters, eighths = -np.arange(4) % 4, -np.arange(8) % 8
    segments = np.r_[2 * eighths, 2 * eighths + 1]
    records, bent = aligned_zeros((len(kinds), 40)), np.flatnonzero(kinds == KNOTS)
    searched = knots[bent][:, np.r_[4, 8, 12, 16, 4 * quarters + 2, segments]]
    records[bent] = np.hstack([searched, scales[bent][:, segments]])
    return np.ascontiguousarray(lines, np.float32), records.view(np.uint32)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Such a copy, in C order."""
    copy = aligned_zeros(array.shape, dtype or array.dtype)
    copy[...] = array
    return copy
