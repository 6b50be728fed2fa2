"""The descriptor's features as a pool, trained on crops and on changed copies of them."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ikrt.features.augmentation import CHANGES, augment
from ikrt.features.descriptor import FAMILIES, FEATURE, PATTERNS, SHAPE, Descriptor, family_of
from ikrt.features.pool import crop_pool
from ikrt.learn.selection import Prices, Problem, rank
from ikrt.parallel import imap
from ikrt.progress import track
from ikrt.tables import blob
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
SMALL_MODEL_COST = 0.6
SHIFT_SHARE = 0.5
_PROBE_FEATURES, _PROBE_CROPS = 500, 4000
_ROUNDING_ROWS = 8000


class CropPool(Pool):
    """The best features of these families; at most as many as a model without a budget has."""

    layouts = ("const16", "linear16")
    may_hold_noise = False

    def __init__(
        self, copies: Samples, cost: float, budget: Budget, kernel: str, families: tuple[str, ...]
    ) -> None:
        pool = _pool_of(copies, families)
        outputs = len(copies.classes) if len(copies.classes) > 2 else 1
        count = max(int(MOST_FEATURES / math.sqrt(outputs)), LEAST_FEATURES)
        some = copies.at_most(SELECTION_ROWS)
        some_cost = cost * math.sqrt(len(some) / len(copies))
        ranking = rank(some.problem(_codes(pool, some.X), some_cost, kernel), count)
        columns = ranking.best(count)
        self.descriptor, self.variant = pool.take(columns), families
        problem = copies.problem(_codes(self.descriptor, copies.X), cost, kernel)
        super().__init__(copies, problem, budget, ranking.weights[columns])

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

    def shift(self, validation: Samples, margins: Values) -> float:
        """Crops of one object are near-copies, so a class with few objects scores low on new ones.

        Part of the shift that validation asks for is peculiar to its own objects, and is left out.
        """
        return SHIFT_SHARE * validation.best_shift(margins)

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

    def _final_problem(self, columns: Indices) -> Problem:
        problem = self.problem.take(columns)
        return replace(
            problem, costs=problem.costs * (1 if len(columns) == len(self) else SMALL_MODEL_COST)
        )


def with_copies(crops: Samples, changes: tuple[str, ...]) -> tuple[Samples, float]:
    """The crops followed by changed copies of them, and the C that they should share."""
    crops = crops.at_most(MOST_CROPS)
    count = min(max(round(ROWS / len(crops)), 2), MOST_COPIES) if changes else 1
    copies = imap(lambda seed: augment(crops.X, changes, seed), range(1, count), "varying crops")
    rows = replace(crops, X=np.concatenate([crops.X, *copies]), labels=np.tile(crops.labels, count))
    return rows, max(COST * len(crops), LEAST_TOTAL_COST)


def harmless_changes(training: Samples, validation: Samples, kernel: str) -> tuple[str, ...]:
    """The changes with which a quick model does about as well on unchanged validation crops."""
    training, validation = training.at_most(_PROBE_CROPS), validation.at_most(_PROBE_CROPS)
    pool = _pool_of(training, FAMILIES)
    descriptor = pool.take(np.random.default_rng(0).permutation(len(pool))[:_PROBE_FEATURES])
    codes, unseen = _codes(descriptor, training.X), _codes(descriptor, validation.X)
    doubled = replace(training, labels=np.tile(training.labels, 2))
    cost = max(COST * len(training), LEAST_TOTAL_COST)

    def error(copies: NDArray[np.uint8]) -> float:
        problem = doubled.problem(np.vstack([codes, copies]), cost, kernel)
        solutions = problem.solve(np.ones(len(descriptor)), rough=True)
        margins = np.column_stack([solution.margins(unseen) for solution in solutions])
        margins = margins[:, 0] if len(solutions) == 1 else margins
        return 1 - validation.credit(margins + validation.best_shift(margins)).sum()

    limit = 1.15 * error(codes) + 0.005
    return tuple(
        name
        for name in track(CHANGES, "trying changes")
        if error(_codes(descriptor, augment(training.X, [name], 0))) <= limit
    )


def _pool_of(crops: Samples, families: tuple[str, ...]) -> Descriptor:
    """The features that need no other family of channels."""
    pool = crop_pool(crops.X.shape[2], crops.X.shape[1])
    allowed = np.isin(FAMILIES, families)[family_of(pool.features["channel"])]
    return pool.take(np.flatnonzero(allowed & ("gradient" in families or ~pool.normalised)))


def _codes(descriptor: Descriptor, crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    codes = np.empty((len(crops), len(descriptor)), np.uint8)
    runs = [slice(start, start + 256) for start in range(0, len(crops), 256)]
    parts = imap(descriptor.transform, [crops[run] for run in runs], "computing features")
    for run, part in zip(runs, parts, strict=True):
        codes[run] = part
    return codes
