import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import ikrt
from ikrt import InputError, MKLClassifier
from ikrt.learn.mkl import Gaussian, Polynomial

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
BOTH_PATHS = pytest.mark.parametrize("kernels", ["intersection", "gaussian"])
ONE_DIMENSIONAL = {
    "intersection": np.minimum,
    "linear": np.multiply,
    "chi2": lambda x, z: 2 * x * z / np.maximum(x + z, 1e-300),
}


def planted(rows, groups, classes=2, noise=0.3, seed=0):
    """Groups of two uint8 columns. Only groups 1 and 3 matter, and neither linearly."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 256, (rows, 2 * groups), dtype=np.uint8)
    x = X[:, :8] / 128 - 1
    f = np.sin(3 * x[:, 2]) + x[:, 3] / 2 + 2 * abs(x[:, 6])
    f += noise * rng.normal(size=rows)
    y = np.digitize(f, np.quantile(f, np.arange(1, classes) / classes))
    return X, y, np.arange(2 * groups) // 2


def reference_gram(kernel, x, train):
    """The kernel between all rows of x, at unit variance over the training rows."""
    x = x.astype(float)
    if isinstance(kernel, str):  # the tables interpolate between knots 16 codes apart
        knots = np.arange(17) / 16
        between = ONE_DIMENSIONAL[kernel](knots[:, None], knots)
        hats = [np.maximum(0, 1 - abs(column[:, None] / 16 - np.arange(17))) for column in x.T]
        gram = sum(hat @ between @ hat.T for hat in hats)
    elif isinstance(kernel, Gaussian) and kernel.bandwidth:
        gram = rbf_kernel(x, gamma=0.5 / kernel.bandwidth**2)
    else:
        z = StandardScaler().fit(x[train]).transform(x)
        joint = isinstance(kernel, Gaussian)
        gram = rbf_kernel(z) if joint else polynomial_kernel(z, degree=kernel.degree)
    return gram / (gram[train, train].diagonal().mean() - gram[train, train].mean())


def convex_optimum(grams, y, C):
    """The paper's dual, as a cone program."""
    positives = [1] if y.max() == 1 else range(y.max() + 1)
    signs = np.array([np.where(y == label, 1, -1) for label in positives])
    alpha, top = cp.Variable(signs.shape), cp.Variable()
    dual = cp.multiply(alpha, signs)
    constraints = [alpha >= 0, alpha <= C, cp.sum(dual, axis=1) == 0]
    for gram in grams:
        values, vectors = np.linalg.eigh(gram)
        root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-9]
        constraints.append(cp.sum_squares(dual @ root) / 2 <= top)
    optimum = cp.Problem(cp.Maximize(cp.sum(alpha) - top), constraints).solve(cp.CLARABEL)
    return optimum, np.array([constraint.dual_value for constraint in constraints[3:]]).ravel()


@pytest.mark.parametrize(
    ("kernels", "classes", "C"),
    [
        (["intersection"], 2, 1.0),
        (["intersection"], 3, 0.3),
        (["intersection", "chi2", "linear"], 2, 0.5),
        ([Gaussian()], 2, 1.0),
        ([Polynomial(1)], 2, 10.0),
        ([Gaussian(30), Gaussian(5000), Polynomial(3)], 2, 0.5),
        (["intersection", "linear", Gaussian(100), Polynomial()], 3, 0.5),
    ],
)
def test_reaches_the_optimum_of_a_convex_solver(kernels, classes, C):
    X, y, groups = planted(100, 4, classes)
    train = slice(70)
    grams = [reference_gram(k, X[:, groups == g], train) for g in range(4) for k in kernels]
    optimum, weights = convex_optimum([gram[train, train] for gram in grams], y[train], C)

    rough = MKLClassifier(groups, kernels, C, tol=0.05).fit(X[train], y[train])
    assert rough.objective_ * (1 - rough.duality_gap_) <= optimum * (1 + 1e-5)
    assert optimum <= rough.objective_ * (1 + 1e-5)

    mkl = MKLClassifier(groups, kernels, C, tol=1e-4).fit(X[train], y[train])
    assert mkl.duality_gap_ <= 1e-4
    assert mkl.objective_ == pytest.approx(optimum, rel=1.2e-4)
    np.testing.assert_allclose(mkl.kernel_weights_, weights, atol=0.02)

    # On new rows too, the model is the kernel expansion: the weights have folded in exactly.
    combined = np.tensordot(mkl.kernel_weights_, grams, 1)
    expansion = combined[:, mkl.support_] @ mkl.dual_coef_.T + mkl.intercept_
    np.testing.assert_allclose(mkl.decision_function(X), expansion.squeeze(), atol=2e-4)

    # And the objective that it reports is that of its own margins.
    signs = np.where(y[train, None] == ([1] if classes == 2 else range(classes)), 1, -1)
    hinge = np.maximum(0, 1 - signs * mkl.decision_function(X[train]).reshape(signs.shape)).sum()
    norm = np.vdot(mkl.dual_coef_.T, expansion[mkl.support_] - mkl.intercept_)
    assert norm / 2 + C * hinge == pytest.approx(optimum, rel=3e-4)


def test_one_kernel_is_libsvms_svm_with_class_weights():
    X, y, _ = planted(300, 4)
    options = {"C": 2.0, "class_weight": {0: 1, 1: 3}}
    mkl = MKLClassifier(np.zeros(8), Gaussian(150), tol=1e-5, **options).fit(X, y)
    gram, shares = rbf_kernel(X.astype(float), gamma=0.5 / 150**2), (1 + 2 * y) / (1 + 2 * y).sum()
    gram /= 1 - shares @ gram @ shares
    svc = SVC(kernel="precomputed", tol=1e-6, **options).fit(gram, y)
    np.testing.assert_allclose(mkl.decision_function(X), svc.decision_function(gram), atol=2e-3)


@BOTH_PATHS
@pytest.mark.parametrize("classes", [2, 4])
def test_planted_groups_hold_the_weight(kernels, classes):
    X, y, groups = planted(1000, 40, classes)
    mkl = MKLClassifier(groups, kernels).fit(X[:500], y[:500])
    assert mkl.kernel_weights_[[1, 3]].sum() > 0.9
    assert np.count_nonzero(mkl.kernel_weights_ == 0) >= 10
    assert mkl.score(X[500:], y[500:]) > {2: 0.8, 4: 0.5}[classes]


@BOTH_PATHS
def test_the_default_keeps_noise_out_without_flattening_sharp_bends(kernels):
    X = np.random.default_rng(0).normal(size=(2000, 12))
    y = np.sin(3 * X[:, 0]) + np.cos(3 * X[:, 1]) > 0
    auto = MKLClassifier(None, kernels).fit(X[:600], y[:600])
    one_step = MKLClassifier(None, kernels, auto.C_).fit(X[:600], y[:600])
    np.testing.assert_array_equal(auto.kernel_weights_, one_step.kernel_weights_)
    assert auto.kernel_weights_[:2].sum() > 0.9
    assert auto.score(X[600:], y[600:]) > max(one_step.score(X[600:], y[600:]) + 0.02, 0.88)


@BOTH_PATHS
def test_a_large_noise_group_gains_nothing_from_its_size(kernels):
    X, y, groups = planted(400, 60)
    mkl = MKLClassifier(groups.clip(max=4), kernels).fit(X, y)
    assert mkl.kernel_weights_[4] < 0.05


def test_dropped_groups_leave_the_float_model_and_the_blob():
    X, y, groups = planted(1000, 40)
    mkl = MKLClassifier(groups).fit(X, y)
    kept = np.flatnonzero(mkl.kernel_weights_[groups]).tolist()
    assert mkl.float_model().columns.tolist() == kept
    assert {2, 3, 6, 7} <= set(kept)
    model = ikrt.quantize(mkl, X)
    assert np.mean(model.predict(X) == mkl.predict(X)) > 0.99
    assert (
        len(model.to_bytes()) < len(ikrt.quantize(ikrt.AdditiveSVC().fit(X, y), X).to_bytes()) / 4
    )


def test_additive_training_copies_neither_the_bytes_nor_builds_a_gram_matrix():
    X, y, groups = planted(40_000, 250)
    tracemalloc.start()
    MKLClassifier(groups, tol=0.05).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize(
    ("kernels", "name"), [("gaussian", "Gaussian"), ("polynomial", "polynomial")]
)
def test_quantize_refuses_joint_kernels_and_the_refit_takes_the_same_rows(kernels, name):
    X, y, groups = planted(800, 12)
    mkl = MKLClassifier(groups, kernels).fit(X[:400], y[:400])
    with pytest.raises(InputError, match=f"{name} kernels.*refit_additive"):
        ikrt.quantize(mkl, X)
    refit = mkl.refit_additive(X[:400], y[:400])
    assert list(refit.groups_) == np.flatnonzero(mkl.kernel_weights_).tolist()
    assert np.mean(ikrt.quantize(refit, X[:400]).predict(X[400:]) == y[400:]) > 0.8


@BOTH_PATHS
def test_duplicate_kernels_share_the_weight_of_one(kernels):
    X, y, _ = planted(200, 4)
    single = MKLClassifier({"a": [2, 3], "c": [6, 7]}, kernels).fit(X, y)
    double = MKLClassifier({"a": [2, 3], "b": [2, 3], "c": [6, 7]}, kernels).fit(X, y)
    assert double.objective_ == pytest.approx(single.objective_, rel=2e-3)
    assert double.kernel_weights_[:2].sum() == pytest.approx(single.kernel_weights_[0], abs=0.02)


@pytest.mark.parametrize("kernels", ["intersection", "gaussian", ["chi2", "polynomial"]])
def test_zero_rows_and_constant_columns(kernels):
    X, y, groups = planted(100, 4)
    X = X.astype(float)
    X[::3], X[:, :2] = 0, 0.1
    mkl = MKLClassifier(groups, kernels).fit(X, y)
    assert mkl.kernel_weights_.sum() == pytest.approx(1)
    assert not mkl.kernel_weights_.reshape(4, -1)[0].any()

    majority = np.arange(100) % 4 > 0
    mkl.fit(np.zeros_like(X), majority)
    assert mkl.kernel_weights_.sum() == pytest.approx(1)
    assert mkl.predict(X).all()


@BOTH_PATHS
def test_one_round_warns_and_still_gives_a_model(kernels):
    X, y, groups = planted(200, 4)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        mkl = MKLClassifier(groups, kernels, max_iter=1).fit(X, y)
    assert mkl.n_iter_ == 1
    assert mkl.duality_gap_ > mkl.tol
    assert mkl.kernel_weights_.sum() == pytest.approx(1)
    assert mkl.score(X, y) > 0.8


@given(
    st.integers(0, 10_000),
    st.sampled_from(["intersection", "linear", "gaussian", Polynomial(1), ["chi2", "gaussian"]]),
    st.sampled_from([2, 3, 1000]),
    st.sampled_from(["auto", 0.001, 1, 10]),
    st.floats(0.05, 0.5),
)
def test_converges_on_ties_noise_and_rare_classes(seed, kernels, levels, C, share):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, levels, (60, 6))
    score = X[:, 0] / levels * rng.random() + rng.random(60) / 2
    mkl = MKLClassifier(None, kernels, C).fit(X, score < np.quantile(score, share))
    assert mkl.kernel_weights_.min() >= 0
    assert mkl.kernel_weights_.sum() == pytest.approx(1)
    assert abs(mkl.dual_coef_.sum()) < 1e-9


@pytest.mark.parametrize("kernels", ["intersection", "gaussian", "polynomial"])
def test_the_columns_units_do_not_matter(kernels):
    X, y = load_breast_cancer(return_X_y=True)
    scores = [
        MKLClassifier(np.arange(30) % 10, kernels).fit(Z[::2], y[::2]).score(Z[1::2], y[1::2])
        for Z in (X, X * 1e-6, X * 1e6, X + 10.0 * np.arange(30))
    ]
    assert min(scores) > 0.9
    assert np.ptp(scores) < 0.01


@BOTH_PATHS
def test_sample_weights_act_as_repeats(kernels):
    X, y, groups = planted(200, 6)
    repeats = np.random.default_rng(0).integers(0, 4, 200)
    options = {"groups": groups, "kernels": kernels, "class_weight": "balanced", "tol": 1e-5}
    weighted = MKLClassifier(**options).fit(X, y, repeats)
    repeated = MKLClassifier(**options).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-4)
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=0.02
    )


@BOTH_PATHS
def test_balanced_weights_find_a_rare_class(kernels):
    X, y, groups = planted(3000, 4, classes=30, noise=0.5)
    mkl = MKLClassifier(groups, kernels, class_weight="balanced").fit(X[:1000], y[:1000] == 29)
    assert mkl.predict(X[1000:])[y[1000:] == 29].mean() > 0.75


def test_weights_come_in_the_order_of_the_labels_and_kernels_may_differ_by_group():
    X, y, _ = planted(300, 4)
    mkl = MKLClassifier(list("zzbbyyaa")).fit(X, y)
    assert list(mkl.groups_) == ["a", "b", "y", "z"]
    assert (mkl.kernel_weights_ > 0.1).tolist() == [True, True, False, False]

    frame = pd.DataFrame(X, columns=list("stuvwxyz"))
    by_name = pd.Series(list("zzbbyyaa"), frame.columns)[::-1]
    assert MKLClassifier(by_name).fit(frame, y).groups_["b"].tolist() == [2, 3]
    groups = {"noise": ["s", "t"], "sine": ["u", 3], "vee": "y"}
    kernels = {"vee": ["linear", "intersection"], "sine": Gaussian(60), "noise": "polynomial"}
    mkl = MKLClassifier(groups, kernels).fit(frame, y)
    assert [label for label, _ in mkl.kernels_] == ["noise", "sine", "vee", "vee"]
    assert (mkl.kernel_weights_ > 0.1).tolist() == [False, True, False, True]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(mkl)).predict(frame), mkl.predict(frame)
    )


@BOTH_PATHS
def test_sparse_rows_and_text_labels(kernels):
    X, y = load_wine(return_X_y=True)
    names = np.array(["red", "rose", "white"])[y]
    mkl = MKLClassifier(kernels=kernels).fit(csr_array(X[::2]), names[::2])
    assert mkl.score(csr_array(X[1::2]), names[1::2]) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "each of the 8 columns"),
        ({"groups": [[0, 1], [2]]}, "each of the 8 columns"),
        ({"groups": {"a": [0, 8]}}, "group 'a': 8 is not"),
        ({"groups": {"a": []}}, "no columns"),
        ({"kernels": "sigmoid"}, "not 'sigmoid'"),
        ({"kernels": Gaussian}, "a kernel must be"),
        ({"kernels": []}, "empty"),
        ({"groups": [0] * 7 + [1], "kernels": {0: "chi2"}}, "1 has no kernel"),
        ({"kernels": lambda x, z: abs(x - z)}, "semi-definite"),
        ({"C": 0}, "C must be"),
        ({"C": "large"}, "C must be"),
    ],
)
def test_bad_options_are_named(options, message):
    X, y, _ = planted(20, 4)
    with pytest.raises(InputError, match=message):
        MKLClassifier(**options).fit(X, y)


def test_bad_kernel_parameters_are_named():
    with pytest.raises(InputError, match="bandwidth"):
        Gaussian(0)
    with pytest.raises(InputError, match="degree"):
        Polynomial(1.5)


@BOTH_PATHS
def test_nan_names_the_raw_column(kernels):
    X, y, _ = planted(100, 4)
    bad = X.astype(float)
    bad[5, 6] = np.nan
    mkl = MKLClassifier({"a": [2, 3], "b": [6, 7]}, kernels)
    with pytest.raises(InputError, match="column 6, row 5"):
        mkl.fit(bad, y)
    with pytest.raises(InputError, match="column 6, row 5"):
        mkl.fit(X, y).predict(bad)


def test_gram_matrices_past_the_limit_are_refused_at_once():
    X, y, _ = planted(50_000, 4)
    with pytest.raises(InputError, match=r"8 Gram matrices of 50,000 rows.*additive"):
        MKLClassifier(kernels="gaussian").fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [MKLClassifier(), MKLClassifier(kernels=["linear", "gaussian"])],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "equal to the solver's tolerance only"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
