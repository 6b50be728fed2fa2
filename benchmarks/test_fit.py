"""AdditiveSVC.fit: over shapes and types, at scale, and on real tables that are damaged."""

import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import ikrt
from tests.learn.problems import (
    DAMAGE,
    SHIPPED,
    Shape,
    along_each_axis,
    damaged,
    noisy_bytes,
    real_table,
)

SHAPES = along_each_axis(
    Shape(rows=10_000),
    {"rows": 100},
    {"rows": 100_000},
    {"rows": 500, "columns": 10_000},
    {"rows": 2000, "classes": 100},
)
MODELS = {
    "ikrt": ikrt.AdditiveSVC,
    "LinearSVC": lambda: make_pipeline(StandardScaler(), LinearSVC()),
    "boosted stumps": lambda: HistGradientBoostingClassifier(max_depth=1),
}


@pytest.mark.parametrize("who", ["ikrt", "LinearSVC"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_shapes(benchmark, shape, who):
    X, y = shape._replace(rows=shape.rows + 1000).table()
    train = np.array(X[1000:], order=shape.order), y[1000:]
    benchmark.group = f"fit, {shape}"
    model = benchmark.pedantic(MODELS[who]().fit, train, rounds=10 if X.size < 1e5 else 2)
    benchmark.extra_info.update(who=who, accuracy=model.score(X[:1000], y[:1000]))


@pytest.fixture(scope="module")
def large_table():
    return noisy_bytes(200_000, 1360)


@pytest.mark.parametrize(
    ("rows", "levels"), [(50_000, 256), (100_000, 256), (200_000, 256), (200_000, 16)]
)
def test_scale(benchmark, large_table, rows, levels):
    """With 16 levels, every column needs an encoder."""
    X, y = (array[:rows] for array in large_table)
    X = X // (256 // levels)
    benchmark.group = f"fit, {rows:,} x 1,360 uint8 of {levels} levels"
    tracemalloc.start()  # NumPy reports to it, and the Cython loops allocate nothing
    benchmark.pedantic(ikrt.AdditiveSVC().fit, (X, y))
    peak = X.nbytes + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    benchmark.extra_info.update(who="ikrt", peak_memory_over_input=peak / X.nbytes)
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize("who", MODELS)
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [*SHIPPED, "heart_scale"])
def test_real_tables(benchmark, request, name, damage, who):
    """Cross-validated accuracy; ikrt's is that of the default fixed-point model."""
    X, y = real_table(name, request.getfixturevalue("data_dir") if name == "heart_scale" else None)
    X = damaged(X, damage)
    repeats = max(1, 1000 // len(y))  # so that one row is well under 0.3 point
    splits = RepeatedStratifiedKFold(n_splits=4, n_repeats=repeats, random_state=0).split(X, y)
    fixed, unrounded = [], []

    def fit(train, test):
        model = MODELS[who]().fit(X[train], y[train])
        unrounded.append(model.score(X[test], y[test]))
        if who == "ikrt":
            model = ikrt.quantize(model, X[train])
        fixed.append(np.mean(model.predict(X[test]) == y[test]))

    benchmark.group = f"fit and test, {name}, {damage}"
    benchmark.pedantic(fit, setup=lambda: (next(splits), {}), rounds=4 * repeats)
    benchmark.extra_info.update(who=who, accuracy=np.mean(fixed), float_accuracy=np.mean(unrounded))
