import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ikrt.learn.encoding import fit_encoder
from ikrt.tables.encoder import Kind

ROWS = 5000
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(2, size=ROWS)
NORMAL = RANDOM.standard_normal(ROWS)
SPIKES = (RANDOM.random(ROWS) < 0.02) * RANDOM.choice([-1e4, 1e4], ROWS)
FIRST = np.arange(ROWS) == 0


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (NORMAL, Kind.AFFINE),
        (1e5 + NORMAL, Kind.AFFINE),
        (np.zeros(ROWS), Kind.AFFINE),
        (np.exp(2 * NORMAL), Kind.KNOTS),
        (NORMAL + SPIKES, Kind.KNOTS),
        (np.where(FIRST, 1e30, NORMAL), Kind.KNOTS),
        (np.where(FIRST, 1e9, NORMAL > 0), Kind.KNOTS),
        (np.where(NORMAL > 1, np.exp(4 * NORMAL), 0), Kind.KNOTS),
        (NORMAL > 0, Kind.STEP),
        (np.where(FIRST, -3.5, 7.25), Kind.STEP),
        (np.where(FIRST, 0.5, NORMAL > 0), Kind.AFFINE),
        (RANDOM.integers(256, size=ROWS, dtype=np.uint8), Kind.IDENTITY),
        (RANDOM.integers(10, size=ROWS, dtype=np.uint8), Kind.AFFINE),
        (FIRST.astype(np.uint8), Kind.STEP),
    ],
)
def test_the_cheapest_kind_that_spreads_the_column(column, kind):
    encoder = fit_encoder(column[:, None], LABELS)
    assert encoder.kinds[0] == kind
    distinct = len(np.unique(encoder.training_codes(column[:, None])))
    assert distinct >= min(len(np.unique(column)), 150)


def test_a_rare_class_gets_its_share_of_the_knots():
    rare = np.arange(ROWS) < 25
    X = np.where(rare, 1000 + NORMAL, NORMAL)[:, None]
    assert np.ptp(fit_encoder(X, rare).transform(X[rare])) > 80


def test_whole_numbers_get_whole_knots():
    X = np.column_stack([np.rint(np.exp(2 * NORMAL)), np.rint(NORMAL), NORMAL > 0])
    assert np.all(fit_encoder(X, LABELS).knots % 1 == 0)


def test_rows_without_weight_are_ignored():
    encoder = fit_encoder(np.where(FIRST, 1e9, NORMAL)[:, None], LABELS, ~FIRST)
    assert encoder.kinds[0] == Kind.AFFINE
    assert encoder.knots[0, -1] == np.float32(NORMAL[1:].max())


def test_an_offset_that_float32_swallows_is_reported():
    with pytest.warns(UserWarning, match="column 'time'.*subtract its offset"):
        fit_encoder(np.column_stack([NORMAL, 1.7e9 + NORMAL]), LABELS, names=["speed", "time"])


@pytest.mark.filterwarnings("ignore:column .* runs")
@settings(max_examples=150, deadline=None, derandomize=True)
@given(arrays(float, st.tuples(st.integers(2, 40), st.just(2)), elements=st.floats(-1e300, 1e300)))
def test_any_finite_table_gets_a_monotonic_encoder(X):
    encoder = fit_encoder(X, np.arange(len(X)) % 2)
    u = encoder.transform(np.sort(X, axis=0))
    assert np.isfinite(encoder.knots).all()
    assert np.all(np.diff(encoder.knots) >= 0)
    assert np.all(np.diff(u, axis=0, prepend=0, append=256) >= 0)
