"""Builds the Cython extensions, and installs export/ and firmware_sim/ inside ikrt."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

MSVC = sys.platform == "win32"
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
# A fused multiply-add rounds once where the board rounds twice, so contraction stays off.
FLAGS = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-g0", "-ffp-contract=off"]
# By how a module's name ends. ikrt.runtime.cpu imports these twins only where they can run.
X86_FLAGS = {
    "avx2": ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma"],
    "avx512": ["-DIKRT_AVX512"]
    + (["/arch:AVX512"] if MSVC else ["-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"]),
}
CHECKED = bool(os.environ.get("IKRT_BOUNDS_CHECK"))
BOARD_C = Path("ikrt/runtime/c")


def x86_flags(source: Path) -> list[str]:
    return X86_FLAGS.get(source.stem.rpartition("_")[2], [])


def extension(source: Path) -> Extension:
    return Extension(
        "ikrt." + ".".join(source.with_suffix("").parts).removeprefix("ikrt."),
        [source.as_posix()],
        include_dirs=[BOARD_C.as_posix()],
        depends=[path.as_posix() for path in sorted(BOARD_C.glob("*.[ch]"))],
        extra_compile_args=FLAGS + x86_flags(source),
    )


sources = [
    source
    for folder in ("ikrt", "firmware_sim")
    for source in sorted(Path(folder).rglob("*.pyx"))
    if X86 or not x86_flags(source)
]
setup(
    packages=[*find_packages(include=["ikrt*"]), "ikrt.export", "ikrt.firmware_sim"],
    package_dir={"ikrt": "ikrt", "ikrt.export": "export", "ikrt.firmware_sim": "firmware_sim"},
    package_data={"": ["py.typed", "*.pyi", "*.ikrt", "c/*", "templates/*"]},
    include_package_data=False,
    ext_modules=cythonize(
        [extension(source) for source in sources],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
