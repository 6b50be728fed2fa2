"""Replaying samples through firmware, and holding each answer against the host's."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.firmware_sim.emulator import FirmwareFault, Run
from ikrt.firmware_sim.extremes import extreme_inputs
from ikrt.firmware_sim.firmware import COUNT, FIRST_VALUE, STATUS, Firmware
from ikrt.firmware_sim.measure import extreme_codes

EXAMPLES = 20  # mismatches that are kept in full
WATCHED_SAMPLES = 32
# Watching every access runs at about 30 million instructions a second.
WATCHED_INSTRUCTIONS = 50_000_000


@dataclass(frozen=True)
class Batch:
    """Samples of one shape, with the board's answers and the host's."""

    inputs: NDArray[Any]
    answers: NDArray[np.int32]
    expected: NDArray[np.int32]
    instructions: NDArray[np.int64]
    fault: str | None = None  # what stopped the sample after the last answer


@dataclass(frozen=True)
class Mismatch:
    sample: str
    board: str
    host: str


def replay(firmware: Firmware, inputs: NDArray[Any]) -> Batch:
    expected = firmware.expected(inputs)  # first, because it refuses bad input by name
    try:
        run = firmware.run(inputs)
    except FirmwareFault as fault:
        done = len(fault.run.words)
        return Batch(
            inputs[:done], fault.run.words, expected[:done], fault.run.instructions, str(fault)
        )
    return Batch(inputs, run.words, expected, run.instructions)


@dataclass
class Tally:
    """What the replay has seen so far. Its size doesn't grow with the data."""

    firmware: Firmware
    samples: int = 0
    mismatches: int = 0
    mismatch_examples: list[Mismatch] = field(default_factory=list)
    remarks: int = 0  # answers with IKRT_CLAMPED, or a detector's with IKRT_OVERFLOW
    fault: str | None = None
    input_bytes: int = 0
    total_instructions: int = 0
    data_instructions: int = 0  # at worst
    instructions: int = 0  # at worst, with the extreme inputs
    costliest_name: str = ""
    classifier_instructions: int = 0
    stack_bytes: int = 0
    extreme_inputs: int = 0
    watched_samples: int = 0
    profile: Counter[str] = field(default_factory=Counter)  # of the costliest sample
    _costliest: NDArray[Any] | None = None
    _first: list[tuple[str, NDArray[Any], int]] = field(default_factory=list)

    def add(self, batch: Batch, name: Callable[[int], str]) -> None:
        """Count in a batch of the user's data. `name` names a sample by its place in the batch."""
        if batch.fault:
            self.fault = f"{name(len(batch.inputs))}: {batch.fault}"
        if not len(batch.inputs):
            return
        self._compare(batch.answers, batch.expected, name)
        self.samples += len(batch.inputs)
        self.remarks += int((batch.answers[:, STATUS] > 0).sum())
        self.input_bytes = max(self.input_bytes, batch.inputs[0].nbytes)
        self.total_instructions += int(batch.instructions.sum())
        worst = int(batch.instructions.argmax())
        if batch.instructions[worst] > self.data_instructions:
            self.instructions = self.data_instructions = int(batch.instructions[worst])
            self._costliest, self.costliest_name = batch.inputs[[worst]], name(worst)
        for i in range(min(len(batch.inputs), WATCHED_SAMPLES - 1 - len(self._first))):
            if sum(cost for *_, cost in self._first) + batch.instructions[i] > WATCHED_INSTRUCTIONS:
                break
            self._first.append((name(i), batch.inputs[[i]], int(batch.instructions[i])))

    def finish(self) -> None:
        """Watch the stack and each access: on the costliest and first samples, and on extremes."""
        if self.fault or self._costliest is None:
            return
        firmware, where = self.firmware, self.costliest_name
        try:
            self.profile = self._watch(self._costliest, self.data_instructions).profile
            others = [sample for sample in self._first if sample[0] != self.costliest_name]
            for where, inputs, cost in others:  # noqa: B007 (the handler names the sample)
                self._watch(inputs, cost)
            self.watched_samples = 1 + len(others)

            where = "an extreme input"
            for inputs in extreme_inputs(firmware.model.fixed, firmware.input_type):
                run = self._watch(inputs, int(firmware.run(inputs).instructions.sum()))
                self._compare(run.words, firmware.expected(inputs), lambda _: "an extreme input")
                self.instructions = max(self.instructions, int(run.instructions.max()))
                self.extreme_inputs += len(inputs)
            tables = firmware.run_tables(extreme_codes(firmware))
            self.classifier_instructions = int(tables.instructions.max())
        except FirmwareFault as fault:
            self.fault = f"{where}: {fault}"

    def _watch(self, inputs: NDArray[Any], cost: int) -> Run:
        accesses = cost <= WATCHED_INSTRUCTIONS
        run = self.firmware.run(inputs, watch_stack=True, watch_accesses=accesses)
        self.stack_bytes = max(self.stack_bytes, run.stack_bytes)
        return run

    def _compare(
        self, answers: NDArray[np.int32], expected: NDArray[np.int32], name: Callable[[int], str]
    ) -> None:
        wrong = np.flatnonzero((answers != expected).any(axis=1))
        self.mismatches += len(wrong)
        for i in wrong[: EXAMPLES - len(self.mismatch_examples)].tolist():
            differs = answers[i, FIRST_VALUE:] != expected[i, FIRST_VALUE:]
            board, host = (self._describe(a[i], int(differs.argmax())) for a in (answers, expected))
            self.mismatch_examples.append(Mismatch(name(i), board, host))

    def _describe(self, answer: NDArray[np.int32], index: int) -> str:
        """An answer, with its value at `index` or the box that holds it."""
        status, label, *values = answer.tolist()
        if self.firmware.search:
            box = values[index - index % 5 :][:5]
            return f"status {status}, {answer[COUNT]} boxes, box {index // 5} = {box}"
        return f"status {status}, class {label}, score {index} = {values[index]}"
