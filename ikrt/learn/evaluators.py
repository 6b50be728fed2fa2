"""The four ways in which Maji, Berg and Malik evaluate a support vector machine."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ikrt.errors import InputError
from ikrt.learn.classifier import winners
from ikrt.learn.exact_solver import SupportVectorSum
from ikrt.learn.kernels import Values
from ikrt.tables.curves import CurveSum
from ikrt.tables.encoder import Encoder

DEFAULT_BINS = {"linear": 30, "constant": 100}  # what the paper found to be enough
MAX_TABLE_ENTRIES = 1 << 28


@dataclass(frozen=True)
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
    curves = machine.terms(points if linear else (points[:-1] + points[1:]) / 2)
    return CurveSum(
        columns,
        np.arange(columns, dtype=np.int32),
        encoder,
        np.ascontiguousarray(curves.transpose(0, 2, 1)),
        machine.bias,
        non_negative,
        interpolate=linear,
    )
