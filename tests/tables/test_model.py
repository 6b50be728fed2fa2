"""Model's methods, and the inputs that they take."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from ikrt import AdditiveSVC, InputError, Model, quantize
from ikrt.features.pool import crop_pool
from ikrt.tables import model_inputs
from ikrt.tables.encoder import Kind
from tests.runtime import oracle

NAMES = [f"sensor {letter}" for letter in "abcdefghi"]


@pytest.fixture
def model():
    fixed = oracle.random_model(features=6, spare_inputs=3, open_ends=True)
    return Model(fixed, classes=["no", "yes"], feature_names=NAMES)


@pytest.fixture
def X(model):
    return oracle.random_rows(model.fixed)


def image_model(layout="linear16"):
    fixed = oracle.random_model(0, layout, 40, kinds=[Kind.IDENTITY])
    return Model(replace(fixed, descriptor=crop_pool(18, 36).take(np.arange(40))))


@pytest.mark.parametrize("outputs", [1, 3])
def test_one_row_gives_a_result_without_the_first_axis(outputs):
    model = Model(oracle.random_model(outputs=outputs))
    X = oracle.random_rows(model.fixed, 5)
    for method in model.encode, model.decision_function, model.predict, model.out_of_range:
        assert_array_equal(method(X[2].tolist()), method(X)[2], strict=True)
        assert method(X[:0]).shape == (0, *method(X).shape[1:])
    codes = model.encode(X)
    assert_array_equal(model.scores(codes[2]), model.scores(codes)[2], strict=True)


def test_scores_fills_any_writable_out(model, X):
    codes, spaced = model.encode(X), np.zeros((len(X), 2), np.int32)
    out = spaced[:, 1]
    assert model.scores(codes, out=out) is out
    assert_array_equal(spaced, np.c_[np.zeros(len(X)), model.scores(codes.tolist())])
    for wrong in spaced, out[1:], out.astype(int), np.broadcast_to(out[0], len(X)), list(out):
        with pytest.raises(InputError, match=r"out must be .* int32 array of shape \(200,\)"):
            model.scores(codes, out=wrong)


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        (np.zeros((2, 6)), "integers from 0 to 255, not float64"),
        (np.full((2, 6), 256), "from 0 to 255, not 256"),
        (np.full((2, 6), -1), "from 0 to 255, not -1"),
        (np.zeros((2, 9), np.uint8), "rows of 6 codes"),
        (np.zeros((2, 2, 6), np.uint8), "rows of 6 codes"),
    ],
)
def test_scores_refuses_what_isnt_codes(model, codes, message):
    with pytest.raises(InputError, match=message):
        model.scores(codes)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.zeros((2, 6)), r"rows of 9 columns, not shape \(2, 6\)"),
        (np.zeros((2, 2, 9)), "rows of 9 columns"),
        (scipy.sparse.eye(6), "rows of 9 columns"),
        (None, "rows of 9 columns"),
        ([[1] * 9, [1] * 8], "differ in size"),
        (np.ones((2, 9), complex), "real numbers"),
        ([["on"] * 9], "column 'sensor .' isn't numeric"),
        ([[None] * 9], "missing"),
        (np.ma.masked_equal(np.ones((2, 9)), 1), "missing"),
    ],
)
def test_rows_that_arent_rows_are_refused(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.predict(rows)


def test_dataframe_columns_are_matched_by_name(model, X):
    frame, expected = pd.DataFrame(X, columns=NAMES), model.decision_function(X)
    used = frame.iloc[:, model.fixed.columns]
    for same in frame, frame.iloc[:, ::-1].assign(note="text"), used, frame.astype("Float64"):
        assert_array_equal(model.decision_function(same), expected)
    assert_array_equal(model.decision_function(pd.DataFrame(X)), expected)
    assert model.decision_function(frame.iloc[3, ::-1]) == expected[3]
    name = used.columns[2]
    flags = frame.assign(**{name: frame[name] > 0})
    assert_array_equal(model.encode(flags), model.encode(flags.astype(float)))
    with pytest.raises(InputError, match=f"no columns named '{name}'"):
        model.predict(frame.drop(columns=name))
    with pytest.raises(InputError, match=f"2 columns named '{name}'"):
        model.predict(pd.concat([frame, frame[name]], axis=1))
    frame = frame.astype("Float64")
    frame.loc[7, name] = pd.NA
    with pytest.raises(InputError, match=f"row 7, column '{name}': the value is missing"):
        model.predict(frame)


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array"])
def test_sparse_rows_give_what_dense_ones_do(model, X, kind, monkeypatch):
    monkeypatch.setattr(model_inputs, "BLOCK_VALUES", 100)
    X[np.random.default_rng(0).random(X.shape) < 0.7] = 0
    sparse = getattr(scipy.sparse, kind)
    for method in model.encode, model.decision_function, model.predict, model.out_of_range:
        assert_array_equal(method(sparse(X)), method(X), strict=True)
    X[150] = np.inf
    with pytest.raises(InputError, match=r"row 150, .* infinite"):
        model.predict(sparse(X))


def test_out_of_range_is_the_firmwares_clamped_status():
    fixed = oracle.random_model(features=60, spare_inputs=2, open_ends=True)
    X = oracle.random_rows(fixed)
    clamped = Model(fixed).out_of_range(X)
    assert_array_equal(clamped, oracle.statuses(fixed, X) == oracle.CLAMPED)
    assert 0 < clamped.mean() < 1


def test_a_threshold_moves_margins_and_decisions_but_not_scores():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = quantize(AdditiveSVC().fit(X, X[:, 0] > 0), X)
    strict = model.with_threshold(5).with_threshold(0.5)
    margins = strict.decision_function(X)
    assert_allclose(margins, model.decision_function(X) - 0.5, atol=0.5 / model.fixed.scale)
    assert_allclose(strict.float_decision_function(X), margins, atol=0.1)
    assert_array_equal(strict.predict(X), margins > 0)
    assert_array_equal(strict.float_predict(X), strict.float_decision_function(X) > 0)
    assert_array_equal(strict.scores(strict.encode(X)), model.scores(model.encode(X)))
    assert not model.with_threshold(1e300).predict(X).any()
    assert model.with_threshold(-1e300).predict(X).all()
    with pytest.raises(InputError, match="finite"):
        model.with_threshold(np.nan)
    with pytest.raises(InputError, match="two classes"):
        Model(oracle.random_model(outputs=3)).with_threshold(0)


@pytest.mark.parametrize("layout", oracle.LAYOUTS)
def test_an_image_model_scores_its_descriptors_codes(layout):
    model = image_model(layout)
    crops = np.random.default_rng(0).integers(0, 256, (40, 36, 18), np.uint8)
    codes = oracle.encode(model.fixed, model.fixed.descriptor.transform(crops))
    assert_array_equal(model.encode(crops), codes, strict=True)
    assert_array_equal(model.predict(list(crops.astype(int))), oracle.predict(model.fixed, codes))
    assert model.decision_function(crops[3]) == model.decision_function(crops)[3]
    with pytest.raises(InputError, match="detector"):
        model.detect(crops[0])


@pytest.mark.parametrize(
    ("crops", "message"),
    [
        (np.zeros((2, 36, 18, 3), np.uint8), "convert colour"),
        (np.zeros((36, 18, 3), np.uint8), "convert colour"),
        (np.zeros((2, 18, 36), np.uint8), r"18 wide and 36 high, .* not \(2, 18, 36\)"),
        (np.zeros((2, 36, 18)), "pixels must be integers"),
        (np.full((2, 36, 18), 4095, np.uint16), "pixels must lie from 0 to 255"),
    ],
)
def test_an_image_model_refuses_other_crops(crops, message):
    with pytest.raises(InputError, match=message):
        image_model().predict(crops)


def test_a_model_pickles_for_workers(model, X):
    labels = model.predict(X)
    copy = pickle.loads(pickle.dumps(model.with_provenance(note="x")))
    assert_array_equal(copy.predict(X), labels, strict=True)
    assert (copy.provenance, model.provenance) == ({"note": "x"}, {})


def test_loading_and_predicting_imports_numpy_alone(model, tmp_path):
    model.save(tmp_path / "m.ikrt")
    script = "import ikrt, sys; ikrt.load('m.ikrt').predict([[0] * 9]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert not {"sklearn", "scipy", "pandas", "PIL", "joblib"} & set(loaded.split())
