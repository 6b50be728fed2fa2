"""Edges in eight orientations, thinned and summed over a grid of cells.

The filters are Perona and Malik's odd, elongated ones: across the edge, the Hilbert transform of a
Gaussian's second derivative (sigma = 1), and along it a Gaussian three times as wide.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import dawsn

from ikrt.errors import InputError
from ikrt.runtime.cpu import fastest

if TYPE_CHECKING:
    from ikrt.features import _edge_energy
else:
    _edge_energy = fastest("ikrt.features._edge_energy")

ORIENTATIONS = 8
ELONGATION = 3
SUPPORT = 3  # in standard deviations
REACH = SUPPORT * ELONGATION


def oriented_filter(orientation: int) -> NDArray[np.float64]:
    """A square filter with an L1 norm of 1. Orientation 0 finds vertical edges, 4 horizontal."""
    angle = np.pi * orientation / ORIENTATIONS
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    # Rounding puts a tap that lies on the edge, or on the rim, exactly there in every orientation.
    across = np.round(x * np.cos(angle) + y * np.sin(angle), 12)
    along = np.round(y * np.cos(angle) - x * np.sin(angle), 12) / ELONGATION
    # The Hilbert transform of exp(-u^2) is Dawson's function, up to a factor.
    u = across / np.sqrt(2)
    taps = ((2 * u**2 - 1) * dawsn(u) - u) * np.exp(-(along**2) / 2)
    taps[across**2 + along**2 > SUPPORT**2] = 0
    return taps / np.abs(taps).sum()


class _Orientation(NamedTuple):
    """Half of a filter's taps, and the two pixels between which its normal passes, as (y, x)."""

    places: NDArray[np.intp]
    weights: NDArray[np.float32]
    straight: NDArray[np.intp]
    diagonal: NDArray[np.intp]
    blend: float


@cache
def _orientation(index: int) -> _Orientation:
    taps = oriented_filter(index)
    angle = np.pi * index / ORIENTATIONS
    normal = np.round([np.sin(angle), np.cos(angle)], 12)
    diagonal = np.sign(normal).astype(np.intp)
    to_four = (0, -len(taps[taps > 0]) % 4)
    return _Orientation(
        np.pad(np.argwhere(taps > 0) - REACH, [to_four, (0, 0)]),
        np.pad(taps[taps > 0], to_four).astype(np.float32),
        diagonal * (np.arange(2) == np.abs(normal).argmax()),
        diagonal,
        np.abs(normal).min() / np.abs(normal).max(),
    )


def pool_edges(
    images: NDArray[np.float32],
    row_edges: NDArray[np.intp],
    column_edges: NDArray[np.intp],
    threshold: float = 0,
) -> NDArray[np.float32]:
    """The (n, rows, columns, 8) edge energy of (n, h, w) images, in cells between the given edges.

    Each orientation keeps only its peaks across the edge. With a threshold, peaks above it are
    counted instead of summed. The images are mirrored at their borders.
    """
    border = REACH + 1
    padded = np.pad(images, [(0, 0), (border, border), (border, border)], "symmetric")
    pixels = np.ascontiguousarray(padded)
    steps = np.array([pixels.shape[2], 1])
    shape = (len(images), len(row_edges) - 1, len(column_edges) - 1, ORIENTATIONS)
    cells = np.empty(shape, np.float32)
    for index in range(ORIENTATIONS):
        places, weights, straight, diagonal, blend = _orientation(index)
        _edge_energy.pool_orientation(
            pixels,
            border,
            places @ steps,
            weights,
            straight @ steps,
            diagonal @ steps,
            blend,
            threshold,
            row_edges,
            column_edges,
            cells[..., index],
        )
    return cells


def as_image(image: ArrayLike, name: str) -> NDArray[np.float32]:
    """Check that an array is one grey image with finite pixels."""
    pixels = np.asarray(image)
    if pixels.ndim != 2 or pixels.dtype.kind not in "buif" or not pixels.size:
        raise InputError(
            f"{name} must be grey, of shape (height, width), not {pixels.dtype} of {pixels.shape}"
        )
    pixels = pixels.astype(np.float32)
    if not np.isfinite(pixels).all():
        raise InputError(f"{name} holds NaN or infinity")
    return pixels
