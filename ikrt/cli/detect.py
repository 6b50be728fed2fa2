"""Find pedestrians, or what another detector was trained on, in images.

Boxes are x, y, width and height in pixels, from the top left corner of the upright image.
"""

import json
import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ikrt.atomic import write_file
from ikrt.cli.arguments import SEARCH_OPTIONS, add_search_arguments
from ikrt.cli.output import check_outputs, show

if TYPE_CHECKING:
    from ikrt.datasets.coco import Coco


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("images", nargs="+", type=Path, metavar="IMAGE", help="images, folders, or a COCO file")
    add("--model", type=Path, help="a detector (default: the pedestrian detector that ships)")
    add("--draw", type=Path, metavar="DIR", help="write each image with its boxes, as PNG")
    add("--coco", type=Path, metavar="FILE", help="write the boxes as COCO results")
    add_search_arguments(parser)


def run(args: Namespace) -> int:
    from ikrt.datasets.images import find_images
    from ikrt.pretrained import load_pedestrian
    from ikrt.tables.model import load
    from ikrt.workflow.detect import detect_in_files

    model = load_pedestrian() if args.model is None else load(args.model)
    coco = _coco_input(args.images)
    images = find_images(args.images) if coco is None else [frame.path for frame in coco.frames]
    drawings = [] if args.draw is None else _drawing_names(images, args.draw)
    check_outputs([*drawings, args.coco], [*images, *args.images, args.model])
    search = {name: getattr(args, name) for name in SEARCH_OPTIONS}
    found = detect_in_files(model, images, drawings, **search)
    if args.coco is not None:
        from ikrt.datasets.coco import coco_results

        results = coco_results(images, found.boxes, str(model.classes[1]), coco)
        write_file(args.coco, json.dumps(results).encode())
    show(found, args)
    return 0


def _coco_input(paths: list[Path]) -> "Coco | None":
    """A COCO file among the arguments lists the images, and any folders say where they are."""
    if paths[0].suffix.lower() != ".json":
        return None
    from ikrt.datasets.coco import read_coco

    return read_coco(paths[0], paths[1:])


def _drawing_names(images: list[Path], folder: Path) -> list[Path]:
    """The images' tree again. Where a.jpg and a.png would collide, both keep their suffix."""
    paths = [Path(os.path.normpath(image.absolute())) for image in images]
    root = os.path.commonpath([path.parent for path in paths])
    stems = Counter(path.with_suffix("") for path in paths)
    return [
        folder
        / path.parent.relative_to(root)
        / f"{path.stem if stems[path.with_suffix('')] == 1 else path.name}.png"
        for path in paths
    ]
