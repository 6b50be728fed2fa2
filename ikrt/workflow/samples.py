"""Users' data as a given classifier takes it: its columns, its crop size and its classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.columns import Schema
from ikrt.datasets.labels import class_indices
from ikrt.datasets.load import load
from ikrt.datasets.types import Crops, Frames, Table, Windows, is_labelled
from ikrt.errors import InputError
from ikrt.tables.model import Model

_VALUES_PER_BATCH = 1 << 21


def load_samples(model: Model, data: Any, label: str | None = None) -> Table | Crops:
    """Rows in the model's column order, or crops. They may be unlabelled."""
    names = tuple(model.feature_names) if model.feature_names else None
    trained_label = model.provenance.get("data", {}).get("label")
    samples = load(data, label=label, schema=Schema(model.fixed.n_inputs, names, trained_label))
    if isinstance(samples, Windows) and not samples.test_positives:
        samples = samples.as_crops()
    if isinstance(samples, Frames | Windows):
        raise InputError("whole frames need a detector, which `ikrt train --window WxH` makes")
    if isinstance(samples, Table) != (model.fixed.descriptor is None):
        takes, given = ("images", "a table") if isinstance(samples, Table) else ("rows", "images")
        raise InputError(f"this model takes {takes}, and the data is {given}")
    return samples


def true_classes(model: Model, samples: Table | Crops) -> NDArray[np.intp] | None:
    """Each sample's index among the model's classes, or None without labels."""
    if not is_labelled(samples):
        return None
    if model.float_model is None:
        # A blob has no labels. Its classes are those of the training data, in sorted order.
        present, index = np.unique(samples.y, return_inverse=True)
        if len(present) == len(model.classes):
            return index
    return class_indices(samples.y, model.classes)


def crop_size(model: Model) -> tuple[int, int]:
    """An image model's (width, height)."""
    assert model.fixed.descriptor is not None
    return model.fixed.descriptor.width, model.fixed.descriptor.height


def row_batches(table: Table) -> list[NDArray[Any]]:
    """Views of a table's rows, of a few megabytes each."""
    step = _VALUES_PER_BATCH // table.X.shape[1] + 1
    return [table.X[start : start + step] for start in range(0, len(table), step)]
