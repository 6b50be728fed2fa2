"""Chooses between an extension module's portable build and its AVX2 and AVX-512 builds."""

import os
from importlib import import_module
from types import ModuleType

from numpy._core._multiarray_umath import __cpu_features__


def _has(*features: str) -> bool:
    return all(__cpu_features__[feature] for feature in features)


AVX2 = _has("AVX2", "FMA3") and not os.environ.get("IKRT_NO_AVX2")
# Every CPU with VBMI has the parts that we use, and those before it slow their clock for them.
AVX512 = AVX2 and _has("AVX512VBMI") and not os.environ.get("IKRT_NO_AVX512")


def fastest(module: str, avx512: bool = False) -> ModuleType:
    """Import ``module``, or the best twin that the CPU can run: _avx2, or _avx512 if it has one."""
    return import_module(module + ("_avx512" if avx512 and AVX512 else "_avx2" if AVX2 else ""))
