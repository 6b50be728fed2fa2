"""Replay data through the exported C on an emulated board, and check its budgets.

Exits with 1 if the board and the host differ, the firmware faults, a budget is missed, or accuracy
or a class's recall falls too far below the float model's.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ikrt.cli.arguments import DATA_HELP, LABEL_HELP, SEARCH_OPTIONS, add_search_arguments, rate
from ikrt.cli.output import check_outputs, check_suffix, show
from ikrt.firmware_sim.targets import TARGETS

_OPTIONS = "target flash ram stack instructions tolerance recall_tolerance input_type label"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file, or a blob")
    add("data", nargs="+", type=Path, metavar="DATA", help=f"{DATA_HELP}; labels are optional")
    cores = f"{', '.join(TARGETS)}, or a board's .toml file (default: cortex-m4)"
    add("--target", default="cortex-m4", help=cores)
    add("--report", type=Path, metavar="FILE", help="write one self-contained HTML page")
    add("--label", metavar="NAME", help=LABEL_HELP)
    add("--input-type", choices=("float32", "int32", "uint8"), help="of rows (default: the data's)")

    add = parser.add_argument_group("checks").add_argument
    add("--flash", metavar="BYTES", help="for code and model, such as 64K")
    add("--ram", metavar="BYTES", help="for workspace and stack; the input isn't counted")
    add("--stack", metavar="BYTES", help="for the stack alone")
    add("--instructions", metavar="N", help="for one sample at worst, such as 40M")
    drop = "may fall below the float model's (default: {}%%, or one sample if that is more)"
    add("--tolerance", type=rate, metavar="RATE", help=f"how far accuracy {drop.format(0.5)}")
    add("--recall-tolerance", type=rate, metavar="RATE", help=f"how far a recall {drop.format(2)}")

    add_search_arguments(parser)


def run(args: Namespace) -> int:
    from ikrt.tables.model import load
    from ikrt.workflow.simulate import simulate

    check_suffix(args.report, (".html", ".htm"))
    check_outputs([args.report], [args.model, args.target, *args.data])
    options = {name: getattr(args, name) for name in (*_OPTIONS.split(), *SEARCH_OPTIONS)}
    report = simulate(load(args.model), args.data, **options)
    show(report, args)
    if args.report is not None:
        report.write_html(args.report)
    return 0 if report.passed else 1
