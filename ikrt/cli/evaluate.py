"""Measure a model on labelled data.

A classifier gets its accuracy and each class's recall. A detector gets miss rates per window on
subfolders pos and neg, or per image on annotated frames.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ikrt.cli.arguments import DATA_HELP, LABEL_HELP, count
from ikrt.cli.output import check_outputs, show


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an .ikrt file or a blob")
    add("data", nargs="+", type=Path, metavar="DATA", help=DATA_HELP)
    add("--label", metavar="NAME", help=LABEL_HELP)
    add("--min-height", type=count, metavar="PIXELS", help="the shortest object that counts")
    add("--plots", type=Path, metavar="DIR", help="write curves, and a sheet of the worst errors")


def run(args: Namespace) -> int:
    from ikrt.tables.model import load
    from ikrt.workflow.evaluate import evaluate, plot_files

    model = load(args.model)
    if args.plots is not None:
        check_outputs([args.plots / name for name in plot_files(model)], [args.model, *args.data])
    show(evaluate(model, args.data, args.label, min_height=args.min_height, plots=args.plots), args)
    return 0
