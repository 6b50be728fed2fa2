"""Fitting a classifier to rows or crops, within a budget if there is one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.svc import AdditiveSVC
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize
from ikrt.workflow.budget import Budget
from ikrt.workflow.budget_costs import most_features
from ikrt.workflow.budget_search import Plan, confirmed, cost_curve, search
from ikrt.workflow.fit_copies import probe, with_copies
from ikrt.workflow.fit_crops import CropPool, variants
from ikrt.workflow.fit_pool import Pool
from ikrt.workflow.fit_samples import Samples
from ikrt.workflow.fit_table import TablePool, has_knots

# Choices are made on at most this many rows of a table, and this many validation samples.
SEARCH_ROWS = 50_000
VALIDATION_SAMPLES = 30_000


@dataclass(frozen=True)
class Fit:
    model: Model  # trained on the samples that aren't held out
    # Trains with the same choices on all samples. None if even one feature no longer fits.
    refit: Callable[[], Model | None]


def fit_classifier(
    X: NDArray[Any],
    y: NDArray[Any],
    held_out: NDArray[np.bool_],
    budget: Budget,
    feature_names: tuple[str, ...] | None = None,
    *,
    kernel: str = "intersection",
    curve: bool = False,
) -> Fit:
    """X holds rows or (n, height, width) crops. Every choice is made on the held-out samples.

    With `curve`, the model's provenance has accuracy against cost.
    """
    classes, labels = np.unique(y, return_inverse=True)
    samples = Samples(X, labels, classes)
    training, validation = samples.take(~held_out), samples.take(held_out)
    if X.ndim == 3:
        return _fit_crops(samples, training, validation, budget, kernel, curve)

    pool_of = partial(TablePool, budget=budget, kernel=kernel, names=feature_names)

    def pools() -> Iterator[Pool]:
        some = training.at_most(SEARCH_ROWS)
        yield (pool := pool_of(some, straight=False))
        if has_knots(pool.encoder):
            yield pool_of(some, straight=True)

    if budget.is_set:
        plan, model = search(pools(), validation.at_most(VALIDATION_SAMPLES))
        if len(training) > SEARCH_ROWS:
            model = _follow(plan, pool_of(training, straight=plan.variant)) or model
        fit = Fit(model, lambda: _follow(plan, pool_of(samples, straight=plan.variant)))
    else:
        whole = partial(_whole_table, kernel=kernel, names=feature_names)
        fit = Fit(whole(training), partial(whole, samples))
    return _with_curve(fit, pools(), validation) if curve else fit


def _fit_crops(
    samples: Samples,
    training: Samples,
    validation: Samples,
    budget: Budget,
    kernel: str,
    curve: bool,
) -> Fit:
    invariances = probe(training, validation, kernel)
    copies = with_copies(training, invariances)

    def pools(cheaper_too: bool) -> Iterator[Pool]:
        for variant in variants(*samples.X.shape[:0:-1])[: None if cheaper_too else 1]:
            yield CropPool(copies, budget, kernel, variant)

    def refit() -> Model | None:
        pool = CropPool(with_copies(samples, invariances), budget, kernel, plan.variant)
        model = _follow(plan, pool)
        return model and model.with_provenance(**notes)

    counted = budget.max_instructions is not None
    plan, model = search(pools(counted), validation.at_most(VALIDATION_SAMPLES))
    notes = {
        "augmentation": " ".join(invariances.changes) or "none",
        "upside_down": ", ".join(map(str, samples.classes[invariances.upside_down])) or "none",
        "uses_brightness": invariances.uses_brightness,
    }
    fit = Fit(model.with_provenance(**notes), refit)
    return _with_curve(fit, pools(True), validation) if curve else fit


def _whole_table(samples: Samples, kernel: str, names: tuple[str, ...] | None) -> Model:
    svm = AdditiveSVC(kernel, class_weight="balanced").fit(samples.X, samples.labels)
    model = quantize(svm, samples.X)
    return Model(model.fixed, model.float_model, samples.classes, names, model.provenance)


def _follow(plan: Plan, pool: Pool) -> Model | None:
    most = most_features(pool, plan.layout)
    return confirmed(pool, plan, min(plan.count or most, most))


def _with_curve(fit: Fit, pools: Iterator[Pool], validation: Samples) -> Fit:
    return replace(fit, model=fit.model.with_provenance(cost_curve=cost_curve(pools, validation)))
