"""The model that users hold: fixed-point tables, the float model behind them, and labels."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ikrt.atomic import StrPath, write_file
from ikrt.errors import InputError
from ikrt.runtime.classifier import Classifier, InvalidValueError
from ikrt.tables import blob, model_file
from ikrt.tables.detector import Detector, as_frame
from ikrt.tables.fixed_model import FixedModel, Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model_inputs import (
    as_codes,
    as_crops,
    as_rows,
    block_slices,
    describe_invalid_value,
    is_sparse,
    used_columns,
)
from ikrt.tables.rounding import round_half_away

INT32 = np.dtype(np.int32)
RowFunction = Callable[[NDArray[Any]], NDArray[Any]]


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
        return self._apply(self._runtime.encode, X)

    def scores(self, codes: ArrayLike, out: NDArray[np.int32] | None = None) -> NDArray[np.int32]:
        """The firmware's int32 scores: (n,) for two classes, otherwise (n, classes).

        Given `out`, this allocates no array.
        """
        runtime = self._runtime
        if type(codes) is not np.ndarray or codes.dtype is not runtime.code_type:
            codes = as_codes(codes, runtime.code_type, "codes")
        shape = codes.shape
        if not 0 < len(shape) < 3 or shape[-1] != runtime.n_features:
            raise InputError(
                f"scores takes rows of {runtime.n_features} codes from encode, not shape {shape}"
            )
        shape = shape[:-1] + runtime.score_shape
        scores = np.empty(shape, INT32) if out is None else _checked_out(out, shape)
        if codes.ndim == 2:
            runtime.scores(codes, scores)
            return scores
        runtime.scores(codes[None], scores[None])
        return scores if out is not None else scores[()]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Scores in SVM margin units. With two classes, the second is predicted above zero."""
        return self._decide(X, self._margins, np.float64, self._runtime.score_shape)

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, of the type that the model was trained with."""
        return self._decide(X, self._labels, self.classes.dtype, ())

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

        return self._apply_to_values(clamped, X)

    def float_decision_function(self, X: Any) -> NDArray[np.float64]:
        """`decision_function` as it was before rounding."""
        margins = self._apply_to_values(self._compact_float_model.decision_function, X)
        return margins - self.fixed.threshold / self.fixed.scale

    def float_predict(self, X: Any) -> NDArray[Any]:
        """`predict` as it was before rounding."""
        margins = self.float_decision_function(X)
        return self.classes.take(margins.argmax(axis=-1) if len(self.classes) > 2 else margins > 0)

    @cached_property
    def detector(self) -> Detector:
        """The search behind `detect`, with the board's own settings and units."""
        return Detector(self.fixed, self._blob)

    @property
    def window_size(self) -> tuple[int, int]:
        """A detector's window, as width and height in pixels."""
        return self.detector.window_size

    @property
    def object_size(self) -> tuple[int, int]:
        """The width and height of the object in the middle of that window."""
        return self.detector.object_size

    def detect(
        self,
        frame: ArrayLike,
        min_height: int | None = None,
        max_height: int | None = None,
        threshold: float | None = None,
        roi: tuple[int, int, int, int] | None = None,
        scale_step: float | None = None,
    ) -> NDArray[np.float64]:
        """Find objects in a frame: rows of x, y, width, height and score, best first.

        Heights are the object's, in frame pixels, and roi is x, y, width and height. Scores and
        the threshold are in margin units, with 0 at the model's own operating point.
        """
        grey = as_frame(frame)
        search = self.detector.search(
            grey.shape, min_height, max_height, threshold, roi, scale_step
        )
        return self.detector.detect(grey, search)

    def float_detect(self, frame: ArrayLike, *args: Any, **kwargs: Any) -> NDArray[np.float64]:
        """`detect` as it was before rounding. It takes the same arguments."""
        grey = as_frame(frame)
        search = self.detector.search(grey.shape, *args, **kwargs)
        return self.detector.float_detect(grey, search, self._compact_float_model)

    def window_scores(self, frame: ArrayLike, scale_step: float = 1.2) -> NDArray[np.float64]:
        """Margins of all windows wholly inside the frame, best first; -inf if rejected early."""
        return self.detector.window_scores(as_frame(frame), scale_step)

    def with_threshold(self, margin: float) -> "Model":
        """A copy that predicts the second class above this margin. The tables stay as they are."""
        if len(self.classes) > 2:
            raise InputError(
                f"a threshold needs two classes, and this model has {len(self.classes)}"
            )
        if not math.isfinite(margin):
            raise InputError(f"the threshold must be finite, not {margin}")
        score = np.clip(float(margin) * self.fixed.scale, -blob.MAX_SCORE, blob.MAX_SCORE)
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
        fixed, encoder = self.fixed, self.fixed.encoder
        return Classifier(
            get_args(Layout).index(fixed.layout),
            fixed.tables,
            fixed.bias,
            fixed.n_inputs,
            fixed.columns,
            encoder.kinds,
            encoder.knots,
            encoder.scales,
            fixed.non_negative,
        )

    @cached_property
    def _compact_float_model(self) -> FloatModel:
        """The float model over just the columns that it reads."""
        if self.float_model is None:
            raise InputError("a blob holds no float model: load the .ikrt file instead")
        n = len(self.fixed.columns)
        return replace(self.float_model, n_inputs=n, columns=np.arange(n, dtype=np.int32))

    def _file_bytes(self) -> bytes:
        return model_file.pack(
            model_file.Contents(
                self._blob, self.float_model, self.classes, self.feature_names, self.provenance
            )
        )

    def _margins(self, scores: NDArray[np.int32], out: NDArray[np.float64]) -> None:
        np.subtract(scores, float(self.fixed.threshold), out=out)
        out /= self.fixed.scale

    def _labels(self, scores: NDArray[np.int32], out: NDArray[Any]) -> None:
        winners = scores > self.fixed.threshold if scores.ndim == 1 else scores.argmax(axis=1)
        self.classes.take(winners, out=out, mode="clip")  # the default mode would buffer out

    def _decide(
        self, X: Any, finish: Callable[..., None], dtype: DTypeLike, row_shape: tuple[int, ...]
    ) -> NDArray[Any]:
        def decide(rows: NDArray[Any]) -> NDArray[Any]:
            out = np.empty((len(rows), *row_shape), dtype)
            self._runtime.decide(rows, finish, out)
            return out

        return self._apply(decide, X)

    def _apply_to_values(self, function: RowFunction, X: Any) -> NDArray[Any]:
        """Apply a function to the values that the features read, in checked blocks."""

        def of_values(rows: NDArray[Any]) -> NDArray[Any]:
            results = []
            for block in block_slices(len(rows), len(self.fixed.columns)):
                self._runtime.encode(rows[block])
                results.append(function(used_columns(rows[block], self.fixed)))
            return np.concatenate(results)

        return self._apply(of_values, X)

    def _apply(self, function: RowFunction, X: Any) -> NDArray[Any]:
        """Apply a function to X as dense rows. A crop's row is its descriptor's codes."""
        fixed, descriptor = self.fixed, self.fixed.descriptor
        if descriptor is None:
            inputs = as_rows(X, fixed, self.feature_names)
        else:
            inputs = as_crops(X, descriptor.width, descriptor.height)
        single = inputs.ndim == (1 if descriptor is None else 2)
        inputs = inputs[None] if single else inputs
        try:
            if descriptor is None and not is_sparse(inputs):
                result = function(inputs)
            else:
                to_rows = (
                    partial(used_columns, fixed=fixed)
                    if descriptor is None
                    else descriptor.transform
                )
                blocks = block_slices(inputs.shape[0], len(fixed.columns))
                result = np.concatenate([function(to_rows(inputs[block])) for block in blocks])
        except InvalidValueError:
            raise InputError(describe_invalid_value(inputs, fixed, self.feature_names)) from None
        return result[0] if single else result


def _checked_out(out: Any, shape: tuple[int, ...]) -> NDArray[np.int32]:
    suits = isinstance(out, np.ndarray) and out.dtype == INT32 and out.shape == shape
    if not (suits and out.flags.behaved):
        raise InputError(f"out must be a writable, aligned int32 array of shape {shape}")
    return out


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
