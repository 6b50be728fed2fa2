"""AdditiveSVC.predict, the unrounded float model, beside LinearSVC.predict on the same array."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from ikrt import AdditiveSVC
from tests.learn.problems import Shape, along_each_axis

SHAPES = along_each_axis(
    Shape(rows=100_000),
    {"rows": 1},
    {"rows": 100},
    {"rows": 1, "columns": 10_000},
    {"rows": 1000, "columns": 10_000},
    {"rows": 20_000, "classes": 100},
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("who", ["ikrt", "LinearSVC"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_predict(benchmark, shape, who):
    # Speed doesn't depend on the weights, so a few rows train them.
    model = AdditiveSVC() if who == "ikrt" else LinearSVC(dual=True, max_iter=1)
    model.fit(*shape._replace(rows=400).table())
    X = shape.table()[0]
    benchmark.group = f"AdditiveSVC.predict, {shape}"
    benchmark.extra_info["who"] = who
    labels = benchmark.pedantic(model.predict, (X,), rounds=20, warmup_rounds=1)
    assert np.shape(labels) == (shape.rows,)
