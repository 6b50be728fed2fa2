"""Inputs at the edges of what a model can meet, which recorded data seldom holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.fixed_model import FixedModel


def extreme_inputs(fixed: FixedModel, input_type: str) -> list[NDArray[Any]]:
    """Batches of inputs. Those of one batch have one shape."""
    if fixed.descriptor is None:
        return [_rows(fixed, input_type)]
    width, height = fixed.descriptor.width, fixed.descriptor.height
    if fixed.scanner is None:
        return [patterns(width, height)]
    # Small frames: what they try is the borders and the stack, not the time that a frame takes.
    sizes = (1, 1), (width - 1, height), (width + 13, height + 9)
    return [patterns(*sizes[0])[-1:], patterns(*sizes[1])[-1:], patterns(*sizes[2])[[1, 4, 7]]]


def patterns(width: int, height: int) -> NDArray[np.uint8]:
    """Black, white, the steepest stripes and checks, and noise."""
    y, x = np.indices((height, width))
    noise = np.random.default_rng(0).integers(0, 256, (2, height, width))
    binary = [0 * x, 1 + 0 * x, x // 2, y // 2, (x + y) // 2, x + y, noise[0]]
    return np.array([*(255 * (image % 2) for image in binary), noise[1]], np.uint8)


def _rows(fixed: FixedModel, input_type: str) -> NDArray[Any]:
    """Every column on each knot, inside each segment, at zero, and at the limits of its type."""
    limits = np.finfo(np.float32) if input_type == "float32" else np.iinfo(input_type)
    knots = fixed.encoder.knots.T.astype(np.float64)
    constants = np.array([limits.min, -1, 0, 2**-140, 1, limits.max], np.float64)
    values = np.vstack(
        [knots, (knots[:-1] + 2 * knots[1:]) / 3, 0 * knots[:1] + constants[:, None]]
    )
    rows = np.zeros((len(values), fixed.n_inputs), input_type)
    rows[:, fixed.columns] = values.clip(0 if fixed.non_negative else limits.min, limits.max)
    return rows
