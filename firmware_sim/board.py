"""A board: a core, its budgets and the compiler that builds for it."""

import shlex
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from ikrt.amounts import parse_amount
from ikrt.atomic import StrPath
from ikrt.errors import InputError
from ikrt.firmware_sim.targets import TARGETS, Target, target_named

BUDGETS = ("flash", "ram", "stack", "instructions")
_TEXT_KEYS = ("core", "name", "compiler", "flags")


@dataclass(frozen=True)
class Board:
    """A budget of None is not checked. Without a compiler, the sim extra's clang builds."""

    target: Target
    name: str | None = None
    flash: int | None = None
    ram: int | None = None
    stack: int | None = None
    instructions: int | None = None
    compiler: str | None = None
    flags: tuple[str, ...] = ()

    def with_budgets(self, **budgets: object) -> "Board":
        """Replace the budgets that are given, as numbers or as text such as "64K"."""
        given: dict = {k: parse_budget(k, v) for k, v in budgets.items() if v is not None}
        return replace(self, **given)


def parse_budget(name: str, amount: object) -> int:
    """K, M and G are powers of 1,024 for bytes, and of 1,000 for instructions."""
    budget = parse_amount(amount, 1000 if name == "instructions" else 1024)
    if budget is None:
        raise InputError(
            f"the {name} budget must be a whole number or text such as 64K, not {amount!r}"
        )
    return budget


def board_of(target: "StrPath | Board") -> Board:
    """Take a target's name, the path of a board file, or a Board."""
    if isinstance(target, Board):
        return target
    if str(target) not in TARGETS and (Path(target).suffix == ".toml" or Path(target).is_file()):
        return read_board(Path(target))
    return Board(target_named(str(target)))


def read_board(path: Path) -> Board:
    try:
        return _board_from(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _board_from(fields: dict, path: Path) -> Board:
    # A misspelt budget must not pass for no budget.
    for key, value in fields.items():
        if key not in _TEXT_KEYS + BUDGETS:
            raise InputError(f"unknown key {key!r}: use {', '.join(_TEXT_KEYS + BUDGETS)}")
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise InputError(f"{key} must be text in quotes")
    if "core" not in fields:
        raise InputError(f"no core is given: set core to one of {', '.join(TARGETS)}")
    compiler = fields.get("compiler")
    if compiler and Path(compiler).name != compiler:
        compiler = str((path.parent / Path(compiler).expanduser()).absolute())
    board = Board(
        target_named(fields["core"]),
        fields.get("name", path.stem),
        compiler=compiler,
        flags=tuple(shlex.split(fields.get("flags", ""))),
    )
    return board.with_budgets(**{key: fields.get(key) for key in BUDGETS})
