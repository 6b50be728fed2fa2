"""Compiles and links C for a board, with the sim extra's clang or with the user's GCC."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ikrt.errors import InputError, import_extra
from ikrt.firmware_sim.board import Board
from ikrt.firmware_sim.image import Image

TEMPLATES = Path(__file__).parent / "templates"
COMPILE_FLAGS = (  # without -g1, zig strips the symbols at -Os
    "-std=c99 -O2 -g1 -ffreestanding -fno-pie -fomit-frame-pointer -fno-stack-protector "
    "-ffunction-sections -fdata-sections -fno-unwind-tables -fno-asynchronous-unwind-tables"
)
LINK_FLAGS = "-Wl,--gc-sections -Wl,-T,link.ld -Wl,-e,sim_exit -o image.elf"
# Link-time optimisation would inline the model into the harness, where no budget counts it.
NO_LTO = "-fno-lto"

Files = Mapping[str, bytes]  # sources and headers, by file name


@dataclass(frozen=True)
class _Compiler:
    name: str
    command: tuple[str, ...]
    user_flags: tuple[str, ...]  # they come last, so that they override ours and can name libraries

    def run(self, folder: Path, *arguments: str) -> None:
        result = subprocess.run(
            [*self.command, *COMPILE_FLAGS.split(), *arguments, *self.user_flags, NO_LTO],
            cwd=folder,
            # zig would otherwise keep every object that it ever compiled in the user's cache.
            env={**os.environ, "ZIG_LOCAL_CACHE_DIR": str(folder)},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
            causes = (line for line in lines if "error:" in line and "ld returned" not in line)
            raise InputError(f"{self.name} failed: {next(causes, ' '.join(lines[:2]))}")


def link(board: Board, program: Files, library: Files | None = None) -> Image:
    """Build an image whose entry points lie in the section .harness.

    The library can't see the program's headers, so it is compiled once for many programs.
    """
    compiler = _gcc(board) if board.compiler else _zig(board)
    library = library or {}
    objects = _library_objects(compiler, tuple(library.items()))
    script = {"link.ld": (TEMPLATES / "link.ld").read_bytes()}
    with _folder_of({**library, **objects, **program, **script}) as folder:
        compiler.run(folder, *LINK_FLAGS.split(), *_sources(program), *objects)
        return Image.from_elf((folder / "image.elf").read_bytes(), board.target, compiler.name)


@lru_cache(maxsize=64)
def _library_objects(compiler: _Compiler, files: tuple[tuple[str, bytes], ...]) -> Files:
    def compile_one(source: str) -> tuple[str, bytes]:
        compiler.run(folder, "-c", source, "-o", f"{source}.o")
        return f"{source}.o", (folder / f"{source}.o").read_bytes()

    with _folder_of(dict(files)) as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(pool.map(compile_one, _sources(dict(files))))


def _sources(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith(".c")]


@contextmanager
def _folder_of(files: Files) -> Iterator[Path]:
    with TemporaryDirectory(prefix="ikrt-") as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def _zig(board: Board) -> _Compiler:
    zig = Path(import_extra("ziglang", "sim").__path__[0], "zig")
    command = (str(zig), "cc", *board.target.zig_flags.split(), "-fno-sanitize=undefined")
    return _Compiler(f"zig cc {_version(str(zig), 'version')}", command, board.flags)


def _gcc(board: Board) -> _Compiler:
    found = shutil.which(str(board.compiler))
    if found is None:
        raise InputError(f"the compiler {board.compiler} was not found")
    gcc = Path(found).absolute()
    # Given two values of one option, GCC compiles for the last but may link another core's library.
    overridden = {flag.partition("=")[0] for flag in board.flags}
    core = (f for f in board.target.gcc_flags.split() if f.partition("=")[0] not in overridden)
    command = (str(gcc), *core, "-nostartfiles", "-static")
    return _Compiler(f"{gcc.name} {_version(str(gcc), '-dumpversion')}", command, board.flags)


@lru_cache
def _version(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
