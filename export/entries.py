"""The types of input that a generated model takes, each with a known answer for its self-test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.tables.encoder import SEGMENTS, Kind
from ikrt.tables.model import Model


@dataclass(frozen=True)
class Entry:
    """One family of C functions: NAME_score<suffix>, NAME_predict<suffix> and so on."""

    suffix: str
    type: str
    parameters: str
    arguments: str
    known_input: NDArray[Any]
    known_scores: NDArray[np.int32]


def entries(model: Model) -> list[Entry]:
    """Pixels for an image model; otherwise rows of floats, of int32 and of bytes."""

    def answer(sample: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
        return sample, model.scores(model.encode(sample[None])).ravel()

    if (descriptor := model.fixed.descriptor) is not None:
        shape = descriptor.height, descriptor.width
        crop = (256 * _scattered(shape[0] * shape[1])).astype(np.uint8).reshape(shape)
        parameters = "const uint8_t *pixels, uint32_t stride"
        return [Entry("", "uint8_t", parameters, "pixels, stride", *answer(crop))]
    row = _known_row(model)
    samples: list[tuple[str, str, NDArray[Any]]] = [
        ("", "float", row.astype(np.float32)),
        ("_i32", "int32_t", row.clip(-(2**31), 2**31 - 1).astype(np.int32)),
        ("_u8", "uint8_t", row.clip(0, 255).astype(np.uint8)),
    ]
    return [Entry(suffix, t, f"const {t} *x", "x", *answer(x)) for suffix, t, x in samples]


def _known_row(model: Model) -> NDArray[np.float64]:
    """Values inside each encoder's range, where its arithmetic matters."""
    fixed = model.fixed
    feature = np.arange(len(fixed.columns))
    span = np.where(fixed.encoder.kinds == Kind.KNOTS, 1, SEGMENTS)  # a blob keeps no other knots
    along, segment = np.modf(SEGMENTS // span * _scattered(len(feature)))
    knots, first = fixed.encoder.knots.astype(np.float64), segment.astype(int)
    left, right = knots[feature, first], knots[feature, first + span]
    row = np.zeros(fixed.n_inputs)
    row[fixed.columns] = left + along * (right - left)
    return np.maximum(row, 0) if fixed.non_negative else row


def _scattered(n: int) -> NDArray[np.float64]:
    """Numbers all over [0, 1). A random generator's could change with NumPy's version."""
    i = np.arange(1, n + 1, dtype=np.uint32)
    return (i * i * np.uint32(0x9E3779B1)) / 2**32
