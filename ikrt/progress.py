"""Progress bars for long work. The library is silent until a caller turns them on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
_shown = ContextVar("progress_shown", default=False)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw bars on standard error, if it is a terminal, within this block."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Iterate over items, with a bar once that has taken half a second."""
    if not _shown.get() or total == 1:
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, delay=0.5, disable=None)
