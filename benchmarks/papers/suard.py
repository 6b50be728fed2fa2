"""Reproduces the three experiments of Suard, Rakotomamonjy and Bensrhair (2007) on INRIA crops.

python -m benchmarks.papers.suard INRIAPerson -o suard
"""

import argparse
import json
import string
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.papers.suard_experiments import (
    Outcome,
    choose_parameters,
    combine_descriptors,
    select_cells,
)
from ikrt.atomic import write_files
from ikrt.datasets.images import read_image, resize
from ikrt.datasets.load import load
from ikrt.datasets.types import Windows
from ikrt.errors import InputError
from ikrt.features.suard import HOG_SETS, GradientNorm, HaarWavelets, HogDalal, HogShashua, Pixels
from ikrt.metrics.plots import new_axes, render
from ikrt.progress import show_progress, track

WIDTH, HEIGHT = 64, 128
Crops = NDArray[np.uint8]
Results = dict[str, dict[str, list[Outcome]]]  # by experiment, then setting, then repeat


def read_crops(data: Path, rng: np.random.Generator) -> tuple[Crops, NDArray[np.intp], Crops]:
    """The training part's people, without mirror images; their photographs; one window a frame."""
    windows = load(data)
    if not isinstance(windows, Windows):
        raise InputError(f"{data} is not the INRIAPerson folder")
    people: dict[bytes, tuple[Crops, str]] = {}
    for path in track(windows.positives, "reading people"):
        image = read_image(path)
        top, left = (image.shape[0] - HEIGHT) // 2, (image.shape[1] - WIDTH) // 2
        if min(top, left) < 0:
            raise InputError(f"{path} is smaller than {WIDTH}x{HEIGHT}")
        if image[:, ::-1].tobytes() not in people:
            # A photograph's people differ only in the last letters of their names.
            photograph = path.stem.rstrip(string.ascii_lowercase)
            people[image.tobytes()] = image[top : top + HEIGHT, left : left + WIDTH], photograph
    others = [
        _random_window(read_image(p), rng) for p in track(windows.negatives, "reading frames")
    ]
    crops, photographs = zip(*people.values(), strict=True)
    return np.array(crops), np.unique(photographs, return_inverse=True)[1], np.array(others)


def _random_window(frame: Crops, rng: np.random.Generator) -> Crops:
    largest = min(frame.shape[0] / HEIGHT, frame.shape[1] / WIDTH)
    scale = min(largest ** rng.random(), largest)
    height, width = int(HEIGHT * scale), int(WIDTH * scale)
    top, left = rng.integers(np.array(frame.shape) - (height, width) + 1)
    return resize(frame[top : top + height, left : left + width], (WIDTH, HEIGHT))


def draw_rows(
    photographs: NDArray[np.intp], others: int, size: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """size people and size others to train on, then as many to test on, from other photographs."""
    people = np.argsort(rng.permutation(photographs.max() + 1)[photographs], kind="stable")
    train, rest = people[:size], people[size:]
    test = rest[~np.isin(photographs[rest], photographs[train])][:size]
    if len(test) < size or others < 2 * size:
        raise InputError(f"{len(people)} people and {others} frames are too few for --size {size}")
    negatives = len(people) + rng.permutation(others)
    return np.concatenate([train, negatives[:size], test, negatives[size : 2 * size]])


def run(data: Path, size: int, repeats: int) -> Results:
    rng = np.random.default_rng(0)
    people, photographs, others = read_crops(data, rng)
    draws = [draw_rows(photographs, len(others), size, rng) for _ in range(repeats)]
    crops, y = np.concatenate([people, others]), np.repeat([True, False] * 2, size)
    five = (Pixels(), GradientNorm(), HaarWavelets(), HogShashua(), HogDalal())
    described = {type(descriptor).__name__: descriptor.fit_transform(crops) for descriptor in five}
    hogs = {name: HogDalal.parameter_set(name).fit(crops) for name in HOG_SETS}
    hog_rows = {name: hog.transform(crops) for name, hog in hogs.items()}

    results: Results = defaultdict(lambda: defaultdict(list))
    for rows in track(draws, "repeats"):
        repeat = {
            "descriptors": combine_descriptors({n: X[rows] for n, X in described.items()}, y),
            "parameters": choose_parameters(described["HogDalal"][rows], y),
            "cells": {n: select_cells(X[rows], y, hogs[n].groups_) for n, X in hog_rows.items()},
        }
        for experiment, outcomes in repeat.items():
            for setting, outcome in outcomes.items():
                results[experiment][setting].append(outcome)
    return results


def _weights(outcomes: Sequence[Outcome]) -> NDArray[np.float64]:
    """(repeats, kernels)."""
    return np.array([list(outcome["weights"].values()) for outcome in outcomes])


def report(results: Results) -> str:
    """Markdown tables of means and standard deviations over the repeats."""
    lines = []
    for experiment, settings in results.items():
        for setting, outcomes in settings.items():
            weights = _weights(outcomes)
            of_kernel = dict(zip(outcomes[0]["weights"], weights.T, strict=True))
            lines += [
                f"## {experiment.capitalize()}: {setting}\n",
                f"MKL keeps {np.mean(weights > 0):.0%} of {weights.shape[1]} kernels.\n",
                "| Method | AUC | Accuracy (%) | Weight |\n|---|---|---|---|",
            ]
            for method in outcomes[0]["scores"]:
                auc, accuracy = np.transpose([outcome["scores"][method] for outcome in outcomes])
                weight = _spread(of_kernel[method], 3) if method in of_kernel else ""
                cells = [method, _spread(auc, 4), _spread(100 * accuracy, 1), weight]
                lines.append(f"| {' | '.join(cells)} |")
            lines.append("")
    return "\n".join(lines)


def _spread(values: NDArray[np.float64], digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std():.{digits}f}"


def plot_weights_by_repeat(title: str, outcomes: Sequence[Outcome]) -> Figure:
    """The paper's figures 4 and 5."""
    figure, axes = new_axes("Repeat", "Kernel weight", f"Descriptors: {title}")
    axes.plot(np.arange(1, len(outcomes) + 1), _weights(outcomes), marker="o")
    axes.locator_params("x", integer=True)
    figure.legend(list(outcomes[0]["weights"]), loc="outside right upper")
    return figure


def plot_weights_by_cost(settings: Mapping[str, list[Outcome]]) -> Figure:
    """Its figure 6."""
    figure, axes = new_axes("Kernel", "Mean weight", "Kernel parameters")
    for setting, outcomes in settings.items():
        names = [name.replace(" ", "\n") for name in outcomes[0]["weights"]]
        axes.plot(names, _weights(outcomes).mean(axis=0), marker="o", label=setting)
    axes.tick_params("x", labelsize="small")
    axes.legend()
    return figure


def plot_cell_maps(settings: Mapping[str, list[Outcome]]) -> Figure:
    """Its figure 7, for every set. A cell in several blocks gets the sum of their weights."""
    figure = Figure((11, 3.2), layout="constrained")
    for axes, (name, outcomes) in zip(figure.subplots(1, 6), settings.items(), strict=True):
        boxes = HogDalal.parameter_set(name).fit(np.zeros((1, HEIGHT, WIDTH))).cells_
        image = np.zeros((HEIGHT, WIDTH))
        for (x, y, w, h), weight in zip(boxes, _weights(outcomes).mean(axis=0), strict=True):
            image[y : y + h, x : x + w] += weight
        figure.colorbar(axes.imshow(image, cmap="magma", vmin=0), shrink=0.7)
        axes.set(title=f"Set {name}", xticks=[], yticks=[])
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the INRIAPerson folder")
    parser.add_argument("-o", "--output", type=Path, required=True, help="folder for the results")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--size", type=int, default=500, help="crops a class, to train and to test")
    args = parser.parse_args(argv)
    if args.repeats < 1 or args.size < 2:
        parser.error("--repeats must be at least 1, and --size at least 2")
    try:
        args.output.mkdir(parents=True, exist_ok=True)
        with show_progress():
            results = run(args.data, args.size, args.repeats)
    except (InputError, OSError) as error:
        parser.exit(2, f"{error}\n")

    text = report(results)
    figures = {
        f"descriptors-{title.replace(' ', '-').lower()}.png": plot_weights_by_repeat(
            title, outcomes
        )
        for title, outcomes in results["descriptors"].items()
    }
    figures["parameters.png"] = plot_weights_by_cost(results["parameters"])
    figures["cells.png"] = plot_cell_maps(results["cells"])
    files = {name: render(figure, name) for name, figure in figures.items()}
    files |= {"report.md": text.encode(), "results.json": json.dumps(results).encode()}
    write_files({args.output / name: content for name, content in files.items()})
    print(text)


if __name__ == "__main__":
    main()
