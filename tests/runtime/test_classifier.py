"""Every build of the Cython kernels against the NumPy oracle and the board's loops."""

import ctypes
import mmap
import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ikrt import InputError, Model
from ikrt.runtime import classifier, cpu
from ikrt.tables.encoder import Encoder, Kind
from tests.runtime import oracle

ARRANGEMENTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "rows reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "named order": lambda X: X.view(X.dtype.newbyteorder().newbyteorder()),
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
}
layouts = pytest.mark.parametrize("layout", oracle.LAYOUTS)


@pytest.fixture(autouse=True, scope="module", params=["", "_avx2", "_avx512"])
def build(request):
    if request.param and not getattr(cpu, request.param[1:].upper()):
        pytest.skip("this CPU can't run that build")
    module = import_module(f"ikrt.runtime._classifier{request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(classifier, "_classifier", module)
        yield


def check_against_oracle(fixed, X, arrange=np.asarray):
    model, codes = Model(fixed), oracle.encode(fixed, X)
    scores = oracle.scores(fixed, codes)
    assert_array_equal(model.encode(arrange(X)), codes, strict=True)
    assert_array_equal(model.scores(arrange(codes)), scores.astype(np.int32), strict=True)
    margins = (scores - fixed.threshold) / fixed.scale
    assert_array_equal(model.decision_function(arrange(X)), margins, strict=True)
    assert_array_equal(model.predict(arrange(X)), oracle.predict(fixed, codes))


@layouts
@given(
    seed=st.integers(0, 1000),
    n=st.integers(0, 140) | st.sampled_from([1, 65]),
    features=st.sampled_from([1, 3, 4, 5, 15, 16, 17, 33, 127, 128, 129, 150, 256, 270]),
    outputs=st.sampled_from([1, 1, 1, 3, 4, 9, 19]),
    spare_inputs=st.sampled_from([0, 0, 1, 40]),
    dtype=st.sampled_from([np.float32, np.float64]),
    arrangement=st.sampled_from(list(ARRANGEMENTS)),
)
def test_random_models(layout, seed, n, features, outputs, spare_inputs, dtype, arrangement):
    fixed = oracle.random_model(seed, layout, features, outputs, spare_inputs=spare_inputs)
    X = oracle.random_rows(fixed, n, seed).astype(dtype)
    check_against_oracle(fixed, X, ARRANGEMENTS[arrangement])


@layouts
@pytest.mark.parametrize("kinds", [[Kind.IDENTITY], list(Kind)], ids=["identity", "mixed"])
@pytest.mark.parametrize("spare_inputs", [0, 3])
def test_every_type_and_arrangement(layout, kinds, spare_inputs):
    fixed = oracle.random_model(1, layout, 53, kinds=kinds, whole=True, spare_inputs=spare_inputs)
    X = np.random.default_rng(0).integers(0, 256, (70, fixed.n_inputs))
    for dtype in ["u1", "i1", "?", "u2", "i4", "i8", "f2", "f4", "f8"]:
        for arrange in ARRANGEMENTS.values():
            check_against_oracle(fixed, X.astype(dtype), arrange)


@layouts
@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
def test_rows_that_lie_whole_kilobytes_apart(layout, dtype):
    fixed = oracle.random_model(1, layout, 512, whole=True)
    check_against_oracle(fixed, np.random.default_rng(0).integers(0, 256, (70, 512)).astype(dtype))


@pytest.mark.parametrize(
    ("layout", "segments"),
    [("const16", 16), ("linear16", 16), *(("wide", 1 << bits) for bits in range(4, 9))],
)
@pytest.mark.parametrize("outputs", [3, 8])
def test_every_code_in_a_batch_and_on_the_boards_loop(layout, segments, outputs):
    fixed = oracle.random_model(2, layout, 5, outputs, segments=segments)
    model, dtype = Model(fixed), np.uint16 if layout == "wide" else np.uint8
    codes = np.arange(np.iinfo(dtype).max + 1, dtype=dtype)[:, None] + np.arange(5, dtype=dtype)
    scores = model.scores(codes)
    assert_array_equal(scores, oracle.scores(fixed, codes))
    some = slice(None, None, len(codes) // 256 | 1)
    assert_array_equal([model.scores(row) for row in codes[some]], scores[some])


@layouts
@pytest.mark.parametrize("outputs", [1, 4, 19])
@pytest.mark.parametrize(
    "kinds", [[Kind.IDENTITY, Kind.AFFINE], list(Kind)], ids=["lines", "mixed"]
)
def test_rows_and_features_that_fill_no_whole_tile(layout, outputs, kinds):
    for n, features in (1, 32), (15, 33), (17, 63), (50, 150):
        fixed = oracle.random_model(n, layout, features, outputs, kinds=kinds)
        for dtype in np.float32, np.float64:
            check_against_oracle(fixed, oracle.random_rows(fixed, n).astype(dtype))


@layouts
@pytest.mark.parametrize("outputs", [1, 5])
@pytest.mark.parametrize("end", ["min", "max"])
def test_every_feature_at_its_extreme_entry(layout, outputs, end):
    fixed = oracle.random_model(0, layout, 3780, outputs, kinds=[Kind.IDENTITY])
    entry = getattr(np.iinfo(fixed.tables.dtype), end)
    fixed = replace(fixed, tables=np.full_like(fixed.tables, entry))
    X = np.random.default_rng(0).integers(0, 256, (33, 3780), np.uint8)
    expected = fixed.bias + 3780 * entry * (16 if layout == "linear16" else 1)
    model = Model(fixed)
    assert (model.scores(model.encode(X)) == expected).all()


@layouts
@pytest.mark.parametrize("kind", [Kind.AFFINE, Kind.KNOTS, Kind.STEP])
def test_extreme_knots_and_values(layout, kind):
    ends = [(-3e38, 3e38), (-3e38, -3e38), (0, 1e-44), (0, 0), (1e-30, 2e-30), (2**24, 2**24 + 2)]
    ends *= 6  # enough for a strip
    knots = np.array([np.linspace(*pair, 17) for pair in ends], np.float32)
    encoder = Encoder(np.full(len(ends), kind, np.uint8), knots)
    fixed = replace(oracle.random_model(0, layout, len(ends)), encoder=encoder)
    largest = np.finfo(np.float32).max
    values = np.r_[knots.ravel(), largest, -largest, -0.0, 1e-45, -1e-45, 2**24 + 1.0001]
    check_against_oracle(fixed, np.tile(values[:, None], len(ends)))


@layouts
def test_a_model_without_features_gives_its_bias(layout):
    fixed = oracle.random_model(0, layout, 0, spare_inputs=3)
    check_against_oracle(fixed, np.ones((40, 3)))


@layouts
@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (np.nan, "NaN"),
        (-np.nan, "NaN"),
        (np.inf, "infinite"),
        (-np.inf, "infinite"),
        (1e39, "too large"),
        (-1e-30, "negative"),
    ],
)
@pytest.mark.parametrize("kinds", [[Kind.AFFINE], list(Kind)], ids=["lines", "mixed"])
def test_an_invalid_value_is_found_in_any_lane(layout, value, fault, kinds):
    fixed = oracle.random_model(0, layout, 140, kinds=kinds, non_negative=fault == "negative")
    model = Model(fixed)
    for row in range(65):
        X = np.full((65, 140), -0.0, order="CF"[row % 2])
        model.predict(X)
        X[row, 139 - 2 * row] = value
        for method in (model.encode, model.predict):
            with pytest.raises(InputError, match=f"row {row}, column {139 - 2 * row}: .*{fault}"):
                method(X)


def test_columns_that_no_feature_reads_may_hold_anything():
    fixed = oracle.random_model(0, features=30, spare_inputs=4)
    X = oracle.random_rows(fixed)
    X[:, np.setdiff1d(range(34), fixed.columns)] = np.nan
    check_against_oracle(fixed, X)


def fenced(X, side, order):
    """A copy of X that starts or ends at a page that can't be touched."""
    page, size = mmap.PAGESIZE, -(-X.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, page + size):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page if side == "start" else page + size - X.nbytes
    copy = memory[start : start + X.nbytes].view(X.dtype).reshape(X.shape, order=order)
    copy[...] = X
    return copy


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@layouts
@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize(("n", "features"), [(1, 1), (5, 3), (31, 17), (32, 5), (65, 131), (5, 70)])
@pytest.mark.parametrize("kind", [Kind.AFFINE, Kind.KNOTS])
def test_nothing_beyond_the_arrays_is_touched(layout, side, n, features, kind):
    fixed = oracle.random_model(0, layout, features, kinds=[kind], whole=True)
    fixed = replace(fixed, tables=fenced(fixed.tables, side, "C"))
    X = np.random.default_rng(0).integers(0, 256, (n, features))
    for dtype in classifier.NATIVE_TYPES:
        for order in "CF":
            check_against_oracle(fixed, X.astype(dtype), lambda X, o=order: fenced(X, side, o))
    model, codes = Model(fixed), oracle.encode(fixed, X)
    out = fenced(np.zeros(n, np.int32), side, "C")
    assert_array_equal(model.scores(codes, out=out), oracle.scores(fixed, codes))
    out = fenced(np.zeros_like(codes), side, "C")
    model._runtime._kernels.encode(X.astype(np.float32), out)
    assert_array_equal(out, codes)
