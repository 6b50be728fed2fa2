"""Folders of annotated frames: finding the annotation files, and the image of each."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from ikrt.datasets.boxes import FORMATS, format_of, read_boxes
from ikrt.datasets.coco import is_coco, read_coco
from ikrt.datasets.folders import IMAGE_FOLDERS, images_near, mixes_splits, natural_order, walk
from ikrt.datasets.images import is_image
from ikrt.datasets.labels import listed, tidy
from ikrt.datasets.text import open_text
from ikrt.datasets.types import Frame, Frames
from ikrt.errors import InputError
from ikrt.progress import track

_YOLO_NAMES = ("[!.]*.names", "classes.txt", "labels.txt", "[!.]*.yaml", "[!.]*.yml")
_NOT_BOXES = ("classes.txt", "labels.txt", "readme*")  # a readme may quote the format


def read_annotated(files: Sequence[str], image_folders: Sequence[Path] = ()) -> Frames | None:
    """The frames that a folder's files describe, or None if no file is an annotation.

    Images are among the files, or else in `image_folders`, or else in a usual folder beside the
    annotations. Where the same boxes come in several formats, the one that says most is read.
    """
    texts = [Path(name) for name in files if name.lower().endswith((".txt", ".xml"))]
    texts = [path for path in texts if not any(fnmatch(path.name.lower(), p) for p in _NOT_BOXES)]
    formats = {path: format_of(path) for path in track(texts, "finding boxes")}
    format = next((name for name in FORMATS if name in formats.values()), None)
    if format != "VOC":
        coco = [name for name in files if name.lower().endswith(".json") and is_coco(Path(name))]
        if len(coco) > 1:
            raise InputError(f"there are several COCO files: give one of {listed(sorted(coco))}")
        if coco:
            return read_coco(Path(coco[0]), image_folders).frames
    if format is None:
        return None

    known = [path for path in texts if formats[path] == format]
    folders = {path.parent for path in known}
    root = os.path.commonpath([*folders])
    if mixes_splits(part for folder in folders for part in folder.relative_to(root).parts):
        warnings.warn(
            f"reading the training and test frames of {root} as one set: give a part's own folder,"
            " such as labels/val, to keep them apart",
            stacklevel=2,
        )
    images = [name for name in files if is_image(name)]
    if not images:
        near = image_folders or {near for folder in folders for near in images_near(folder)}
        images = [name for folder in near for name in walk(folder) if is_image(name)]
    index = _ImageIndex(images)

    # An empty or damaged file shows no format, but its place and name say that it is an annotation.
    suffix = known[0].suffix.lower()
    known += [
        path
        for path in texts
        if formats[path] != format
        and (path.parent in folders and path.suffix.lower() == suffix)
        and tidy(path.stem) in index.by_stem
    ]
    class_names = cache(_yolo_names)
    frames: dict[str, Frame] = {}
    for path in track(known, "reading boxes"):
        image = index.image_of(path)
        if str(image) in frames:
            raise InputError(f"{image} has two annotation files: give only the folder of {path}")
        names = class_names(path.parent) if format == "YOLO" else None
        frames[str(image)] = read_boxes(path, format, image, names)
    frames |= {
        name: Frame(Path(name), format=format) for name in _empty_frames(images, frames, format)
    }
    return Frames(frames[name] for name in natural_order(frames))


class _ImageIndex:
    """Finds an annotation's image: of those with its stem, the one in the most related folder."""

    def __init__(self, images: list[str]) -> None:
        self.by_stem: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for image in map(Path, images):
            for stem in (image.stem, image.name):  # bbGt's tools write a.jpg.txt
                self.by_stem[tidy(stem)][image.parent].append(image)
        self.folders = {folder for found in self.by_stem.values() for folder in found}
        self.ranked: dict[Path, list[list[Path]]] = {}

    def image_of(self, annotation: Path) -> Path:
        found = self.by_stem.get(tidy(annotation.stem), {})
        if annotation.parent not in self.ranked:
            closeness = partial(_closeness, annotation.parent)
            order = sorted(self.folders, key=closeness, reverse=True)
            self.ranked[annotation.parent] = [list(tied) for _, tied in groupby(order, closeness)]
        for folders in self.ranked[annotation.parent]:
            images = sorted(image for folder in folders for image in found.get(folder, []))
            if len(images) > 1:
                raise InputError(f"{annotation} could describe {images[0]} or {images[1]}")
            if images:
                return images[0]
        raise InputError(f"{annotation} has no image of its name: give the images' folder too")


def _closeness(annotations: Path, images: Path) -> tuple[bool, int, bool]:
    shared = len(set(images.parts) & set(annotations.parts))
    return images == annotations, shared, images.name in IMAGE_FOLDERS


def _empty_frames(images: list[str], annotated: dict[str, Frame], format: str) -> list[str]:
    """The images without annotations that are known to hold no objects."""
    folders = {frame.path.parent for frame in annotated.values()}
    empty, unlabelled = [], []
    for name in images:
        folder = Path(name).parent
        if name in annotated:
            continue
        if folder.name == "neg" or (format == "YOLO" and folder in folders):
            empty.append(name)
        elif folder in folders:
            unlabelled.append(name)
    if unlabelled:
        warnings.warn(
            f"left out {len(unlabelled)} images that have no annotation, such as {min(unlabelled)}:"
            " put frames without objects in a folder named neg",
            stacklevel=2,
        )
    return empty


def _yolo_names(folder: Path) -> list[str] | None:
    """Class names, from a list or an Ultralytics YAML file beside the labels or just above."""
    for root in (folder, *folder.parents[:2]):
        names = sorted(path.name for path in root.iterdir())
        for path in (root / n for p in _YOLO_NAMES for n in names if fnmatch(n.lower(), p)):
            with open_text(path) as file:
                text = file.read()
            if path.suffix.lower() in (".names", ".txt"):
                return [tidy(line) for line in text.splitlines() if line.strip()]
            if "names" in text and (classes := _names_in_yaml(text, path)):
                return classes
    return None


def _names_in_yaml(text: str, path: Path) -> list[str] | None:
    import yaml

    try:
        # The base loader keeps every value as text: a class may be named "no".
        names = yaml.load(text, yaml.BaseLoader).get("names")
        if isinstance(names, dict):
            names = [names[str(index)] for index in range(len(names))]
    except (yaml.YAMLError, AttributeError, KeyError) as error:
        raise InputError(f"{path} has no readable list of class names: {tidy(error)}") from error
    return [tidy(name) for name in names] if isinstance(names, list) else None
