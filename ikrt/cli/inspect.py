"""Show what a model takes, its size, and how it was trained."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ikrt.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="an .ikrt file or a blob")


def run(args: Namespace) -> int:
    from ikrt.tables.model import load
    from ikrt.workflow.describe import Description

    show(Description(load(args.model)), args)
    return 0
