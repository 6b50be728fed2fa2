"""Builds exported C, and runs it on this machine or on an emulated core."""

import ctypes
import os
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from ikrt.firmware_sim.board import board_of
from ikrt.firmware_sim.emulator import Emulator
from ikrt.firmware_sim.image import Image
from ikrt.firmware_sim.toolchain import link

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
SUFFIXES = {"float32": "", "int32": "_i32", "uint8": "_u8"}


def tool(name):
    """A program's path. Without it the test skips, except in CI, where that would hide a fault."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run(program, *arguments, cwd=None):
    """Run a tool or a built program, which must succeed, and return what it printed."""
    command = [tool(program) if isinstance(program, str) else program, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]
    return result.stdout


class Library:
    """An export as a shared library."""

    def __init__(self, export, *flags):
        self.name, self.outputs = export.manifest["name"], len(export.manifest["classes"])
        self.outputs -= self.outputs == 2
        path = export.directory / f"{os.urandom(4).hex()}.so"
        run("cc", *STRICT, *flags, "-shared", "-fPIC", *export.sources, "-o", path)
        self.dll = ctypes.CDLL(str(path))
        self.work = np.zeros(export.manifest["workspace_bytes"] // 4, np.int32)

    def call(self, function, *arguments):
        pointers = [ctypes.c_void_p(a.ctypes.data) if np.ndim(a) else a for a in arguments]
        return getattr(self.dll, f"{self.name}_{function}")(*pointers)

    def open(self, blob):
        """The status and a handle for `each`. The blob is bytes, or an array that stays put."""
        self.blob = np.frombuffer(blob, np.uint8)
        handle = np.zeros(32, np.uint64)
        return self.call("open", handle, self.blob, ctypes.c_size_t(len(blob))), handle

    def each(self, function, X, handle=None):
        """Statuses and results of "score" or "predict" on every row or crop."""
        width = self.outputs if function == "score" else 1
        function += SUFFIXES[X.dtype.name] if X.ndim == 2 else ""
        function, first = (function, []) if handle is None else (f"blob_{function}", [handle])
        stride = [X.strides[1]] if X.ndim == 3 else []
        results = np.zeros((len(X), width), np.int32)
        statuses = [
            self.call(function, *first, x, *stride, self.work, result)
            for x, result in zip(X, results, strict=True)
        ]
        return np.array(statuses), results[:, 0] if width == 1 else results


@dataclass
class Emulated:
    image: Image
    results: np.ndarray
    instructions: int  # the most that a sample took
    stack_bytes: int


def emulate(export, target, body, inputs, results=1):
    """Run C statements for each input, with `x`, `work`, `model` and `int32_t *out` in scope."""
    name, board = export.manifest["name"], board_of(target)
    harness = f"""
        #include "{name}.h"
        __attribute__((section(".workspace"))) {name}_workspace work;
        ikrt_model model;
        __attribute__((section(".harness.entry"))) void entry(const void *x, int32_t *out)
        {{ {body}; __asm__ volatile(""); }}"""
    files = {p.name: p.read_bytes() for p in export.files if p.parent == export.directory}
    runtime = {n: text for n, text in files.items() if n.startswith("ikrt")}
    own = {n: text for n, text in files.items() if n.startswith(name) and n[-2:] in (".c", ".h")}
    image = link(board, own | {"harness.c": harness.encode()}, runtime)
    emulator = Emulator(image, inputs[0].nbytes, 4 * results, watch_stack=True)
    done = emulator.run("entry", inputs, 10**8)
    return Emulated(image, done.words, int(done.instructions.max()), done.stack_bytes)
