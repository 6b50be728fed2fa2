"""Chooses, on validation samples, the most accurate model that a budget allows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from ikrt.metrics.classification import accuracy, recall_per_class
from ikrt.progress import track
from ikrt.tables.fixed_model import Layout
from ikrt.tables.model import Model
from ikrt.workflow.budget_costs import Needs, instructions_of, most_features, needs_of
from ikrt.workflow.fit_pool import Pool, Values
from ikrt.workflow.fit_samples import Samples, clearly_better


@dataclass(frozen=True)
class Plan:
    """What was chosen, so that it can be trained again on more samples."""

    variant: Any  # the pool's
    layout: Layout
    count: int | None  # None: as many features as fit


@dataclass(frozen=True)
class _Candidate:
    pool: Pool
    plan: Plan
    count: int
    credit: Values

    def beats(self, earlier: "_Candidate") -> bool:
        """Validation is noisy, so it must be clearly better, unless it only rounds more finely."""
        if self.pool is earlier.pool and self.count == earlier.count:
            return not clearly_better(earlier.credit, self.credit)
        return clearly_better(self.credit, earlier.credit)


def search(pools: Iterable[Pool], validation: Samples) -> tuple[Plan, Model]:
    """The best model of any pool. Raises BudgetError if none fits.

    Candidates come pool by pool, then in cheaper layouts first, then with more features first.
    """
    best: _Candidate | None = None
    too_large: list[Needs] = []
    for pool in pools:
        for candidate in _candidates(pool, validation):
            if best is None or candidate.beats(best):
                best = candidate
        if best is None:
            too_large.append(needs_of(pool.model(1, pool.layouts[0]), pool))
        elif best.count >= pool.ample:
            break
    if best is not None:
        if model := confirmed(best.pool, best.plan, best.count):
            return best.plan, model
        too_large.append(needs_of(best.pool.model(1, best.plan.layout), best.pool))
    raise min(too_large, key=lambda needs: needs.share_of(pool.budget)).refusal(pool.budget)


def confirmed(pool: Pool, plan: Plan, count: int) -> Model | None:
    """The trained model, with fewer features still if the simulator finds it over budget."""
    while count:
        model = pool.model(count, plan.layout)
        needs = needs_of(model, pool)
        share = needs.share_of(pool.budget)
        if share <= 1:
            return model.with_provenance(budget=_record(pool, needs)) if share else model
        count = min(int(count / share), count - 1)
    return None


def cost_curve(pools: Iterable[Pool], validation: Samples) -> list[dict[str, Any]]:
    """A row for each size and layout, unless another pool has a model that is better in all ways.

    Instructions are None without the simulator's packages.
    """
    can_count = all(map(find_spec, ("ziglang", "unicorn", "elftools")))
    rows = []
    for pool in pools:
        for count in track(list(_halves(len(pool))), "measuring the curve"):
            for layout in pool.layouts:
                model = pool.model(count, layout)
                margins = model.decision_function(validation.X)
                predicted = margins > 0 if margins.ndim == 1 else margins.argmax(axis=1)
                recalls = recall_per_class(validation.labels, predicted)
                row = {
                    "features": count,
                    "layout": layout,
                    "model_bytes": model.model_bytes,
                    "instructions": instructions_of(model, pool) if can_count else None,
                    "accuracy": accuracy(validation.labels, predicted),
                    "balanced_accuracy": float(np.mean(list(recalls.values()))),
                }
                rows.append((pool.variant, row))
                if _loses_little(model):
                    break
    kept = [
        row
        for index, (variant, row) in enumerate(rows)
        if not any(
            other_variant != variant and _dominates(other, row) and (other != row or at < index)
            for at, (other_variant, other) in enumerate(rows)
        )
    ]
    return sorted(kept, key=lambda row: (row["model_bytes"], row["features"]))


def _candidates(pool: Pool, validation: Samples) -> Iterator[_Candidate]:
    for layout in pool.layouts:
        most, best, enough = most_features(pool, layout), None, True
        for count in _halves(most):
            model = pool.model(count, layout)
            credit = validation.credit(model.decision_function(validation.X))
            if best is not None and clearly_better(best, credit):
                break  # fewer columns help only where the others are noise
            enough &= _loses_little(model)
            best = credit if best is None or credit.sum() > best.sum() else best
            plan = Plan(pool.variant, layout, None if count == most else count)
            yield _Candidate(pool, plan, count, credit)
            if not pool.may_hold_noise:
                break
        if enough:
            return


def _halves(count: int) -> Iterator[int]:
    """From count down to 1, by halves while there are many and more finely after."""
    while count:
        yield count
        count = count // 2 if count > 32 else count * 3 // 4


def _loses_little(model: Model) -> bool:
    """If so, a costlier layout has nothing to gain."""
    return model.provenance["quantization"]["within_tolerance"]


def _dominates(row: dict[str, Any], other: dict[str, Any]) -> bool:
    cheaper = all((row[key] or 0) <= (other[key] or 0) for key in ("model_bytes", "instructions"))
    return cheaper and row["balanced_accuracy"] >= other["balanced_accuracy"]


def _record(pool: Pool, needs: Needs) -> dict[str, Any]:
    budget = pool.budget
    record: dict[str, Any] = {}
    if budget.max_model_bytes is not None:
        record |= {"max_model_bytes": int(budget.max_model_bytes)}
    if budget.max_instructions is not None:
        record |= {"max_instructions": int(budget.max_instructions), "target": str(budget.target)}
        record |= {"instructions_with_headroom": needs.instructions}
    return record
