"""Fitted models with their defaults, unrounded and quantized, beside LinearSVC.predict."""

from functools import lru_cache

import numpy as np
import pytest
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import ikrt
from ikrt.runtime import threads
from tests.learn.problems import Shape, along_each_axis

SHAPES = along_each_axis(
    Shape(rows=100_000),
    {"rows": 1},
    {"rows": 100},
    {"dtype": "int64"},
    {"rows": 1, "columns": 10_000},
    {"rows": 1000, "columns": 10_000},
    {"rows": 20_000, "classes": 100},
)
VALUES = {
    "Gaussian": lambda z: z,
    "log-normal": np.exp,
    "counts": lambda z: np.random.default_rng(0).poisson(np.exp(z)),
    "mixed": lambda z: np.choose(np.arange(z.shape[1]) % 3, [z, np.exp(z), z > 0]),
}
UNEVEN = [(3001, 23, 2), (7000, 57, 7), (2500, 512, 2)]  # rows, columns, classes
WHO = ["ikrt AdditiveSVC", "ikrt Model", "LinearSVC"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def measure(benchmark, who, name, train, X, n_threads=1):
    """Speed doesn't depend on the weights, so `train` holds only a few rows and their labels."""
    model = LinearSVC(dual=True, max_iter=1) if who == "LinearSVC" else ikrt.AdditiveSVC()
    model.fit(*train)
    benchmark.group = f"predict after fit, {name}" + ", two threads" * (n_threads == 2)
    benchmark.extra_info["who"] = who
    if who == "ikrt Model":
        model = ikrt.quantize(model, train[0])
        benchmark.extra_info["layout"] = model.layout
    with threadpool_limits(n_threads), threads.limit(n_threads):
        labels = benchmark.pedantic(model.predict, (X,), rounds=15, warmup_rounds=1)
    assert labels.shape == (len(X),)


@lru_cache(1)
def rows_of(shape):
    return shape.table()[0]


@pytest.mark.parametrize("who", WHO)
@pytest.mark.parametrize(
    ("shape", "n_threads"), [*((s, 1) for s in SHAPES), (SHAPES[0], 2), (SHAPES[-1], 2)], ids=str
)
def test_shapes(benchmark, shape, n_threads, who):
    measure(benchmark, who, shape, shape._replace(rows=400).table(), rows_of(shape), n_threads)


@pytest.mark.parametrize("who", WHO)
@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize(("rows", "columns", "classes"), UNEVEN)
def test_distributions(benchmark, rows, columns, classes, values, who):
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    centres = random.normal(0, 2 / columns**0.5, (classes, columns))
    X = VALUES[values](random.normal(centres[y]))
    name = f"{rows:,} x {columns} {values} {X.dtype}, {classes} classes"
    measure(benchmark, who, name, (X[:400], y[:400]), X)
