"""Kernel SVMs as integer lookup tables, for firmware.

The public names load on first use, so that loading and running a model imports NumPy alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ikrt.errors import BlobError, BudgetError, InputError
    from ikrt.learn.mkl import MKLClassifier
    from ikrt.learn.svc import AdditiveSVC
    from ikrt.pretrained import load_pedestrian
    from ikrt.tables.model import Model, load
    from ikrt.tables.quantize import quantize
    from ikrt.workflow.evaluate import evaluate
    from ikrt.workflow.simulate import simulate
    from ikrt.workflow.train import train

__version__ = "0.1.0"
__all__ = [
    "AdditiveSVC",
    "BlobError",
    "BudgetError",
    "InputError",
    "MKLClassifier",
    "Model",
    "evaluate",
    "load",
    "load_pedestrian",
    "quantize",
    "simulate",
    "train",
]

_HOMES = {
    "AdditiveSVC": "learn.svc",
    "BlobError": "errors",
    "BudgetError": "errors",
    "InputError": "errors",
    "MKLClassifier": "learn.mkl",
    "Model": "tables.model",
    "evaluate": "workflow.evaluate",
    "load": "tables.model",
    "load_pedestrian": "pretrained",
    "quantize": "tables.quantize",
    "simulate": "workflow.simulate",
    "train": "workflow.train",
}
_PACKAGES = ("datasets", "export", "features", "firmware_sim", "learn", "metrics", "tables")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"ikrt.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'ikrt' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"ikrt.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_PACKAGES])
