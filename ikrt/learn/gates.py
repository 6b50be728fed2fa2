"""Trains the gates that let a detector reject most windows after a few features.

The first terms of the full model would serve poorly, because its weight is spread over thousands of
features. Each gate is therefore a small model of its own, trained on what the gates before it pass.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ikrt.features.scanner import ENTRY, Gate
from ikrt.learn.kernels import knot_gram
from ikrt.learn.selection import shrink
from ikrt.learn.table_solver import TableSolution
from ikrt.tables.encoder import Encoder
from ikrt.tables.float_model import FloatModel
from ikrt.tables.rounding import CodeCounts, round_model

Codes = NDArray[np.uint8]

GATE_SIZES = (16, 48, 128, 224)
# A gate's threshold loses at most these shares of the positives.
LOST_SEEN, LOST_UNSEEN = 0.0015, 0.002
_MANY_OBJECTS = 300  # the least of so many is about as low as those shares ask
_ROWS = 8000  # of each class
_COST = 0.1  # smooth curves lose fewer of the positives that training never saw


def gate_sizes(features: int) -> list[int]:
    """Gates pay only while they are much smaller than the model behind them."""
    return [size for size in GATE_SIZES if 6 * size <= features]


def train_gates(positives: Codes, unseen: Codes, negatives: Codes, copies: int) -> tuple[Gate, ...]:
    """Gates on the columns of these codes.

    negatives are random windows followed by hard ones, which come into play as the others run out.
    unseen holds positives that no model has trained on and that the full model accepts, if any.
    Both hold this many copies of each object.
    """
    gates = []
    some = positives[:: len(positives) // _ROWS + 1]
    for size in gate_sizes(positives.shape[1]):
        if not len(negatives):
            break
        codes = np.vstack([some, negatives[:_ROWS]])
        signs = np.where(np.arange(len(codes)) < len(some), 1.0, -1.0)
        costs = np.where(signs > 0, _COST * 3, _COST)
        (chosen,) = shrink(codes, signs, costs, knot_gram("intersection"), [size])
        model = float_model_of(chosen.solution)
        entries = np.zeros(size, ENTRY)
        entries["feature"] = chosen.columns
        counts = CodeCounts.of(model, codes[:, chosen.columns])
        entries["bins"] = round_model(model, "const16", counts).tables[0]

        sums = Gate(entries, 0).sums
        lowest = min(
            _low_quantile(sums(each), share, len(each) / copies)
            for each, share in [(positives, LOST_SEEN), (unseen, LOST_UNSEEN)]
            if len(each)
        )
        gate = Gate(entries, int(lowest) - 1)
        negatives = negatives[gate.sums(negatives) > gate.threshold]
        gates.append(gate)
    return tuple(gates)


def _low_quantile(sums: NDArray[np.integer], share: float, objects: float) -> float:
    """A new object is below the least of n one time in n + 1. A normal tail goes on from there."""
    beyond = ndtri(1 / (max(objects, 1) + 1)) - ndtri(share) if objects < _MANY_OBJECTS else 0
    return float(np.quantile(sums, share, method="lower") - beyond * sums.std())


def float_model_of(solution: TableSolution) -> FloatModel:
    """A solution on descriptor codes, which need no encoder."""
    encoder = Encoder.identity(len(solution.curves))
    return FloatModel.of_all_columns(encoder, solution.curves[None], np.array([solution.bias]))
