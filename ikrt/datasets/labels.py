"""Class labels, which files spell in many ways: 1, 1.0 and +1; True and TRUE."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError

_WHOLE = re.compile(r"([+-]?\d{1,18})([.,]0*)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PADDED = re.compile(r"0\d")
_TRUTH = {"false": 0, "true": 1}


def tidy(text: object) -> str:
    """Text without stray spaces or control codes, and with accents composed (macOS splits them)."""
    return " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", str(text))).split())


def parse_labels(texts: ArrayLike) -> NDArray[Any]:
    """Labels read from text, as integers or booleans where all of them are, else as strings.

    Codes with leading zeros stay strings. Words that differ only in case are one class.
    """
    spellings, index, counts = np.unique(
        np.asarray(texts, str), return_inverse=True, return_counts=True
    )
    names = [tidy(spelling) for spelling in spellings]
    values = [_meaning(name) for name in names]
    if all(name.casefold() in _TRUTH for name in names):
        return np.array(values, bool)[index]
    if all(_whole(name) is not None and not _PADDED.match(name) for name in names):
        return np.array(values, np.int64)[index]
    commonest = {names[k].casefold(): names[k] for k in np.argsort(counts, kind="stable")}
    # In a set of letters, "a" and "A" are two classes.
    return np.array([commonest[n.casefold()] if len(n) > 1 else n for n in names])[index]


def class_indices(labels: ArrayLike, classes: ArrayLike) -> NDArray[np.intp]:
    """Each label's position among a model's classes: spelled the same, or else meaning the same."""
    known = [tidy(name) for name in np.asarray(classes)]
    meanings = [_meaning(name) for name in known]
    spellings, index = np.unique(np.asarray(labels), return_inverse=True)
    positions = []
    for name in map(tidy, spellings):
        if name in known:
            positions.append(known.index(name))
        elif meanings.count(_meaning(name)) == 1:
            positions.append(meanings.index(_meaning(name)))
        else:
            raise InputError(f"the model has no class {name!r}: its classes are {listed(known)}")
    return np.array(positions, np.intp)[index]


def object_kind(label: str) -> str:
    """An annotated object's label for comparing: in lower case, with one word for a person."""
    return "person" if label.casefold() == "pedestrian" else label.casefold()


def listed(names: Any, most: int = 8) -> str:
    """Names for a one-line message."""
    shown = ", ".join(repr(str(name)) for name in list(names)[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def _meaning(name: str) -> int | str:
    whole = _whole(name)
    return _TRUTH.get(name.casefold(), name.casefold()) if whole is None else whole


def _whole(name: str) -> int | None:
    if match := _WHOLE.fullmatch(name):
        return int(match[1])
    if "e+" in name.lower() and "." in name:  # as numpy.savetxt writes integers
        try:
            value = float(name)
        except ValueError:
            return None
        return int(value) if value.is_integer() and abs(value) < 2**53 else None
    return None
