"""The outcome of a simulation: its figures, its checks and its verdict."""

from dataclasses import asdict, dataclass
from typing import Any

from ikrt.atomic import StrPath, write_file
from ikrt.firmware_sim.board import Board
from ikrt.firmware_sim.comparison import Comparison, Rate
from ikrt.firmware_sim.replay import Tally

_FIELDS = """passed failures target board compiler input_type samples mismatches fault accuracy
float_accuracy recall float_recall miss_rate float_miss_rate false_alarms float_false_alarms
changed_decisions model_bytes flash_bytes code_bytes ram_bytes workspace_bytes stack_bytes
input_bytes instructions mean_instructions data_instructions classifier_instructions
instructions_by_function watched_samples extreme_inputs"""


@dataclass(frozen=True)
class Usage:
    """One resource against its budget."""

    name: str
    unit: str
    used: int
    budget: int | None
    detail: str

    @property
    def excess(self) -> int:
        return 0 if self.budget is None else max(self.used - self.budget, 0)


class Report:
    """What `ikrt.simulate` found. A figure that the model or the data can't give is None."""

    def __init__(self, board: Board, tally: Tally, comparison: Comparison) -> None:
        self.tally, self.comparison = tally, comparison
        firmware, image = tally.firmware, tally.firmware.image
        self.target, self.board = board.target.name, board.name
        self.compiler, self.input_type = image.compiler, firmware.input_type
        self.samples, self.mismatches, self.fault = tally.samples, tally.mismatches, tally.fault
        self.watched_samples, self.extreme_inputs = tally.watched_samples, tally.extreme_inputs

        self.model_bytes = firmware.model.model_bytes
        self.flash_bytes, self.code_bytes = image.flash_bytes, image.section(".text").size
        self.workspace_bytes = image.section(".workspace").size
        self.stack_bytes, self.input_bytes = tally.stack_bytes, tally.input_bytes
        self.ram_bytes = image.static_ram_bytes + tally.stack_bytes
        self.instructions, self.data_instructions = tally.instructions, tally.data_instructions
        self.mean_instructions = round(tally.total_instructions / max(tally.samples, 1))
        self.classifier_instructions = tally.classifier_instructions
        self.instructions_by_function = dict(tally.profile.most_common())

        overall, recalls, has_float = comparison.overall, comparison.recalls, comparison.has_float
        self.rates = [*([overall] if overall else []), *recalls.values()]
        self.accuracy: float | None = None
        self.float_accuracy: float | None = None
        self.miss_rate: float | None = None
        self.float_miss_rate: float | None = None
        if overall and comparison.detector:
            self.miss_rate = 1 - overall.board
            self.float_miss_rate = None if overall.reference is None else 1 - overall.reference
        elif overall:
            self.accuracy, self.float_accuracy = overall.board, overall.reference
        self.recall = {name: rate.board for name, rate in recalls.items()}
        self.float_recall = {name: rate.reference for name, rate in recalls.items()}
        judged = comparison.detector and overall is not None
        self.false_alarms = comparison.false_alarms if judged else None
        self.float_false_alarms = comparison.float_false_alarms if judged and has_float else None
        self.changed_decisions = comparison.changed if has_float else None

        self.usages = self._usages(board)
        self.failures = self._failures()
        self.passed = not self.failures

    def __repr__(self) -> str:
        return self.summary()

    @property
    def noun(self) -> str:
        return "frame" if self.comparison.detector else "sample"

    @property
    def notes(self) -> list[str]:
        """What wasn't checked, and what the firmware remarked on."""
        notes = []
        if not self.comparison.has_float:
            notes.append("A blob holds no float model, so the loss from rounding wasn't checked.")
        elif not self.rates and not self.fault:
            missing = "annotated object to find" if self.comparison.detector else "labels"
            notes.append(f"The data has no {missing}, so the loss from rounding wasn't judged.")
        if self.tally.remarks:
            remark = "IKRT_OVERFLOW: only the best hits and boxes were kept"
            if not self.comparison.detector:
                remark = "IKRT_CLAMPED: a value lay beyond the range that the tables follow"
            notes.append(f"{counted(self.tally.remarks, self.noun)} returned {remark}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS.split()} | {
            "budgets": {usage.name.lower(): usage.budget for usage in self.usages},
            "tolerances": {rate.name: rate.tolerance for rate in self.rates},
            "mismatch_examples": [asdict(example) for example in self.tally.mismatch_examples],
            "notes": self.notes,
        }

    def summary(self) -> str:
        place = f"{self.board} ({self.target})" if self.board else self.target
        rows = [("mismatches", f"{self.mismatches:,}", "board against host")]
        if not self.fault:
            # With many classes, only the worst are worth a line.
            worst = sorted(self.rates[1:], key=lambda rate: (-rate.drop, rate.board))[:5]
            rows += [_rate_row(rate) for rate in self.rates[:1]]
            rows += [_rate_row(rate) for rate in self.rates[1:] if rate in worst]
            if unlisted := len(self.rates[1:]) - len(worst):
                rows.append(("other classes", f"{unlisted:,}", "none of which falls further"))
            if self.false_alarms is not None:
                reference = self.float_false_alarms
                detail = "" if reference is None else f"float model {reference:,}"
                rows.append(("false alarms", f"{self.false_alarms:,}", detail))
            if self.changed_decisions is not None:
                rows.append(("changed by rounding", counted(self.changed_decisions, self.noun), ""))
            for usage in self.usages:
                limit = "" if usage.budget is None else f" of {usage.budget:,}"
                rows.append((usage.name, f"{usage.used:,}{limit}", usage.detail))
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        return "\n".join(
            [
                f"Replayed {counted(self.samples, self.noun)} of {self.input_type} input on an "
                f"emulated {place}, built by {self.compiler}",
                *(f"  {a:<{widths[0]}}  {b:<{widths[1]}}  {c}".rstrip() for a, b, c in rows),
                *self.notes,
                *([f"FAILED: {failure}" for failure in self.failures] or ["PASSED"]),
            ]
        )

    def write_html(self, path: StrPath) -> None:
        """Write one page that needs no other file."""
        from ikrt.firmware_sim.page import render

        write_file(path, render(self).encode(errors="replace"))

    def _usages(self, board: Board) -> list[Usage]:
        other_ram = self.ram_bytes - self.workspace_bytes - self.stack_bytes
        ram = f"workspace {self.workspace_bytes:,}, stack {self.stack_bytes:,}"
        if other_ram:
            ram += f", {'box list' if self.comparison.detector else 'variables'} {other_ram:,}"
        code = self.flash_bytes - self.model_bytes
        flash = f"model {self.model_bytes:,}, code and constants {code:,}"
        watched = (
            f"{counted(self.watched_samples, self.noun)} and {self.extreme_inputs} extreme inputs"
        )
        tables = "one window's tables" if self.comparison.detector else "tables alone"
        cost = f"mean {self.mean_instructions:,}; {tables} {self.classifier_instructions:,}"
        caller = f"the caller's input ({self.input_bytes:,}) isn't counted"
        return [
            Usage("flash", "byte", self.flash_bytes, board.flash, f"bytes: {flash}"),
            Usage("RAM", "byte", self.ram_bytes, board.ram, f"bytes: {ram}; {caller}"),
            Usage("stack", "byte", self.stack_bytes, board.stack, f"bytes at most, on {watched}"),
            Usage(
                "instructions",
                "instruction",
                self.instructions,
                board.instructions,
                f"at worst, from raw input; {cost}",
            ),
        ]

    def _failures(self) -> list[str]:
        failures = [f"the firmware stopped on {self.fault}"] if self.fault else []
        if self.mismatches:
            first = self.tally.mismatch_examples[0]
            failures.append(
                f"the board differs from the host on {counted(self.mismatches, 'input')}; "
                f"on {first.sample} it gives {first.board}, not {first.host}"
            )
        failures += [
            f"the {usage.name} budget of {usage.budget:,} is missed by "
            f"{counted(usage.excess, usage.unit)} ({usage.used:,} needed)"
            for usage in self.usages
            if usage.excess
        ]
        return failures + [
            f"{rate.name} falls by {100 * rate.drop:.2f} points, from the float model's "
            f"{rate.reference:.2%} to {rate.board:.2%}; the tolerance is {100 * rate.tolerance:.2f}"
            for rate in self.rates
            if not rate.passed and not self.fault
        ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _rate_row(rate: Rate) -> tuple[str, str, str]:
    detail = ""
    if rate.reference is not None:
        detail = f"float model {rate.reference:.2%}; may fall {100 * rate.tolerance:.2f} points"
    return rate.name, f"{rate.board:.2%}", detail
