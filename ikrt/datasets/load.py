"""Telling what kind of data a user gave, and reading it."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ikrt.datasets.folders import natural_order, subfolders, walk
from ikrt.datasets.images import find_images, is_image
from ikrt.datasets.types import Crops, Dataset, Frame, Frames, Table, Windows
from ikrt.errors import InputError

_INRIA_TRAIN = Path("96X160H96/Train/pos")
_INRIA_TEST = Path("70X134H96/Test/pos")
_INRIA_PERSON = (40, 96)


def load(data: Any, *, label: str | None = None, group: str | None = None) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        data = [data]
    if not isinstance(data[0], str | os.PathLike):
        X, y = map(np.asarray, data)
        return Crops(X, y, np.zeros(len(y), np.intp)) if X.ndim == 3 else Table(X, y)
    parts = [_folder(Path(path).absolute()) for path in data]
    if isinstance(parts[0], Crops):
        return Crops(
            [name for part in parts for name in part.images],
            np.concatenate([part.y for part in parts]),
            np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        )
    return parts[0]


def _folder(root: Path) -> Any:
    if (root / _INRIA_TRAIN).is_dir():
        folders = (_INRIA_TRAIN, "Train/neg", _INRIA_TEST, "Test/neg")
        a, b, c, d = (find_images(root / folder) for folder in folders)
        return Windows(a, b, c, d, True, _INRIA_PERSON)
    if (root / "annotations").is_dir():
        return Frames(_bbgt(p, root / "annotations" / f"{p.stem}.txt") for p in find_images(root))
    if (root / "pos").is_dir():
        return Windows(find_images(root / "pos"), find_images(root / "neg"))
    classes = {f.name: natural_order(filter(is_image, walk(f))) for f in subfolders(root)}
    if not classes:
        raise InputError(f"{root} has no class folders")
    y = np.repeat(list(classes), [len(names) for names in classes.values()])
    return Crops([n for names in classes.values() for n in names], y, np.zeros(len(y), np.intp))


def _bbgt(image: Path, path: Path) -> Frame:
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    v = np.array([row[1:] for row in rows], float).reshape(-1, 11)
    seen = v[:, 7] * v[:, 8] / (v[:, 2] * v[:, 3])
    visible = np.where((v[:, 4] == 0) | (seen == 0), 1, np.where(seen == 1, 0, seen))
    return Frame(image, v[:, :4] - [1, 1, 0, 0], tuple(r[0] for r in rows), v[:, 9] > 0, visible)
