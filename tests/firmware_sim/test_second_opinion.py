"""Debian's GCC and QEMU share no code with the simulator's compiler, harness or hooks."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import ikrt
from ikrt.export import write_c
from ikrt.firmware_sim.board import board_of
from ikrt.firmware_sim.firmware import COUNT, FIRST_VALUE, build
from tests.firmware_sim import models

GCC, QEMU = "arm-none-eabi-gcc", "qemu-system-arm"
pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or (shutil.which(GCC) and shutil.which(QEMU))),
    reason=f"needs {GCC} and {QEMU}",
)

MAIN = """
#include <stdio.h>
#include "rows.h"
#include "crops.h"
#include "frames.h"

extern void _start(void);
static void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xFU << 20; /* turn the FPU on */
    _start();
}
__attribute__((section(".vectors"), used))
static void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};

static void print(const int32_t *values, uint32_t count)
{
    while (count--) printf("%ld ", (long)*values++);
}

int main(void)
{
    static rows_workspace a;
    static crops_workspace b;
    static frames_workspace c;
    ikrt_box boxes[64];
    uint32_t count;
    int32_t scores[3];
    for (unsigned i = 0; i < sizeof ROWS / sizeof *ROWS; i += ROWS_INPUTS) {
        rows_score(&ROWS[i], &a, scores);
        print(scores, ROWS_OUTPUTS);
    }
    for (unsigned i = 0; i < sizeof CROPS; i += CROPS_INPUTS) {
        crops_score(&CROPS[i], CROPS_WIDTH, &b, scores);
        print(scores, CROPS_OUTPUTS);
    }
    const ikrt_frame frame = {FRAME, WIDTH, sizeof FRAME / WIDTH, WIDTH};
    frames_detect(&frame, NULL, &c, boxes, 64, &count);
    print((const int32_t *)boxes, 5 * count);
    return 0;
}
"""


def test_gcc_and_qemu_give_the_emulators_scores_and_boxes(tmp_path):
    cases = {
        "rows": models.rows("linear16", outputs=3),
        "crops": models.crops("const16"),
        "frames": models.detector("const16"),
    }
    sources = {s for name, (m, _) in cases.items() for s in write_c(m, tmp_path, name).sources}
    X, crops, frame = (inputs for _, inputs in cases.values())
    (tmp_path / "main.c").write_text(
        f"const float ROWS[] = {{{', '.join(map(float.hex, X.ravel().tolist()))}}};\n"
        f"const unsigned char CROPS[] = {{{str(crops.ravel().tolist())[1:-1]}}};\n"
        f"const unsigned char FRAME[] = {{{str(frame.ravel().tolist())[1:-1]}}};\n"
        f"#define WIDTH {frame.shape[1]}\n{MAIN}"
    )
    flags = (
        "-O2 -mthumb -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard --specs=rdimon.specs "
        "-Wl,--section-start=.vectors=0 -o image.elf"
    )
    subprocess.run([GCC, *flags.split(), "main.c", *sources], cwd=tmp_path, check=True)
    machine = "-M mps2-an386 -nographic -nic none -monitor none -serial none -semihosting"
    qemu = subprocess.run(
        [QEMU, *machine.split(), "-kernel", tmp_path / "image.elf"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=120,
    )

    emulated = []
    for model, inputs in cases.values():
        inputs = inputs[None] if model.fixed.scanner else inputs
        words = build(model, board_of("cortex-m4"), inputs.dtype.name).run(inputs).words
        end = FIRST_VALUE + 5 * words[0, COUNT] if model.fixed.scanner else None
        emulated += words[:, FIRST_VALUE:end].ravel().tolist()
    assert len(emulated) > 3 * len(X) + len(crops)
    assert [int(word) for word in qemu.stdout.split()] == emulated


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-r5"])
def test_a_board_file_may_name_the_users_gcc_and_its_flags(tmp_path, core):
    model, X = models.rows("linear16")
    reports = []
    for flags in ("-O0", "-Os"):
        board = tmp_path / "ecu.toml"
        board.write_text(f'core = "{core}"\ncompiler = "{GCC}"\nflags = "{flags}"\nram = "4K"')
        reports.append(ikrt.simulate(model, X, board))
    assert [(r.passed, r.board, r.compiler.split()[0]) for r in reports] == [(True, "ecu", GCC)] * 2
    assert np.greater(*(report.instructions for report in reports))


def test_the_users_flags_replace_those_of_the_core_but_not_its_byte_order(tmp_path):
    model, X = models.rows("linear16")
    board, start = tmp_path / "ecu.toml", f'core = "cortex-m4"\ncompiler = "{GCC}"\n'
    board.write_text(start + 'flags = "-mfloat-abi=soft"')
    report = ikrt.simulate(model, X, board)
    assert report.passed
    assert {"__aeabi_fmul", "__mulsf3"} & set(report.instructions_by_function)
    board.write_text(start + 'flags = "-mbig-endian"')
    with pytest.raises(ikrt.InputError, match="another processor than cortex-m4"):
        ikrt.simulate(model, X, board)
