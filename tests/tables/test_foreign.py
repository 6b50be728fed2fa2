import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

import ikrt
from ikrt import AdditiveSVC, InputError
from ikrt.tables.encoder import Kind
from ikrt.tables.foreign import float_model_of
from ikrt.tables.quantize import quantize
from tests.learn.problems import bumps

X, Y = bumps()
THREE = bumps(classes=3)[1]


def intersection(A, B):
    return np.minimum(A[:, None], B[None]).sum(axis=2)


def assert_same_margins(model, estimator, X, within=0.01):
    expected = estimator.decision_function(X)
    assert np.abs(model.decision_function(X) - expected).mean() < within * expected.std()


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LinearSVC(), Y),
        (LogisticRegression(), THREE),
        (SVC(kernel="linear", C=100), X[:, 0] > X[:, 1]),
        (SVC(kernel=intersection), Y),
        (SVC(kernel=additive_chi2_kernel), Y),
        (SVC(kernel=lambda A, B: intersection(A, B) / A.shape[1]), Y),
        (OneVsRestClassifier(SVC(kernel=intersection)), THREE),
        (make_pipeline(StandardScaler(), "passthrough", LinearSVC()), THREE),
        (make_pipeline(AdditiveChi2Sampler(), LinearSVC()), Y),
        (make_pipeline(MinMaxScaler(), AdditiveChi2Sampler(), LinearSVC()), Y),
        (make_pipeline(FunctionTransformer(np.log), LinearSVC()), Y),
        (make_pipeline(SplineTransformer(), LogisticRegression()), Y),
        (make_pipeline(PCA(3), LinearSVC()), Y),
        (make_pipeline(StandardScaler(), AdditiveSVC()), Y),
        (GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__C": [1, 9]}), Y),
        (GridSearchCV(AdditiveSVC(), {"C": [1, 9]}), Y),
    ],
)
def test_additive_models_keep_their_margins(estimator, y):
    estimator.fit(X, y)
    assert_same_margins(float_model_of(estimator, X), estimator, X)
    assert np.mean(ikrt.quantize(estimator, X).predict(X) == estimator.predict(X)) > 0.98


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (SVC(), Y, r"SVC\(kernel='rbf'\) is not additive"),
        (SVC(kernel=chi2_kernel), Y, "SVC is not additive"),
        (SVC(kernel="linear"), THREE, "OneVsRestClassifier"),
        (make_pipeline(Normalizer(), LinearSVC()), Y, r"Normalizer \+ LinearSVC is not additive"),
        (make_pipeline(PolynomialFeatures(), LinearSVC()), Y, "PolynomialFeatures"),
        (make_pipeline(PCA(), AdditiveSVC()), Y, r"PCA \+ AdditiveSVC is not additive"),
        (HistGradientBoostingClassifier(max_iter=5), Y, "HistGradientBoostingClassifier is not"),
        (RandomForestClassifier(2), Y, "RandomForestClassifier is not"),
        (LinearRegression(), Y, "LinearRegression is not a classifier"),
        (FixedThresholdClassifier(LinearSVC(), threshold=9), Y, "doesn't predict the class"),
    ],
)
def test_other_models_are_refused_by_name(estimator, y, message):
    with pytest.raises(InputError, match=message):
        float_model_of(estimator.fit(X, y), X)


def test_an_unfitted_model_is_refused():
    with pytest.raises(InputError, match="LinearSVC is not a fitted"):
        float_model_of(LinearSVC(), X)


def test_knots_follow_the_error_on_heavy_tails():
    heavy = np.exp(12 * X)
    estimator = make_pipeline(FunctionTransformer(np.log1p), LinearSVC())
    model = float_model_of(estimator.fit(heavy, X.sum(axis=1) > 2.5), heavy)
    assert np.all(model.encoder.kinds == Kind.KNOTS)
    assert_same_margins(model, estimator, heavy, within=0.001)


def test_a_line_stays_affine_and_exact_a_little_past_the_data():
    estimator = LinearSVC().fit(X - 0.5, X.sum(axis=1) > 2.5)
    model = float_model_of(estimator, X - 0.5)
    assert np.all(model.encoder.kinds == Kind.AFFINE)
    assert_same_margins(model, estimator, 1.2 * (X - 0.5), within=1e-6)


def test_values_that_tables_cannot_follow_are_reported():
    far = np.array([[0.5] * 5, [0.5, 9, 0.5, 0.5, 0.5]])
    line = ikrt.quantize(LinearSVC().fit(X, Y), X)
    assert list(line.out_of_range(far).reshape(2, -1).any(axis=1)) == [False, True]

    flat = SVC(kernel=intersection).fit(X, Y)
    model = ikrt.quantize(flat, X)
    assert not model.out_of_range(far).any()
    np.testing.assert_allclose(model.decision_function(far), flat.decision_function(far), atol=0.1)


@pytest.mark.filterwarnings("ignore:even the widest")
def test_one_huge_value_does_not_flatten_a_line():
    estimator = LinearSVC().fit(X, X.sum(axis=1) > 2.5)
    rows = np.vstack([X, [0, 1e12, 0, 0, 0]])
    model = ikrt.quantize(estimator, rows)
    assert np.mean(model.predict(rows) == estimator.predict(rows)) > 0.99
    assert model.predict(rows)[-1] == estimator.predict(rows)[-1]
    assert list(np.nonzero(model.out_of_range(rows))[0]) == [len(X)]


def test_a_negative_value_under_chi_squared_stays_an_error():
    model = float_model_of(make_pipeline(AdditiveChi2Sampler(), LinearSVC()).fit(X, Y), X)
    with pytest.raises(InputError, match=r"Negative.*column 0"):
        model.decision_function(-X)


@pytest.mark.filterwarnings("error")
def test_named_columns_that_are_dropped_and_reordered():
    table = pd.DataFrame(X[:, :3], columns=["speed", "slip", "unused"])
    columns = make_column_transformer(
        (MinMaxScaler(), ["slip", "speed"]), ("passthrough", ["slip"])
    )
    estimator = make_pipeline(columns, LogisticRegression()).fit(table, X[:, 0] > X[:, 1])
    assert_same_margins(float_model_of(estimator, table), estimator, table)

    model = quantize(estimator, table.assign(label="x").iloc[:, ::-1])
    assert model.to_bytes() == quantize(estimator, table).to_bytes()
    assert model.fixed.columns.tolist() == [0, 1]
    with pytest.raises(InputError, match="no column named 'slip'"):
        quantize(estimator, table.drop(columns="slip"))
    with pytest.raises(InputError, match="'unused' is not numeric"):
        quantize(estimator, table.assign(unused="text"))


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_categories_are_refused_rather_than_blurred(unknown):
    gears = np.floor(60 * X)
    estimator = make_pipeline(OneHotEncoder(handle_unknown=unknown), LinearSVC()).fit(gears, Y)
    with pytest.raises(InputError, match=r"OneHotEncoder.*categories"):
        float_model_of(estimator, gears)


@pytest.mark.parametrize(
    "form",
    [sparse.csr_matrix, lambda X: (255 * X).astype(np.uint8), lambda X: (X > 0.5).view("u1")],
)
def test_sparse_rows_and_bytes(form):
    rows = form(X)
    estimator = LogisticRegression(max_iter=1000).fit(rows, X.sum(axis=1) > 2.5)
    assert_same_margins(ikrt.quantize(estimator, rows), estimator, rows, within=0.03)
