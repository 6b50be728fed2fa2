"""From a trained model to C on disk, beside m2cgen on a linear SVM of as many features."""

import sys

import m2cgen
import numpy as np
import pytest
from sklearn.svm import LinearSVC

import ikrt
from ikrt.atomic import write_file


@pytest.fixture(scope="module", params=[4, 100, 1360])
def rows(request):
    X = np.random.default_rng(0).normal(size=(200, request.param)).astype(np.float32)
    return X, X[:, 0] > 0


def measure(benchmark, who, X, export, tmp_path_factory):
    """Each round writes to a new folder, as an export skips files that are already right."""
    benchmark.group = f"export to C, {X.shape[1]} features"
    benchmark.extra_info["who"] = who
    benchmark.pedantic(export, setup=lambda: ((tmp_path_factory.mktemp("c"),), {}), rounds=3)


def test_ikrt(benchmark, rows, tmp_path_factory):
    model = ikrt.quantize(ikrt.AdditiveSVC().fit(*rows), rows[0])
    measure(benchmark, "ikrt", rows[0], lambda to: ikrt.export.write_c(model, to), tmp_path_factory)


def test_m2cgen(benchmark, rows, tmp_path_factory):
    svm = LinearSVC().fit(*rows)

    def export(folder):
        write_file(folder / "model.c", m2cgen.export_to_c(svm).encode())

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(100_000)  # it recurses once for each feature
    try:
        measure(benchmark, "m2cgen", rows[0], export, tmp_path_factory)
    finally:
        sys.setrecursionlimit(limit)
