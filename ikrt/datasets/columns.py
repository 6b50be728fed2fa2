"""Which columns of a table are the label, the group and the features."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.labels import listed, tidy
from ikrt.datasets.types import Table
from ikrt.errors import InputError

MAX_COLUMNS = 65_535
MAX_VALUES = 1_000_000_000
LABEL_NAMES = ("label", "labels", "class", "target", "y")

_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|#|unnamed: \d+|file ?_?name|time ?_?stamp|date([ _/]?time)?)"
    r"|.*[a-z]I[Dd]"
)
# These could be measurements too (NO is a gas), so their values decide.
_PERHAPS_ID = re.compile(r"(.*[ _.-])?(index|idx|row|record|sample|serial|n[or]\.?|number)", re.I)
_PERHAPS_CLOCK = re.compile(r"((?i:time|zeit|temps|elapsed)|t)[ _(\[]*([mµun]?s|sec)?[)\]]?")
_SHORTEST_COUNT = 10


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on, which later tables must supply."""

    count: int
    names: tuple[str, ...] | None = None
    label: str | None = None


@dataclass(frozen=True)
class Request:
    """What the caller said about a table's columns."""

    label: str | None = None
    group: str | None = None
    schema: Schema | None = None


@dataclass(frozen=True)
class Roles:
    """Positions of the columns to read."""

    names: Sequence[str]
    has_header: bool
    label: int | None
    group: int | None
    features: list[int]
    left_out: list[int]
    settled: bool  # whether a model's names chose the features


def position_name(position: int) -> str:
    """The name of a column that has none. Counts from 1, as people do."""
    return f"column {position + 1}"


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table past the limits, before it takes the memory."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_VALUES:
        raise InputError(
            f"{rows:,} rows of {columns:,} are more than the limit of {MAX_VALUES:,} values"
        )


def assign_roles(names: Sequence[str], has_header: bool, request: Request) -> Roles:
    """Find the label, the group and the features among a table's columns."""
    check_shape(0, len(names))
    schema = request.schema
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"two columns are named {repeated[0]!r}")
    finder = _Finder(names)
    group = None if request.group is None else finder.require(request.group, "group")
    wanted = None
    if schema and schema.names and (has_header or schema.names[0] in names):
        wanted = finder.require_all(schema.names)
    taken = {group, *(wanted or ())}
    free = [position for position in range(len(names)) if position not in taken]
    left_out = [position for position in free if _ID.fullmatch(names[position])]

    label: int | None
    if request.label is not None:
        label = finder.require(request.label, "label")
        if label in taken:
            raise InputError(f"column {names[label]!r} is the group or a feature, not the label")
    else:
        usual = [schema.label] if schema and schema.label else []
        named = [p for p in map(finder.find, [*usual, *LABEL_NAMES]) if p in free]
        others = sorted(set(free) - set(left_out))
        if named:
            label = named[0]
        elif schema and (len(others) != 1 if wanted else len(others) == schema.count):
            label = None
        elif others:
            label = others[-1]
        else:
            raise InputError("can't tell which column holds the labels: name it with --label")

    left_out = [position for position in left_out if position != label]
    features = wanted or sorted(set(free) - {label, *left_out})
    if not features:
        raise InputError(f"none of the columns is left as a feature: {listed(names)}")
    return Roles(names, has_header, label, group, features, left_out, wanted is not None)


def select(X: NDArray[Any], names: Sequence[str], schema: Schema | None) -> NDArray[Any]:
    """The columns of X that a model takes, in its order."""
    if schema is None or schema.names is None or schema.names == tuple(names):
        return X
    return X[:, _Finder(names).require_all(schema.names)]


def make_table(
    X: NDArray[Any], y: NDArray[Any], groups: NDArray[Any] | None, roles: Roles, request: Request
) -> Table:
    """The table of X, which holds `roles.features`, without the columns that number its rows.

    In a file sorted by class a row number or a clock predicts the label, and nothing after.
    """
    names = [roles.names[position] for position in roles.features]
    left_out = [roles.names[position] for position in roles.left_out]
    if not roles.settled and not (request.schema and request.schema.count == len(names)):
        keep = [k for k, name in enumerate(names) if not _numbers_rows(name, X[:, k])]
        if 0 < len(keep) < len(names):
            kept = [names[k] for k in keep]
            left_out += sorted(set(names) - set(kept))
            X, names = np.ascontiguousarray(X[:, keep]), kept
    columns = tuple(names) if roles.has_header or left_out else None
    label = None if roles.label is None else roles.names[roles.label]
    return Table(X, y, columns, groups, label=label, left_out=tuple(left_out))


def _numbers_rows(name: str, values: NDArray[Any]) -> bool:
    if len(values) < _SHORTEST_COUNT:
        return False
    if _PERHAPS_CLOCK.fullmatch(name):  # a clock runs forward, but for a restart now and then
        rises, falls = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
        return bool(rises >= max(_SHORTEST_COUNT - 1, 20 * falls))
    if _PERHAPS_ID.fullmatch(name):
        return bool((values % 1 == 0).all() and len(np.unique(values)) == len(values))
    return all((np.diff(part) == 1).all() for part in (values[:_SHORTEST_COUNT], values))


class _Finder:
    """Looks columns up by name: exactly, or else without regard to case and spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact = {name: position for position, name in enumerate(names)}
        self.loose: dict[str, int | None] = {}
        for position, key in enumerate(map(self._key, names)):
            self.loose[key] = None if key in self.loose else position

    @staticmethod
    def _key(name: str) -> str:
        return tidy(name).casefold().replace(" ", "_")

    def find(self, name: str) -> int | None:
        return self.exact.get(name, self.loose.get(self._key(name)))

    def require(self, name: str | int, role: str) -> int:
        name = str(name)
        position = self.find(name)
        if position is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if position is None:
            raise InputError(f"no {role} column {name!r}: the columns are {listed(self.names)}")
        return position

    def require_all(self, names: Sequence[str]) -> list[int]:
        found = [self.find(name) for name in names]
        missing = [name for name, position in zip(names, found, strict=True) if position is None]
        if missing:
            raise InputError(f"the model needs columns that aren't there: {listed(missing)}")
        return [position for position in found if position is not None]
