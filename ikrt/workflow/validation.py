"""Choosing the samples to validate on, so that they aren't near-copies of training samples.

Logged rows and tracked crops resemble their neighbours, so nothing is split at random.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError

_SHARE = 0.2
_LARGEST_SHARE = 0.6  # of any class, however few the groups
_BLOCKS = 15


@dataclass(frozen=True)
class Split:
    """The validation samples, and how they were chosen."""

    held_out: NDArray[np.bool_]
    method: str


def split(
    y: NDArray[Any], groups: NDArray[Any] | None = None, sources: NDArray[np.intp] | None = None
) -> Split:
    """Hold out about a fifth of each class: whole groups, else whole sources, else blocks."""
    labels = np.unique(y, return_inverse=True)[1]
    if groups is not None:
        index = np.unique(groups, return_inverse=True)[1]
        shuffled = np.random.default_rng(0).permutation(index.max() + 1)[index]
        held_out = _whole_groups(labels, shuffled, largest_share=1)
        if not held_out.any():
            raise InputError("no group can be held out without taking all samples of some class")
        return Split(held_out, "whole groups")
    if sources is not None:
        held_out = _whole_groups(labels, sources.max() - sources, _LARGEST_SHARE)
        if len(np.unique(labels[held_out])) == labels.max() + 1:
            return Split(held_out, "whole sources")
    held_out = _blocks(labels)
    if not held_out.any():
        raise InputError("every sample has a class of its own: is that the right label column?")
    return Split(held_out, "contiguous blocks")


def _whole_groups(
    labels: NDArray[np.intp], groups: NDArray[np.intp], largest_share: float
) -> NDArray[np.bool_]:
    """For each class, rarest first, take groups in order until it has its share."""
    totals = np.bincount(labels)
    room = np.minimum(totals * largest_share, totals - 1)
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 2))
    taken = np.zeros(groups.max() + 1, bool)
    held = np.zeros_like(totals)
    for label in np.argsort(totals, kind="stable"):
        for group in np.unique(groups[labels == label]):
            if held[label] >= _SHARE * totals[label]:
                break
            members = labels[order[starts[group] : starts[group + 1]]]
            more = held + np.bincount(members, minlength=len(totals))
            if not taken[group] and (more <= room).all():
                taken[group], held = True, more
    return taken[groups]


def _blocks(labels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Three of each class's fifteen blocks, spread out in case the samples drift or are sorted."""
    held_out = np.zeros(len(labels), bool)
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        if len(members) >= _BLOCKS:
            block = np.arange(len(members)) * _BLOCKS // len(members)
            held_out[members[block % 5 == 2]] = True
        elif len(members) > 1:
            held_out[members[-max(len(members) // 5, 1) :]] = True
    return held_out
