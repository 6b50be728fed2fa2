"""Multiple kernel learning: the weights on the simplex under which an SVM's objective is least.

With q_k(alpha) = alpha' Y K_k Y alpha, the problem of Suard et al. (their equations 3 to 5) is

    min over weights   max over alpha   sum(alpha) - sum_k weights_k q_k(alpha) / 2

Any trained SVM bounds the optimum from above by its primal objective, and any feasible alpha bounds
it from below by sum(alpha) - max_k q_k / 2. Rounds of SVM training and of `update_weights` go on
until the bounds meet. Several outputs share one set of weights, and their objectives add up.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ikrt.learn.kernels import Values
from ikrt.progress import track

_TINY = np.finfo(np.float64).tiny
_SHIFT_FACTORS = np.geomspace(1 / 16, 16, 25)  # the changes of the shift that a round tries
_SHIFT_RANGE = (1e-9, 1e3)
_REMEMBERED_ROUNDS = 9
_PATIENCE = 10  # rounds in which the gap should halve
_SVM_GAP = 0.03  # of the weights' own gap
_RELAXED_GAP = 0.01
_RELAXING_ROUNDS = 50


class KernelSet(Protocol):
    """Kernels of unit variance over the training rows."""

    varies: NDArray[np.bool_]  # (kernels,) false where a kernel is constant

    def train(
        self, weights: Values, signs: Values, costs: Values, alpha: Values, tol: float
    ) -> tuple[Values, Values]:
        """Improve the SVMs of the weighted kernel for a bounded time, or to within tol of a margin.

        signs and alpha are (outputs, rows); alpha changes in place and ends feasible. Returns the
        margins without a bias (outputs, rows) and q (kernels,), summed over the outputs.
        """


@dataclass(frozen=True)
class MKLSolution:
    weights: Values  # (kernels,)
    coefficients: Values  # (outputs, rows) alpha * y
    bias: Values  # (outputs,)
    objective: float  # the primal objective under these weights
    gap: float  # the optimum is at least (1 - gap) * objective
    rounds: int


def update_weights(weights: Values, squared_norms: Values, shift: float) -> Values:
    """The next weights, given each kernel's q (without its weight) under the present ones.

    If kernels don't overlap, sqrt(q_k) falls like 1 / (weights_k + shift), where the shift is the
    weight that a kernel needs to fit half of what the others leave. This returns the weights that
    would then level q, as at the optimum: max(0, (weights + shift) sqrt(q) / level - shift).
    A shift of 0 is the classic update, which always descends but never reaches or leaves zero.
    A positive one drops kernels exactly and takes them back; 4 / len(weights) is a fair start.
    """
    wanted = (weights + shift) * np.sqrt(squared_norms)
    if not wanted.any():
        return weights
    falling = np.sort(wanted)[::-1]
    level = np.max(np.cumsum(falling) / (1 + shift * np.arange(1, len(falling) + 1)))
    updated = np.maximum(wanted / level - shift, 0)
    return updated / updated.sum()


def solve_mkl(
    kernels: KernelSet, signs: Values, costs: Values, tol: float, max_rounds: int
) -> MKLSolution:
    """The best model met until the relative duality gap is at most tol. costs are each row's C."""
    start = kernels.varies if kernels.varies.any() else ~kernels.varies
    weights = even = start / start.sum()
    shift, precision = 4 / len(weights), 0.3
    alpha = np.zeros(signs.shape)
    upper, lower, earlier_gap = np.inf, 0.0, np.inf
    history: deque[tuple[Values, Values]] = deque(maxlen=_REMEMBERED_ROUNDS)
    for rounds in track(range(1, max_rounds + 1), "weighing kernels"):
        margins, norms = kernels.train(weights, signs, costs, alpha, precision)
        norms = np.maximum(norms, 0)
        bias, hinge = _least_hinge(margins, signs, costs)
        penalty = weights @ norms / 2
        primal, dual = penalty + hinge, alpha.sum() - penalty
        if rounds == 1 or primal < upper:
            upper, best_bias, best = primal, bias, (weights, norms, alpha.copy())
        lower = max(lower, _lower_bound(alpha.sum(), norms.max()))
        if rounds % _PATIENCE == 0:
            if upper - lower > earlier_gap / 2:
                # With tied rows many alphas suit the kept kernels, and only some of them prove that
                # the dropped ones are useless. A trace of every kernel picks such a one.
                trace = min(tol * upper / max(best[0] @ best[1], _TINY), 0.1)
                mixed = (1 - trace) * best[0] + trace * even
                traced = kernels.train(mixed, signs, costs, alpha, trace / len(even) / 100)[1]
                lower = max(lower, _lower_bound(alpha.sum(), traced.max()))
            earlier_gap = upper - lower
        if upper - lower <= tol * upper:
            break

        # The SVM need only be somewhat closer to its optimum than the weights are to theirs.
        goal = _SVM_GAP * max(min(norms.max() / 2 - penalty, upper - lower), tol * upper)
        precision = max(precision * max(goal / max(primal - dual, goal), 0.25), 1e-7)
        if dual > upper:  # these weights are certainly worse than the best: go back, step shorter
            weights, norms, alpha[:] = best
            shift = max(shift / 4, _SHIFT_RANGE[0])
            history.clear()
        elif history:
            shift *= (_secant_shift(shift, *history[-1], weights, norms) / shift) ** 0.4
        history.append((weights, norms))
        weights = _extrapolate(history, shift)
    gap = max(float(1 - lower / upper), 0)
    return MKLSolution(best[0], best[2] * signs, best_bias, float(upper), gap, rounds)


def relax(kernels: KernelSet, solution: MKLSolution, signs: Values, costs: Values) -> MKLSolution:
    """The solution with its SVMs trained again at higher costs, and its weights as they were.

    As in the relaxed lasso: the C that keeps noise out also flattens the curves that are kept.
    """
    weights, alpha, least = solution.weights, np.abs(solution.coefficients), np.inf
    for _ in track(range(_RELAXING_ROUNDS), "training"):
        margins, norms = kernels.train(weights, signs, costs, alpha, _RELAXED_GAP)
        bias, hinge = _least_hinge(margins, signs, costs)
        penalty = float(weights @ norms) / 2
        if penalty + hinge < least:
            least = penalty + hinge
            solution = replace(solution, coefficients=alpha * signs, bias=bias)
        if alpha.sum() - penalty >= (1 - _RELAXED_GAP) * least:
            break
    return solution


def _extrapolate(history: Sequence[tuple[Values, Values]], shift: float) -> Values:
    """Anderson's acceleration: the mix of recent updates whose steps come nearest to cancelling."""
    weights, norms = history[-1]
    updates = np.array([update_weights(*past, shift) for past in history])
    steps = (updates - [past for past, _ in history]) / np.sqrt(weights + shift)
    changes = steps[:-1] - steps[-1]
    products = changes @ changes.T * (1 + 1e-3 * np.eye(len(changes)))
    mix = np.linalg.lstsq(products, -changes @ steps[-1])[0]
    plain = updates[-1]
    mixed = np.maximum(plain + mix @ (updates[:-1] - plain), 0) * (plain > 0)
    descends = mixed @ norms > mixed.sum() * (weights @ norms)
    return mixed / mixed.sum() if descends else plain


def _lower_bound(alpha_sum: float, largest_norm: float) -> float:
    """The dual objective at the best multiple, up to 1, of a feasible alpha."""
    scale = min(1, alpha_sum / max(largest_norm, alpha_sum, _TINY))
    return scale * alpha_sum - scale**2 * largest_norm / 2


def _least_hinge(margins: Values, signs: Values, costs: Values) -> tuple[Values, float]:
    """Each output's best bias, and the loss of all outputs with them."""
    bias = np.array([_best_bias(*output, costs) for output in zip(margins, signs, strict=True)])
    return bias, float((np.maximum(1 - signs * (margins + bias[:, None]), 0) @ costs).sum())


def _best_bias(margins: Values, signs: Values, costs: Values) -> float:
    """The bias of least hinge loss; the middle one, where a whole interval ties."""
    # The loss has a kink for each row, where its slope rises by that row's cost.
    kinks = signs - margins
    order = np.argsort(kinks)
    slopes = np.cumsum(costs[order]) - costs[signs > 0].sum()
    rounding = 1e-10 * costs.sum()
    ends = np.searchsorted(slopes, [-rounding, rounding]).clip(max=len(order) - 1)
    return float(kinks[order[ends]].mean())


def _secant_shift(
    shift: float, old_weights: Values, old_norms: Values, weights: Values, norms: Values
) -> float:
    """The shift that best explains how q answered the last step, as Barzilai and Borwein's does."""
    moved = (weights != old_weights) & (norms > 0) & (old_norms > 0)
    if not moved.any():
        return shift
    old, new = old_weights[moved], weights[moved]
    seen = (new - old) @ np.log(old_norms[moved] / norms[moved]) / 2
    shifts = np.clip(shift * _SHIFT_FACTORS, *_SHIFT_RANGE)[:, None]
    expected = np.log((new + shifts) / (old + shifts)) @ (new - old)
    return float(shifts[np.argmin(abs(expected - seen)), 0])
