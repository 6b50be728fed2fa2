"""COCO JSON: annotations in, detections out. Its boxes are `Frame`'s already."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.boxes import Box, check_annotated_size, make_frame
from ikrt.datasets.folders import IMAGE_FOLDERS, natural_key, subfolders
from ikrt.datasets.labels import listed, object_kind, tidy
from ikrt.datasets.text import check_file_size
from ikrt.datasets.types import Frames
from ikrt.errors import InputError
from ikrt.progress import track

MAX_COCO_BYTES = 1 << 30


@dataclass(frozen=True)
class Coco:
    """A COCO file's frames, and the id of each category's name."""

    frames: Frames
    category_ids: dict[str, int]


def is_coco(path: Path) -> bool:
    """Whether a JSON file found in a folder has COCO's keys at either end."""
    with path.open("rb") as file:
        ends = file.read(1 << 16)
        file.seek(max(path.stat().st_size - (1 << 16), 0))
        ends += file.read()
    return any(key in ends.replace(b"\0", b"") for key in (b'"categories"', b'"file_name"'))


def read_coco(path: Path, image_folders: Iterable[Path] = ()) -> Coco:
    """Read annotations, whose images are in the given folders or near the file.

    Crowds, and objects with the `ignore` mark of CityPersons and others, are ignored.
    """
    check_file_size(path, MAX_COCO_BYTES)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not readable JSON: {error}") from error
    try:
        return _parse(content, path, list(image_folders))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not COCO annotations: {error} is missing") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not COCO annotations: {error}") from error


def coco_results(
    images: Sequence[Path], boxes: Sequence[NDArray[np.float64]], label: str, source: Coco | None
) -> list[dict[str, Any]]:
    """Each image's rows of x, y, width, height, score, as a COCO results file lists them.

    Ids are the source's. Without one, an image's id is its file's stem and the category is 1.
    """
    if source is None:
        category = 1
        ids: list[Any] = [int(p.stem) if p.stem.isdecimal() else p.stem for p in images]
        if len(set(ids)) < len(ids):
            raise InputError("two images have the same name: give a COCO file that lists their ids")
    else:
        ids = [frame.image_id for frame in source.frames]
        category = _category_id(label, source.category_ids)
    return [
        {"image_id": image_id, "category_id": category, "bbox": box, "score": score}
        for image_id, rows in zip(ids, boxes, strict=True)
        for *box, score in rows.tolist()
    ]


def _category_id(label: str, ids: dict[str, int]) -> int:
    matches = [number for name, number in ids.items() if object_kind(name) == object_kind(label)]
    if not matches and len(ids) != 1:
        raise InputError(f"the model finds {label!r}, which isn't among {listed(ids)}")
    return (matches or [*ids.values()])[0]


def _parse(content: Any, path: Path, image_folders: list[Path]) -> Coco:
    ids = {tidy(item["name"] or item["id"]): item["id"] for item in content["categories"]}
    names = {str(item["id"]): tidy(item["name"] or item["id"]) for item in content["categories"]}
    boxes: dict[str, list[Box]] = {str(image["id"]): [] for image in content["images"]}
    if len(boxes) != len(content["images"]) or not boxes:
        raise InputError(f"{path} lists no images, or two with the same id")
    for item in content.get("annotations", []):
        for key, known in (("image_id", boxes), ("category_id", names)):
            if str(item[key]) not in known:
                raise InputError(f"{path}: an annotation has the unlisted {key} {item[key]!r}")
        x, y, width, height = map(float, item["bbox"])
        ignore = any(float(item.get(mark) or 0) for mark in ("iscrowd", "ignore"))
        visible = float(item.get("vis_ratio", 1))
        box = Box(names[str(item["category_id"])], x, y, width, height, ignore, visible)
        boxes[str(item["image_id"])].append(box)

    folders = image_folders or _folders_near(path)
    frames = []
    for image in track(content["images"], "reading boxes"):
        file = _find(image["file_name"], folders, path)
        width, height = (float(image.get(side) or 0) for side in ("width", "height"))
        check_annotated_size(file, width, height, path)
        frames.append(make_frame(file, boxes[str(image["id"])], path, "COCO", image["id"]))
    return Coco(Frames(sorted(frames, key=lambda frame: natural_key(str(frame.path)))), ids)


def _folders_near(path: Path) -> list[Path]:
    """Where a file's images may be, likeliest first: instances_val2017.json has val2017's."""
    roots = [path.parent, path.parent.parent]
    usual = [root / name for root in roots for name in IMAGE_FOLDERS if (root / name).is_dir()]
    words = {path.stem, *path.stem.split("_")}
    splits = [root / word for root in roots + usual for word in sorted(words)]
    return [*filter(Path.is_dir, splits), roots[0], *usual, roots[1], *subfolders(roots[0])]


def _find(file_name: str, folders: list[Path], source: Path) -> Path:
    name = Path(file_name.replace("\\", "/"))
    # Labelling tools often record a path from the machine that they ran on.
    for relative in (name, name.name):
        for folder in folders:
            if (folder / relative).is_file():
                return folder / relative
    raise InputError(f"{source}: can't find the image {file_name}: give its folder as DATA too")
