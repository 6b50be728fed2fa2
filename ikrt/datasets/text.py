"""Opening users' text files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ikrt.errors import InputError

MAX_FILE_BYTES = 4 << 30


def check_file_size(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse a file past the limit before any of it is read."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MB")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8 text, with or without a byte-order mark, with any system's line ends."""
    check_file_size(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f'{path} is not UTF-8 text: save it as UTF-8 (in Excel, as "CSV UTF-8")'
        ) from error
