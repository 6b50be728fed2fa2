"""Listing folders the same way on every system, without what file managers leave in them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ikrt.atomic import StrPath

# Where the layouts of VOC, Penn-Fudan, KITTI, INRIA and the others keep their frames.
IMAGE_FOLDERS = ("images", "Images", "JPEGImages", "PNGImages", "image_2", "img", "pos")
_ANNOTATION_FOLDERS = ("labels", "Annotations", "annotations", "Annotation", "label_2")
_TRAINING = {"train", "training"}
_TESTING = {"val", "valid", "validation", "test", "testing"}

_DIGITS = re.compile(r"(\d+)")
_CLUTTER = (".", "__MACOSX", "__pycache__", "@eaDir")


def natural_key(name: str) -> tuple[str, str]:
    """Sorts frame_2 before frame_10, so that neighbours in time stay neighbours."""
    parts = _DIGITS.split(name.replace(os.sep, "\0"))
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts), name


def natural_order(names: Iterable[str]) -> list[str]:
    """The names, sorted by `natural_key`."""
    return sorted(names, key=natural_key)


def subfolders(folder: Path) -> list[Path]:
    """The visible folders directly inside."""
    return [Path(p) for p in natural_order(e.path for e in _entries(folder) if e.is_dir())]


def images_near(annotations: Path) -> list[Path]:
    """The usual folder, if any: images/val for labels/val, JPEGImages for Annotations."""
    return _beside(annotations, IMAGE_FOLDERS)


def annotations_near(images: Path) -> list[Path]:
    """The usual folder, if any: labels/val for images/val, Annotations for JPEGImages."""
    usual = {images.name, images.parent.name} & {*IMAGE_FOLDERS} - {"pos"}
    return _beside(images, _ANNOTATION_FOLDERS) if usual else []


def mixes_splits(names: Iterable[str]) -> bool:
    """Whether these folders' names include both a training set's and a test set's."""
    found = {name.lower() for name in names}
    return bool(found & _TRAINING and found & _TESTING)


def walk(folder: StrPath, _parents: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The visible files at any depth, in no set order. Follows links, but not in circles."""
    real = Path(folder).resolve()
    if real in _parents:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from walk(entry.path, _parents | {real})
        else:
            yield entry.path


def _beside(folder: Path, names: Iterable[str]) -> list[Path]:
    places = ((folder.parent, ""), (folder.parent.parent, folder.name))
    candidates = (root / name / split for root, split in places for name in names)
    return [*filter(Path.is_dir, candidates)][:1]


def _entries(folder: StrPath) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [entry for entry in entries if not entry.name.startswith(_CLUTTER)]
