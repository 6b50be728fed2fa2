"""Reproduce Table 1 and Figures 1 and 3 of Maji, Berg and Malik (2008). See docs/maji-2008.md."""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers import maji_methods as methods
from benchmarks.papers.maji_experiments import Result, caltech, daimler, inria
from ikrt.atomic import write_files
from ikrt.errors import InputError
from ikrt.metrics import plots
from ikrt.progress import show_progress

EXPERIMENTS: dict[str, tuple[str, Callable[[Path], Result]]] = {
    "daimler": ("DC-ped-dataset_base", daimler),
    "caltech-101": ("101_ObjectCategories", caltech),
    "inria": ("INRIAPerson", inria),
}


def markdown_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def spread(values: list[float], style: str) -> str:
    """The mean, and the standard deviation where there are several runs."""
    mean = format(np.mean(values), style)
    return f"{mean} ± {np.std(values, ddof=1):{style}}" if len(values) > 1 else mean


def report(name: str, result: Result) -> str:
    """A data set's accuracy table and its line of Table 1, as Markdown."""
    quality = markdown_table(
        ["method", *result.measures],
        (
            [method, *(spread(measure[method], ".2%") for measure in result.measures.values())]
            for method in next(iter(result.measures.values()))
        ),
    )
    costs = result.costs
    table_1 = markdown_table(
        ["evaluator", f"seconds for {methods.TIMED_ROWS:,} rows", "bytes"],
        (
            [
                evaluator,
                spread([each["seconds"][evaluator] for each in costs], ".4f"),
                f"{np.mean([each['bytes'][evaluator] for each in costs]):,.0f}",
            ]
            for evaluator in costs[0]["seconds"]
        ),
    )
    return (
        f"## {name}\n\n{quality}\n"
        f"{spread([each['support_vectors'] for each in costs], ',.0f')} support vectors of"
        f" {costs[0]['features']:,} features, quantized to"
        f" {' or '.join(sorted({each['layout'] for each in costs}))}\n\n{table_1}"
    )


def bins_figure(name: str, result: Result) -> Figure:
    """The data set's first measure against the number of bins."""
    measure, runs = next(iter(result.measures.items()))
    mean = {method: float(np.mean(values)) for method, values in runs.items()}
    approximations = {
        f"piecewise {kind}": {bins: mean[methods.binned(kind, bins)] for bins in counts}
        for kind, counts in methods.BINS.items()
    }
    references = {method: mean[method] for method in (methods.EXACT, methods.LINEAR_SVM)}
    return plots.plot_bins(approximations, references, measure, name)


def run(name: str, data: Path, output: Path) -> str:
    """Run one experiment, write its tables, figures and raw numbers, and return the tables."""
    folder, experiment = EXPERIMENTS[name]
    result = experiment(data / folder)
    text = report(name, result)
    figures = {**result.figures, "bins": bins_figure(name, result)}
    numbers = json.dumps({"measures": result.measures, "costs": result.costs}, indent=1)
    write_files(
        {output / f"{name}.md": text.encode(), output / f"{name}.json": numbers.encode()}
        | {
            output / f"{name}-{kind}.png": plots.render(figure, f"{kind}.png")
            for kind, figure in figures.items()
        }
    )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers.maji", description=__doc__)
    folders = ", ".join(folder for folder, _ in EXPERIMENTS.values())
    parser.add_argument("data", type=Path, metavar="DATA", help=f"the folder that holds {folders}")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    args = parser.parse_args()
    try:
        for name in args.only:
            if not (args.data / EXPERIMENTS[name][0]).is_dir():
                raise InputError(f"{args.data} has no folder {EXPERIMENTS[name][0]}")
        args.output.mkdir(parents=True, exist_ok=True)
        with show_progress():
            for name in args.only:
                print(run(name, args.data, args.output), flush=True)
    except (InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
