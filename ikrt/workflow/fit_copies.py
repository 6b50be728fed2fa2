"""Finds what doesn't matter to a crop's class, and makes training copies that differ in that."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ikrt.features.augmentation import CHANGES, augment
from ikrt.features.descriptor import GREY, Descriptor
from ikrt.features.pool import crop_pool
from ikrt.learn.table_solver import TableSolution
from ikrt.parallel import imap
from ikrt.progress import track
from ikrt.tables.curves import squeeze
from ikrt.tables.float_model import winners
from ikrt.workflow.fit_samples import Samples, Values

Pixels = NDArray[np.uint8]

MOST_CROPS = 200_000
MOST_COPIES = 8  # of a crop, itself included
ROWS, PIXELS = 80_000, 2**28  # copies are made until there are about this many of either
COST = 4.0  # C, summed over the copies of a crop
LEAST_TOTAL_COST = 8000  # or a few hundred crops would be underfitted
_PROBE_FEATURES, _PROBE_CROPS = 500, 4000
_TOLERATED, _NEGLIGIBLE = 1.15, 0.005  # a factor on the probe's error, and a difference in it
_UPSIDE_DOWN_RECALL = 0.9


@dataclass(frozen=True)
class Invariances:
    changes: tuple[str, ...]  # those of augmentation.py that leave every class as it is
    upside_down: NDArray[np.bool_]  # for each class, whether it has no top, as background hasn't
    uses_brightness: bool


@dataclass(frozen=True)
class Copies:
    originals: Samples
    samples: Samples  # the originals, followed by whole sets of changed copies
    invariances: Invariances


def probe(training: Samples, validation: Samples, kernel: str) -> Invariances:
    """Judge by the validation errors of quick models."""
    training, validation = training.at_most(_PROBE_CROPS), validation.at_most(_PROBE_CROPS)
    pool = crop_pool(training.X.shape[2], training.X.shape[1])
    levels = reads_brightness(pool)
    some = np.random.default_rng(0).permutation(np.flatnonzero(~levels))[:_PROBE_FEATURES]
    doubled = replace(training, labels=np.tile(training.labels, 2))

    def quick(descriptor: Descriptor, changes: list[str]) -> list[TableSolution]:
        crops = np.concatenate([training.X, augment(training.X, changes, 0)])
        problem = doubled.problem(codes_of(descriptor, crops), total_cost(training), kernel)
        return problem.solve(np.ones(len(descriptor)), rough=True)

    def error(descriptor: Descriptor, changes: list[str]) -> float:
        margins = _margins(quick(descriptor, changes), descriptor, validation.X)
        return 1 - validation.credit(margins + validation.best_shift(margins)).sum()

    # Brightness often tells one recording from another, so it has to halve the error to be used.
    without, with_levels = pool.take(some), pool.take([*some, *np.flatnonzero(levels)])
    errors = error(without, []), error(with_levels, [])
    brightness = bool(errors[1] < errors[0] / 2 - _NEGLIGIBLE)
    descriptor = with_levels if brightness else without
    limit = _TOLERATED * errors[brightness] + _NEGLIGIBLE
    changes = (c for c in track(CHANGES, "trying changes") if error(descriptor, [c]) <= limit)

    turned = winners(_margins(quick(descriptor, []), descriptor, validation.X[:, ::-1]))
    found, counts = (
        np.bincount(validation.labels, weights, len(training.classes))
        for weights in (turned == validation.labels, None)
    )
    return Invariances(tuple(changes), found > _UPSIDE_DOWN_RECALL * counts, brightness)


def with_copies(crops: Samples, invariances: Invariances) -> Copies:
    crops, changes = crops.at_most(MOST_CROPS), invariances.changes

    def copy(seed: int) -> Pixels:
        pixels = augment(crops.X, changes, seed)
        turned = invariances.upside_down[crops.labels] & bool(seed % 2)
        pixels[turned] = pixels[turned, ::-1]
        return pixels

    count = min(max(round(min(ROWS / len(crops), PIXELS / crops.X.size)), 2), MOST_COPIES)
    pixels = np.concatenate([crops.X, *imap(copy, range(1, count), "varying crops")])
    rows = replace(crops, X=pixels, labels=np.tile(crops.labels, count))
    return Copies(crops, rows, invariances)


def total_cost(crops: Samples) -> float:
    """C, summed over these crops and their copies."""
    return max(COST * len(crops), LEAST_TOTAL_COST)


def reads_brightness(pool: Descriptor) -> NDArray[np.bool_]:
    """For each feature, whether it is an absolute grey level."""
    alone = pool.shapes["minus"]["width"] == 0
    return (pool.features["channel"] == GREY) & alone[pool.features["shape"]]


def codes_of(descriptor: Descriptor, crops: Pixels) -> NDArray[np.uint8]:
    codes = np.empty((len(crops), len(descriptor)), np.uint8)
    runs = [slice(start, start + 256) for start in range(0, len(crops), 256)]
    parts = imap(descriptor.transform, [crops[run] for run in runs], "computing features")
    for run, part in zip(runs, parts, strict=True):
        codes[run] = part
    return codes


def _margins(solutions: list[TableSolution], descriptor: Descriptor, crops: Pixels) -> Values:
    codes = codes_of(descriptor, crops)
    return squeeze(np.column_stack([solution.margins(codes) for solution in solutions]))
