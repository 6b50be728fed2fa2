"""The cores that the simulator compiles for and emulates."""

from dataclasses import dataclass

from ikrt.errors import InputError


@dataclass(frozen=True)
class Architecture:
    """An instruction set and its calling convention, in the names of unicorn's constants."""

    family: str
    modes: tuple[str, ...]
    arguments: tuple[str, str, str, str]
    stack_pointer: str
    return_address: str
    register_bytes: int = 4
    big_endian: bool = False


THUMB = Architecture("ARM", ("THUMB",), ("R0", "R1", "R2", "R3"), "SP", "LR")
ARM = Architecture("ARM", ("ARM",), ("R0", "R1", "R2", "R3"), "SP", "LR")
AARCH64 = Architecture("ARM64", ("ARM",), ("X0", "X1", "X2", "X3"), "SP", "LR", register_bytes=8)
RV32 = Architecture("RISCV", ("RISCV32",), ("A0", "A1", "A2", "A3"), "SP", "RA")
POWERPC = Architecture(
    "PPC", ("PPC32", "BIG_ENDIAN"), ("3", "4", "5", "6"), "1", "LR", big_endian=True
)


@dataclass(frozen=True)
class Target:
    name: str
    architecture: Architecture
    unicorn_cpu: str
    zig_flags: str
    gcc_flags: str
    faults_on_unaligned: bool = False


TARGETS = {
    target.name: target
    for target in (
        Target(
            "cortex-m0plus",
            THUMB,
            "ARM_CORTEX_M0",
            "-target thumb-freestanding-eabi -mcpu=cortex_m0plus",
            "-mthumb -mcpu=cortex-m0plus",
            faults_on_unaligned=True,
        ),
        Target(
            "cortex-m4",
            THUMB,
            "ARM_CORTEX_M4",
            "-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp",
            "-mthumb -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
        ),
        Target(
            "cortex-m7",
            THUMB,
            "ARM_CORTEX_M7",
            "-target thumb-freestanding-eabihf -mcpu=cortex_m7+fp_armv8d16",
            "-mthumb -mcpu=cortex-m7 -mfpu=fpv5-d16 -mfloat-abi=hard",
        ),
        Target(
            "cortex-r5",
            ARM,
            "ARM_CORTEX_R5",
            "-target arm-freestanding-eabi -mcpu=cortex_r5",
            "-marm -mcpu=cortex-r5 -mfloat-abi=soft",
        ),
        Target(
            "cortex-a53",
            AARCH64,
            "ARM64_A53",
            "-target aarch64-freestanding-none -mcpu=cortex_a53",
            "-mcpu=cortex-a53",
        ),
        Target(
            "rv32imc",
            RV32,
            "RISCV32_SIFIVE_E31",
            "-target riscv32-freestanding-none -mcpu=generic_rv32+m+c",
            "-march=rv32imc -mabi=ilp32",
            faults_on_unaligned=True,
        ),
        Target(
            "powerpc-e500",
            POWERPC,
            "PPC32_E500V2_V22",
            "-target powerpc-freestanding-eabi -mcpu=e500",
            "-mcpu=8548 -msoft-float -msdata=none",
        ),
    )
}


def target_named(name: str) -> Target:
    key = name.lower().replace("+", "plus")  # as Arm writes it: Cortex-M0+
    if key not in TARGETS:
        raise InputError(f"unknown target {name!r}: choose one of {', '.join(TARGETS)}")
    return TARGETS[key]
