"""Train, export and simulate a face classifier, without downloading anything."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ikrt.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="keep the model and its C")


def run(args: Namespace) -> int:
    from tempfile import TemporaryDirectory

    from ikrt.workflow.demo import run_demo

    with TemporaryDirectory() as scratch:
        demo = run_demo(args.output or Path(scratch))
    show(demo, args)
    if args.output is None and not args.json:
        print("\nThe files were temporary. To keep them: ikrt demo -o DIR")
    return 0 if demo.simulation.passed else 1
