"""Writing files so that an interrupt or a full disk leaves the earlier ones whole."""

import os
from collections.abc import Mapping
from pathlib import Path

StrPath = str | os.PathLike[str]


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its destination first, and only then rename them into place."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            path = path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
            staged[path].write_bytes(content)
        for partial in staged.values():  # all at the end, so that one journal commit serves them
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        for path, partial in staged.items():
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)


def write_file(path: StrPath, content: bytes) -> None:
    """Replace one file, creating its folder if need be."""
    write_files({Path(path): content})
