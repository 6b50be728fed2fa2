"""Additive kernels: K(x, z) = sum_i k(x_i, z_i), each given by its one-dimensional k."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from ikrt.errors import InputError
from ikrt.tables.encoder import SEGMENTS

Values = NDArray[np.float64]
# k(x, z), elementwise on arrays that broadcast against each other
Kernel = Callable[[Values, Values], Values]

# What the columns' weights sum to when a kernel acts on u / 256, so that C means one thing.
TOTAL_WEIGHT = 10.0


def chi2(x: Values, z: Values) -> Values:
    """Additive chi-squared, 2xz / (x + z)."""
    return 2 * x * z / np.maximum(x + z, np.finfo(np.float64).tiny)


def hellinger(x: Values, z: Values) -> Values:
    return np.sqrt(x) * np.sqrt(z)


def jensen_shannon(x: Values, z: Values) -> Values:
    """x/2 log2((x + z) / x) + z/2 log2((x + z) / z)."""
    return (xlogy(x + z, x + z) - xlogy(x, x) - xlogy(z, z)) / (2 * np.log(2))


@dataclass(frozen=True)
class GeneralizedIntersection:
    """min(f(x), f(z)). ``transform`` is a non-negative function f, or the power in |x| ** power."""

    transform: float | Callable[[Values], Values]

    def warp(self, x: Values) -> Values:
        if not callable(self.transform):
            if not self.transform > 0:
                raise InputError(f"the kernel's power must be above 0, not {self.transform}")
            return np.abs(x) ** self.transform
        warped = np.asarray(self.transform(x), np.float64)
        if not np.all((warped >= 0) & np.isfinite(warped)):
            raise InputError("the kernel's function must give finite values of 0 or more")
        return warped

    def __call__(self, x: Values, z: Values) -> Values:
        return np.minimum(self.warp(x), self.warp(z))


KERNELS: dict[str, Kernel] = {
    "intersection": np.minimum,
    "chi2": chi2,
    "hellinger": hellinger,
    "jensen_shannon": jensen_shannon,
    "linear": np.multiply,
}


def kernel_function(kernel: str | Kernel) -> Kernel:
    if callable(kernel):
        return kernel
    if kernel not in KERNELS:
        raise InputError(
            f"kernel must be one of {', '.join(KERNELS)} or a function k(x, z), not {kernel!r}"
        )
    return KERNELS[kernel]


def needs_non_negative(kernel: str | Kernel) -> bool:
    return kernel_function(kernel) in (chi2, hellinger, jensen_shannon)


def knot_gram(kernel: str | Kernel, knots: Values | None = None) -> Values:
    """(..., 17, 17): the kernel between knots (..., 17), by default evenly spaced from 0 to 1."""
    if knots is None:
        knots = np.linspace(0, 1, SEGMENTS + 1)
    x, z = np.broadcast_arrays(knots[..., :, None], knots[..., None, :])
    function = kernel_function(kernel)
    gram = np.asarray(function(x, z), np.float64)
    if gram.shape != x.shape or not np.isfinite(gram).all():
        raise InputError("a kernel k(x, z) must give one finite value for each pair of elements")
    if function not in KERNELS.values():
        _check_definite(gram)
    return gram


def _check_definite(gram: Values) -> None:
    """With a free bias it is enough that the centred kernel is positive semi-definite."""
    rounding = 1e-6 * np.abs(gram).max()
    if np.abs(gram - gram.swapaxes(-1, -2)).max() > rounding:
        raise InputError("the kernel is not symmetric: k(x, z) differs from k(z, x)")
    centring = np.eye(gram.shape[-1]) - 1 / gram.shape[-1]
    if np.linalg.eigvalsh(centring @ gram @ centring).min() < -rounding:
        raise InputError("the kernel is not positive semi-definite, so the SVM has no optimum")
