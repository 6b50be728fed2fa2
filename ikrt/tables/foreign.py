"""Recovers the curves of other people's classifiers, and refuses those that aren't additive.

No list of classes is trusted. A model is additive if it behaves so, and the curves that are read
from its coefficients are used only if they add up to its own decision function.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from ikrt.errors import InputError
from ikrt.progress import track
from ikrt.tables.curves import as_rows, check_numeric, check_values, dense, squeeze
from ikrt.tables.float_model import FloatModel, winners
from ikrt.tables.tabulate import ROUNDING, Terms, Values, column_quantiles, tabulate

CHECKED_ROWS = 64
TOLERANCE = 1e-5  # of the largest margin; float32 coefficients round at about 1e-7
MOST_LOST = 0.03  # mean error of the sampled curves, over the margins' spread
MAX_PROBED_COLUMNS = 2048  # probing column by column takes time in the square of their number

Margins = Callable[[Values], Values]  # raw rows to (rows, outputs)


def float_model_of(estimator: Any, X: Any) -> FloatModel:
    """The curves of a fitted additive classifier, over the range of the rows X."""
    estimator = _unwrap(estimator)
    if hasattr(estimator, "float_model"):
        return estimator.float_model()
    steps = _steps(estimator)
    name = " + ".join(type(step).__name__ for step in steps)
    _refuse_by_kind(steps[-1])

    names = getattr(estimator, "feature_names_in_", None)
    check_numeric(X)
    X = as_rows(X, getattr(estimator, "n_features_in_", np.shape(X)[-1]))
    if not X.shape[0]:
        raise InputError("quantize needs some rows, to see each column's range")
    check_values(X, names=names)

    def as_fitted(rows: Values) -> Any:
        return rows if names is None else pd.DataFrame(rows, columns=names)

    def margins(rows: Values) -> Values:
        found = estimator.decision_function(as_fitted(rows))
        return np.asarray(found, np.float64).reshape(len(rows), -1)

    def from_coefficients(rows: Values) -> Values:
        return _pipeline_terms(steps, as_fitted(rows))

    random = np.random.default_rng(0)
    quantiles = column_quantiles(X)
    # Real rows, and rows that combine values from all over each column's range.
    picks = random.integers(len(quantiles), size=(CHECKED_ROWS, X.shape[1]))
    real = dense(X[random.integers(X.shape[0], size=CHECKED_ROWS)])
    rows = np.vstack([real, np.take_along_axis(quantiles, picks, axis=0)])
    expected = margins(rows)
    _check_additive(margins, rows, expected, name)
    _check_decisions(estimator, as_fitted(rows), expected, name)

    terms: Terms = from_coefficients
    bias = _bias_if_exact(terms, rows, expected)
    if bias is None:
        if X.shape[1] > MAX_PROBED_COLUMNS:
            raise InputError(
                f"{name} has no coefficients by column, and {X.shape[1]:,} columns are too many "
                f"to probe one by one (the limit is {MAX_PROBED_COLUMNS:,})"
            )
        terms = partial(_probe, margins, quantiles[len(quantiles) // 2])
        bias = _bias_if_exact(terms, rows, expected)
    if bias is None:
        raise _not_additive(name)
    non_negative = bool(quantiles.min() >= 0) and not _takes(margins, -1 - quantiles[-1:])
    try:
        model = tabulate(terms, bias, quantiles, non_negative, X.dtype == np.uint8)
    except ValueError as error:
        raise InputError(
            f"{name} is undefined between the values of a column, as with categories: "
            "encode those before the model, as yes/no columns"
        ) from error
    covered = np.clip(real, *model.encoder.knots[:, [0, -1]].T)
    expected = margins(covered)
    lost = np.abs(model.margins(covered) - expected).mean()
    if not lost <= MOST_LOST * max(expected.std(axis=0).max(), 1):
        raise InputError(
            f"{name} has curves that tables can't follow (margins differ by {lost:.2g}): "
            "look for categories, or for an offset too large for float32"
        )
    return _without_flat_curves(model)


def _without_flat_curves(model: FloatModel) -> FloatModel:
    """A column that the estimator ignores, as after feature selection, needs no table."""
    spans = np.ptp(model.curves, axis=2).max(axis=0)
    kept = np.flatnonzero((spans >= ROUNDING * spans.max()) | model.open_ends.any(axis=1))
    return replace(
        model,
        columns=model.columns[kept],
        encoder=model.encoder.take(kept),
        curves=model.curves[:, kept],  # each is centred, so the bias stays
        open_ends=model.open_ends[kept],
    )


def _unwrap(estimator: Any) -> Any:
    if isinstance(estimator, FrozenEstimator):
        return _unwrap(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _unwrap(estimator.best_estimator_)
    return estimator


def _steps(estimator: Any) -> list[Any]:
    """The transformers in order, then the classifier."""
    estimator = _unwrap(estimator)
    if not isinstance(estimator, Pipeline):
        return [estimator]
    used = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in used for inner in _steps(step)]


def _not_additive(name: str) -> InputError:
    return InputError(
        f"{name} is not additive: its score is not a sum of one curve for each column, so it "
        "can't become tables; train an ikrt.AdditiveSVC instead"
    )


def _refuse_by_kind(classifier: Any) -> None:
    name = type(classifier).__name__
    try:
        check_is_fitted(classifier)
    except (NotFittedError, TypeError) as error:
        raise InputError(f"{name} is not a fitted classifier") from error
    if hasattr(classifier, "float_model"):
        classifier.float_model()  # raises if its kernels aren't additive
    elif not (hasattr(classifier, "decision_function") and hasattr(classifier, "classes_")):
        raise InputError(f"{name} is not a classifier with an additive decision_function")
    elif isinstance(classifier, SVC | NuSVC):
        if classifier.kernel == "precomputed":
            raise InputError(
                f"{name}(kernel='precomputed') never saw the columns: pass the kernel as a function"
            )
        curved_poly = classifier.kernel == "poly" and classifier.degree > 1
        if curved_poly or classifier.kernel in ("rbf", "sigmoid"):
            raise _not_additive(f"{name}(kernel={classifier.kernel!r})")
        if len(classifier.classes_) > 2:
            raise InputError(
                f"{name} lets pairs of classes vote, which is not additive: "
                "wrap it in OneVsRestClassifier"
            )


def _negligible(errors: Values, margins: Values) -> bool:
    return bool(np.abs(errors).max() <= TOLERANCE * np.abs(margins).max())


def _swap_values(rows: Values) -> Values:
    """Rows 0 and 1, 2 and 3 and so on swap half of their values; the same half on every call."""
    count, columns = rows.shape[-2:]
    swap = np.random.default_rng(0).random((count // 2, columns)).repeat(2, axis=0) < 0.5
    return np.where(swap, rows[..., np.arange(count) ^ 1, :], rows)


def _check_additive(margins: Margins, rows: Values, expected: Values, name: str) -> None:
    """Two rows may swap any of their values without changing the sum of their margins."""
    change = margins(_swap_values(rows)) - expected
    if not _negligible(change[::2] + change[1::2], expected):
        raise _not_additive(name)


def _check_decisions(estimator: Any, rows: Any, margins: Values, name: str) -> None:
    clear = np.abs(margins).max(axis=1) > 0
    predicted = np.asarray(estimator.predict(rows))
    favoured = np.asarray(estimator.classes_)[winners(squeeze(margins))]
    if predicted.ndim != 1 or np.any((predicted != favoured) & clear):
        raise InputError(f"{name} doesn't predict the class that its decision_function favours")


def _bias_if_exact(terms: Terms, rows: Values, expected: Values) -> Values | None:
    """None unless the terms add up to the margins, and each follows its own column alone."""
    try:
        shares = terms(rows)
        strays = terms(_swap_values(rows)) - _swap_values(shares)
        rest = expected - shares.sum(axis=2).T
    except (ValueError, IndexError, AttributeError):  # it isn't built as _pipeline_terms assumes
        return None
    bias = rest.mean(axis=0)
    return bias if _negligible(rest - bias, expected) and _negligible(strays, expected) else None


def _pipeline_terms(steps: list[Any], rows: Any) -> Values:
    """Assumes that transformers keep the columns in order, or repeat them all, as samplers do."""
    count, columns = rows.shape
    for step in steps[:-1]:
        rows = step.transform(rows)
    features = np.asarray(rows.toarray() if issparse(rows) else rows, np.float64)
    terms = _classifier_terms(steps[-1], features)
    return terms.reshape(len(terms), count, -1, columns).sum(axis=2)


def _classifier_terms(classifier: Any, rows: Values) -> Values:
    if hasattr(classifier, "float_model"):
        return classifier.float_model().terms(rows)
    if isinstance(classifier, OneVsRestClassifier):
        return np.vstack([_pipeline_terms(_steps(one), rows) for one in classifier.estimators_])
    if isinstance(classifier, SVC | NuSVC) and callable(classifier.kernel):
        # With a kernel function scikit-learn leaves support_vectors_ empty.
        vectors = dense(classifier._BaseLibSVM__Xfit[classifier.support_])
        curves = [
            classifier.kernel(rows[:, [j]], vectors[:, [j]]) @ classifier.dual_coef_.T
            for j in track(range(rows.shape[1]), "reading curves")
        ]
        return np.transpose(curves, (2, 1, 0))
    return np.atleast_2d(dense(classifier.coef_))[:, None, :] * rows


def _probe(margins: Margins, reference: Values, rows: Values) -> Values:
    """Vary one column of a reference row at a time."""
    curves = []
    for column in track(range(rows.shape[1]), "probing curves"):
        probes = np.tile(reference, (len(rows), 1))
        probes[:, column] = rows[:, column]
        curves.append(margins(probes))
    return np.transpose(curves - margins(reference[None]), (2, 1, 0))


def _takes(margins: Margins, rows: Values) -> bool:
    try:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(margins(rows)).all())
    except ValueError:
        return False
