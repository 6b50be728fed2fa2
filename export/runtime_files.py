"""Which of the board's C files a model needs."""

import re
from collections.abc import Iterable
from pathlib import Path

import ikrt.runtime

FOLDER = Path(ikrt.runtime.__file__).with_name("c")

_CLASSIFIER = ("blob", "encode", "tables")
_DESCRIPTOR = ("image", "planes")
_DETECTOR = ("boxes", "detect", "pyramid", "scan")
_INCLUDE = re.compile(rb'^ *# *include "(ikrt\w*\.h)"', re.MULTILINE)


def source_names(channels: Iterable[str], detector: bool) -> list[str]:
    """The .c files to compile, for a model with these descriptor channels, or with none."""
    kernels = [f"channel_{channel}" for channel in channels]
    parts = [*_CLASSIFIER, *(_DESCRIPTOR if kernels else ()), *kernels]
    return [f"ikrt_{part}.c" for part in [*parts, *(_DETECTOR if detector else ())]]


def read_with_headers(names: Iterable[str]) -> dict[str, bytes]:
    """These files and all that they include, with the same line ends on every system."""
    files: dict[str, bytes] = {}
    waiting = set(names)
    while waiting:
        name = waiting.pop()
        files[name] = (FOLDER / name).read_text(encoding="utf-8").encode()
        waiting |= {header.decode() for header in _INCLUDE.findall(files[name])} - files.keys()
    return files
