"""A linked program, as its ELF file describes it."""

from bisect import bisect_right
from dataclasses import dataclass
from io import BytesIO

from ikrt.errors import InputError, import_extra
from ikrt.firmware_sim.targets import Target

HARNESS = ".harness"
RAM_START = 0x2000_0000  # in the linker script; everything below is flash
_ALLOCATED, _EXECUTABLE = 2, 4  # ELF section flags
_MACHINES = {"ARM": "EM_ARM", "ARM64": "EM_AARCH64", "RISCV": "EM_RISCV", "PPC": "EM_PPC"}


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    writable: bool
    executable: bool = False
    content: bytes = b""  # empty if the section takes no flash

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    is_function: bool


@dataclass(frozen=True)
class Image:
    target: Target
    compiler: str
    sections: tuple[Section, ...]  # in address order, none empty
    symbols: tuple[Symbol, ...]  # functions and objects, in address order

    @classmethod
    def from_elf(cls, elf_bytes: bytes, target: Target, compiler: str) -> "Image":
        elf = import_extra("elftools.elf.elffile", "sim").ELFFile(BytesIO(elf_bytes))
        architecture = target.architecture
        other_order = elf.little_endian == architecture.big_endian
        if other_order or elf["e_machine"] != _MACHINES[architecture.family]:
            raise InputError(f"{compiler} built for another processor than {target.name}")
        symbol_table = elf.get_section_by_name(".symtab")
        if symbol_table is None:
            raise InputError("the image has no symbols: remove the flag that strips them")
        sections = [
            Section(
                section.name,
                section["sh_addr"],
                section["sh_size"],
                section["sh_addr"] >= RAM_START,
                bool(section["sh_flags"] & _EXECUTABLE),
                b"" if section["sh_type"] == "SHT_NOBITS" else section.data(),
            )
            for section in elf.iter_sections()
            if section["sh_flags"] & _ALLOCATED and section["sh_size"]
        ]
        symbols: dict[int, Symbol] = {}
        for entry in symbol_table.iter_symbols():
            kind = entry["st_info"]["type"]
            if kind in ("STT_FUNC", "STT_OBJECT") and entry["st_size"]:
                # The lowest bit of a function's address only marks it as Thumb code.
                address = entry["st_value"] & ~(kind == "STT_FUNC")
                symbols[address] = Symbol(entry.name, address, entry["st_size"], kind == "STT_FUNC")
        sections.sort(key=lambda section: section.address)
        return cls(target, compiler, tuple(sections), tuple(symbols[a] for a in sorted(symbols)))

    @property
    def flash_bytes(self) -> int:
        """Code, constants and the initial values of variables."""
        return sum(len(section.content) for section in self.sections if section.name != HARNESS)

    @property
    def static_ram_bytes(self) -> int:
        return sum(section.size for section in self.sections if section.writable)

    def section(self, name: str) -> Section:
        """The section of that name, or an empty one."""
        return next((s for s in self.sections if s.name == name), Section(name, 0, 0, False))

    def symbol(self, name: str) -> Symbol:
        return {symbol.name: symbol for symbol in self.symbols}[name]

    def function_at(self, address: int) -> str:
        index = bisect_right(self.symbols, address, key=lambda symbol: symbol.address)
        return self.symbols[max(index - 1, 0)].name
