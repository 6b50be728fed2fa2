import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from ikrt import AdditiveSVC, InputError, quantize
from ikrt.datasets.load import load
from ikrt.features.edge_energy import EdgeEnergy
from ikrt.learn.kernels import KERNELS, GeneralizedIntersection, kernel_function
from tests.learn.problems import bumps

X, Y = bumps()


def gram(kernel, A, B):
    return kernel_function(kernel)(A[:, None], B[None]).sum(axis=2)


def papers_svm(X, y, kernel="intersection"):
    return AdditiveSVC(kernel, solver="exact", encoder=None).fit(X, y)


def assert_equal_margins(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(4, 300), st.integers(1, 20), st.sampled_from([3, 10, 10**6]))
def test_libsvms_own_decision_values_with_ties_and_values_out_of_range(rows, columns, levels):
    X, y = bumps(rows, columns, seed=rows)
    X = np.rint(X * levels) / levels - 0.2
    new = np.vstack([X, 7 * X - 3, np.full((1, columns), -100), np.full((1, columns), 100)])
    libsvm = SVC(kernel="precomputed").fit(gram("intersection", X, X), y)
    expected = libsvm.decision_function(gram("intersection", new, X))

    svm = papers_svm(X, y)
    assert_equal_margins(svm.evaluator("exact").decision_function(new), expected)
    assert_equal_margins(svm.evaluator("standard").decision_function(new), expected)


@pytest.mark.parametrize(
    "kernel", [*KERNELS, GeneralizedIntersection(2), lambda x, z: np.cos(x - z)]
)
def test_every_kernel_is_the_sum_over_its_support_vectors(kernel):
    X, y = bumps(classes=3)
    X[X < 0.2] = 0
    svm = papers_svm(X, y, kernel)
    expected = gram(kernel, X, X[svm.support_]) @ svm.dual_coef_.T + svm.intercept_
    assert_equal_margins(svm.evaluator("standard").decision_function(X), expected)
    assert_equal_margins(svm.decision_function(X), expected)


@pytest.mark.parametrize("bins", [1, 7, 30, 300])
def test_bins_are_the_least_squares_fit_at_the_support_values_and_nodes(bins):
    svm = papers_svm(X, Y)
    new = 1.2 * bumps(seed=1)[0] - 0.1
    alpha = svm.dual_coef_[0]
    lines, steps = np.full((2, len(new)), svm.intercept_[0])
    for x, values in zip(new.T, svm.support_vectors_.T, strict=True):
        edges = np.linspace(values.min(), values.max(), bins + 1)

        def hats(x, edges=edges):
            return np.transpose([np.interp(x, edges, row) for row in np.eye(bins + 1)])

        def boxes(x, edges=edges):
            return np.eye(bins)[np.searchsorted(edges[1:-1], x, "right")]

        for total, basis, nodes in (
            (lines, hats, edges),
            (steps, boxes, (edges[1:] + edges[:-1]) / 2),
        ):
            points = np.r_[values, nodes]
            exact = np.minimum(points[:, None], values) @ alpha
            total += basis(x) @ np.linalg.lstsq(basis(points), exact)[0]
    linear, constant = svm.evaluator("linear", bins), svm.evaluator("constant", bins)
    np.testing.assert_allclose(linear.decision_function(new), lines, atol=1e-5)
    np.testing.assert_allclose(constant.decision_function(new), steps, atol=1e-5)
    assert (linear.nbytes, constant.nbytes) == (5 * 8 * (bins + 1), 5 * 8 * bins)


@pytest.mark.parametrize("method", ["standard", "exact", "linear", "constant"])
def test_evaluators_apply_the_learned_encoder(method):
    X, y = bumps(classes=4)
    X = np.exp(10 * X) - 50
    svm = AdditiveSVC(solver="exact").fit(X, y)
    assert np.mean(svm.evaluator(method).predict(X) == svm.predict(X)) > 0.95


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"solver": "tables"}, ["exact"], 'solver="exact"'),
        ({"kernel": "chi2"}, ["exact"], "only intersection"),
        ({}, ["cubic"], "method must be"),
        ({}, ["exact", 30], "no bins"),
        ({}, ["linear", 0], "bins must be"),
        ({}, ["linear", 10**12], "bins must be"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(settings, arguments, message):
    svm = AdditiveSVC(solver="exact").set_params(**settings).fit(X, Y)
    with pytest.raises(InputError, match=message):
        svm.evaluator(*arguments)


def test_approximations_keep_the_accuracy_on_daimler(data_dir):
    def describe(part, step):
        crops = load(data_dir / "DC-ped-dataset_base" / part)
        rows = EdgeEnergy(cells=(18, 9, 3), block=18).fit_transform(crops.read()[::step])
        return rows, crops.y[::step]

    train, (rows, labels) = describe("1", 5), describe("3", 1)
    svm = papers_svm(*train)
    for model in svm.evaluator("linear"), svm.evaluator("constant"), quantize(svm, train[0]):
        accuracy = np.mean(model.predict(rows) == labels)
        assert accuracy == pytest.approx(svm.score(rows, labels), abs=0.002)
