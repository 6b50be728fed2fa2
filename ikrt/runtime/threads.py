"""Threads for large batches: how many, and handing them pieces of work."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from ikrt.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@contextmanager
def limit(threads: int) -> Iterator[None]:
    """Within this block, and in this thread, a batch uses at most so many threads."""
    if threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def count() -> int:
    """The limit if one is set, or else OMP_NUM_THREADS, or else the cores that we may use."""
    if threads := _limit.get():
        return threads
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(function: Callable[[T], object], pieces: Sequence[T], threads: int) -> None:
    """Call a function on every piece. An error or Ctrl-C ends the work after the current pieces.

    The caller works too and waits for no thread to start, so a busy pool can't hold it up.
    """
    remaining = iter(pieces)

    def work() -> None:
        try:
            for piece in remaining:
                function(piece)
        finally:
            for _ in remaining:
                pass

    helpers = []
    with suppress(RuntimeError):  # no thread can start while Python shuts down
        for _ in range(min(threads, len(pieces)) - 1):
            helpers.append(_pool(os.getpid()).submit(work))
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@cache
def _pool(process_id: int) -> "ThreadPoolExecutor":
    """One for each process, since a fork leaves the threads behind."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "ikrt")
