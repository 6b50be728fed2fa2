"""Choosing a layout, and what that keeps of the estimator's results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_classification
from sklearn.exceptions import NotFittedError

from ikrt import AdditiveSVC, InputError, quantize
from ikrt.datasets.load import load
from ikrt.features.pool import crop_pool
from ikrt.tables.float_model import FloatModel
from ikrt.tables.quantize import measure_loss, quantize_float
from tests.runtime.oracle import LAYOUTS
from tests.tables.test_rounding import RAMP, UNIFORM, float_model


@pytest.fixture(scope="module")
def table():
    return make_classification(6000, 12, n_informative=5, random_state=0)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X * 1e-6,
        lambda X: X * 1e6,
        lambda X: X + 1000 * np.arange(12),
        lambda X: np.sinh(3 * X),
        lambda X: np.where(np.random.default_rng(0).random(X.shape) < 0.02, 1e9, X),
    ],
    ids=["plain", "tiny", "huge", "offsets", "heavy tails", "spikes"],
)
def test_the_default_keeps_the_accuracy_on_new_rows(table, change):
    X, y = change(table[0]), table[1]
    svm = AdditiveSVC().fit(X[:2000], y[:2000])
    model = quantize(svm, X[:2000])
    accuracy = np.mean(model.predict(X[2000:]) == y[2000:])
    assert accuracy == pytest.approx(svm.score(X[2000:], y[2000:]), abs=0.003)
    assert np.mean(model.predict(X[2000:]) != svm.predict(X[2000:])) < 0.0005


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_recorded_loss_is_the_one_against_the_estimator(layout):
    X, y = load_digits(return_X_y=True)
    svm = AdditiveSVC().fit(X[:600], y[:600])
    model = quantize(svm, X, layout)
    loss, exact = model.provenance["quantization"], svm.decision_function(X)
    assert (model.layout, loss["layout"], loss["rows"]) == (layout, layout, len(X))
    assert loss["flip_rate"] == np.mean(model.predict(X) != svm.predict(X))
    error = np.linalg.norm(model.decision_function(X) - exact)
    assert loss["score_error"] == pytest.approx(error / np.linalg.norm(exact - exact.mean(axis=0)))
    assert loss["score_error"] < {"const16": 0.1, "linear16": 0.01, "wide": 0.001}[layout]


@pytest.mark.parametrize("labels", [(3, 7), (7, 3), (-1, 1), (1, -1), ("b", "a"), ("a", "b")])
def test_labels_and_the_sign_of_the_score_are_the_estimators(table, labels):
    X, y = table[0][:300], np.array(labels)[table[1][:300]]
    svm = AdditiveSVC().fit(X, y)
    model = quantize(svm, X)
    assert_array_equal(model.predict(X), svm.predict(X), strict=True)
    assert_array_equal(model.predict(X) == max(labels), model.scores(model.encode(X)) > 0)


def test_dataframes_and_sparse_rows_give_the_same_model(table):
    X, y = table[0][:300].clip(0), table[1][:300]
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    svm, named = AdditiveSVC().fit(X, y), quantize(AdditiveSVC().fit(frame, y), frame)
    assert named.feature_names == list(frame)
    assert_allclose(
        named.float_decision_function(frame.iloc[:, ::-1]), svm.decision_function(X), atol=1e-5
    )
    assert quantize(svm, scipy.sparse.csr_array(X)).to_bytes() == quantize(svm, X).to_bytes()
    assert named.to_bytes() == quantize(svm, X).to_bytes()


def test_the_smallest_layout_that_serves_is_chosen():
    def layout(X, bias, copies=20):
        ramp, columns = float_model(RAMP, bias), np.arange(8 * copies) % 8
        encoder, curves = ramp.encoder.take(columns), ramp.curves[:, columns] / copies
        model = FloatModel.of_all_columns(encoder, curves, ramp.bias)
        return quantize_float(model, X[:, columns]).layout

    assert layout(UNIFORM // 64 * 64, 0.3) == "const16"
    assert layout(UNIFORM, 0.3) == "linear16"
    assert layout(120 + UNIFORM / 16, 0.0) == "wide"  # sixteen codes are too few
    assert layout(UNIFORM, 0.3, copies=1) == "wide"  # which then costs only 136 bytes more


def test_wide_tables_get_the_segments_that_the_curves_need():
    zigzag = np.interp(np.arange(257), np.arange(0, 257, 4), np.arange(65) % 2 - 0.5)
    model = quantize_float(replace(float_model(0.0), curves=np.tile(zigzag, (1, 8, 1))), UNIFORM)
    loss = model.provenance["quantization"]
    assert (model.fixed.tables.shape[2], loss["within_tolerance"]) == (65, True)
    assert [tried["segments"] for tried in loss["rejected"]] == [16, 16, 16, 32]


def test_a_rare_class_is_not_lost_in_the_average():
    """Five rows of 4,000 are positive, and they share a const16 bin with negative ones."""
    X = UNIFORM // 64 * 64
    X[:50] = 240
    X[:5] = 242
    model = float_model(RAMP, -8 * (241 / 128 - 1))
    coarse = quantize_float(model, X, layout="const16").provenance["quantization"]
    assert coarse["flip_rate"] < 0.003 and coarse["score_error"] < 0.02
    assert quantize_float(model, X).predict(X).sum() == 5


def test_a_loss_that_no_layout_avoids_is_reported():
    model = float_model(RAMP)
    with pytest.warns(UserWarning, match="widest"):
        result = quantize_float(model, UNIFORM, reference=model.decision_function(UNIFORM) + 1)
    assert not result.provenance["quantization"]["within_tolerance"]


@pytest.mark.filterwarnings("error")
def test_a_constant_score_has_nothing_to_lose():
    model = quantize_float(float_model(0.0, 0.1), UNIFORM)
    assert model.layout == "const16"


def test_loss_by_hand():
    loss = measure_loss(np.array([1.0, -1, -1, -1, -1]), np.array([1.0, 1, -1, -1, -1]))
    assert (loss.flip_rate, loss.class_flip_rate) == (0.2, 0.5)
    assert loss.score_error == pytest.approx((0.8 / 0.96) ** 0.5)


def test_bad_arguments_are_named(table):
    X, y = table[0][:100], table[1][:100]
    svm = AdditiveSVC().fit(X, y)
    with pytest.raises(NotFittedError):
        quantize(AdditiveSVC(), X)
    with pytest.raises(InputError, match="'int8'"):
        quantize(svm, X, "int8")
    with pytest.raises(InputError, match="quantized already"):
        quantize(quantize(svm, X), X)
    for rows, message in [
        (X[:0], "needs rows"),
        (X.reshape(-1, 3, 4), "not images"),
        (X[:, 1:], "12 features"),
        (np.where(np.arange(12) == 4, np.nan, X), "column 4"),
    ]:
        with pytest.raises(InputError, match=message):
            quantize(svm, rows)
    with pytest.raises(InputError, match="NaN"):
        quantize_float(float_model(RAMP, np.nan), UNIFORM)


def test_const16_serves_on_pedestrian_crops(data_dir):
    train, held_out = (load(data_dir / "DC-ped-dataset_base" / name) for name in "13")
    pool = crop_pool(18, 36)
    descriptor = pool.take(np.linspace(0, len(pool) - 1, 1000).astype(int))
    codes, crops = descriptor.transform(train.read()), held_out.read()
    svm = AdditiveSVC().fit(codes, train.y)
    model = quantize_float(svm.float_model(), codes, classes=svm.classes_, descriptor=descriptor)
    fixed, exact = (np.mean(f(crops) == held_out.y) for f in (model.predict, model.float_predict))
    assert model.layout == "const16"
    assert fixed == pytest.approx(exact, abs=0.002)
