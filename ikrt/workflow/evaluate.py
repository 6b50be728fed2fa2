"""Measuring a model on labelled data."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import StrPath
from ikrt.datasets.images import Pixels
from ikrt.datasets.load import load
from ikrt.datasets.types import Crops, Frames, Table, Windows, read_crops
from ikrt.errors import InputError
from ikrt.parallel import imap
from ikrt.tables.model import Model
from ikrt.workflow.class_report import ClassReport
from ikrt.workflow.samples import crop_size, load_samples, row_batches, true_classes

_ROC_FILE = "roc.png"
_ERRORS_FILE = "errors.png"
_ERRORS_SHOWN = 12


def evaluate(
    model: Model,
    data: Any,
    label: str | None = None,
    *,
    min_height: int | None = None,
    plots: StrPath | None = None,
) -> Any:
    """A report, with `to_dict()` and `summary()`, of the fixed-point model on `data`.

    `data` is anything that `train` takes. `label` names a table's label column or, for a detector,
    the annotated class to find. `min_height` is the shortest annotated object that counts. `plots`
    is a folder for curves and the worst errors. Images are read as they are needed.
    """
    if model.fixed.scanner is not None:
        from ikrt.workflow.evaluate_detector import evaluate_detector

        dataset = load(data)
        if not isinstance(dataset, Frames | Windows):
            raise InputError("a detector needs annotated frames, or subfolders pos and neg")
        return evaluate_detector(model, dataset, label=label, min_height=min_height, plots=plots)

    if min_height is not None:
        raise InputError("a minimum height is for detectors, and this model is a classifier")
    samples = load_samples(model, data, label)
    truth = true_classes(model, samples)
    if truth is None:
        raise InputError(
            "the images have no labels: give the folder that has a subfolder for each class"
            if isinstance(samples, Crops)
            else "can't tell which column holds the labels: name it with --label"
        )
    if isinstance(samples, Crops):
        margins = imap(partial(_margins_of_crops, model), samples.parts(), "evaluating")
    else:  # the runtime spreads rows over the cores by itself
        margins = map(model.decision_function, row_batches(samples))
    report = ClassReport.from_batches(model.classes, truth, margins)
    if plots is not None:
        _plot(report, samples, Path(plots))
    return report


def plot_files(model: Model) -> Sequence[str]:
    """The names that `evaluate` may write in its folder of plots."""
    if model.fixed.scanner is None:
        return (_ROC_FILE, _ERRORS_FILE)
    from ikrt.workflow.evaluate_detector import PLOT_FILES

    return PLOT_FILES


def _margins_of_crops(model: Model, images: Sequence[str] | Pixels) -> NDArray[np.float64]:
    return model.decision_function(read_crops(images, crop_size(model)))


def _plot(report: ClassReport, samples: Table | Crops, folder: Path) -> None:
    from ikrt.metrics.plots import plot_errors, plot_roc, save_figure

    if report.roc is None or report.margins is None:
        raise InputError("plots need a model of two classes, and samples of both")
    save_figure(plot_roc({report.classes[1]: report.roc}), folder / _ROC_FILE)
    if isinstance(samples, Crops):
        worst_first = np.argsort(-np.abs(report.margins), kind="stable")
        errors = worst_first[(report.truth != report.predicted)[worst_first]]
        sheet = {
            f"missed {name}": [
                (read_crops(samples.images[k : k + 1], samples.size)[0], f"{report.margins[k]:.2f}")
                for k in errors[report.truth[errors] == index][:_ERRORS_SHOWN]
            ]
            for index, name in enumerate(report.classes)
        }
        save_figure(plot_errors(sheet), folder / _ERRORS_FILE)
