"""Turns a fitted estimator into the smallest fixed-point model that keeps its results."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ikrt.errors import InputError
from ikrt.features.descriptor import Descriptor
from ikrt.features.scanner import Scanner
from ikrt.tables.encoder import SEGMENTS
from ikrt.tables.fixed_model import Layout
from ikrt.tables.float_model import FloatModel, winners
from ikrt.tables.model import Model
from ikrt.tables.model_inputs import as_rows, used_columns
from ikrt.tables.rounding import CodeCounts, blank_model, round_model

# The tables are fitted to about this many values, and to at least this many rows.
SAMPLE_VALUES = 1 << 19
SAMPLE_ROWS = 1024


@dataclass(frozen=True)
class Loss:
    """How far a fixed-point model is from the float one, on the rows given."""

    score_error: float  # root mean square, over the spread of the float scores
    flip_rate: float  # the share of decisions that change
    class_flip_rate: float  # the same, within the class that loses the largest share

    def within(self, tolerance: "Loss") -> bool:
        return all(getattr(self, name) <= limit for name, limit in asdict(tolerance).items())


# Training rows have wider margins than new ones, so few flips there prove little, and the score
# error has a limit too.
TABLE_TOLERANCE = Loss(score_error=0.02, flip_rate=0.003, class_flip_rate=0.02)
IMAGE_TOLERANCE = Loss(score_error=0.07, flip_rate=0.005, class_flip_rate=0.02)
# Narrow data tends to be judged on few rows, where every flip shows, and its tables cost little
# to double. So up to this size they must lose next to nothing.
SMALL_TABLE_BYTES = 2048
SMALL_TABLE_TOLERANCE = Loss(score_error=0.002, flip_rate=0.001, class_flip_rate=0.005)


def quantize(estimator: Any, X: Any, layout: Layout | None = None) -> Model:
    """Round a fitted additive classifier to integer tables.

    X holds raw rows like those that the model will meet, such as the training rows. Without a
    layout, the result has the smallest one whose loss on X is within tolerance. The loss is
    measured against the estimator's own scores and kept in ``provenance["quantization"]``.
    """
    _check_layout(layout)
    if isinstance(estimator, Model):
        raise InputError("this model is quantized already: pass the estimator that it came from")
    if len(getattr(X, "shape", ())) > 2:
        raise InputError(
            "quantize takes rows, not images: pass the classifier and the descriptor's rows, or "
            "use ikrt.train, whose descriptor runs on the board"
        )
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and hasattr(X, "columns"):
        if missing := [name for name in names if name not in X.columns]:
            raise InputError(f"the input has no column named {missing[0]!r}")
        X = X[list(names)]
    if hasattr(estimator, "float_model"):
        float_model = estimator.float_model()
    else:
        from ikrt.tables.foreign import float_model_of

        float_model = float_model_of(estimator, X)
    return quantize_float(
        float_model,
        X,
        layout=layout,
        classes=estimator.classes_,
        feature_names=names,
        reference=estimator.decision_function(X),
    )


def quantize_float(
    float_model: FloatModel,
    X: Any,
    *,
    layout: Layout | None = None,
    classes: ArrayLike | None = None,
    feature_names: Iterable[str] | None = None,
    reference: ArrayLike | None = None,
    descriptor: Descriptor | None = None,
    scanner: Scanner | None = None,
) -> Model:
    """Round a float model. `reference` holds the scores on X to keep, by default its own.

    With a descriptor the result is an image model, and X holds the descriptor's codes.
    """
    _check_layout(layout)
    if not (np.isfinite(float_model.curves).all() and np.isfinite(float_model.bias).all()):
        raise InputError("the model's weights hold NaN or infinity")
    names = None if feature_names is None else list(map(str, feature_names))
    blank = blank_model(float_model)
    rows = as_rows(X, blank, names)
    if rows.ndim != 2 or not rows.shape[0]:
        raise InputError(f"quantize needs rows to measure its loss on, not shape {rows.shape}")
    if reference is None:
        reference = Model(blank, float_model, None, names).float_decision_function(X)
    reference = np.asarray(reference, np.float64)
    sample = used_columns(rows[_sample(winners(reference), len(blank.columns))], blank)
    data = CodeCounts.of(float_model, sample)

    tolerance = TABLE_TOLERANCE if descriptor is None else IMAGE_TOLERANCE
    tried = []
    for candidate, segments in _candidates(layout, float_model.curves.shape[2] - 1):
        fixed = round_model(float_model, candidate, data, segments)
        loss = measure_loss(Model(fixed, None, None, names).decision_function(X), reference)
        tried.append({"layout": candidate, "segments": segments, **asdict(loss)})
        small = descriptor is None and fixed.tables.nbytes <= SMALL_TABLE_BYTES
        if loss.within(SMALL_TABLE_TOLERANCE if small else tolerance):
            break
    if layout is None and not loss.within(tolerance):
        warnings.warn(f"even the widest tables lose more than usual: {loss}", stacklevel=3)
    report = {
        **tried[-1],
        "rows": rows.shape[0],
        "within_tolerance": loss.within(tolerance),
        "accumulator_bound": int(fixed.accumulator_bound()),
        "rejected": tried[:-1],
    }
    fixed = replace(fixed, descriptor=descriptor, scanner=scanner)
    return Model(fixed, float_model, classes, names, {"quantization": report})


def measure_loss(margins: NDArray[np.float64], reference: NDArray[np.float64]) -> Loss:
    """Compare scores, (n,) or (n, classes), with those that they should equal."""
    wanted = winners(reference)
    flipped = winners(margins) != wanted
    by_class = np.bincount(wanted, flipped) / np.maximum(np.bincount(wanted), 1)
    error = np.sqrt(np.mean(np.square(margins - reference)))
    # Scores that are all the same have no spread to speak of, but for rounding.
    spread = max(np.sqrt(reference.var(axis=0).mean()), 1e-5 * np.abs(reference).mean())
    return Loss(float(error / (spread or 1)), float(flipped.mean()), float(by_class.max()))


def _check_layout(layout: Layout | None) -> None:
    if layout is not None and layout not in get_args(Layout):
        raise InputError(f"layout must be const16, linear16 or wide, not {layout!r}")


def _candidates(layout: Layout | None, segments: int) -> Iterator[tuple[Layout, int]]:
    """Layouts with their numbers of segments, smallest first."""
    if layout is not None:
        yield layout, segments if layout == "wide" else SEGMENTS
        return
    yield "const16", SEGMENTS
    yield "linear16", SEGMENTS
    for bits in range(SEGMENTS.bit_length() - 1, segments.bit_length()):
        yield "wide", 1 << bits


def _sample(decisions: NDArray[np.intp], features: int) -> NDArray[np.intp]:
    """Evenly spaced rows, as many from a rare class as from a common one where it has them."""
    present = np.unique(decisions)
    each = max(SAMPLE_VALUES // max(features, 1), SAMPLE_ROWS) // len(present) + 1
    members = (np.flatnonzero(decisions == label) for label in present)
    return np.sort(np.concatenate([rows[:: -(-len(rows) // each)] for rows in members]))
