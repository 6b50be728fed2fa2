"""The NEON bodies of the vector header against its plain ones, on an emulated AArch64.

test_classifier.py holds kernels built on the plain bodies, and on the x86 ones, to the oracle.
"""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const as registers

import ikrt.runtime

SOURCE = Path(__file__).with_name("vector_operations.c")
FLAGS = [
    *("-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"),
    f"-I{Path(ikrt.runtime.__file__).with_name('c')}",
]
OPERATIONS = [*re.findall(r"^    KEEP\((.*)\);", SOURCE.read_text(), re.M), "store_blocks"]
OPERANDS, RESULTS, STACK, RETURN = 0x10000, 0x11000, 0x13000, 0x13800


def emulate(program, *flags):
    """Build for the Cortex-A53, and return a function from the operands to the results."""
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-freestanding-none"]
    options = ["-mcpu=cortex_a53", "-ffreestanding", "-fno-sanitize=undefined", "-Wl,-e,apply"]
    subprocess.run([*zig, *options, *FLAGS, *flags, SOURCE, "-o", program], check=True)
    core = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    core.mem_map(0, 1 << 25)
    with program.open("rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments("PT_LOAD"):
            core.mem_write(segment["p_vaddr"], segment.data())

    def run(operands):
        core.mem_write(OPERANDS, operands)
        for name, value in {"X0": OPERANDS, "X1": RESULTS, "SP": STACK, "LR": RETURN}.items():
            core.reg_write(getattr(registers, f"UC_ARM64_REG_{name}"), value)
        core.emu_start(elf["e_entry"], RETURN)
        return {name: core.mem_read(RESULTS + 16 * i, 16) for i, name in enumerate(OPERATIONS)}

    return run


def test_neon_does_what_the_plain_loops_do(tmp_path):
    neon, plain = emulate(tmp_path / "neon"), emulate(tmp_path / "plain", "-DIKRT_PLAIN_C")
    assert (tmp_path / "neon").read_bytes() != (tmp_path / "plain").read_bytes()
    rng = np.random.default_rng(0)
    special = [np.nan, np.inf, -np.inf, 0, 255, 254.99, 256, 3e38, -3e38, 1e-45]
    for _ in range(200):
        floats = np.where(rng.random(16) < 0.3, rng.choice(special, 16), rng.normal(99, 200, 16))
        operands = rng.normal(size=8).tobytes() + floats.astype("<f4").tobytes() + rng.bytes(128)
        results = neon(operands)
        assert results == plain(operands)
        assert results["store_blocks"] == operands[128:144]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for AVX2")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["-mavx2", "-march=icelake-server -DIKRT_AVX512", "-DIKRT_PLAIN_C"]
)
def test_the_header_gives_no_warnings(compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    command = [compiler, *FLAGS, *flags.split(), "-fsyntax-only", SOURCE]
    result = subprocess.run(command, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
