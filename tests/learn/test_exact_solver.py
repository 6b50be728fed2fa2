import numpy as np
import pytest
from sklearn.svm import SVC

from ikrt import AdditiveSVC, InputError
from tests.learn.problems import bumps

X, Y = bumps()


def test_with_an_encoder_the_kernels_weights_sum_to_ten():
    svm = AdditiveSVC(solver="exact", C=3, tol=1e-6).fit(X, Y)
    u = svm.encoder_.transform(X).astype(float) / 256
    K = 10 * np.minimum(u[:, None], u).mean(axis=2)
    libsvm = SVC(kernel="precomputed", C=3, tol=1e-6).fit(K, Y)
    np.testing.assert_allclose(svm.decision_function(X), libsvm.decision_function(K), atol=1e-3)


def test_a_large_offset_does_not_drown_the_raw_kernel():
    svm = AdditiveSVC(solver="exact", encoder=None)
    near = svm.fit(X, Y).decision_function(X)
    np.testing.assert_allclose(svm.fit(X + 1e6, Y).decision_function(X + 1e6), near, atol=0.01)


def test_too_many_rows_are_refused_before_any_work():
    with pytest.raises(InputError, match=r'25,000 rows.*solver="tables"'):
        AdditiveSVC(solver="exact").fit(np.zeros((25_001, 2)), np.arange(25_001) % 2)


@pytest.mark.parametrize(("kernel", "is_open"), [("intersection", False), ("linear", True)])
def test_open_ends_say_whether_clamping_changes_the_answer(kernel, is_open):
    svm = AdditiveSVC(kernel, solver="exact", encoder=None).fit(X, Y)
    model, far = svm.float_model(), 50 * np.sign(X - 0.5)
    assert np.all(model.open_ends == is_open)
    assert (
        np.allclose(model.decision_function(far), svm.decision_function(far), atol=1e-3) != is_open
    )
