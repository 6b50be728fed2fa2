"""Runs a linked image on an emulated core, and stops it where real hardware would fault."""

import ctypes
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import import_extra
from ikrt.firmware_sim._tracer import Stop, Tracer
from ikrt.firmware_sim.image import HARNESS, Image, Section
from ikrt.firmware_sim.targets import AARCH64, RV32, THUMB, Architecture

PAGE = 0x1000
GAP = 0x0100_0000  # unmapped, as between the linker script's sections
STACK_BYTES = 64 * 1024
# RAM starts out holding this, so that code which relies on zeros shows up as a mismatch.
UNSET = 0xA5


@dataclass(frozen=True)
class Run:
    words: NDArray[np.int32]  # (calls, output words)
    instructions: NDArray[np.int64]  # (calls,)
    stack_bytes: int  # the deepest that the emulator's calls have gone, under `watch_stack`
    profile: Counter[str]  # instructions by function, over all of the calls


class FirmwareFault(RuntimeError):
    """The emulated program did something that would crash or hang a board."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run  # the calls before the fault


class Emulator:
    """One core with an image loaded. Its entry points have the signature

        void entry(const void *input, int32_t *output, uint32_t a, uint32_t b)

    Instructions are always counted, outside the harness, and accesses are checked page by page.
    `watch_stack` reads the stack pointer at every instruction, which is 8 times slower.
    `watch_accesses` checks every access to the byte, which is 20 times slower.
    """

    def __init__(
        self,
        image: Image,
        input_bytes: int,
        output_bytes: int,
        *,
        watch_stack: bool = False,
        watch_accesses: bool = False,
    ) -> None:
        self.image = image
        self._unicorn = import_extra("unicorn", "sim")
        self._architecture = image.target.architecture
        self._engine = self._start_engine()
        self._sections = list(image.sections)
        self._output = self._add_section("the output", output_bytes, writable=True)
        self._input = self._add_section("the input", input_bytes, writable=False)
        self._stack = self._add_section("the stack", STACK_BYTES, writable=True)
        regions = self._load()

        code = image.section(".text")
        library = import_extra("unicorn.unicorn_py3.unicorn", "sim").uclib
        self._tracer = Tracer(
            self._engine._uch.value,
            lambda name: ctypes.cast(getattr(library, name), ctypes.c_void_p).value,
            regions,
            code.address,
            _instruction_lengths(code.content, self._architecture),
            self._architecture.register_bytes,
            self._architecture.family == "ARM",
        )
        if watch_stack:
            self._tracer.watch_stack(self._register(self._architecture.stack_pointer))
        if watch_accesses:
            self._tracer.watch_accesses(image.target.faults_on_unaligned)

    def run(
        self,
        entry: str,
        inputs: NDArray[Any],
        limit: int,
        arguments: tuple[int, int] = (0, 0),
    ) -> Run:
        """Call an entry point on each of the inputs, allowing each call `limit` instructions."""
        architecture = self._architecture
        order: Literal["<", ">"] = ">" if architecture.big_endian else "<"
        rows = np.ascontiguousarray(inputs, inputs.dtype.newbyteorder(order))
        rows = rows.reshape(len(rows), -1).view(np.uint8)
        if rows.shape[1] != self._input.size:
            raise ValueError(f"an input has {rows.shape[1]} bytes, not {self._input.size}")
        thumb_bit = int(architecture == THUMB)
        exit_address = self.image.section(HARNESS).address + 4
        values = (self._input.address, self._output.address, *arguments)
        registers = dict(zip(architecture.arguments, values, strict=True))
        registers[architecture.return_address] = exit_address | thumb_bit
        # PowerPC code saves its return address in the caller's frame.
        registers[architecture.stack_pointer] = self._stack.end - 16
        outputs = np.full((len(rows), self._output.size), UNSET, np.uint8)
        counts = np.zeros(len(rows), np.int64)
        done = self._tracer.run(
            self.image.symbol(entry).address | thumb_bit,
            exit_address,
            np.array([(self._register(name), v) for name, v in registers.items()], np.uint64),
            self._input.address,
            rows,
            self._output.address,
            outputs,
            counts,
            limit,
        )
        words = outputs[:done].view(f"{order}i4").astype(np.int32)
        run = Run(words, counts[:done], self._tracer.stack_bytes, self._take_profile())
        if done < len(rows):
            raise FirmwareFault(self._describe_fault(limit), run)
        return run

    def _take_profile(self) -> Counter[str]:
        blocks, start = self._tracer.blocks, self.image.section(".text").address
        profile: Counter[str] = Counter()
        for index in np.flatnonzero(blocks["visits"]).tolist():
            executed = int(blocks["visits"][index]) * int(blocks["instructions"][index])
            profile[self.image.function_at(start + 2 * index)] += executed
        blocks["visits"] = 0
        return profile

    def _constant(self, name: str) -> int:
        module = f"unicorn.{self._architecture.family.lower()}_const"
        return getattr(import_extra(module, "sim"), name)

    def _register(self, name: str) -> int:
        return self._constant(f"UC_{self._architecture.family}_REG_{name}")

    def _start_engine(self) -> Any:
        unicorn, architecture = self._unicorn, self._architecture
        engine = unicorn.Uc(
            getattr(unicorn, f"UC_ARCH_{architecture.family}"),
            sum(getattr(unicorn, f"UC_MODE_{mode}") for mode in architecture.modes),
        )
        # After Ctrl-C, a worker thread may still be inside this engine when the process exits.
        engine._Uc__finalizer.atexit = False
        engine.ctl_set_cpu_model(self._constant(f"UC_CPU_{self.image.target.unicorn_cpu}"))
        engine.ctl_set_tcg_buffer_size(32 << 20)  # the default reserves a gigabyte
        engine.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        if architecture == AARCH64:  # what start-up code does to turn NEON on
            engine.reg_write(self._register("CPACR_EL1"), 3 << 20)
        return engine

    def _add_section(self, name: str, size: int, writable: bool) -> Section:
        """Append a buffer that ends with its page, so that running off its end faults at once."""
        start = _page_end(self._sections[-1].end) + GAP
        section = Section(name, (_page_end(start + size) - size) & ~7, size, writable)
        self._sections.append(section)
        return section

    def _load(self) -> NDArray[np.uint64]:
        """Map and fill the sections. Returns their starts, ends and permissions."""
        unicorn, regions, mapped = self._unicorn, [], 0
        for section in self._sections:
            permissions = unicorn.UC_PROT_READ
            permissions |= unicorn.UC_PROT_WRITE * section.writable
            permissions |= unicorn.UC_PROT_EXEC * section.executable
            regions.append((section.address, section.end, permissions))
            start = max(section.address - section.address % PAGE, mapped)
            mapped = _page_end(section.end)
            if start < mapped:  # The tracer enforces the permissions, and can say what broke them.
                self._engine.mem_map(start, mapped - start, permissions | unicorn.UC_PROT_WRITE)
            filler = bytes([0 if section.name == ".bss" else UNSET])
            self._engine.mem_write(section.address, section.content.ljust(section.size, filler))
        return np.array(regions, np.uint64)

    def _describe_fault(self, limit: int) -> str:
        stop, address, size, block = self._tracer.fault
        place = f"in {self.image.function_at(block)}"
        at = f"{'at' if size else 'near'} {address:#x}"
        if stop == Stop.RUNAWAY:
            return f"runaway loop {place}: no result after {limit:,} instructions"
        if stop == Stop.UNALIGNED:
            access = f"{size}-byte access {at}" if size else "access"
            return f"unaligned {access} {place}: {self.image.target.name} faults on it"
        if stop == Stop.EXCEPTION:
            return f"trap or undefined instruction {place}"
        if stop == Stop.BAD_FETCH:
            return f"jump outside the image's code, landing {at}"
        nearest = min(self._sections, key=lambda s: max(s.address - address, address + 1 - s.end))
        inside = nearest.address < _page_end(address + 1) and address < nearest.end
        if stop == Stop.BAD_WRITE and inside and not nearest.writable:
            return f"write to {'flash' if nearest.content else nearest.name} {at} {place}"
        if nearest is self._stack and address < nearest.address:
            return f"stack overflow {place}: more than {STACK_BYTES:,} bytes"
        access = f"{'write' if stop == Stop.BAD_WRITE else 'read'} {at} {place}"
        if not nearest.address - PAGE <= address <= nearest.end + PAGE:
            return f"{access}, outside the image's memory"
        side = "before" if address < nearest.address else "past the end of"
        return f"{access}, outside the image's memory: just {side} {nearest.name}"


def _page_end(address: int) -> int:
    return address + -address % PAGE


def _instruction_lengths(code: bytes, architecture: Architecture) -> NDArray[np.uint8]:
    """For each halfword, how many halfwords an instruction that started there would have."""
    halfwords = np.frombuffer(code, "<u2", len(code) // 2)
    if architecture == THUMB:
        return 1 + (halfwords >= 0xE800).astype(np.uint8)
    if architecture == RV32:
        return 1 + (halfwords & 3 == 3).astype(np.uint8)
    return np.full(len(halfwords), 2, np.uint8)
