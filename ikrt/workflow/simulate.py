"""Proving before flashing: a model's exported C, on an emulated board, over the user's data."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import StrPath
from ikrt.datasets.types import Crops, Table, read_crops
from ikrt.errors import InputError
from ikrt.firmware_sim.board import Board, board_of
from ikrt.firmware_sim.comparison import Change, Comparison, Tolerances
from ikrt.firmware_sim.firmware import LABEL, Firmware, build, natural_type, raw_inputs
from ikrt.firmware_sim.replay import Batch, Tally, replay
from ikrt.firmware_sim.report import Report
from ikrt.parallel import imap
from ikrt.tables.float_model import winners
from ikrt.tables.model import Model, load
from ikrt.workflow.samples import crop_size, load_samples, row_batches, true_classes


def simulate(
    model: Model | StrPath,
    data: Any,
    target: StrPath | Board = "cortex-m4",
    *,
    flash: int | str | None = None,
    ram: int | str | None = None,
    stack: int | str | None = None,
    instructions: int | str | None = None,
    tolerance: float | None = None,
    recall_tolerance: float | None = None,
    input_type: str | None = None,
    label: str | None = None,
    min_height: int | None = None,
    max_height: int | None = None,
    threshold: float | None = None,
) -> Report:
    """Replay every sample from raw input, and hold the result against the host and the budgets.

    `target` is a core's name or a board's TOML file. Budgets are numbers, or text such as "64K".
    The tolerances are how far accuracy and each class's recall may fall below the float model's,
    as fractions. The last three arguments are a detector's. A failed check raises nothing: see the
    report's `passed` and `failures`.
    """
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, Model):
        raise InputError(f"can't simulate a {type(model).__name__}: pass it to ikrt.quantize first")
    board = board_of(target).with_budgets(
        flash=flash, ram=ram, stack=stack, instructions=instructions
    )
    tolerances = Tolerances(tolerance, recall_tolerance)
    if model.fixed.descriptor is not None and input_type not in (None, "uint8"):
        raise InputError(f"an image model takes uint8 pixels, not {input_type}")
    if model.fixed.scanner is not None:
        from ikrt.workflow.simulate_frames import replay_frames

        search = {"min_height": min_height, "max_height": max_height, "threshold": threshold}
        tally, comparison = replay_frames(model, data, board, tolerances, label, search)
    elif (min_height, max_height, threshold) != (None, None, None):
        raise InputError("heights and a threshold apply to a detector, and this is a classifier")
    else:
        samples = load_samples(model, data, label)
        tally, comparison = _replay_samples(model, samples, board, tolerances, input_type)
    tally.finish()
    return Report(board, tally, comparison)


@dataclass(frozen=True)
class _Replayed:
    batch: Batch
    float_classes: NDArray[np.intp] | None = None
    float_margins: NDArray[np.float64] | None = None  # the winner's lead over the next best


def _replay_samples(
    model: Model,
    samples: Table | Crops,
    board: Board,
    tolerances: Tolerances,
    input_type: str | None,
) -> tuple[Tally, Comparison]:
    truth = true_classes(model, samples)
    parts: list[Any]
    if isinstance(samples, Table):
        model.predict(samples.X)  # refuses a bad value by its row in the whole table
        parts = row_batches(samples)
        input_type = input_type or natural_type(samples.X)
    else:
        parts = samples.parts()
    firmware = build(model, board, input_type or "uint8")
    tally, classes = Tally(firmware), [str(label) for label in model.classes.tolist()]
    comparison = Comparison(classes, model.float_model is not None, tolerances)

    for replayed in imap(partial(_replay_part, firmware), parts, "replaying"):
        batch, floats, margins = replayed.batch, replayed.float_classes, replayed.float_margins
        start, decided = tally.samples, batch.answers[:, LABEL]
        name = partial(_sample_name, samples, start)
        tally.add(batch, name)
        if batch.fault:
            break
        if truth is not None:
            comparison.add_labels(truth[start : tally.samples], decided, floats)
        if floats is not None and margins is not None:
            # A board that differs from the host is a mismatch, and no effect of rounding.
            rounded = batch.expected[:, LABEL]
            changed = np.flatnonzero(floats != rounded).tolist()
            comparison.changed += len(changed)
            comparison.changes += [
                Change(
                    name(i),
                    None if truth is None else classes[truth[start + i]],
                    classes[floats[i]],
                    classes[rounded[i]],
                    float(margins[i]),
                    batch.inputs[i].copy() if isinstance(samples, Crops) else None,
                )
                for i in changed[: comparison.room]
            ]
    return tally, comparison


def _replay_part(firmware: Firmware, part: Any) -> _Replayed:
    model = firmware.model
    if model.fixed.descriptor is None:
        inputs = raw_inputs(model, part, firmware.input_type)
    else:
        inputs = read_crops(part, crop_size(model))
    batch = replay(firmware, inputs)
    if model.float_model is None:
        return _Replayed(batch)
    margins = model.float_decision_function(inputs)
    leads = np.abs(margins) if margins.ndim == 1 else np.ptp(np.sort(margins)[:, -2:], axis=1)
    return _Replayed(batch, winners(margins), leads)


def _sample_name(samples: Table | Crops, start: int, index: int) -> str:
    if isinstance(samples, Table):
        return f"row {start + index}"
    if isinstance(samples.images, np.ndarray):
        return f"crop {start + index}"
    return Path(*Path(samples.images[start + index]).parts[-3:]).as_posix()
