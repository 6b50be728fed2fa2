import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import ikrt
from ikrt import AdditiveSVC, InputError
from ikrt.learn.kernels import KERNELS, GeneralizedIntersection
from tests.learn.problems import bumps

X, Y = bumps()
SOLVERS = ["tables", "exact"]


def gaussian(x, z):
    return np.exp(-3 * (x - z) ** 2)


@parametrize_with_checks(
    [AdditiveSVC(), AdditiveSVC(solver="exact", encoder=None)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "equal to the solver's tolerance only"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("encoder", ["auto", None])
@pytest.mark.parametrize(
    "kernel", [*KERNELS, GeneralizedIntersection(0.5), GeneralizedIntersection(np.log1p), gaussian]
)
def test_both_solvers_agree_and_quantize(kernel, encoder):
    exact, tables = (
        AdditiveSVC(kernel, solver=solver, encoder=encoder, tol=1e-3).fit(X, Y)
        for solver in ("exact", "tables")
    )
    margins = exact.decision_function(X)
    # They differ by the interpolation of the kernel between knots.
    assert np.abs(tables.decision_function(X) - margins).mean() < 0.1
    assert np.abs(exact.float_model().decision_function(X) - margins).mean() < 0.01
    for svm in (exact, tables):
        margins = svm.decision_function(X)
        np.testing.assert_allclose(svm.curves(X)[0].sum(1) + svm.intercept_, margins, atol=1e-5)
        assert np.abs(ikrt.quantize(svm, X).decision_function(X) - margins).mean() < 0.05


def test_it_learns_what_a_line_cannot():
    new, truth = bumps(2000, seed=1)
    assert AdditiveSVC().fit(X, Y).score(new, truth) > 0.88
    assert AdditiveSVC("linear").fit(X, Y).score(new, truth) < 0.6


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-6, 0), (1e6, 0), (1e-30, 0), (1, [-5, 1e4, -3e3, 0, 777])]
)
def test_units_do_not_matter(scale, offset):
    moved = X * scale + offset
    np.testing.assert_allclose(
        AdditiveSVC(tol=1e-3).fit(moved, Y).decision_function(moved),
        AdditiveSVC(tol=1e-3).fit(X, Y).decision_function(X),
        atol=0.05,
    )


@pytest.mark.parametrize("labels", [[3, 7], [7, 3], [-1, 1], ["ok", "fault"], [True, False]])
def test_a_positive_margin_means_the_second_class(labels):
    y = np.array(labels)[Y]
    svm = AdditiveSVC().fit(X, y)
    assert list(svm.classes_) == sorted(labels)
    np.testing.assert_array_equal(svm.predict(X) == max(labels), svm.decision_function(X) > 0)
    assert svm.score(X, y) > 0.9


def test_the_exact_solver_trains_each_class_against_all_others():
    X, y = bumps(classes=5)
    svm = AdditiveSVC(solver="exact", encoder=None)
    margins = svm.fit(X, y).decision_function(X)
    for label in range(5):
        np.testing.assert_allclose(margins[:, label], svm.fit(X, y == label).decision_function(X))


def test_a_class_between_two_others_is_not_given_up():
    X, y = bumps(3000, classes=5)
    predicted = AdditiveSVC().fit(X[::2], y[::2]).predict(X[1::2])
    assert np.mean(predicted == y[1::2]) > 0.6  # the plain hinge gets 0.56
    assert recall_score(y[1::2], predicted, average=None).min() > 0.2


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_weight_is_a_repeat(solver):
    repeats = np.arange(len(X)) % 4
    svm = AdditiveSVC(solver=solver, tol=1e-4)
    weighted = svm.fit(X, Y, repeats).decision_function(X)
    assert repeats[svm.support_].all()
    repeated = svm.fit(X.repeat(repeats, axis=0), Y.repeat(repeats)).decision_function(X)
    np.testing.assert_allclose(weighted, repeated, atol=5e-3)


def test_balanced_weights_keep_a_rare_class():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.005
    X = random.standard_normal((len(y), 4)) + 1.3 * y[:, None]
    plain, balanced = (
        recall_score(y[1::2], AdditiveSVC(class_weight=w).fit(X[::2], y[::2]).predict(X[1::2]))
        for w in (None, "balanced")
    )
    assert plain < 0.4 < 0.7 < balanced


def test_a_heavily_weighted_rare_class_converges_in_few_passes():
    rare = np.arange(20_000) < 100
    X = np.random.default_rng(0).standard_t(3, (20_000, 8))
    X[rare, 0] += 4
    assert AdditiveSVC(class_weight="balanced").fit(X, rare).n_iter_ < 80


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "form",
    [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.asfortranarray, pd.DataFrame, list],
)
def test_every_form_of_a_table_gives_the_same_model(solver, form):
    holes = np.where(X < 0.3, 0, X - 0.5)
    expected = AdditiveSVC(solver=solver).fit(holes, Y).decision_function(holes)
    margins = AdditiveSVC(solver=solver).fit(form(holes), Y).decision_function(form(holes))
    np.testing.assert_allclose(margins, expected, atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("value", "settings", "message"),
    [
        (np.nan, {}, "column 'c', row 7 is NaN"),
        (-np.inf, {}, "column 'c', row 7 is infinite"),
        (-1, {"kernel": "chi2", "encoder": None}, "Negative.*column 'c', row 7"),
    ],
)
def test_a_bad_value_is_named(solver, value, settings, message):
    good = pd.DataFrame(X, columns=list("abcde"))
    bad = good.copy()
    bad.loc[7, "c"] = value
    svm = AdditiveSVC(solver=solver, **settings)
    with pytest.raises(InputError, match=message):
        svm.fit(bad, Y)
    with pytest.raises(InputError, match=message):
        svm.fit(good, Y).predict(bad)


@pytest.mark.parametrize("value", ["text", pd.Timestamp(0)])
def test_a_column_that_is_not_numeric_is_named(value):
    with pytest.raises(InputError, match="column 'when' is not numeric"):
        AdditiveSVC().fit(pd.DataFrame({"speed": X[:, 0], "when": value}), Y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_label_for_each_row_is_refused():
    with pytest.raises(InputError, match="5,000 classes"):
        AdditiveSVC().fit(np.zeros((5000, 1)), np.arange(5000))


def test_columns_in_another_order_are_refused():
    table = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(InputError, match="same order"):
        AdditiveSVC().fit(table, Y).predict(table[list("bacde")])


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"C": 0}, None, "C must be"),
        ({"C": np.nan}, None, "C must be"),
        ({"solver": "smo"}, None, "solver must be"),
        ({"encoder": "minmax"}, None, "encoder must be"),
        ({"class_weight": {0: 0}}, None, "class 0 is zero"),
        ({}, -np.ones(len(X)), "not negative"),
        ({}, Y, "class 0 is zero"),
    ],
)
def test_bad_settings_are_refused(settings, weights, message):
    with pytest.raises(InputError, match=message):
        AdditiveSVC(**settings).fit(X, Y, weights)


def test_a_failed_fit_leaves_no_half_model():
    svm = AdditiveSVC().fit(X, Y)
    with pytest.raises(InputError):
        svm.fit(np.full_like(X, np.nan), Y + 5)
    with pytest.raises(NotFittedError):
        svm.predict(X)


def test_a_huge_sparse_matrix_is_refused_at_once():
    with pytest.raises(InputError, match="too large"):
        AdditiveSVC().fit(sparse.eye_array(100_000), np.arange(100_000) % 2)


def test_it_warns_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        AdditiveSVC(max_iter=1).fit(X, Y)


@pytest.mark.parametrize("solver", SOLVERS)
def test_refitting_and_pickling_change_nothing(solver):
    svm = AdditiveSVC(solver=solver).fit(X, Y)
    margins = svm.decision_function(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(svm)).decision_function(X), margins)
    np.testing.assert_array_equal(svm.fit(X, Y).decision_function(X), margins)
