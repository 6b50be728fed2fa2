"""The descriptor's features as a pool, trained on crops and on changed copies of them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ikrt.features.descriptor import FAMILIES, FEATURE, PATTERNS, SHAPE, Descriptor, family_of
from ikrt.features.pool import best_zoom, crop_pool
from ikrt.learn.selection import Prices, Problem, rank
from ikrt.tables import blob
from ikrt.tables.encoder import Encoder
from ikrt.tables.fixed_model import Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize_float
from ikrt.workflow.budget import Budget
from ikrt.workflow.fit_copies import Copies, codes_of, reads_brightness, total_cost
from ikrt.workflow.fit_pool import Indices, Pool, Values
from ikrt.workflow.fit_samples import Samples

# The sets of channel families that an instruction budget tries.
_FAMILY_SETS = (FAMILIES, ("gradient", "grey"), ("gradient",), ("grey", "lbp"), ("grey",))
MOST_FEATURES = 2400  # for two classes, which then fit 64 KB of flash with their code
LEAST_FEATURES = 600  # the default, however many classes there are
SELECTION_ROWS = 16_000  # for the whole pool
_FOLDS = 3
_ROUNDING_ROWS = 8000


class Variant(NamedTuple):
    families: tuple[str, ...]
    zoom: int


def variants(width: int, height: int) -> list[Variant]:
    """The most accurate first, then those that take fewer instructions."""
    plain = [Variant(families, 1) for families in _FAMILY_SETS]
    return list(dict.fromkeys([Variant(FAMILIES, best_zoom(width, height)), *plain]))


class CropPool(Pool):
    """The best features of this variant; at most as many as a model without a budget has."""

    layouts = ("const16", "linear16")
    may_hold_noise = False
    ample = 500  # more add little, so a family given up for them would win only by chance

    def __init__(self, copies: Copies, budget: Budget, kernel: str, variant: Variant) -> None:
        samples, cost = copies.samples, total_cost(copies.originals)
        self._originals = copies.originals
        pool = _pool_of(samples, variant, copies.invariances.uses_brightness)
        outputs = len(samples.classes) if len(samples.classes) > 2 else 1
        count = max(int(MOST_FEATURES / math.sqrt(outputs)), LEAST_FEATURES)
        some = samples.at_most(SELECTION_ROWS)
        # C follows the root of the number of rows.
        some_cost = cost * math.sqrt(len(some) / len(samples))
        ranking = rank(some.problem(codes_of(pool, some.X), some_cost, kernel), count)
        columns = ranking.best(count)
        self.descriptor, self.variant = pool.take(columns), variant
        problem = samples.problem(codes_of(self.descriptor, samples.X), cost, kernel)
        super().__init__(samples, problem, budget, ranking.weights[columns])

    def model_bytes(self, columns: Indices, layout: Layout) -> int:
        section = len(self.descriptor.take(columns).to_bytes())
        return blob.size(layout, len(columns), len(self.problem.signs), descriptor_bytes=section)

    def rounded(self, columns: Indices, curves: Values, bias: Values, layout: Layout) -> Model:
        some = replace(self.samples, X=self.problem.codes).at_most(_ROUNDING_ROWS)
        return quantize_float(
            FloatModel.of_all_columns(Encoder.identity(len(columns)), curves, bias),
            some.X.take(columns, axis=1),
            layout=layout,
            classes=self.samples.classes,
            descriptor=self.descriptor.take(columns),
        )

    def byte_prices(self) -> Prices:
        features, shapes = self.descriptor.features, self.descriptor.shapes
        shared = [
            (features["shape"], np.full(len(shapes), float(SHAPE.itemsize))),
            (features["channel"], np.ones(PATTERNS.stop)),
        ]
        return Prices(np.full(len(features), float(FEATURE.itemsize)), shared)

    def instruction_prices(self) -> Prices:
        features, shapes, grid = (
            getattr(self.descriptor, k) for k in ("features", "shapes", "grid")
        )
        rectangles = 1.0 + (shapes["minus"]["width"] > 0) + (shapes["norm"]["width"] > 0)
        per_block = np.where(np.arange(PATTERNS.stop) < PATTERNS.start, grid.block, 1)
        planes = grid.rows * per_block * (35.0 + 7 * grid.columns * per_block)
        return Prices((25 + 45 * rectangles)[features["shape"]], [(features["channel"], planes)])

    def _train(self, problem: Problem, weights: Values) -> tuple[Values, Values]:
        problem = replace(problem, squared=True)
        curves, bias = super()._train(problem, weights)
        return curves, bias + self._shift_for_new_objects(problem, weights)

    def _shift_for_new_objects(self, problem: Problem, weights: Values) -> float:
        """The change of bias that cross-validation over runs of neighbouring crops asks for.

        Crops of one object are near-copies, so a class with few objects scores low on new ones.
        """
        crops = self._originals
        counts = np.bincount(crops.labels)
        if len(counts) > 2 or counts.min() < _FOLDS:
            return 0.0
        folds, margins = np.empty(len(crops), int), np.empty(len(crops))
        for label, count in enumerate(counts):
            folds[crops.labels == label] = np.arange(count) * _FOLDS // count
        for fold in range(_FOLDS):
            costs = problem.costs * np.resize(folds != fold, len(problem.costs))
            (solution,) = replace(problem, costs=costs).solve(weights, rough=True)
            margins[folds == fold] = solution.margins(problem.codes[: len(crops)][folds == fold])
        return crops.best_shift(margins)


def _pool_of(crops: Samples, variant: Variant, brightness: bool) -> Descriptor:
    """The features that need no other family of channels."""
    families, zoom = variant
    pool = crop_pool(crops.X.shape[2], crops.X.shape[1], zoom)
    allowed = np.isin(FAMILIES, families)[family_of(pool.features["channel"])]
    allowed &= "gradient" in families or ~pool.normalised
    return pool.take(np.flatnonzero(allowed & (brightness or ~reads_brightness(pool))))
