"""What the models of a pool cost, and how many features a budget therefore allows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ikrt.errors import BudgetError
from ikrt.tables.encoder import SEGMENTS
from ikrt.tables.fixed_model import Layout
from ikrt.tables.model import Model
from ikrt.workflow.budget import Budget
from ikrt.workflow.fit_pool import Pool

# Branches make the count vary a little with the input, and not every input can be tried.
HEADROOM = 0.01
THRESHOLD_INSTRUCTIONS = 2  # to load a threshold that is set afterwards
_COUNTED_SAMPLES = 128


@dataclass(frozen=True)
class Needs:
    """The least budget that a model meets."""

    model_bytes: int
    instructions: int | None

    def share_of(self, budget: Budget) -> float:
        """Of the tighter limit."""
        pairs = (
            (self.model_bytes, budget.max_model_bytes),
            (self.instructions, budget.max_instructions),
        )
        return max((need / limit for need, limit in pairs if need and limit), default=0.0)

    def refusal(self, budget: Budget) -> BudgetError:
        def amounts(model_bytes: int | None, instructions: int | None) -> str:
            parts = [f"{model_bytes} bytes"] if budget.max_model_bytes else []
            if budget.max_instructions:
                parts.append(f"{instructions} instructions")
            return " and ".join(parts)

        where = f" on {budget.target}" if budget.max_instructions else ""
        return BudgetError(
            f"no model fits {amounts(budget.max_model_bytes, budget.max_instructions)}{where}: "
            f"the smallest possible takes {amounts(self.model_bytes, self.instructions)}"
        )


def instructions_of(model: Model, pool: Pool) -> int:
    """The simulator's worst count from raw input, on some of the samples and on extreme ones."""
    from ikrt.firmware_sim.measure import count_instructions

    inputs: Any = pool.samples.at_most(_COUNTED_SAMPLES).X
    return count_instructions(model, inputs, pool.budget.target).instructions


def needs_of(model: Model, pool: Pool) -> Needs:
    if pool.budget.max_instructions is None:
        return Needs(model.model_bytes, None)
    seen = instructions_of(model, pool)
    return Needs(model.model_bytes, int(seen * (1 + HEADROOM)) + THRESHOLD_INSTRUCTIONS)


def most_features(pool: Pool, layout: Layout) -> int:
    """The most that the pool's budget allows, which may be 0. Nothing is trained."""
    count, budget = len(pool), pool.budget
    if budget.max_model_bytes is not None:
        count = largest_within(
            lambda count: pool.model_bytes(pool.best(count), layout), budget.max_model_bytes, count
        )
    if budget.max_instructions is not None and count:
        cost = partial(_untrained_instructions, pool, layout)
        count = largest_within(cost, budget.max_instructions, count, slack=0.02)
    return count


def largest_within(cost: Callable[[int], int], limit: int, most: int, slack: float = 0) -> int:
    """The largest count up to `most` whose cost is within the limit, or short of it by `slack`.

    Costs rise almost in a straight line, so interpolation needs few of them. It is 0 if none is.
    """
    if (highest := cost(most)) <= limit:
        return most
    if most == 1 or (lowest := cost(1)) > limit:
        return 0
    low, high = 1, most
    while high - low > (step := max(int(slack * low), 1)):
        guess = low + int((limit - lowest) * (high - low) / (highest - lowest))
        guess = min(max(guess, low + step), high - 1)
        if (found := cost(guess)) <= limit:
            low, lowest = guess, found
        else:
            high, highest = guess, found
    return low


def _untrained_instructions(pool: Pool, layout: Layout, count: int) -> int:
    outputs = len(pool.problem.signs)
    curves = np.random.default_rng(0).random((outputs, count, SEGMENTS + 1))
    model = pool.rounded(pool.best(count), curves, np.zeros(outputs), layout)
    return needs_of(model, pool).instructions or 0
