import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from sklearn.metrics.pairwise import additive_chi2_kernel

from ikrt.errors import InputError
from ikrt.learn.kernels import KERNELS, GeneralizedIntersection, knot_gram

P, Q = np.array([0.5, 0.2, 0.3, 0, 0]), np.array([0.1, 0.6, 0, 0.3, 0])


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (KERNELS["intersection"], 0.3),
        (KERNELS["chi2"], 1 + additive_chi2_kernel([P], [Q])[0, 0] / 2),
        (KERNELS["hellinger"], 0.05**0.5 + 0.12**0.5),
        (KERNELS["jensen_shannon"], 1 - jensenshannon(P, Q, base=2) ** 2),
        (KERNELS["linear"], 0.17),
        (GeneralizedIntersection(2), 0.05),
        (GeneralizedIntersection(np.log1p), np.log(1.1 * 1.2)),
    ],
)
def test_values_on_two_histograms(kernel, expected):
    assert kernel(P, Q).sum() == pytest.approx(expected)
    assert np.linalg.eigvalsh(knot_gram(kernel)).min() > -1e-12


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("rbf", "one of intersection"),
        (np.maximum, "not positive semi-definite"),
        (lambda x, z: x, "not symmetric"),
        (lambda x, z: (x * z).sum(), "each pair"),
        (lambda x, z: np.where(x * z > 0, 1, np.nan), "finite"),
        (GeneralizedIntersection(0), "above 0"),
        (GeneralizedIntersection(np.negative), "0 or more"),
    ],
)
def test_what_is_no_kernel_is_refused(kernel, message):
    with pytest.raises(InputError, match=message):
        knot_gram(kernel)
