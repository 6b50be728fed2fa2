"""Write a model as C99 sources and a blob, for a firmware build."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ikrt.cli.output import check_outputs, show


def address(text: str) -> int:
    """Decimal, or hexadecimal after 0x."""
    return int(text, 0)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an .ikrt file or a blob")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write to")
    add("--name", default="model", help="the prefix of files and C names (default: %(default)s)")
    add("--updatable", action="store_true", help="link all that a later blob could need")
    add("--address", type=address, help="also write the blob as Intel HEX and S-records, for here")


def run(args: Namespace) -> int:
    from ikrt.export import write_c
    from ikrt.tables.model import load

    model = load(args.model)
    check_outputs([args.output / f"{args.name}.bin"], [args.model])
    options = {"name": args.name, "updatable": args.updatable, "address": args.address}
    show(write_c(model, args.output, **options), args)
    return 0
