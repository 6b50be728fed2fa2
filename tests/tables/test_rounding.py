"""Rounding float curves to each layout."""

from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ikrt import InputError, Model
from ikrt.tables.encoder import Encoder, Kind
from ikrt.tables.float_model import FloatModel
from ikrt.tables.rounding import MAX_SCORE, CodeCounts, round_half_away, round_model
from tests.runtime.oracle import LAYOUTS

layouts = pytest.mark.parametrize("layout", LAYOUTS)
RAMP = np.linspace(-1, 1, 17)
UNIFORM = np.random.default_rng(0).uniform(0, 256, (4000, 8))


def float_model(curves, bias=0.0, kind=Kind.AFFINE):
    """Eight features on which u is x."""
    encoder = Encoder(np.full(8, kind, np.uint8), Encoder.identity(8).knots)
    curves, columns = np.broadcast_to(curves, (1, 8, 17)).copy(), np.arange(8, dtype=np.int32)
    return FloatModel(8, columns, encoder, curves, np.array([bias]), np.zeros((8, 2), bool))


def rounded(model, layout, X=UNIFORM):
    return round_model(model, layout, CodeCounts.of(model, X))


def errors(model, layout, X):
    exact = sum(map(np.interp, X.T, [np.arange(0, 257, 16)] * 8, model.curves[0])) + model.bias
    return Model(rounded(model, layout, X)).decision_function(X) - exact


@given(st.floats(-1e15, 1e15) | st.integers(-999, 999).map(lambda n: n / 2))
def test_halves_round_away_from_zero(x):
    for value in x, np.nextafter(x, 0), np.nextafter(x, 2 * x):
        assert round_half_away(value) == Decimal(value).quantize(1, ROUND_HALF_UP)


@layouts
def test_negated_curves_give_negated_tables(layout):
    curves = np.random.default_rng(0).integers(-254, 255, (8, 17)) / 2
    plus, minus = (rounded(float_model(sign * curves, sign * 0.5), layout) for sign in (1, -1))
    assert_array_equal(plus.tables, -minus.tables)
    assert_array_equal(plus.bias, -minus.bias)


@layouts
def test_offsets_go_into_the_bias_and_cost_no_resolution(layout):
    model = float_model(RAMP + 100 * np.arange(8)[:, None], -2800)
    tables = rounded(model, layout).tables
    assert (tables.max(axis=2) >= np.iinfo(tables.dtype).max - 1).all()
    assert_allclose(
        errors(model, layout, UNIFORM), errors(float_model(RAMP), layout, UNIFORM), atol=0.02
    )


@layouts
@pytest.mark.parametrize("bias", [1e4, -1e9])
def test_a_large_bias_survives_small_weights(layout, bias):
    assert_allclose(
        errors(float_model(1e-3 * RAMP, bias), layout, UNIFORM), 0, atol=2e-7 * abs(bias)
    )


@layouts
@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_tiny_and_huge_weights_give_the_usual_tables(layout, size):
    usual, scaled = (rounded(float_model(s * RAMP**3, s / 3), layout) for s in (1, size))
    assert_allclose(scaled.tables, usual.tables, atol=1)
    assert scaled.scale == np.float32(scaled.scale) == pytest.approx(usual.scale / size)


@layouts
@pytest.mark.parametrize("bias", [0, 1e-20, -3, 1e20])
def test_zero_weights_leave_the_bias(layout, bias):
    model = Model(rounded(float_model(0.0, bias), layout))
    assert not model.fixed.tables.any()
    assert_allclose(model.decision_function(UNIFORM[:5]), bias, rtol=1e-6)


def test_weights_beyond_any_scale_are_refused():
    with pytest.raises(InputError, match="too large"):
        rounded(float_model(1e60 * RAMP), "wide")


@layouts
@given(seed=st.integers(0, 99), weights=st.floats(-20, 20), bias=st.floats(-1e20, 1e20))
def test_no_code_can_overflow_the_accumulator(layout, seed, weights, bias):
    curves = 10**weights * np.random.default_rng(seed).standard_cauchy((8, 17))
    fixed = rounded(float_model(curves, bias), layout, UNIFORM[:50])
    terms = np.abs(fixed.tables.astype(int)).max(axis=2).sum() * (16 if layout == "linear16" else 1)
    assert abs(int(fixed.bias[0])) + terms == fixed.accumulator_bound() < 1.02 * MAX_SCORE


def test_many_wide_tables_share_the_accumulator():
    n = 40_000
    model = replace(
        float_model(RAMP),
        n_inputs=n,
        columns=np.arange(n, dtype=np.int32),
        encoder=Encoder.identity(n),
        curves=np.tile(RAMP, (1, n, 1)),
        open_ends=np.zeros((n, 2), bool),
    )
    ends = np.repeat([[0], [256]], n, axis=1)
    margins = Model(rounded(model, "wide", ends)).decision_function(ends)
    assert_allclose(margins, [-n, n], rtol=1e-4)


@pytest.mark.parametrize("values", [UNIFORM, UNIFORM // 1, UNIFORM // 16 * 16])
def test_floor_leaves_no_offset_where_curves_rise_or_fall(values):
    """Half a code of these curves is 0.06 in all, of opposite sign on the two sides."""
    model = float_model(2 * np.abs(RAMP))
    X = np.r_[values % 96, 160 + values % 96]
    assert np.abs(errors(model, "linear16", X).reshape(2, -1).mean(axis=1)).max() < 0.02


def test_a_const16_bin_holds_the_value_where_its_data_lies():
    """The middles of these bins are off by 0.44 in all."""
    X = np.random.default_rng(0).choice([0, 111, 128, 255], (1000, 1)).repeat(8, axis=1)
    assert np.abs(errors(float_model(RAMP, kind=Kind.IDENTITY), "const16", X)).max() < 0.07


@pytest.mark.parametrize("layout", ["const16", "linear16"])
def test_tables_follow_the_curve_where_there_was_no_data(layout):
    model = float_model(RAMP)
    margins = Model(rounded(model, layout, UNIFORM / 50)).decision_function(UNIFORM)
    assert np.abs(margins - (UNIFORM / 128 - 1).sum(axis=1)).mean() < 0.1
