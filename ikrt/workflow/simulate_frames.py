"""Replaying whole frames through a detector's firmware, against the host and the float model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.columns import Schema
from ikrt.datasets.images import is_image, read_image
from ikrt.datasets.load import load
from ikrt.datasets.types import Frame, Frames, Table, Windows
from ikrt.errors import InputError
from ikrt.firmware_sim.board import Board
from ikrt.firmware_sim.comparison import Change, Comparison, Tolerances
from ikrt.firmware_sim.firmware import COUNT, FIRST_VALUE, Firmware, build
from ikrt.firmware_sim.replay import Batch, Tally, replay
from ikrt.firmware_sim.report import counted
from ikrt.metrics.per_image import match_frame
from ikrt.parallel import imap
from ikrt.tables.detector import as_frame
from ikrt.tables.model import Model
from ikrt.workflow.ground_truth import GroundTruth, choose_label

Source = Frame | NDArray[Any]


@dataclass(frozen=True)
class _Outcome:
    """What one model made of one frame. Without annotations, every box counts as other."""

    found: tuple[bool, ...]  # for each object
    others: int

    def describe(self, annotated: bool) -> str:
        if not annotated:
            return f"{self.others} found"
        return f"{sum(self.found)} found, {counted(self.others, 'false alarm')}"


def replay_frames(
    model: Model,
    data: Any,
    board: Board,
    tolerances: Tolerances,
    label: str | None,
    options: dict[str, Any],
) -> tuple[Tally, Comparison]:
    """`options` are the heights and the threshold of `Model.detect`."""
    search = model.detector.search((1, 1), **options)._replace(roi_width=0, roi_height=0)
    frames, truth = _sources(data), None
    if isinstance(frames, Frames) and any(frame.labels for frame in frames):
        label = choose_label(frames, label, preferred=str(model.classes[1]))
        truth = GroundTruth(label, search.min_height)
    elif label is not None:
        raise InputError("a label chooses among annotated objects, and these images have none")
    firmware = build(model, board, search=search)
    tally = Tally(firmware)
    comparison = Comparison([label or ""], model.float_model is not None, tolerances, detector=True)

    results = imap(partial(_replay_frame, firmware, truth, options), frames, "replaying")
    for index, (batch, fixed, floats) in enumerate(results):
        source = frames[index]
        name = source.path.name if isinstance(source, Frame) else f"frame {index}"
        tally.add(batch, [name].__getitem__)
        if fixed is None:
            break
        comparison.totals += len(fixed.found)
        comparison.hits += sum(fixed.found)
        comparison.false_alarms += fixed.others
        if floats is None:
            continue
        comparison.float_hits += sum(floats.found)
        comparison.float_false_alarms += floats.others
        comparison.changed += fixed != floats
        if fixed != floats and comparison.room:
            objects = counted(len(fixed.found), "object") if truth else None
            decisions = (outcome.describe(truth is not None) for outcome in (floats, fixed))
            comparison.changes.append(Change(name, objects, next(decisions), next(decisions)))
    return tally, comparison


def _sources(data: Any) -> Sequence[Source]:
    """Annotated frames, image files, or pixels: one image, or a list or stack of them."""
    if isinstance(data, np.ndarray):
        one_image = data.ndim == 2 or (data.ndim == 3 and data.shape[2] in (3, 4))
        data = [data] if one_image else list(data)
    if isinstance(data, list) and data and all(isinstance(item, np.ndarray) for item in data):
        return data
    paths = data if isinstance(data, list | tuple) else [data]
    for path in (Path(path) for path in paths if isinstance(path, str | os.PathLike)):
        if path.is_file() and not is_image(path.name) and path.suffix.lower() != ".json":
            raise InputError(f"{path}: a detector takes images, folders of them, or a COCO file")
    dataset = load(data, schema=Schema(0))  # with a schema, images need no labels
    if isinstance(dataset, Frames):
        return dataset
    if isinstance(dataset, Table):
        raise InputError("a detector takes images, and the data is a table")
    if isinstance(dataset, Windows):
        tests = dataset.test_positives + dataset.test_negatives
        return [Frame(path) for path in tests or dataset.positives + dataset.negatives]
    return [Frame(Path(i)) if isinstance(i, str | os.PathLike) else i for i in dataset.images]


def _replay_frame(
    firmware: Firmware, truth: GroundTruth | None, options: dict[str, Any], source: Source
) -> tuple[Batch, _Outcome | None, _Outcome | None]:
    """The board's answer, its outcome (None after a fault), and the float model's."""
    model = firmware.model
    pixels = read_image(source.path) if isinstance(source, Frame) else as_frame(source)
    batch = replay(firmware, pixels[None])
    if batch.fault:
        return batch, None, None

    def outcome(boxes: NDArray[Any]) -> _Outcome:
        if truth is None or not isinstance(source, Frame):
            return _Outcome((), len(boxes))
        objects, ignored = truth.split(source, (pixels.shape[1], pixels.shape[0]))
        matches = match_frame(truth.standardise(boxes), objects, ignored)
        found = np.isfinite(matches.objects[:, 4])
        return _Outcome(tuple(found.tolist()), len(matches.false_positives))

    answer = batch.answers[0]
    fixed = outcome(answer[FIRST_VALUE:].reshape(-1, 5)[: answer[COUNT]])
    if model.float_model is None:
        return batch, fixed, None
    return batch, fixed, outcome(model.float_detect(pixels, **options))
