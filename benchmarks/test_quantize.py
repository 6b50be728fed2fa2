"""quantize against the fit before it, and loading against the usual way to store an estimator."""

from functools import cache

import joblib
import numpy as np
import pytest
from sklearn.svm import LinearSVC

import ikrt

# rows, features, classes
SHAPES = [(100, 100, 2), (10_000, 100, 2), (100_000, 4, 2), (1000, 10_000, 2), (2000, 100, 100)]
shapes = pytest.mark.parametrize("shape", SHAPES, ids=str)


@cache
def fitted(shape):
    rows, features, classes = shape
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    centres = rng.normal(0, 3 / features**0.5, (classes, features))
    X = (rng.normal(size=(rows, features)) + centres[y]).astype(np.float32)
    return ikrt.AdditiveSVC().fit(X, y), X, y


@shapes
@pytest.mark.parametrize("who", ["ikrt", "AdditiveSVC.fit"])
def test_quantize(benchmark, shape, who):
    svm, X, y = fitted(shape)
    benchmark.group = "quantize, {:,} x {:,}, {} classes".format(*shape)
    benchmark.extra_info["who"] = who
    call = (ikrt.quantize, (svm, X)) if who == "ikrt" else (ikrt.AdditiveSVC().fit, (X, y))
    benchmark.pedantic(*call, rounds=3)


@pytest.mark.benchmark(max_time=0.3)
@pytest.mark.parametrize("shape", [SHAPES[0], *SHAPES[3:]], ids=str)
@pytest.mark.parametrize("who", ["ikrt file", "ikrt blob", "joblib LinearSVC"])
def test_load_and_predict_one_row(benchmark, tmp_path, shape, who):
    svm, X, y = fitted(shape)
    path = tmp_path / "model"
    if who == "ikrt file":
        ikrt.quantize(svm, X).save(path)
    elif who == "ikrt blob":
        path.write_bytes(ikrt.quantize(svm, X).to_bytes())
    else:
        joblib.dump(LinearSVC().fit(X[:300], y[:300]), path)
    load = ikrt.load if who.startswith("ikrt") else joblib.load
    benchmark.group = "load and predict one row, {1:,} features, {2} classes".format(*shape)
    benchmark.extra_info.update(who=who, bytes=path.stat().st_size)
    benchmark(lambda: load(path).predict(X[:1]))
