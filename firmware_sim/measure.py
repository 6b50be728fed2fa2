"""What a model costs on a core, for searches that must meet an instruction budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ikrt.atomic import StrPath
from ikrt.firmware_sim.board import Board, board_of
from ikrt.firmware_sim.extremes import extreme_inputs, patterns
from ikrt.firmware_sim.firmware import Firmware, build, raw_inputs
from ikrt.runtime.frames import Search
from ikrt.tables.model import Model


@dataclass(frozen=True)
class Cost:
    instructions: int  # the whole decision, at worst over the inputs and the extreme ones
    classifier_instructions: int  # the tables alone
    flash_bytes: int


def count_instructions(
    model: Model, inputs: Any, target: "StrPath | Board", search: Search | None = None
) -> Cost:
    """Count as `ikrt.simulate` does. `inputs` are rows or crops, or a detector's grey frames."""
    if model.fixed.scanner is None:
        batches = [raw_inputs(model, inputs)]
    else:
        batches = [frame[None] for frame in inputs]
    firmware = build(model, board_of(target), batches[0].dtype.name, search)
    batches += extreme_inputs(model.fixed, firmware.input_type)
    worst = max(int(firmware.run(batch).instructions.max()) for batch in batches)
    tables = firmware.run_tables(extreme_codes(firmware)).instructions.max()
    return Cost(worst, int(tables), firmware.image.flash_bytes)


def extreme_codes(firmware: Firmware) -> np.ndarray:
    """The codes of extreme inputs; for a detector, of single windows."""
    fixed = firmware.model.fixed
    if fixed.descriptor is None:
        return firmware.model.encode(extreme_inputs(fixed, firmware.input_type)[0])
    return firmware.model.encode(patterns(fixed.descriptor.width, fixed.descriptor.height))
