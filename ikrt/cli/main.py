"""The `ikrt` command. It imports little, so that help and small jobs start at once."""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ikrt import __version__
from ikrt.cli.arguments import count
from ikrt.cli.interrupt import exit_if_stuck
from ikrt.errors import BudgetError, InputError, MissingExtraError

COMMANDS = ("demo", "train", "evaluate", "detect", "export", "simulate", "inspect")
_PARALLEL = ("train", "evaluate", "detect", "simulate")

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with exit_if_stuck(_interrupted):
            status = _run(_parser().parse_args(argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _interrupted()
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except BudgetError as error:
        return _fail(error, FAILED)
    except (InputError, MissingExtraError) as error:
        return _fail(error, BAD_INPUT)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, BAD_INPUT)
    except MemoryError:
        return _fail("out of memory: try less data, or fewer --jobs", BAD_INPUT)
    finally:
        if argv is None:  # the process ends next: spare it a slow last collection
            gc.freeze()
    return status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ikrt",
        description="Kernel SVMs as integer lookup tables, for firmware. Try: ikrt demo",
        epilog="Exit status: 0 done, 1 a budget or check failed, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"ikrt {__version__}")
    parser.set_defaults(jobs=None, scheduler=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"ikrt.cli.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        if name in _PARALLEL:
            add = command.add_argument
            add("--jobs", type=count, metavar="N", help="threads to use (default: all cores)")
            add("--scheduler", metavar="ADDRESS", help="use this Dask scheduler's workers")
    return parser


def _run(args: argparse.Namespace) -> int:
    from ikrt.parallel import workers
    from ikrt.progress import show_progress

    with warnings.catch_warnings(), show_progress(), workers(args.jobs, args.scheduler):
        warnings.showwarning = _show_warning
        # Pillow's remarks on a huge or damaged file name none, and our error follows.
        warnings.filterwarnings("ignore", module="PIL")
        return args.run(args)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")


def _interrupted() -> int:
    return _fail("interrupted", INTERRUPTED)


def _fail(message: object, status: int) -> int:
    _say(str(message))
    return status


def _say(message: str) -> None:
    print("ikrt:", " ".join(message.splitlines()), file=sys.stderr)
