"""Fitting a classifier to rows or crops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.svc import AdditiveSVC
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize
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
    model = quantize(AdditiveSVC(kernel, class_weight="balanced").fit(X, y), X)
    return Model(model.fixed, model.float_model, model.classes, feature_names, model.provenance)
