"""From users' data to a validated fixed-point model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ikrt.datasets.images import Size
from ikrt.datasets.labels import listed
from ikrt.datasets.load import load
from ikrt.datasets.types import Crops, Frames, Table, Windows, is_labelled
from ikrt.errors import InputError
from ikrt.features.pool import MAX_SIDE, MIN_SIDE
from ikrt.tables.model import Model
from ikrt.workflow.budget import Budget
from ikrt.workflow.class_report import ClassReport
from ikrt.workflow.false_alarms import limit_false_alarms, quiet_class
from ikrt.workflow.fit import fit_classifier
from ikrt.workflow.validation import split

MAX_CLASSES = 1000
_LONGEST_DEFAULT_SIDE = 128
_SIDES = range(MIN_SIDE, MAX_SIDE + 1)
_INRIA_WINDOW = (64, 128)


# BLAS rounds differently on more threads, and selection turns that into other features.
@threadpool_limits.wrap(limits=1, user_api="blas")
def train(
    data: Any,
    window: Size | None = None,
    max_model_bytes: int | None = None,
    max_instructions: int | None = None,
    target: str = "cortex-m4",
    false_alarm_rate: float | None = None,
    label: str | None = None,
    group: Any = None,
    kernel: str = "intersection",
    curve: bool = False,
) -> Model:
    """Train a classifier or a detector. Its report is in `provenance`.

    data: paths as `ikrt train` takes them, a DataFrame, or (X, y) with rows or images in X.
    window: (width, height). With annotated frames or subfolders pos and neg, the window of a
        detector. With other crops, the size that they are scaled to.
    max_model_bytes, max_instructions, target: the budget, which feature selection then meets.
    false_alarm_rate: set the threshold so that this share of validation negatives is flagged or,
        for a detector, for this many false boxes a frame.
    label: a table's label column, or the annotated class that a detector should find.
    group: a column, or an array, of what must not straddle training and validation (the drive).
    curve: also measure accuracy against cost, into `provenance["cost_curve"]`.
    """
    if false_alarm_rate is not None and not 0 < false_alarm_rate < np.inf:
        raise InputError(f"the false-alarm rate must be above 0, not {false_alarm_rate}")
    if window is not None and (len(window) != 2 or not all(side in _SIDES for side in window)):
        raise InputError(
            f"the window must be (width, height), {MIN_SIDE} to {MAX_SIDE} pixels a side,"
            f" not {window!r}"
        )
    budget = Budget(max_model_bytes, max_instructions, target)
    dataset = load(data, label=label, group=group)
    if isinstance(dataset, Windows) and window is None and dataset.object_size is None:
        dataset = _same_size_crops(dataset)
    if isinstance(dataset, Table | Crops):
        return _train_classifier(dataset, window, budget, false_alarm_rate, kernel, curve)

    from ikrt.workflow.train_detector import train_detector

    if window is None and isinstance(dataset, Frames):
        raise InputError("annotated frames train a detector: give its size, as --window 64x128")
    if curve or kernel != "intersection":
        raise InputError("the cost curve and other kernels are for classifiers, not detectors")
    return train_detector(dataset, window or _INRIA_WINDOW, budget, false_alarm_rate, label)


def _train_classifier(
    samples: Table | Crops,
    window: Size | None,
    budget: Budget,
    false_alarm_rate: float | None,
    kernel: str,
    curve: bool,
) -> Model:
    classes, truth, counts = _classes(samples)
    if false_alarm_rate is not None and len(classes) > 2:
        raise InputError(f"a false-alarm rate needs two classes, and there are {len(classes)}")
    if false_alarm_rate is not None and false_alarm_rate >= 1:
        raise InputError(f"the false-alarm rate must lie between 0 and 1, not {false_alarm_rate}")
    validation = split(truth, samples.groups, samples.sources)
    held_out = validation.held_out
    data: dict[str, Any] = {"samples": len(samples)}
    if isinstance(samples, Table):
        if window is not None:
            raise InputError("a window is for images, and the data is a table")
        X, names = samples.X, samples.columns
        data |= {"label": samples.label, "left_out": list(samples.left_out)}
    else:
        X, names = samples.read(window or _default_size(samples)), None

    fit = fit_classifier(X, samples.y, held_out, budget, names, kernel=kernel, curve=curve)
    model = fit.model
    notes = {"cost_curve": model.provenance["cost_curve"]} if curve else {}
    if false_alarm_rate is not None:
        quiet = quiet_class(classes, counts)
        model, notes["false_alarms"] = limit_false_alarms(
            model, X[held_out & (truth == quiet)], quiet, false_alarm_rate
        )
    margins = [model.decision_function(X[held_out])]
    report = ClassReport.from_batches(classes, truth[held_out], margins).to_dict()
    # A threshold holds only for the model that it was set on. Otherwise no sample goes to waste.
    refitted = fit.refit() if false_alarm_rate is None else None
    report |= {"split": validation.method, "refit": refitted is not None}
    return (refitted or model).with_provenance(data=data, kernel=kernel, validation=report, **notes)


def _classes(samples: Table | Crops) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.intp]]:
    if not is_labelled(samples):
        raise InputError(
            "the data has no labels: images need a subfolder for each class, or annotations;"
            " tables need a label column, or X and y"
        )
    classes, truth, counts = np.unique(samples.y, return_inverse=True, return_counts=True)
    column = samples.label if isinstance(samples, Table) else None
    where = f"the label column {column!r}" if column else "the data"
    advice = ": if the labels are in another column, name it with --label" if column else ""
    if len(classes) < 2:
        raise InputError(f"{where} has one class only, {listed(classes)}, and two are needed")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{where} has {len(classes):,} classes, over {MAX_CLASSES:,}{advice}")
    if len(classes) > 2 and (np.median(counts) < 2 or _are_measurements(classes)):
        raise InputError(f"{where} holds values like {listed(classes, 3)}, not classes{advice}")
    return classes, truth, counts


def _are_measurements(classes: NDArray[Any]) -> bool:
    try:
        values = np.array([str(name).replace(",", ".") for name in classes], float)
    except ValueError:
        return False
    return len(values) > 10 and bool((values % 1).any())


def _default_size(crops: Crops) -> Size:
    """The commonest size. Photographs are scaled down to what a board could classify."""
    width, height = crops.size
    scale = min(_LONGEST_DEFAULT_SIDE / max(width, height), 1)
    return max(round(width * scale), MIN_SIDE), max(round(height * scale), MIN_SIDE)


def _same_size_crops(windows: Windows) -> Crops:
    positive = Windows(windows.positives, []).as_crops().size
    negative = Windows([], windows.negatives).as_crops().size
    if negative[0] * negative[1] >= 4 * positive[0] * positive[1]:
        raise InputError(
            "neg holds whole frames, which train a detector: give its size, as --window 64x128"
        )
    return windows.as_crops()
