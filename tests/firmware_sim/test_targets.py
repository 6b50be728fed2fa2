"""Every target, kind of model and layout, against the host."""

import numpy as np
import pytest

from ikrt.firmware_sim.board import board_of
from ikrt.firmware_sim.firmware import COUNT, FIRST_VALUE, STATUS, build
from ikrt.firmware_sim.replay import Tally, replay
from ikrt.firmware_sim.targets import TARGETS
from tests.firmware_sim import models
from tests.runtime import oracle

pytestmark = [
    pytest.mark.parametrize("layout", oracle.LAYOUTS),
    pytest.mark.parametrize("target", TARGETS),
]


def checked_answers(model, inputs, target):
    firmware = build(model, board_of(target), inputs.dtype.name)
    batch, tally = replay(firmware, inputs), Tally(firmware)
    tally.add(batch, str)
    tally.finish()
    assert (tally.fault, tally.mismatch_examples, tally.samples) == (None, [], len(inputs))
    assert firmware.image.section(".data").size == firmware.image.section(".bss").size == 0
    return batch.answers


@pytest.mark.parametrize(("input_type", "outputs"), [("float32", 1), ("int32", 3), ("uint8", 1)])
def test_rows_with_every_encoder(target, layout, input_type, outputs):
    model, X = models.rows(layout, input_type, outputs=outputs, open_ends=True, spare_inputs=3)
    answers = checked_answers(model, X, target)
    scores = oracle.scores(model.fixed, oracle.encode(model.fixed, X))
    np.testing.assert_array_equal(answers[:, FIRST_VALUE:].squeeze(), scores)
    np.testing.assert_array_equal(answers[:, STATUS], oracle.statuses(model.fixed, X))


def test_crops(target, layout):
    answers = checked_answers(*models.crops(layout, outputs=3), target)
    assert len(np.unique(answers[:, FIRST_VALUE])) > 50


def test_frames(target, layout):
    model, frame = models.detector(layout)
    assert checked_answers(model, frame[None], target)[0, COUNT] > 3
