"""Sections 4.2 to 4.4 of Maji, Berg and Malik: INRIA, Daimler and Caltech-101.

The paper gives no C. Daimler's and Caltech's were chosen on held-out training data. INRIA's are
lower than Daimler's because its rows sum to 16 times as much, and were not tuned.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.svm import LinearSVC

import ikrt
from benchmarks.papers import maji_methods as methods
from benchmarks.papers.maji_methods import Rows, Scorer
from ikrt.datasets.images import read_image, resize
from ikrt.datasets.load import load
from ikrt.datasets.types import Crops, Windows
from ikrt.errors import InputError
from ikrt.features.edge_energy import EdgeEnergy
from ikrt.features.spatial_pyramid import SpatialPyramid
from ikrt.metrics import plots
from ikrt.metrics.classification import Roc, accuracy, roc_curve
from ikrt.metrics.per_window import Det, frame_top
from ikrt.parallel import imap
from ikrt.progress import track
from ikrt.tables.float_model import winners
from ikrt.workflow.ground_truth import centre_window

WINDOW = (64, 128)
SCALE_STEP = 1.2
RANDOM_NEGATIVES = 5  # a frame
MINING_ROUNDS = 4  # each over every other frame
MINED = 2_500  # a round
MINED_PER_FRAME = 20
FAR_BELOW_MARGIN = -2
CALTECH_IMAGES = 15  # a class, to train on and again to test on
CALTECH_TIMED = 10  # one-against-all classifiers


@dataclass
class Result:
    """What one data set gave."""

    measures: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by method and run
    costs: list[dict[str, Any]] = field(default_factory=list)  # for each classifier timed
    figures: dict[str, Figure] = field(default_factory=dict)

    def record(self, measure: str, method: str, value: float) -> None:
        self.measures.setdefault(measure, {}).setdefault(method, []).append(value)


def daimler(root: Path) -> Result:
    """Train on each pair of the three training sets, and test on each of the two test sets."""
    descriptor, result = EdgeEnergy(cells=(18, 9, 3), block=18), Result()
    sets = {}
    for name in ("1", "2", "3", "T1", "T2"):
        crops = _load(root / name, Crops)
        sets[name] = descriptor.fit_transform(crops.read()), crops.y == "ped_examples"

    rates = np.linspace(0, 1, 1001)
    recalls: dict[str, list[NDArray[np.float64]]] = {}
    for first, second in track(list(combinations("123", 2)), "Daimler"):
        X, y = map(np.concatenate, zip(sets[first], sets[second], strict=True))
        trained = methods.train(X, y, 1, LinearSVC(C=1000).fit(X, y))
        result.costs.append(methods.costs(trained, sets["T1"][0]))
        for method, scorer in methods.scorers(trained).items():
            for rows, is_pedestrian in (sets["T1"], sets["T2"]):
                scores = scorer(rows)
                result.record("accuracy", method, accuracy(is_pedestrian, scores > 0))
                recalls.setdefault(method, []).append(
                    roc_curve(is_pedestrian, scores).recall_at(rates)
                )
    mean = {method: Roc(rates, np.mean(runs, axis=0)) for method, runs in recalls.items()}
    for kind in methods.BINS:
        figure = plots.plot_roc(_of_kind(mean, kind), "Daimler, mean of six runs")
        figure.axes[0].set(xlim=(0, 0.5), ylim=(0.5, 1))
        result.figures[f"roc-{kind}"] = figure
    return result


def caltech(root: Path) -> Result:
    """One against all, on one random split of each class."""
    crops, result, random = _load(root, Crops), Result(), np.random.default_rng(0)
    classes = np.unique(crops.y)
    shuffled = [random.permutation(np.flatnonzero(crops.y == name)) for name in classes]
    if min(map(len, shuffled)) < 2 * CALTECH_IMAGES:
        raise InputError(f"{root}: every class needs {2 * CALTECH_IMAGES} images")
    X, X_test = (
        SpatialPyramid().transform(
            read_image(crops.names[index]) for own in shuffled for index in own[part]
        )
        for part in (slice(CALTECH_IMAGES), slice(CALTECH_IMAGES, 2 * CALTECH_IMAGES))
    )
    y = np.repeat(np.arange(len(classes)), CALTECH_IMAGES)

    # With few rows and many classes, one shared Gram matrix is much faster than LIBLINEAR.
    linear = ikrt.AdditiveSVC("linear", C=1000, solver="exact", encoder=None).fit(X, y)
    for method, scorer in methods.scorers(methods.train(X, y, 30, linear)).items():
        result.record("accuracy", method, accuracy(y, winners(scorer(X_test))))
    # Table 1 times single classifiers, which can't share kernel values as all the classes do.
    for label in track(np.linspace(0, len(classes) - 1, CALTECH_TIMED, dtype=int), "timing"):
        trained = methods.train(X, y == label, 30, linear)
        result.costs.append(methods.costs(trained, X_test, linear_bins=60))
    return result


def inria(root: Path) -> Result:
    """Train with mined negatives, and test on every window of the object-free test frames."""
    data, result = _load(root, Windows), Result()
    if not data.test_positives:
        raise InputError(f"{root} has no test part")
    sets = _training_sets(_positives(data.positives, margin=16), data.negatives)
    trained = methods.train(*sets[0], 0.1, _linear_detector().fit(*sets[1]))

    scorers = methods.scorers(trained)
    positives = _positives(data.test_positives, margin=3)
    frames = list(imap(partial(_scan, scorers), data.test_negatives, "testing"))
    dets = {
        method: Det.collect(scorer(positives), (frame_top(frame[method]) for frame in frames))
        for method, scorer in scorers.items()
    }
    for fppw in (1e-4, 1e-6):
        for method, det in dets.items():
            result.record(f"miss rate at {fppw:.0e} FPPW", method, det.miss_rate(fppw))
    result.costs.append(methods.costs(trained, sets[0][0]))
    for kind in methods.BINS:
        result.figures[f"det-{kind}"] = plots.plot_det(_of_kind(dets, kind), "INRIA")
    result.figures["curves"] = _figure_1(trained.svm)
    return result


def _load(path: Path, kind: type) -> Any:
    dataset = load(path)
    if not isinstance(dataset, kind):
        raise InputError(f"{path} isn't laid out as the original data set is")
    return dataset


def _of_kind(curves: dict[str, Any], kind: str) -> dict[str, Any]:
    """A panel of Figure 3: the approximations of one kind, between exact and the linear SVM."""
    approximations = [methods.binned(kind, bins) for bins in methods.BINS[kind]]
    return {name: curves[name] for name in (methods.EXACT, *approximations, methods.LINEAR_SVM)}


def _positives(paths: list[Path], margin: int) -> Rows:
    size = (WINDOW[0] + 2 * margin, WINDOW[1] + 2 * margin)
    crops = [centre_window(read_image(path), size, scale=1) for path in paths]
    return EdgeEnergy(margin=margin).fit_transform(crops)


def _levels(path: Path) -> Iterator[Rows]:
    """The features of a frame's windows, 8 pixels apart, a scale at a time."""
    descriptor, frame = EdgeEnergy().fit(np.zeros((1, *WINDOW[::-1]))), read_image(path)
    size = np.array(frame.shape[::-1], float)
    while (np.rint(size) >= WINDOW).all():
        windows = descriptor.windows(resize(frame, (round(size[0]), round(size[1]))))
        yield windows.reshape(-1, windows.shape[-1])
        size /= SCALE_STEP


def _scan(scorers: dict[str, Scorer], path: Path) -> dict[str, NDArray[np.float64]]:
    """Each method's scores of a frame's windows.

    The exact evaluator would take most of the time, so it leaves the windows that are far below
    every threshold of interest to the finest approximation.
    """
    finest, levels = methods.binned("linear", methods.BINS["linear"][-1]), []
    for rows in _levels(path):
        scores = {name: scorer(rows) for name, scorer in scorers.items() if name != methods.EXACT}
        exact = scores[finest].copy()
        if (near := exact > FAR_BELOW_MARGIN).any():
            exact[near] = scorers[methods.EXACT](rows[near])
        levels.append({**scores, methods.EXACT: exact})
    return {name: np.concatenate([level[name] for level in levels]) for name in scorers}


def _random_windows(item: tuple[int, Path]) -> Rows:
    seed, path = item
    return np.random.default_rng(seed).choice(next(_levels(path)), RANDOM_NEGATIVES)


def _highest(scorer: Scorer, parts: Iterable[Rows], count: int) -> Rows:
    """Up to ``count`` rows that violate a negative's margin, the worst first."""
    rows = np.concatenate(list(parts))
    scores = scorer(rows) if len(rows) else np.empty(0)
    order = np.argsort(-scores)[:count]
    return rows[order[scores[order] > -1]]


def _hardest(scorers: list[Scorer], path: Path) -> list[Rows]:
    """A frame's hard negatives, for each scorer."""
    levels = [[rows[scorer(rows) > -1] for scorer in scorers] for rows in _levels(path)]
    return [
        _highest(scorer, parts, MINED_PER_FRAME)
        for scorer, *parts in zip(scorers, *levels, strict=True)
    ]


def _linear_detector() -> LinearSVC:
    return LinearSVC(C=10, random_state=0)


def _training_sets(positives: Rows, frames: list[Path]) -> list[tuple[Rows, NDArray[np.bool_]]]:
    """Rows and labels for the intersection SVM and for the linear one. Each mines its own."""

    def labelled(negatives: list[Rows]) -> tuple[Rows, NDArray[np.bool_]]:
        X = np.concatenate([positives, *negatives])
        return X, np.arange(len(X)) < len(positives)

    sampled = np.concatenate(list(imap(_random_windows, list(enumerate(frames)), "sampling")))
    # To mine, the table solver stands in for libsvm at a fraction of the cost.
    miners = ikrt.AdditiveSVC(C=0.1, encoder=None), _linear_detector()
    negatives = [[sampled] for _ in miners]
    for turn in range(MINING_ROUNDS):
        scorers = [
            miner.fit(*labelled(own)).decision_function
            for miner, own in zip(miners, negatives, strict=True)
        ]
        found = imap(partial(_hardest, scorers), frames[turn % 2 :: 2], "mining")
        for own, scorer, *parts in zip(negatives, scorers, *found, strict=True):
            own.append(_highest(scorer, parts, MINED))
    return list(map(labelled, negatives))


def _figure_1(svm: ikrt.AdditiveSVC) -> Figure:
    """At each level of the descriptor, the curve that varies most over the support vectors."""
    vectors = svm.support_vectors_
    spread = svm.curves(vectors[::10])[0].std(axis=0)
    levels = np.split(np.arange(len(spread)), [16, 80, 336])
    columns = [level[spread[level].argmax()] for level in levels]
    values = np.linspace(vectors.min(axis=0), vectors.max(axis=0), 200)
    names = [f"feature {column}, level {level}" for level, column in enumerate(columns, 1)]
    curves = svm.curves(values)[0]
    return plots.plot_curves(values[:, columns], curves[:, columns], names, vectors[:, columns])
