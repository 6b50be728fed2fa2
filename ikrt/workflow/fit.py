"""Fitting a classifier to rows or crops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.features.pool import crop_pool
from ikrt.learn.kernels import TOTAL_WEIGHT, knot_gram
from ikrt.learn.svc import AdditiveSVC
from ikrt.learn.table_solver import solve_tables
from ikrt.tables.encoder import Encoder
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize, quantize_float
from ikrt.workflow.budget import Budget


def fit_classifier(
    X: NDArray[Any],
    y: NDArray[Any],
    held_out: NDArray[np.bool_] | None,
    budget: Budget,
    feature_names: tuple[str, ...] | None = None,
    *,
    kernel: str = "intersection",
    refit: bool = False,
    curve: bool = False,
) -> Model:
    """A model trained on the samples that aren't held out or, with `refit`, on all."""
    if held_out is not None and not refit:
        X, y = X[~held_out], y[~held_out]
    if X.ndim == 3:
        return _fit_crops(X, y, kernel)
    model = quantize(AdditiveSVC(kernel, class_weight="balanced").fit(X, y), X)
    return Model(model.fixed, model.float_model, model.classes, feature_names, model.provenance)


def _fit_crops(crops: NDArray[np.uint8], y: NDArray[Any], kernel: str) -> Model:
    pool = crop_pool(crops.shape[2], crops.shape[1])
    descriptor = pool.take(np.sort(np.random.default_rng(0).permutation(len(pool))[:2000]))
    codes = descriptor.transform(crops)
    classes, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    costs = (counts.mean() / counts)[labels]
    weight, gram = TOTAL_WEIGHT / len(descriptor), knot_gram(kernel)
    solutions = [
        solve_tables(codes, np.where(labels == label, 1, -1), costs, weight, gram, tol=0.1)
        for label in ([1] if len(classes) == 2 else range(len(classes)))
    ]
    float_model = FloatModel.of_all_columns(
        Encoder.identity(len(descriptor)),
        np.array([solution.curves for solution in solutions]),
        np.array([solution.bias for solution in solutions]),
    )
    return quantize_float(float_model, codes, classes=classes, descriptor=descriptor)
