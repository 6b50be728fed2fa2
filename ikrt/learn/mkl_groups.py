"""Turns `MKLClassifier`'s groups and kernels into one list of kernels on columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.learn.kernels import KERNELS, Kernel
from ikrt.learn.mkl_kernels import Gaussian, Joint, Polynomial

Columns = NDArray[np.intp]

_JOINT: dict[str, Joint] = {"gaussian": Gaussian(), "rbf": Gaussian(), "polynomial": Polynomial()}


def column_groups(groups: Any, width: int, names: np.ndarray | None) -> dict[Any, Columns]:
    """Each group's columns by its label, in the order of the weights."""
    if groups is None:
        return dict(enumerate(np.arange(width)[:, None]))
    if isinstance(groups, Mapping):
        if not groups:
            raise InputError("groups is empty")
        places = {} if names is None else {name: place for place, name in enumerate(names)}
        return {label: _columns(label, group, width, places) for label, group in groups.items()}
    if names is not None and hasattr(groups, "loc") and set(groups.index) == set(names):
        groups = groups.loc[names]  # a Series of labels by column name
    try:
        shape = np.shape(groups)
    except ValueError:
        shape = None
    if shape != (width,):
        raise InputError(
            f"groups must hold one label for each of the {width} columns, or be a dict from labels"
            " to lists of columns"
        )
    try:
        labels, of_column = np.unique(groups, return_inverse=True)
    except TypeError:
        raise InputError("the labels in groups must be all numbers or all text") from None
    members = np.split(np.argsort(of_column, kind="stable"), np.cumsum(np.bincount(of_column))[:-1])
    return dict(zip(labels.tolist(), members, strict=True))


def kernels_of_groups(kernels: Any, labels: Sequence[Any]) -> list[tuple[Any, Kernel | Joint]]:
    """A group's label and a kernel for each weight: group by group, then in the order given."""
    if not isinstance(kernels, Mapping):
        shared = _kernel_list(kernels)
        return [(label, kernel) for label in labels for kernel in shared]
    if odd := set(kernels).symmetric_difference(labels):
        label = min(odd, key=repr)
        problem = "is no group" if label in kernels else "has no kernel"
        raise InputError(f"kernels must have the same labels as groups, but {label!r} {problem}")
    return [(label, kernel) for label in labels for kernel in _kernel_list(kernels[label])]


def _columns(label: Any, group: Any, width: int, places: Mapping[str, int]) -> Columns:
    columns = [places.get(column, column) for column in np.ravel(np.array(group, object))]
    if not columns:
        raise InputError(f"group {label!r} has no columns")
    for column in columns:
        if isinstance(column, bool) or not (
            isinstance(column, int | np.integer) and 0 <= column < width
        ):
            raise InputError(f"group {label!r}: {column!r} is not one of the {width} columns")
    return np.unique(columns).astype(np.intp)


def _kernel_list(kernels: Any) -> list[Kernel | Joint]:
    given = kernels if isinstance(kernels, list | tuple) else [kernels]
    if not given:
        raise InputError("a list of kernels must not be empty")
    named: dict[str, Any] = {**KERNELS, **_JOINT}
    found: list[Any] = [named.get(k, k) if isinstance(k, str) else k for k in given]
    for kernel in found:
        if isinstance(kernel, type) or not (callable(kernel) or isinstance(kernel, Joint)):
            raise InputError(
                f"a kernel must be one of {', '.join(named)}, a Gaussian(), a Polynomial() or a"
                f" function k(x, z), not {kernel!r}"
            )
    return found
