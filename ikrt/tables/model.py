"""The model that users hold: fixed-point tables, the float model behind them, and labels."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.atomic import StrPath, write_file
from ikrt.errors import InputError
from ikrt.runtime.classifier import Classifier
from ikrt.tables import blob, model_file
from ikrt.tables.fixed_model import FixedModel, Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model_inputs import (
    as_codes,
    as_crops,
    as_rows,
    block_slices,
    is_sparse,
    refuse_value,
    used_columns,
)
from ikrt.tables.rounding import round_half_away

INT32_MAX = 2**31 - 1


class Model:
    """A classifier or detector that gives the firmware's answers, bit for bit.

    X is (n, columns) raw rows (an array, a DataFrame or a sparse matrix) or, for an image model,
    (n, height, width) uint8 crops. One row or crop may come without the first axis, and its result
    then has none. A model never changes, so threads may share it.
    """

    def __init__(
        self,
        fixed: FixedModel,
        float_model: FloatModel | None = None,
        classes: ArrayLike | None = None,
        feature_names: Iterable[str] | None = None,
        provenance: Mapping[str, Any] | None = None,
    ) -> None:
        n_classes = max(len(fixed.bias), 2)
        self.fixed = fixed
        self.float_model = float_model
        self.classes: NDArray[Any] = np.arange(n_classes) if classes is None else np.array(classes)
        self.feature_names = None if feature_names is None else list(map(str, feature_names))
        self.provenance = dict(provenance or {})
        if self.classes.shape != (n_classes,):
            raise InputError(f"the tables have {n_classes} classes, not {self.classes.size}")
        if self.feature_names is not None and len(self.feature_names) != fixed.n_inputs:
            raise InputError(f"{len(self.feature_names)} names for {fixed.n_inputs} columns")

    def __repr__(self) -> str:
        return (
            f"<ikrt.Model: {len(self.classes)} classes, {len(self.fixed.columns)} features, "
            f"{self.layout}, {self.model_bytes} bytes>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_file_bytes, (self._file_bytes(),)

    @property
    def layout(self) -> Layout:
        return self.fixed.layout

    @property
    def model_bytes(self) -> int:
        """The size of the blob: tables, encoder, descriptor and header."""
        return len(self._blob)

    def encode(self, X: Any) -> NDArray[Any]:
        """(n, features) codes: uint8, or uint16 in the wide layout."""
        if self.fixed.descriptor is None:
            return self._run(self._runtime.encode, X)
        return self._over_inputs(X, self._codes_of_crops)

    def scores(self, codes: ArrayLike, out: NDArray[np.int32] | None = None) -> NDArray[np.int32]:
        """The firmware's int32 scores: (n,) for two classes, otherwise (n, classes)."""
        codes = as_codes(codes, np.uint16 if self.layout == "wide" else np.uint8, "codes")
        if codes.ndim == 1:
            return self._runtime.scores(codes[None], None)[0]
        return self._runtime.scores(codes, out)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Scores in SVM margin units. With two classes, the second is predicted above zero."""
        scores = self._scores_of(X)
        if self.fixed.threshold:
            scores = np.subtract(scores, self.fixed.threshold, dtype=np.float64)
        return scores / self.fixed.scale

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, of the type that the model was trained with."""
        return self._labels(self._scores_of(X), self.fixed.threshold)

    def out_of_range(self, X: Any) -> NDArray[np.bool_]:
        """For each row, whether a value was clamped where the estimator's curve keeps changing.

        These are the rows for which the firmware returns IKRT_CLAMPED.
        """
        low, high = np.where(
            self.fixed.open_ends, self.fixed.encoder.knots[:, [0, -1]], [-np.inf, np.inf]
        ).T

        def clamped(values: NDArray[Any]) -> NDArray[Any]:
            rounded = values.astype(np.float32)
            return ((rounded < low) | (rounded > high)).any(axis=1)

        return self._over_values(X, clamped)

    def float_decision_function(self, X: Any) -> NDArray[np.float64]:
        """`decision_function` as it was before rounding."""
        if self.float_model is None:
            raise InputError("a blob holds no float model: load the .ikrt file instead")
        n = len(self.fixed.columns)
        compact = replace(self.float_model, n_inputs=n, columns=np.arange(n, dtype=np.int32))
        margins = self._over_values(X, compact.decision_function)
        return margins - self.fixed.threshold / self.fixed.scale

    def float_predict(self, X: Any) -> NDArray[Any]:
        """`predict` as it was before rounding."""
        return self._labels(self.float_decision_function(X), 0)

    def with_threshold(self, margin: float) -> "Model":
        """A copy that predicts the second class above this margin. The tables stay as they are."""
        if len(self.classes) > 2:
            raise InputError(
                f"a threshold needs two classes, and this model has {len(self.classes)}"
            )
        if not math.isfinite(margin):
            raise InputError(f"the threshold must be finite, not {margin}")
        score = np.clip(float(margin) * self.fixed.scale, -INT32_MAX, INT32_MAX)
        fixed = replace(self.fixed, threshold=int(round_half_away(score)))
        return Model(fixed, self.float_model, self.classes, self.feature_names, self.provenance)

    def with_provenance(self, **entries: Any) -> "Model":
        """A copy whose provenance holds these entries too. They must suit JSON."""
        provenance = self.provenance | entries
        return Model(self.fixed, self.float_model, self.classes, self.feature_names, provenance)

    def to_bytes(self) -> bytes:
        """The board's blob. It holds neither labels nor the float model."""
        return self._blob

    def save(self, path: StrPath) -> None:
        """Write the model file. The same model always gives the same bytes."""
        write_file(path, self._file_bytes())

    @cached_property
    def _blob(self) -> bytes:
        return blob.to_bytes(self.fixed)

    @cached_property
    def _runtime(self) -> Classifier:
        return Classifier(self.fixed)

    def _file_bytes(self) -> bytes:
        return model_file.pack(
            model_file.Contents(
                self._blob, self.float_model, self.classes, self.feature_names, self.provenance
            )
        )

    def _labels(self, scores: NDArray[Any], threshold: int) -> NDArray[Any]:
        if len(self.fixed.bias) > 1:
            return self.classes.take(scores.argmax(axis=-1))
        return self.classes.take(scores > threshold)

    def _scores_of(self, X: Any) -> NDArray[np.int32]:
        if self.fixed.descriptor is None:
            return self._run(self._runtime.score_rows, X)
        return self._over_inputs(X, lambda crops: self.scores(self._codes_of_crops(crops)))

    def _codes_of_crops(self, crops: NDArray[np.uint8]) -> NDArray[Any]:
        assert self.fixed.descriptor is not None
        codes = self.fixed.descriptor.transform(crops)
        return codes.astype(np.uint16) << 8 if self.layout == "wide" else codes

    def _run(self, kernel: Callable[[NDArray[Any]], NDArray[Any] | None], X: Any) -> NDArray[Any]:
        return self._over_inputs(X, kernel, copies=False)

    def _over_values(
        self, X: Any, function: Callable[[NDArray[Any]], NDArray[Any]]
    ) -> NDArray[Any]:
        """Apply a function to the checked values that the features read."""

        def of_block(block: NDArray[Any]) -> NDArray[Any] | None:
            if self.fixed.descriptor is not None:
                return function(self.fixed.descriptor.transform(block))
            if self._runtime.encode(block) is None:
                return None
            return function(used_columns(block, self.fixed))

        return self._over_inputs(X, of_block)

    def _over_inputs(
        self, X: Any, function: Callable[[NDArray[Any]], NDArray[Any] | None], copies: bool = True
    ) -> NDArray[Any]:
        """Apply a function to dense blocks of X. It returns None if it meets an invalid value."""
        fixed, descriptor = self.fixed, self.fixed.descriptor
        if descriptor is None:
            inputs = as_rows(X, fixed, self.feature_names)
        else:
            inputs = as_crops(X, descriptor.width, descriptor.height)
        single = inputs.ndim == (1 if descriptor is None else 2)
        inputs = inputs[None] if single else inputs
        sparse = is_sparse(inputs)
        results = []
        blocks = block_slices(inputs.shape[0], len(fixed.columns))
        for block in blocks if copies or sparse else [slice(None)]:
            result = function(used_columns(inputs[block], fixed) if sparse else inputs[block])
            if result is None:
                refuse_value(inputs, fixed, self.feature_names)
            results.append(result)
        joined = results[0] if len(results) == 1 else np.concatenate(results)
        return joined[0] if single else joined


def load(path: StrPath) -> Model:
    """Open a model file, or a blob, which predicts class indices. Neither can run code."""
    with model_file.naming(path):
        return _from_file_bytes(model_file.read(path))


def _from_file_bytes(content: bytes) -> Model:
    contents = model_file.unpack(content)
    fixed = blob.from_bytes(contents.blob)
    model_file.check_agreement(contents, fixed)
    model = Model(fixed, *contents[1:])
    model._blob = contents.blob
    return model
