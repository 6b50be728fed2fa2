from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ikrt.errors import InputError
from ikrt.runtime import cpu, threads
from ikrt.tables import curves
from ikrt.tables.encoder import Encoder, Kind
from ikrt.tables.float_model import FloatModel


def random_model(inputs, outputs, segments, random, keep=1.0):
    columns = np.flatnonzero(random.random(inputs) < keep).astype(np.int32)
    kinds = random.integers(4, size=len(columns), dtype=np.uint8)
    steps = random.integers(0, 20, (len(columns), 17))  # zeros make segments without width
    knots = np.cumsum(steps, axis=1).astype(np.float32)
    knots[kinds == Kind.IDENTITY] = Encoder.identity(1).knots
    values = random.standard_normal((outputs, len(columns), segments + 1))
    ends = np.zeros((len(columns), 2), bool)
    return FloatModel(inputs, columns, Encoder(kinds, knots), values, random.random(outputs), ends)


def naive_u(x, kind, knots):
    knots = knots.astype(float)
    if kind == Kind.STEP:
        return 255.0 * (x >= knots[16])
    if kind != Kind.KNOTS:
        return np.interp(x, knots[[0, 16]], [0, 256])
    segment = np.searchsorted(knots[1:16], x, "right")
    width = np.diff(knots)[segment]
    return 16 * (segment + np.clip((x - knots[segment]) / np.where(width, width, np.inf), 0, 1))


FORMS = {
    "float64": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "int16": lambda X: X.astype(np.int16),
    "big-endian": lambda X: X.astype(">f4"),
    "Fortran": np.asfortranarray,
    "Fortran uint8": lambda X: X.astype(np.uint8, order="F"),
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from([0, 1, 9, 70, 600]),
    st.sampled_from([1, 4, 19, 150, 256]),
    st.sampled_from([1, 3, 19]),
    st.sampled_from([16, 256]),
    st.sampled_from([0.5, 1]),
)
def test_against_interpolation_in_numpy(form, rows, inputs, outputs, segments, keep):
    random = np.random.default_rng(rows + inputs)
    model = random_model(inputs, outputs, segments, random, keep)
    X = random.integers(256, size=(rows, inputs)) * (random.random((rows, inputs)) < 0.7) * 1.0
    expected, u = np.tile(model.bias, (rows, 1)), np.empty((rows, len(model.columns)))
    for j, column in enumerate(model.columns):
        u[:, j] = naive_u(X[:, column], model.encoder.kinds[j], model.encoder.knots[j])
        for output, curve in enumerate(model.curves[:, j]):
            expected[:, output] += np.interp(u[:, j], np.linspace(0, 256, segments + 1), curve)

    np.testing.assert_allclose(model.margins(FORMS[form](X)), expected, atol=1e-3)
    np.testing.assert_allclose(model.terms(X).sum(axis=2).T + model.bias, expected, atol=1e-3)
    used = FORMS[form](X[:, model.columns])
    np.testing.assert_allclose(model.encoder.transform(used), u, atol=1e-4)
    np.testing.assert_allclose(model.encoder.training_codes(used), u.clip(0, 255), atol=0.501)


@pytest.mark.parametrize("rows", [1, 65, 100])
@pytest.mark.parametrize("outputs", [1, 6, 21])
@pytest.mark.parametrize("build", ["_curves", *["_curves_avx2"] * bool(cpu.AVX2)])
def test_every_build_gives_the_same_bits(build, outputs, rows, monkeypatch):
    X = np.random.default_rng(0).uniform(-10, 300, (rows, 77))
    fastest = random_model(77, outputs, 16, np.random.default_rng(1)).margins(X)
    monkeypatch.setattr(curves, "_curves", import_module(f"ikrt.tables.{build}"))
    other = random_model(77, outputs, 16, np.random.default_rng(1)).margins(X)
    np.testing.assert_array_equal(other, fastest)


def test_threads_give_the_same_bits_and_find_a_nan():
    model = random_model(100, 20, 16, np.random.default_rng(1))
    X = np.random.default_rng(0).uniform(-10, 300, (5000, 100))
    expected = np.vstack([model.margins(rows) for rows in np.split(X, 10)])
    with threads.limit(2):
        np.testing.assert_array_equal(model.margins(X), expected)
        X[4000, 7] = np.nan
        with pytest.raises(InputError, match="column 7, row 4000 is NaN"):
            model.margins(X)


def test_a_value_past_float32_is_clamped_like_any_other():
    model = random_model(20, 1, 16, np.random.default_rng(0))
    signs = np.random.default_rng(0).choice([-1, 1], (10, 20))
    np.testing.assert_array_equal(model.margins(1e300 * signs), model.margins(1e3 * signs))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("row", "feature"), [(0, 0), (699, -1), (300, 11)])
def test_nan_is_found_anywhere_it_matters(order, row, feature):
    model = random_model(300, 1, 16, np.random.default_rng(0), keep=0.8)
    X = np.full((700, 300), np.nan, order=order)
    X[:, model.columns] = 1
    assert np.isfinite(model.margins(X)).all()
    X[row, model.columns[feature]] = np.nan
    with pytest.raises(InputError, match=f"column {model.columns[feature]}, row {row} is NaN"):
        model.margins(X)


def test_rows_of_another_width_are_refused():
    with pytest.raises(InputError, match="rows of 5 columns"):
        random_model(5, 1, 16, np.random.default_rng(0)).decision_function(np.zeros((2, 4)))
