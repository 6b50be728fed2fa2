import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ikrt import AdditiveSVC, MKLClassifier
from ikrt.learn import codes
from ikrt.learn.encoding import fit_encoder
from ikrt.tables.encoder import Kind


def awkward_bytes(rows, repeats):
    """Counts, sparse histograms, yes/no, constant and well-spread columns."""
    random = np.random.default_rng(0)
    y, shape = random.integers(2, size=rows), (rows, repeats)
    parts = [
        random.poisson(2 + y[:, None] / repeats, shape),
        (random.random(shape) < 0.1) * np.minimum(np.exp(2 * random.normal(size=shape)), 255),
        random.random(shape) < 0.3,
        np.full(shape, 7),
        random.integers(256, size=shape),
    ]
    return np.hstack(parts).astype(np.uint8), y


@pytest.mark.parametrize(
    "model", [AdditiveSVC(), MKLClassifier(groups=np.arange(35) // 7)], ids=str
)
def test_encoding_on_the_way_gives_the_model_that_a_copy_does(model, monkeypatch):
    X, y = awkward_bytes(333, 7)
    copied = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(codes, "MOST_COPIED_BYTES", 1000)
    encoder = fit_encoder(X, y)
    assert set(encoder.kinds) == set(Kind)
    assert isinstance(codes.solver_codes(encoder, X), codes.LazyCodes)
    assert_array_equal(model.fit(X, y).decision_function(X), copied)


def test_many_bytes_are_not_copied(monkeypatch):
    X, y = awkward_bytes(2000, 20)
    X, y = np.tile(X, (20, 4)), np.tile(y, 20)
    monkeypatch.setattr(codes, "MOST_COPIED_BYTES", X.size - 1)
    tracemalloc.start()
    AdditiveSVC(C=0.01, tol=0.5).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
