"""The descriptor's features as a pool, trained on crops and on changed copies of them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ikrt.features.augmentation import CHANGES, augment
from ikrt.features.descriptor import FAMILIES, FEATURE, GREY, PATTERNS, SHAPE, Descriptor, family_of
from ikrt.features.pool import crop_pool
from ikrt.learn.selection import Prices, Problem, rank
from ikrt.parallel import imap
from ikrt.progress import track
from ikrt.tables import blob
from ikrt.tables.curves import squeeze
from ikrt.tables.encoder import Encoder
from ikrt.tables.fixed_model import Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize_float
from ikrt.workflow.budget import Budget
from ikrt.workflow.fit_pool import Indices, Pool, Values
from ikrt.workflow.fit_samples import Samples

# The sets of channel families that an instruction budget tries.
FAMILY_SETS = (FAMILIES, ("gradient", "grey"), ("gradient",), ("grey", "lbp"), ("grey",))
MOST_FEATURES = 2400  # for two classes, which then fit 64 KB of flash with their code
LEAST_FEATURES = 600  # the default, however many classes there are
MOST_CROPS = 200_000
MOST_COPIES = 8  # of a crop, itself included
ROWS = 80_000  # copies are made until there are about this many
SELECTION_ROWS = 16_000  # for the whole pool
COST = 4.0  # C, summed over the copies of a crop
LEAST_TOTAL_COST = 8000  # or a few hundred crops would be underfitted
FINAL_COST, SMALL_MODEL_COST = 0.5, 0.3  # factors on C, under the squared hinge
SHIFT_SHARE = 0.5  # the folds have seen fewer objects than the model, so they ask for too much
_FOLDS = 3
_PROBE_FEATURES, _PROBE_CROPS = 500, 4000
_TOLERATED, _NEGLIGIBLE = 1.15, 0.005  # a factor on the probe's error, and a difference in it
_ROUNDING_ROWS = 8000


@dataclass(frozen=True)
class Invariances:
    changes: tuple[str, ...]  # those of augmentation.py that leave the class as it is
    uses_brightness: bool


@dataclass(frozen=True)
class Copies:
    """Crops, followed by changed copies of them."""

    originals: Samples
    samples: Samples
    invariances: Invariances


class CropPool(Pool):
    """The best features of these families; at most as many as a model without a budget has."""

    layouts = ("const16", "linear16")
    may_hold_noise = False

    def __init__(
        self, copies: Copies, budget: Budget, kernel: str, families: tuple[str, ...]
    ) -> None:
        samples, cost = copies.samples, _total_cost(copies.originals)
        self._originals = copies.originals
        pool = _pool_of(samples, families, copies.invariances.uses_brightness)
        outputs = len(samples.classes) if len(samples.classes) > 2 else 1
        count = max(int(MOST_FEATURES / math.sqrt(outputs)), LEAST_FEATURES)
        some = samples.at_most(SELECTION_ROWS)
        some_cost = cost * math.sqrt(len(some) / len(samples))
        ranking = rank(some.problem(_codes(pool, some.X), some_cost, kernel), count)
        columns = ranking.best(count)
        self.descriptor, self.variant = pool.take(columns), families
        problem = samples.problem(_codes(self.descriptor, samples.X), cost, kernel)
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
        factor = FINAL_COST if len(weights) == len(self) else SMALL_MODEL_COST
        problem = replace(problem, costs=factor * problem.costs, squared=True)
        curves, bias = super()._train(problem, weights)
        return curves, bias + SHIFT_SHARE * self._shift_for_new_objects(problem, weights)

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


def probe(training: Samples, validation: Samples, kernel: str) -> Invariances:
    """Find what doesn't matter to the class, from the validation errors of quick models."""
    training, validation = training.at_most(_PROBE_CROPS), validation.at_most(_PROBE_CROPS)
    pool = _pool_of(training, FAMILIES, brightness=True)
    levels = _reads_brightness(pool)
    some = np.random.default_rng(0).permutation(np.flatnonzero(~levels))[:_PROBE_FEATURES]
    doubled = replace(training, labels=np.tile(training.labels, 2))

    def error(descriptor: Descriptor, changes: list[str]) -> float:
        crops = np.concatenate([training.X, augment(training.X, changes, 0)])
        problem = doubled.problem(_codes(descriptor, crops), _total_cost(training), kernel)
        solutions = problem.solve(np.ones(len(descriptor)), rough=True)
        unseen = _codes(descriptor, validation.X)
        margins = squeeze(np.column_stack([solution.margins(unseen) for solution in solutions]))
        return 1 - validation.credit(margins + validation.best_shift(margins)).sum()

    # Brightness often tells one recording from another, so it has to halve the error to be used.
    without, with_levels = pool.take(some), pool.take([*some, *np.flatnonzero(levels)])
    errors = error(without, []), error(with_levels, [])
    brightness = bool(errors[1] < errors[0] / 2 - _NEGLIGIBLE)
    descriptor = with_levels if brightness else without
    limit = _TOLERATED * errors[brightness] + _NEGLIGIBLE
    changes = (c for c in track(CHANGES, "trying changes") if error(descriptor, [c]) <= limit)
    return Invariances(tuple(changes), brightness)


def with_copies(crops: Samples, invariances: Invariances) -> Copies:
    crops, changes = crops.at_most(MOST_CROPS), invariances.changes
    count = min(max(round(ROWS / len(crops)), 2), MOST_COPIES) if changes else 1
    copies = imap(partial(augment, crops.X, changes), range(1, count), "varying crops")
    rows = replace(crops, X=np.concatenate([crops.X, *copies]), labels=np.tile(crops.labels, count))
    return Copies(crops, rows, invariances)


def _total_cost(crops: Samples) -> float:
    return max(COST * len(crops), LEAST_TOTAL_COST)


def _reads_brightness(pool: Descriptor) -> NDArray[np.bool_]:
    alone = pool.shapes["minus"]["width"] == 0
    return (pool.features["channel"] == GREY) & alone[pool.features["shape"]]


def _pool_of(crops: Samples, families: tuple[str, ...], brightness: bool) -> Descriptor:
    """The features that need no other family of channels."""
    pool = crop_pool(crops.X.shape[2], crops.X.shape[1])
    allowed = np.isin(FAMILIES, families)[family_of(pool.features["channel"])]
    allowed &= "gradient" in families or ~pool.normalised
    return pool.take(np.flatnonzero(allowed & (brightness or ~_reads_brightness(pool))))


def _codes(descriptor: Descriptor, crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    codes = np.empty((len(crops), len(descriptor)), np.uint8)
    runs = [slice(start, start + 256) for start in range(0, len(crops), 256)]
    parts = imap(descriptor.transform, [crops[run] for run in runs], "computing features")
    for run, part in zip(runs, parts, strict=True):
        codes[run] = part
    return codes
