"""Chooses between an extension module's portable build and its AVX2 build."""

import os
from importlib import import_module
from types import ModuleType

from numpy._core._multiarray_umath import __cpu_features__

AVX2 = __cpu_features__["AVX2"] and __cpu_features__["FMA3"] and not os.environ.get("IKRT_NO_AVX2")


def fastest(module: str) -> ModuleType:
    """Import ``module``, or its twin ``module_avx2`` where the CPU can run that."""
    return import_module(f"{module}_avx2" if AVX2 else module)
