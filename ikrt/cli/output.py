"""Printing reports, and checking where files may be written."""

import json
import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ikrt.atomic import StrPath
from ikrt.errors import InputError

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def show(report: Any, args: Namespace) -> None:
    """Print a report's summary or, with --json, its fields."""
    print(json.dumps(report.to_dict(), indent=2) if args.json else report.summary())


def check_suffix(path: Path | None, suffixes: tuple[str, ...]) -> None:
    """Refuse an output whose name promises a format that can't be written."""
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in one of {', '.join(suffixes)}")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before the work starts, to overwrite an input or to write where no file can go."""
    targets = [Path(path) for path in outputs if path is not None]
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("two of the outputs have the same name")
    sources = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    identities = {_identity(source) for source in sources}
    for target in targets:
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if target.is_dir():
            raise InputError(f"{target} is a folder: name a file to write")
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"can't write {target}: {folder} is not a writable folder")
        if target.exists():
            inside = any(_identity(parent) in identities for parent in target.resolve().parents)
            if _identity(target) in identities or (inside and _is_data(target)):
                raise InputError(f"{target} is one of the inputs: write to another name")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_data(path: Path) -> bool:
    """Whether a file in a DATA folder is one that gets read, and not an earlier output."""
    from ikrt.datasets.coco import is_coco
    from ikrt.datasets.images import is_image

    suffix = path.suffix.lower()
    return (
        is_image(path.name) or suffix in (".txt", ".xml") or (suffix == ".json" and is_coco(path))
    )
