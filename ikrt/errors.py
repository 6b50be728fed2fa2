"""The errors that users are meant to see. The command line prints each as one line."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Data, an argument or a file that ikrt can't use. The message names the cause."""


class BlobError(InputError):
    """A damaged, truncated or too recent model file or blob."""


class BudgetError(InputError):
    """No model fits the budget. The message names the smallest that does."""


class MissingExtraError(ImportError):
    """An optional dependency isn't installed. The message gives the install command."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of ikrt's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed: run pip install "ikrt[{extra}]"'
        ) from error
