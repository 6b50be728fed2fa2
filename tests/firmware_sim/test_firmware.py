import pickle
from dataclasses import replace

import numpy as np

from ikrt.firmware_sim.board import board_of
from ikrt.firmware_sim.firmware import build
from ikrt.firmware_sim.measure import count_instructions
from tests.firmware_sim import models


def test_firmware_can_be_sent_to_a_clusters_worker():
    model, X = models.rows("const16")
    firmware = build(model, board_of("cortex-m4"), "float32")
    here, there = firmware.run(X), pickle.loads(pickle.dumps(firmware)).run(X)
    np.testing.assert_array_equal(here.words, there.words)
    np.testing.assert_array_equal(here.instructions, there.instructions)


def test_the_cortex_a53_scans_frames_with_neon():
    model, frame = models.detector("const16")
    board = board_of("cortex-a53")
    plain = replace(board, flags=("-DIKRT_PLAIN_C",))
    tuned, portable = (count_instructions(model, [frame], b).instructions for b in (board, plain))
    assert tuned < portable / 1.5
