"""What ikrt's estimators share: checking rows, labels and weights, and one against all."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ikrt.errors import InputError
from ikrt.tables.curves import check_numeric
from ikrt.tables.float_model import winners

MAX_CLASSES = 4096  # what a blob holds
MAX_SPARSE_VALUES = 1 << 32  # training makes a byte of every value, the zeros too


def check_positive(**parameters: Any) -> None:
    for name, value in parameters.items():
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise InputError(f"{name} must be a number above 0, not {value!r}")


def _check_labels(y: ArrayLike) -> None:
    try:
        check_classification_targets(y)
    except TypeError as error:
        raise InputError("labels must be all numbers or all text, none missing") from error


class MarginClassifier(ClassifierMixin, BaseEstimator):
    """Two classes share one margin; more have one each, against all the others."""

    class_weight: dict[Any, float] | str | None
    classes_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        indices = winners(self.decision_function(X))
        return self.classes_.take(indices)

    @property
    def _names(self) -> np.ndarray | None:
        return getattr(self, "feature_names_in_", None)

    def _training_set(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Any, NDArray[np.intp], NDArray[np.float64]]:
        """Rows (an array or CSR; values unchecked), class indices and weights. Sets classes_."""
        if issparse(X) and X.shape[0] * X.shape[-1] > MAX_SPARSE_VALUES:
            raise InputError(
                f"{X.shape[0]:,} x {X.shape[-1]:,} is too large: training takes a byte for every "
                f"value of a sparse matrix, zeros included, and at most {MAX_SPARSE_VALUES:,}"
            )
        check_numeric(X)
        try:
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
            _check_labels(y)
        except ValueError as error:
            raise InputError(str(error)) from error
        self.classes_ = np.unique(y)
        labels = self.classes_.searchsorted(y)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}: training needs two")
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_):,} classes; the limit is {MAX_CLASSES:,}")

        weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
        if weights.shape not in ((), labels.shape):
            raise InputError(f"sample_weight has shape {weights.shape} for {len(labels)} rows")
        weights = np.broadcast_to(weights, labels.shape)
        self._check_weights(labels, weights)
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            totals = np.bincount(labels, weights)
            return X, labels, weights * (totals.mean() / totals)[labels]
        if self.class_weight is not None:
            try:
                by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            except ValueError as error:
                raise InputError(str(error)) from error
            weights = weights * by_class[labels]
            self._check_weights(labels, weights)
        return X, labels, weights

    def _check_weights(self, labels: NDArray[np.intp], weights: NDArray[np.float64]) -> None:
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise InputError("weights must be finite and not negative")
        totals = np.bincount(labels, weights)
        if not totals.all():
            raise InputError(f"every weight of class {self.classes_[totals.argmin()]} is zero")

    def _one_against_all(self, labels: NDArray[np.intp]) -> list[NDArray[np.int8]]:
        """Each output's signs."""
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        return [np.where(labels == positive, 1, -1).astype(np.int8) for positive in positives]

    def _rows(self, X: Any) -> Any:
        """Rows to score, with the fitted columns. Whoever reads the values checks them."""
        fitted = vars(self)
        if (
            type(X) is np.ndarray  # scikit-learn's checks take longer than scoring a row
            and X.shape[1:] == (fitted.get("n_features_in_"),)
            and X.dtype.kind in "fiub"
            and "feature_names_in_" not in fitted
            and "n_iter_" in fitted
        ):
            return X
        check_is_fitted(self)
        check_numeric(X)
        try:
            return validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from error
