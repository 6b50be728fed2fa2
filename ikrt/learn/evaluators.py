"""The four ways in which Maji, Berg and Malik evaluate a support vector machine."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import solveh_banded

from ikrt.errors import InputError
from ikrt.learn.exact_solver import SupportVectorSum
from ikrt.learn.kernels import Values
from ikrt.tables.curves import CurveSum
from ikrt.tables.encoder import Encoder
from ikrt.tables.float_model import winners

DEFAULT_BINS = {"linear": 30, "constant": 100}  # what the paper found to be enough
MAX_TABLE_ENTRIES = 1 << 26
FITTED_VECTORS = 2048
RIDGE = 1.0  # the curve's own value at an entry counts as much as one support vector


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A fitted AdditiveSVC, scored in one particular way. See AdditiveSVC.evaluator."""

    decision_function: Callable[[Any], Values]
    classes: np.ndarray
    nbytes: int  # of the float64 support vectors, sorted curves or tables that it reads

    def predict(self, X: Any) -> np.ndarray:
        return self.classes.take(winners(self.decision_function(X)))


def binned(
    machine: SupportVectorSum, encoder: Encoder | None, bins: int, linear: bool, non_negative: bool
) -> CurveSum:
    """Tables of equal bins: over u, or without an encoder over each column's support values."""
    outputs, columns = len(machine.bias), machine.vectors.shape[1]
    most = MAX_TABLE_ENTRIES // (outputs * columns)
    if not (isinstance(bins, Integral) and 1 <= bins <= most):
        raise InputError(f"bins must be a whole number from 1 to {most:,}, not {bins!r}")
    low, high = np.zeros(columns), np.ones(columns)
    if encoder is None:
        encoder = Encoder.affine(machine.vectors.min(axis=0), machine.vectors.max(axis=0))
        low, high = encoder.knots[:, [0, -1]].T.astype(np.float64)
    points = np.linspace(low, high, bins + 1)
    curves = machine.terms(points if linear else (points[:-1] + points[1:]) / 2).transpose(0, 2, 1)
    for output, table in enumerate(curves):
        own = np.flatnonzero(machine.coefficients[output])
        vectors = machine.vectors[own[:: -(-len(own) // FITTED_VECTORS)]]
        exact = machine.terms(vectors, slice(output, output + 1))[0]
        position = (vectors - low) * bins / np.where(high > low, high - low, np.inf)
        table += _correction(table, position.clip(0, bins), exact, linear)
    indices = np.arange(columns, dtype=np.int32)
    return CurveSum(columns, indices, encoder, curves, machine.bias, non_negative, linear)


def _correction(table: Values, position: Values, exact: Values, linear: bool) -> Values:
    """The change to a table (columns, entries) that fits it to exact values by least squares.

    Where a curve bends, its samples all err to one side, and over hundreds of columns that adds up.
    The fit is at the support vectors, because rows like them are the ones that an error can flip.
    """
    columns, entries = table.shape
    segment = np.minimum(position.astype(np.intp), entries - 1 - linear)
    above = (position - segment).ravel() * linear
    below = 1 - above
    lower = (segment + entries * np.arange(columns)).ravel()
    upper = lower + linear

    def total(index: np.ndarray, amounts: Values) -> np.ndarray:
        return np.bincount(index, amounts, table.size)

    error = exact.ravel() - below * table.ravel()[lower] - above * table.ravel()[upper]
    diagonal = total(lower, below**2) + total(upper, above**2) + RIDGE
    bands = np.array([diagonal, total(lower, below * above)])[: min(2, table.size)]
    pull = total(lower, below * error) + total(upper, above * error)
    return solveh_banded(bands, pull, lower=True).reshape(table.shape)
