"""Train a classifier or a detector.

It validates on samples that it holds out, and reports each class's recall.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ikrt.atomic import write_file
from ikrt.cli.arguments import DATA_HELP, LABEL_HELP, byte_count, count, rate, window
from ikrt.cli.output import PLOT_SUFFIXES, check_outputs, check_suffix, show
from ikrt.errors import InputError

_KERNELS = ("intersection", "chi2", "hellinger", "jensen_shannon", "linear")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help=DATA_HELP)
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the .ikrt file to write")
    add("--window", type=window, metavar="WxH", help="a detector's window, or the crops' size")
    add("--label", metavar="NAME", help=LABEL_HELP)
    add("--group", metavar="COLUMN", help="validate on whole groups of rows, such as drives")
    add("--kernel", choices=_KERNELS, default=_KERNELS[0], help="default: %(default)s")
    add(
        "--false-alarm-rate",
        type=rate,
        metavar="RATE",
        help="set the threshold for this share of validation negatives, as 0.001 or 0.1%%;"
        " for a detector, false boxes a frame",
    )
    add("--max-model-bytes", type=byte_count, metavar="N", help="the blob's budget, such as 8K")
    add("--max-instructions", type=count, metavar="N", help="the budget for one sample")
    add("--target", default="cortex-m4", help="the core to count on (default: %(default)s)")
    add(
        "--curve",
        type=Path,
        metavar="FILE",
        help="write accuracy against cost, as a table (.csv) or a plot (.png, .svg, .pdf)",
    )


def run(args: Namespace) -> int:
    if args.output.suffix.lower() in (".bin", ".hex", ".c", ".h"):
        raise InputError(f"{args.output}: train writes an .ikrt file, and export makes the board's")
    check_suffix(args.curve, (".csv", *PLOT_SUFFIXES))
    check_outputs([args.output, args.curve], args.data)

    from ikrt.workflow.describe import Description
    from ikrt.workflow.train import train

    model = train(
        args.data,
        window=args.window,
        max_model_bytes=args.max_model_bytes,
        max_instructions=args.max_instructions,
        target=args.target,
        false_alarm_rate=args.false_alarm_rate,
        label=args.label,
        group=args.group,
        kernel=args.kernel,
        curve=args.curve is not None,
    )
    model.save(args.output)
    if args.curve is not None:
        _write_curve(model.provenance["cost_curve"], args.curve)
    show(Description(model), args)
    if not args.json:
        print(f"wrote {args.output}")
    return 0


def _write_curve(rows: list[dict[str, Any]], path: Path) -> None:
    if path.suffix.lower() == ".csv":
        from pandas import DataFrame

        write_file(path, DataFrame(rows).to_csv(index=False).encode())
    else:
        from ikrt.metrics.plots import plot_cost_curve, save_figure

        save_figure(plot_cost_curve(rows), path)
