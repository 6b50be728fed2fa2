"""Telling what kind of data a user gave, and reading it."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ikrt.datasets.annotated import read_annotated
from ikrt.datasets.arrays import from_arrays, from_columns
from ikrt.datasets.coco import is_coco, read_coco
from ikrt.datasets.columns import Request, Schema, select
from ikrt.datasets.folders import annotations_near, mixes_splits, natural_order, subfolders, walk
from ikrt.datasets.images import find_images, is_image
from ikrt.datasets.labels import listed, tidy
from ikrt.datasets.tables import read_tables
from ikrt.datasets.types import Crops, Dataset, Frames, Table, Windows
from ikrt.errors import InputError

_INRIA_CROPS = (Path("96X160H96/Train/pos"), Path("70X134H96/Test/pos"))
_INRIA_PERSON = (40, 96)
_NEG_AND_POS = re.compile(r"neg(atives?)?/pos(itives?)?", re.I)


def load(
    data: Any, *, label: str | None = None, group: Any = None, schema: Schema | None = None
) -> Dataset:
    """Read a path, several paths, a DataFrame, or (X, y) with rows or images in X.

    `label` and `group` name a table's columns; with (X, y), `group` may be each sample's group.
    With a `schema`, a table's columns are matched to it by name. Data may come without labels:
    see `types.is_labelled`.
    """
    groups = None if isinstance(group, str | int | None) else group
    request = Request(
        None if label is None else str(label), group if groups is None else None, schema
    )
    if isinstance(data, Table) and data.columns and schema and schema.names:
        return replace(data, X=select(data.X, data.columns, schema), columns=schema.names)
    if isinstance(data, Dataset):
        return data
    if hasattr(data, "columns") or isinstance(data, np.ndarray):
        if groups is not None:
            raise InputError("for a whole table, the group is the name of a column")
        return from_columns(data, request)
    items = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(items, list | tuple) and items:
        if all(isinstance(item, str | os.PathLike) for item in items):
            if groups is not None:
                raise InputError("for files, the group is the name of a column")
            # Absolute, so that a cluster's workers find them too.
            return _read_paths([Path(item).absolute() for item in items], request)
        if len(items) == 2:
            return from_arrays(items[0], items[1], request, groups)
    raise InputError("data is a path, a list of paths, a DataFrame, or a pair (X, y)")


def _read_paths(paths: list[Path], request: Request) -> Dataset:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if all(path.is_file() and is_image(path.name) for path in paths):
        return _from_classes({"": [*map(str, paths)]})
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("the same data is given twice")
    tables = [path for path in paths if not path.is_dir() and path.suffix.lower() != ".json"]
    if tables == paths:
        return read_tables(paths, request)
    if tables:
        raise InputError(f"{tables[0]} can't be read together with folders of images")
    if request.group is not None:
        raise InputError("--group names a table's column: give each group's images as its own DATA")

    # Folders of bare images serve the annotations given with them, or else each is a class.
    files = {path: list(walk(path)) for path in paths if path.is_dir()}
    bare = [path for path, names in files.items() if _is_bare(path, names)]
    if bare == paths:
        return _read_bare_folders(files)
    parts = [
        _read_folder(path, files[path], bare) if path in files else read_coco(path, bare).frames
        for path in paths
        if path not in bare
    ]
    if bare and not any(isinstance(part, Frames) for part in parts):
        raise InputError(f"{bare[0]} has no subfolder for each class, unlike the other DATA")
    return _joined(parts)


def _is_bare(folder: Path, files: list[str]) -> bool:
    images = [name for name in files if is_image(name)]
    flat = all(name.rpartition(os.sep)[0] == str(folder) for name in images)
    if not images or not flat:
        return False
    stems = {Path(name).stem for name in images}
    notes = [Path(name) for name in files if name.lower().endswith((".txt", ".xml", ".json"))]
    return not any(is_coco(p) if p.suffix.lower() == ".json" else p.stem in stems for p in notes)


def _read_bare_folders(files: dict[Path, list[str]]) -> Dataset:
    beside = [
        read_annotated([*walk(near)], [folder])
        for folder in files
        for near in annotations_near(folder)
    ]
    if len(beside) == len(files) and all(beside):
        return Frames(frame for frames in beside for frame in frames or ())
    classes: dict[str, list[str]] = defaultdict(list)
    for folder, names in files.items():
        classes[tidy(folder.name)] += natural_order(filter(is_image, names))
    return _from_classes(classes if len(classes) > 1 else {"": classes.popitem()[1]})


def _read_folder(root: Path, files: list[str], image_folders: list[Path]) -> Dataset:
    if any((root / crops).is_dir() for crops in _INRIA_CROPS):
        folders = (_INRIA_CROPS[0], Path("Train/neg"), _INRIA_CROPS[1], Path("Test/neg"))
        a, b, c, d = (find_images(root / f) if (root / f).is_dir() else [] for f in folders)
        return Windows(a, b, c, d, mirrored=True, object_size=_INRIA_PERSON)
    frames = read_annotated(files, image_folders)
    if frames is not None:
        return frames

    images = defaultdict(list)
    for name in natural_order(filter(is_image, files)):
        images[name.removeprefix(str(root)).lstrip(os.sep).partition(os.sep)[0]].append(name)
    classes = {tidy(f.name): images[f.name] for f in subfolders(root) if f.name in images}
    if not classes:
        raise InputError(
            f"{root} holds no subfolders of images, and no annotations that ikrt reads"
        )
    _refuse_splits(root, classes)
    return _from_classes(classes)


def _refuse_splits(root: Path, classes: dict[str, list[str]]) -> None:
    """Subfolders such as train and test, which hold the same classes, aren't classes themselves."""
    inner = [{f.name for f in subfolders(folder)} for folder in subfolders(root)]
    inner = [names for names in inner if names]
    repeated = len(inner) == len(classes) and len(inner[0]) > 1 and inner.count(inner[0]) > 1
    if repeated or mixes_splits(classes):
        raise InputError(
            f"{root} seems to hold several data sets ({listed(classes)}): give those that you mean"
        )


def _from_classes(classes: dict[str, list[str]]) -> Crops | Windows:
    names = tuple(sorted(classes, key=str.lower))
    if _NEG_AND_POS.fullmatch("/".join(names)):
        negatives, positives = ([*map(Path, classes[name])] for name in names)
        # INRIA's train_64x128_H96 and test_64x128_H96 link to its crops.
        inria = any(positives[0].resolve().parent.match(str(crops)) for crops in _INRIA_CROPS)
        size = _INRIA_PERSON if inria else None
        return Windows(positives, negatives, mirrored=inria, object_size=size, classes=names)
    y = np.repeat(list(classes), [len(files) for files in classes.values()])
    return Crops(
        [name for files in classes.values() for name in files], y, np.zeros(len(y), np.intp)
    )


def _joined(parts: Sequence[Dataset]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    frames = [part for part in parts if isinstance(part, Frames)]
    crops = [part for part in parts if isinstance(part, Crops)]
    windows = [part for part in parts if isinstance(part, Windows)]
    if len(frames) == len(parts):
        return Frames(frame for part in frames for frame in part)
    if len(crops) == len(parts):
        return Crops(
            [name for part in crops for name in part.names],
            np.concatenate([part.y for part in crops]),
            np.repeat(np.arange(len(crops)), [len(part) for part in crops]),
        )
    if len(windows) == len(parts) and len({part.object_size for part in windows}) == 1:
        return Windows(
            [path for part in windows for path in part.positives],
            [path for part in windows for path in part.negatives],
            [path for part in windows for path in part.test_positives],
            [path for part in windows for path in part.test_negatives],
            windows[0].mirrored,
            windows[0].object_size,
            windows[0].classes,
        )
    raise InputError("the DATA folders are of different kinds, and can't be read as one")
