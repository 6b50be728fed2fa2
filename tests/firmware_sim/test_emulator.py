import os
import signal
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from ikrt.firmware_sim.board import board_of
from ikrt.firmware_sim.emulator import Emulator, FirmwareFault
from ikrt.firmware_sim.targets import TARGETS
from ikrt.firmware_sim.toolchain import link

ONES = np.ones((1, 8), np.uint8)
every_target = pytest.mark.parametrize("target", TARGETS)


@cache
def image(target):
    return link(board_of(target), {"faults.c": Path(__file__).with_name("faults.c").read_bytes()})


def run(target, entry, n=0, inputs=ONES, limit=100_000, **watch):
    return Emulator(image(target), 8, 4, **watch).run(entry, inputs, limit, (n % 2**32, 0))


@every_target
def test_floats_go_in_and_results_come_out_in_the_cores_byte_order(target):
    inputs = np.array([[7.5, 3], [101.5, 70]], np.float32)
    assert run(target, "scale", inputs=inputs).words.tolist() == [[18], [7000]]


@every_target
def test_instruction_counts_are_exact(target):
    few, many = (run(target, "countdown", n) for n in (1, 1001))
    assert many.instructions - few.instructions == 5000
    assert 6 <= few.instructions <= 9  # one turn and a return: none of the harness
    assert many.profile == {"countdown_body": many.instructions[0]}


@every_target
def test_the_stack_is_measured_even_where_nothing_is_written(target):
    assert 1000 <= run(target, "leaf", 999, watch_stack=True).stack_bytes <= 1040


@every_target
@pytest.mark.parametrize(
    ("entry", "n", "message"),
    [
        ("read_input", 8, "in read_input_body, outside the image's memory: just past the end of"),
        ("read_address", 0, "read near 0x0 in read_address_body, outside the image's memory$"),
        ("write_workspace", -1, "write .* just before .workspace"),
        ("write_flash", 0, "write to flash .* in write_flash_body"),
        ("write_input", 0, "write to the input"),
        ("jump", 0x101, "jump outside the image's code"),
        ("trap", 0, "trap or undefined instruction in trap_body"),
        ("spin", 0, "runaway loop in spin_body: no result after 100,000 instructions"),
        ("recurse", 2000, "stack overflow in recurse_body"),
    ],
)
def test_a_fault_stops_the_run_and_is_named(target, entry, n, message):
    with pytest.raises(FirmwareFault, match=message):
        run(target, entry, n)


@every_target
def test_watched_accesses_are_checked_to_the_byte(target):
    run(target, "write_workspace", 12, watch_accesses=True)
    with pytest.raises(FirmwareFault, match=r"just past the end of \.workspace"):
        run(target, "write_workspace", 13, watch_accesses=True)
    with pytest.raises(FirmwareFault, match="just before the input"):
        run(target, "read_input", -1, watch_accesses=True)


@every_target
def test_an_unaligned_access_faults_only_where_the_core_does(target):
    if target in ("cortex-m0plus", "rv32imc"):
        with pytest.raises(FirmwareFault, match=f"unaligned .* {target} faults on it"):
            run(target, "read_unaligned", 1, watch_accesses=True)
    else:
        assert run(target, "read_unaligned", 1, watch_accesses=True).words == 0x01010101


@pytest.mark.parametrize("watch", [False, True])
def test_a_hook_inside_a_thumb_it_block_leaves_no_condition_behind(watch):
    assert run("cortex-m4", "conditional_load", watch_accesses=watch).words.tolist() == [[111]]


def test_a_fault_says_which_sample_caused_it():
    inputs = np.zeros((5, 8), np.uint8)
    inputs[3] = 1
    with pytest.raises(FirmwareFault) as caught:
        run("cortex-m4", "spin", inputs=inputs)
    assert len(caught.value.run.words) == 3


def test_ctrl_c_stops_an_endless_call():
    image("cortex-m4")
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run("cortex-m4", "spin", limit=10**11)


def test_the_process_can_exit_while_a_thread_is_still_emulating():
    script = (
        "import threading, time; from tests.firmware_sim.test_emulator import *; image('rv32imc');"
        "arguments = 'rv32imc', 'spin', 0, ONES, 10**12;"
        "threading.Thread(target=run, args=arguments, daemon=True).start(); time.sleep(0.5)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)
