import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikrt.learn.kernels import knot_gram
from ikrt.learn.mkl_solver import update_weights
from ikrt.learn.mkl_tables import column_variances

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.sampled_from([0, 0.01, 1, 100]))
def test_the_update_levels_the_norms_that_its_model_predicts(seed, shift):
    rng = np.random.default_rng(seed)
    weights, norms = rng.dirichlet(np.ones(12)), rng.exponential(size=12)
    updated = update_weights(weights, norms, shift)
    assert updated.sum() == pytest.approx(1)
    assert updated.min() >= 0
    predicted = np.sqrt(norms) * (weights + shift) / (updated + shift)
    np.testing.assert_allclose(predicted[updated > 0], predicted.max())


def test_a_shift_drops_kernels_and_takes_them_back():
    weights, norms = np.array([0.9, 0.1, 0]), np.array([1, 0.1, 4])
    assert (update_weights(weights, norms, 0) > 0).tolist() == [True, True, False]
    assert (update_weights(weights, norms, 1) > 0).tolist() == [True, False, True]


@given(SEEDS)
def test_column_variances_are_those_of_the_gram_matrices(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 16, (30, 131), dtype=np.uint8) * 16  # on knots, the kernel is exact
    codes[:, 129] = 37
    counts = rng.integers(1, 4, 30)
    u = codes.repeat(counts, axis=0).T / 256
    grams = np.minimum(u[:, :, None], u[:, None])
    variances = column_variances(codes, knot_gram("intersection"), counts)
    np.testing.assert_allclose(variances, u.mean(axis=1) - grams.mean(axis=(1, 2)), atol=1e-12)
    assert variances[129] == 0
