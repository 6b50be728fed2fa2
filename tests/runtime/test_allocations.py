"""The runtime leaves the heap alone."""

import json
import os
import platform
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from ikrt import Model
from ikrt.runtime import threads
from tests.runtime import oracle

COUNT = """
import ctypes, json
import numpy as np
from ikrt import Model
from tests.runtime import oracle

counter = ctypes.c_long.in_dll(ctypes.CDLL(None), "allocations")

def count(function, *arguments):
    function(*arguments)
    before = counter.value
    for _ in range(5):
        function(*arguments)
    return counter.value - before

counts = {"with out": 0, "kernels": 0}
for layout in oracle.LAYOUTS:
    for n, outputs, kinds in (1, 1, [1]), (7, 3, [2, 3]), (9000, 1, [1]), (9000, 3, [0, 1, 2, 3]):
        model = Model(oracle.random_model(0, layout, 400, outputs, kinds=kinds))
        X = np.ones((n, 400), np.float32)
        codes = model.encode(X)
        out, kernels = model.scores(codes), model._runtime._kernels
        counts["with out"] += count(model.scores, codes, out)
        counts["kernels"] += count(kernels.encode, X, codes) + count(kernels.score_rows, X, out)
counts["without out"] = count(model.scores, codes)
print(json.dumps(counts))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts glibc's allocations")
def test_no_call_reaches_malloc(tmp_path):
    counter, source = tmp_path / "counter.so", Path(__file__).with_name("count_allocations.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", counter], check=True)
    environment = {"LD_PRELOAD": str(counter), "OMP_NUM_THREADS": "1", "PYTHONMALLOC": "pymalloc"}
    printed = subprocess.check_output(
        [sys.executable, "-c", COUNT], env=os.environ | environment, cwd=Path(__file__).parents[2]
    )
    counts = json.loads(printed)
    assert counts["with out"] == counts["kernels"] == 0
    assert counts["without out"] >= 5  # so the counter does count


def peak_bytes(function, *arguments):
    with threads.limit(1):
        function(*arguments)
        tracemalloc.start()
        function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_pythons_own_objects_stay_few_and_small():
    model = Model(oracle.random_model(features=100))
    codes, out = np.zeros((100_000, 100), np.uint8), np.empty(100_000, np.int32)
    assert peak_bytes(model.scores, codes, out) < 4000


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_predict_holds_little_besides_its_result(dtype):
    model, X = Model(oracle.random_model(features=50, outputs=40)), np.ones((50_000, 50), dtype)
    assert peak_bytes(model.predict, X) < 8 * len(X) + 1e6
