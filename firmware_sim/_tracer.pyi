from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

class Stop(IntEnum):
    RETURNED = 0
    BAD_READ = 1
    BAD_WRITE = 2
    BAD_FETCH = 3
    UNALIGNED = 4
    RUNAWAY = 5
    EXCEPTION = 6
    INTERRUPTED = 7

class Tracer:
    blocks: NDArray[np.void]  # size, instructions and visits of the block at each halfword
    stack_bytes: int  # the deepest use so far, once watch_stack is on
    fault: tuple[Stop, int, int, int]  # why, address, size (0: only its page is known), block

    def __init__(
        self,
        engine: int,
        functions: Callable[[str], int | None],
        regions: NDArray[np.uint64],
        code_start: int,
        halfwords: NDArray[np.uint8],
        register_bytes: int,
        is_arm: bool,
    ) -> None:
        """regions: rows of start, end and permissions. functions: a C function's address."""

    def watch_stack(self, sp_register: int) -> None: ...
    def watch_accesses(self, faults_on_unaligned: bool) -> None: ...
    def run(
        self,
        entry: int,
        exit: int,
        registers: NDArray[np.uint64],
        input_address: int,
        inputs: NDArray[np.uint8],
        output_address: int,
        outputs: NDArray[np.uint8],
        counts: NDArray[np.int64],
        limit: int,
    ) -> int:
        """Call entry for each row of inputs, and return how many calls ended well.

        registers: rows of a register's number and its value on entry. counts: each call's
        instructions. limit: the most instructions for one call.
        """
