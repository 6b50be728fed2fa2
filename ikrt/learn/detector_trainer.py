"""Trains a detector: select features, mine the frames for its mistakes, and repeat."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.features.descriptor import PATTERNS, Descriptor
from ikrt.features.scanner import Scanner
from ikrt.learn.gates import float_model_of, train_gates
from ikrt.learn.jitter import Pixels, Size, centres, jitter, largest_enlargement, parts, with_margin
from ikrt.learn.kernels import TOTAL_WEIGHT, knot_gram
from ikrt.learn.mining import (
    SceneReader,
    hard_negatives,
    random_negatives,
    read_mirrored,
    read_rescaled,
    read_worn,
)
from ikrt.learn.selection import shrink
from ikrt.learn.table_solver import solve_tables
from ikrt.parallel import imap
from ikrt.progress import track
from ikrt.tables.fixed_model import Layout
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize_float

Codes = NDArray[np.uint8]
Values = NDArray[np.float64]

# The noise of const16 reorders the few highest negatives, which decide low false-alarm rates.
LAYOUT: Layout = "linear16"
COST = 0.6
ACCEPTED_MARGIN = -0.8  # lower than any useful threshold
MAX_PATTERN_PLANES = (
    38  # each takes workspace and time in every frame, however few features read it
)
POSITIVE_WINDOWS = 16_000  # jittered copies are added up to about this many
RANDOM_NEGATIVES = 24_000  # the gates learn from these
MINED_NEGATIVES = 5000  # in a round
KEPT_NEGATIVES = 18_000
# A positive's copies, in the order in which they are added: whether worn, and their share of COST.
# Worn copies trade misses on sharp objects for misses on small ones. In cross-validation, more than
# a sixth of the weight costs the former more than it gains the latter.
CENTRED_COST = 1.3
COPIES = [(False, 1.0), (True, 0.35), (False, 1.0), (True, 0.35)]
# How each round of mining sees the frames, and whether mirrored.
View = Literal["plain", "rescaled", "worn"]
ROUNDS: list[tuple[View, bool]] = [
    ("plain", False),
    ("worn", False),
    ("plain", True),
    ("worn", True),
    ("rescaled", False),
    ("worn", False),
    ("rescaled", True),
    ("worn", True),
]


class DetectorTrainer:
    """Holds its samples as codes of the whole pool, so that every round can select afresh.

    Patches are the window with any margin around it. The unseen ones only calibrate the gates.
    """

    def __init__(
        self,
        pool: Descriptor,
        n_features: int,
        object_size: Size,
        patches: Pixels,
        unseen_patches: Pixels,
        scenes: list[SceneReader],
    ) -> None:
        self.pool, self.n_features, self.object_size = pool, n_features, object_size
        self.window, self.scenes = (pool.width, pool.height), scenes
        self.copies = COPIES[: max(POSITIVE_WINDOWS // len(patches) - 1, 2)]
        self.positives = _codes(pool, self._varied(patches))
        self.unseen = self._varied(unseen_patches)
        # Tight crops can't move off the grid, as objects in a frame do. Nothing learns from probes,
        # so they may have a made-up margin.
        self.probes = self._varied(with_margin(unseen_patches, self.window))
        self.costs, self.unseen_costs = self._costs(patches), self._costs(unseen_patches)

        count = min(RANDOM_NEGATIVES, max(4 * len(self.positives), 2000))
        views = self._readers(0, "plain", False), self._readers(0, "worn", False)
        self.random = np.concatenate(
            [random_negatives(view, self.window, object_size, count // 2) for view in views]
        )
        if not len(self.random):
            raise InputError(
                f"no frame has room for a negative window of {pool.width}x{pool.height}"
            )
        np.random.default_rng(0).shuffle(self.random)
        first = [self.random[: count // 6], parts(patches, pool.grid, 0)]
        self.negatives = _codes(pool, np.concatenate(first))

    def train(self) -> Model:
        model = self._select()
        for seed, (view, mirrored) in enumerate(track(ROUNDS, "mining rounds"), 1):
            count = min(MINED_NEGATIVES, len(self.random))
            hard = hard_negatives(model, self._readers(seed, view, mirrored), count)
            if len(hard):
                scores = model.scores(self.negatives.take(self.columns, axis=1))
                kept = np.argsort(-scores, kind="stable")[: KEPT_NEGATIVES - len(hard)]
                self.negatives = np.vstack([self.negatives[kept], _codes(self.pool, hard)])
                model = self._select()
        return model

    def with_unseen(self) -> Model:
        """The last model's features and gates, with tables that learn from every positive."""
        unseen = _codes(self.pool.take(self.columns), self.unseen)
        positives = np.vstack([self.positives.take(self.columns, axis=1), unseen])
        costs = np.concatenate([self.costs, self.unseen_costs])
        negatives = self.negatives.take(self.columns, axis=1)
        return self._as_detector(self._fit(positives, costs, negatives))

    def _readers(self, seed: int, view: View, mirrored: bool) -> list[SceneReader]:
        readers, height = self.scenes, self.object_size[1]
        if mirrored:
            readers = [partial(read_mirrored, read) for read in readers]
        if view == "plain":
            return readers
        change = partial(read_worn, enlargement=largest_enlargement(self.window))
        return [
            partial(change if view == "worn" else read_rescaled, read, [seed, index], height)
            for index, read in enumerate(readers)
        ]

    def _varied(self, patches: Pixels) -> Pixels:
        copies = (
            jitter(patches, self.pool.grid, n, worn) for n, (worn, _) in enumerate(self.copies)
        )
        return np.concatenate([centres(patches, self.window), *copies])

    def _costs(self, patches: Pixels) -> Values:
        return COST * np.repeat([CENTRED_COST, *(share for _, share in self.copies)], len(patches))

    def _select(self) -> Model:
        self.columns, weights = self._choose_columns()
        # Selection sharpens the weights. Half way back to even ones generalises better.
        self.weights = TOTAL_WEIGHT * np.sqrt(weights) / np.sqrt(weights).sum()
        descriptor = self.pool.take(self.columns)
        positives = self.positives.take(self.columns, axis=1)
        negatives = self.negatives.take(self.columns, axis=1)
        model = self._fit(positives, self.costs, negatives)
        # A gate needn't keep what the full model would reject anyway.
        unseen = _codes(descriptor, self.probes)
        unseen = unseen[model.scores(unseen) > ACCEPTED_MARGIN * model.fixed.scale]
        others = np.vstack([_codes(descriptor, self.random), negatives])
        gates = train_gates(positives, unseen, others, len(self.copies) + 1)
        self.scanner = Scanner(self.object_size, gates)
        return self._as_detector(model)

    def _as_detector(self, model: Model) -> Model:
        fixed = replace(model.fixed, scanner=self.scanner)
        return Model(fixed, model.float_model, provenance=model.provenance)

    def _choose_columns(self) -> tuple[NDArray[np.intp], Values]:
        """Part way down, the LBP planes that carry the least weight go as a whole."""
        codes, signs, costs = _labelled(self.positives, self.costs, self.negatives)
        gram = knot_gram("intersection")
        (wide,) = shrink(codes, signs, costs, gram, [max(3 * self.n_features, 1000)])
        channels = self.pool.features["channel"][wide.columns]
        weights = np.bincount(channels, wide.weights, PATTERNS.stop)[PATTERNS]
        dropped = PATTERNS.start + np.argsort(-weights, kind="stable")[MAX_PATTERN_PLANES:]
        columns = wide.columns[~np.isin(channels, dropped)]
        (chosen,) = shrink(codes.take(columns, axis=1), signs, costs, gram, [self.n_features])
        return columns[chosen.columns], chosen.weights

    def _fit(self, positives: Codes, costs: Values, negatives: Codes) -> Model:
        codes, signs, costs = _labelled(positives, costs, negatives)
        gram = knot_gram("intersection")
        solution = solve_tables(codes, signs, costs, self.weights, gram, tol=0.1, max_epochs=30)
        return quantize_float(
            float_model_of(solution),
            codes,
            layout=LAYOUT,
            descriptor=self.pool.take(self.columns),
        )


def _labelled(positives: Codes, costs: Values, negatives: Codes) -> tuple[Codes, Values, Values]:
    """The rows, their signs and their costs."""
    signs = np.repeat([1.0, -1.0], [len(positives), len(negatives)])
    return np.vstack([positives, negatives]), signs, np.append(costs, np.full(len(negatives), COST))


def _codes(descriptor: Descriptor, windows: Pixels) -> Codes:
    runs = np.array_split(windows, len(windows) // 128 + 1)
    return np.concatenate(list(imap(descriptor.transform, runs, "computing features")))
