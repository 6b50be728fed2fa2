"""The exported C, built for this machine, against the NumPy oracle."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy._core._multiarray_umath import __cpu_features__
from numpy.testing import assert_array_equal

import ikrt
from ikrt.export import write_c
from ikrt.tables import blob
from ikrt.tables.encoder import Encoder, Kind
from tests.export.rig import Library
from tests.runtime import oracle

INPUTS, NO_SCORE = 40, -(2**31)
UNDEFINED_TRAPS = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]


def built(folder, fixed, *flags, **options):
    return Library(write_c(ikrt.Model(fixed), folder, **options), *flags)


@pytest.fixture(scope="module")
def any_binary(tmp_path_factory):
    """Opens every two-class blob of 40 inputs."""
    model = oracle.random_model(features=INPUTS)
    return built(tmp_path_factory.mktemp("c"), model, "-O1", *UNDEFINED_TRAPS, updatable=True)


@pytest.fixture(scope="module")
def one_input(tmp_path_factory):
    return built(
        tmp_path_factory.mktemp("c"), oracle.random_model(features=1), "-O1", updatable=True
    )


def typed_rows(fixed, n=30):
    X = oracle.random_rows(fixed, n)
    X[n // 2 :] = np.abs(X[n // 2 :])  # rows that a non-negative model takes
    integers = np.clip(X.astype(np.float64), -(2**31), 2**31 - 1)
    return X, integers.astype(np.int32), integers.clip(0, 255).astype(np.uint8)


def assert_as_oracle(library, fixed, X, handle=None):
    codes, expected = oracle.encode(fixed, X), oracle.statuses(fixed, X)
    statuses, scores = library.each("score", X, handle)
    assert_array_equal(statuses, expected)
    assert_array_equal(scores.T, np.where(expected < 0, NO_SCORE, oracle.scores(fixed, codes).T))
    statuses, labels = library.each("predict", X, handle)
    assert_array_equal(statuses, expected)
    assert_array_equal(labels, np.where(expected < 0, -1, oracle.predict(fixed, codes)))


def opened(library, fixed):
    status, handle = library.open(blob.to_bytes(fixed))
    assert status == 0
    return handle


@given(
    seed=st.integers(0, 10**6),
    layout=st.sampled_from(oracle.LAYOUTS),
    segments=st.sampled_from([16, 32, 256]),
    features=st.integers(1, INPUTS),
    kinds=st.lists(st.sampled_from(Kind), min_size=1, max_size=4),
    whole=st.booleans(),
    open_ends=st.booleans(),
    non_negative=st.booleans(),
)
def test_any_blob_replaces_an_updatable_model(any_binary, layout, segments, features, **options):
    options |= {"segments": segments if layout == "wide" else 16, "spare_inputs": INPUTS - features}
    fixed = oracle.random_model(layout=layout, features=features, **options)
    for X in typed_rows(fixed):
        assert_as_oracle(any_binary, fixed, X, opened(any_binary, fixed))


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "const16", "kinds": [Kind.IDENTITY], "features": 55},
        {"layout": "const16", "kinds": [Kind.AFFINE, Kind.STEP], "whole": True, "outputs": 4},
        {"layout": "linear16", "spare_inputs": 70_000, "open_ends": True, "non_negative": True},
        {"layout": "wide", "kinds": [Kind.KNOTS], "segments": 64, "outputs": 3, "spare_inputs": 2},
        {"features": 0, "spare_inputs": 1},
    ],
)
def test_compiled_in_models(tmp_path, options):
    fixed = oracle.random_model(**options)
    library = built(tmp_path, fixed, "-O1")
    for X in typed_rows(fixed):
        assert_as_oracle(library, fixed, X)
    codes, scores = oracle.encode(fixed, X[:1]), np.zeros(len(fixed.bias), np.int32)
    assert library.call("score_codes", codes, scores) == 0
    assert_array_equal(scores, oracle.scores(fixed, codes).ravel())
    for suffix in ("", "_i32", "_u8"):
        assert library.call(f"self_test{suffix}", library.work) == 0


def score_is_code(kind, knots):
    """A model of one input whose score rises by 1 with its 16-bit code, up to the top segment."""
    ramp = np.minimum(np.arange(-32768, 32769, 256), 32767).astype(np.int16)
    encoder = Encoder(np.uint8([kind]), np.sort(np.float32([knots])))
    model = oracle.random_model(layout="wide", features=1, segments=256)
    both = np.ones((1, 2), bool)
    return replace(model, tables=ramp[None, None], encoder=encoder, open_ends=both)


FINITE = st.floats(allow_nan=False, allow_infinity=False, width=32)
KNOT_VALUES = [
    FINITE,
    st.floats(-300, 300, width=32),
    st.floats(-(2.0**32), 2.0**32, width=32),
    st.floats(-(2.0**-120), 2.0**-120, width=32),
    st.integers(-20, 20),
    st.integers(-3000, 3000),
    st.integers(-(2**23), 2**23),
]


@pytest.mark.parametrize("values", KNOT_VALUES, ids=range(len(KNOT_VALUES)))
@given(data=st.data(), kind=st.sampled_from([Kind.AFFINE, Kind.KNOTS, Kind.STEP]))
def test_integers_get_the_codes_of_their_floats_whatever_the_knots(one_input, values, data, kind):
    fixed = score_is_code(kind, data.draw(st.lists(values, min_size=17, max_size=17)))
    floats = np.append(oracle.random_rows(fixed, 25), [0, -0.0, 3e38, -3e38, 1e-45, -1e-45])
    integers = np.append(floats, [1, -1, 2**24 + 1, 2**24 + 3]).clip(-(2**31), 2**31 - 1)
    handle = opened(one_input, fixed)
    assert_as_oracle(one_input, fixed, floats.astype(np.float32)[:, None], handle)
    assert_as_oracle(one_input, fixed, integers.astype(np.int32)[:, None], handle)


@pytest.mark.parametrize("low", [0, -0.25])
def test_a_product_that_float32_rounds_up_to_a_whole_code(one_input, low):
    """With a range of 3 * 2^k, every third input lies on a code, and 1/3 is rounded."""
    rounded_up = 0
    for width in (3 * 64, 25 * 8, 41 * 4, 47 * 4, 55 * 2):
        fixed = score_is_code(Kind.AFFINE, np.linspace(low, low + width, 17))
        X = np.arange(width + 1, dtype=np.int32)[:, None]
        exact = np.floor((X - low) * 256 * float(fixed.encoder.scales[0, 0]))
        rounded_up += (oracle.encode(fixed, X) > exact).sum()
        assert_as_oracle(one_input, fixed, X, opened(one_input, fixed))
    assert rounded_up > 0 or low != 0


@pytest.mark.parametrize("flags", ["-ffp-contract=fast", "-ffp-contract=off", "-ffast-math"])
def test_floating_point_options_change_no_code(tmp_path, flags):
    fixed = oracle.random_model(layout="wide", features=INPUTS, segments=256)
    fused = ["-mfma"] if __cpu_features__["FMA3"] else []
    # Linking with -ffast-math would make this whole process flush subnormal numbers.
    library = built(tmp_path, fixed, "-O2", flags, *fused, "-nostartfiles")
    X = oracle.random_rows(fixed, 300)
    X[np.arange(INPUTS), np.arange(INPUTS)] = np.nan
    assert_as_oracle(library, fixed, X)


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf, -1e-45, -1.0])
@pytest.mark.parametrize("whole", [False, True])
def test_a_bad_value_gives_a_status_and_never_a_plausible_score(any_binary, value, whole):
    fixed = oracle.random_model(features=36, spare_inputs=4, whole=whole, non_negative=True)
    X = np.full((INPUTS, INPUTS), -0.0, np.float32)
    np.fill_diagonal(X, value)
    handle, used = opened(any_binary, fixed), np.isin(np.arange(INPUTS), fixed.columns)
    statuses, scores = any_binary.each("score", X, handle)
    assert_array_equal(statuses, np.where(used, oracle.ERR_INPUT, oracle.OK))
    assert_array_equal(scores == NO_SCORE, used)
    assert_array_equal(any_binary.each("predict", X, handle)[1] == -1, used)


@pytest.mark.parametrize("layout", oracle.LAYOUTS)
@pytest.mark.parametrize("sign", [1, -1])
def test_every_feature_at_its_extreme_reaches_the_bound_without_overflow(any_binary, layout, sign):
    fixed = oracle.random_model(layout=layout, features=INPUTS, kinds=[Kind.IDENTITY])
    limits = np.iinfo(fixed.tables.dtype)
    fixed.tables[:], fixed.bias[:] = limits.max if sign > 0 else limits.min, 0
    fixed.bias[:] = sign * (2**31 - 1 - fixed.accumulator_bound())
    X = np.repeat(np.uint8([[0], [119], [255]]), INPUTS, axis=1)
    _, scores = any_binary.each("score", X, opened(any_binary, fixed))
    assert scores.tolist() == [sign * (2**31 - 1)] * 3


def test_wide_halves_of_either_sign_round_up(one_input):
    fixed = oracle.random_model(layout="wide", features=1, kinds=[Kind.IDENTITY])
    fixed.tables[0, 0, :5], fixed.bias[:] = [-2, -1, 0, 1, 2], 0
    X = np.uint8([[8], [24], [40], [56]])
    assert one_input.each("score", X, opened(one_input, fixed))[1].tolist() == [-1, 0, 1, 2]


def test_a_blob_at_any_byte_offset_or_in_a_larger_slot_gives_the_same_scores(any_binary):
    fixed = oracle.random_model(layout="wide", features=37, spare_inputs=3)
    content = np.frombuffer(blob.to_bytes(fixed), np.uint8)
    for offset in range(1, 8):
        flash = np.full(len(content) + 64, 0xFF, np.uint8)
        flash[offset : offset + len(content)] = content
        status, handle = any_binary.open(flash[offset:])
        assert status == 0
        assert_as_oracle(any_binary, fixed, oracle.random_rows(fixed, 5), handle)


def test_blobs_that_the_program_cannot_run_are_refused_by_name(tmp_path):
    own = {"layout": "const16", "features": 5, "spare_inputs": 1, "kinds": [Kind.AFFINE]}
    library = built(tmp_path, oracle.random_model(**own), "-O1")
    X = np.zeros((1, 6), np.float32)
    for change, status in [
        ({"seed": 1}, 0),
        ({"features": 4, "spare_inputs": 2}, 0),
        ({"features": 6, "spare_inputs": 0}, -2),
        ({"layout": "linear16"}, -9),
        ({"kinds": [Kind.KNOTS]}, -9),
        ({"whole": True}, -9),
        ({"spare_inputs": 2}, -10),
        ({"outputs": 3}, -10),
    ]:
        result, handle = library.open(blob.to_bytes(oracle.random_model(**own | change)))
        assert result == status, change
        assert library.each("predict", X, handle)[0] == (-1 if status else 0)


def test_null_pointers_are_refused(any_binary):
    x, out = np.zeros(INPUTS, np.float32), np.zeros(1, np.int32)
    handle = opened(any_binary, oracle.random_model(features=INPUTS))
    for function, arguments in [
        ("score", [x, any_binary.work, out]),
        ("predict_i32", [x, any_binary.work, out]),
        ("blob_predict", [handle, x, any_binary.work, out]),
        ("score_codes", [x, out]),
        ("self_test", [any_binary.work]),
    ]:
        for i in range(len(arguments)):
            assert any_binary.call(function, *arguments[:i], None, *arguments[i + 1 :]) == -1
    size = ctypes.c_size_t(len(any_binary.blob))
    assert any_binary.call("open", None, any_binary.blob, size) == -1
    assert any_binary.call("open", handle, None, size) == -1
