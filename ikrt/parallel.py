"""Spreading independent pieces of work over the cores, or over a Dask cluster.

Results come back in the order of the items, so they never depend on who computed them.
"""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import Condition
from typing import Any, TypeVar

from ikrt.errors import InputError, import_extra
from ikrt.progress import track
from ikrt.runtime import threads

T = TypeVar("T")
R = TypeVar("R")

# Results that may wait for a slow consumer, per worker. This is what bounds memory.
_AHEAD = 15
_CONNECT_SECONDS = 10

_n_jobs: ContextVar[int] = ContextVar("n_jobs", default=-1)
_client: ContextVar[Any] = ContextVar("dask_client", default=None)


@contextmanager
def workers(n_jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run this block's work on n_jobs threads (default: all cores), or on a Dask scheduler.

    A cluster's workers need the same version of ikrt, and the data at the same paths.
    """
    if n_jobs is not None and n_jobs < 1:
        raise InputError(f"the number of jobs must be at least 1, not {n_jobs}")
    with ExitStack() as stack:
        if n_jobs is not None:
            stack.callback(_n_jobs.reset, _n_jobs.set(n_jobs))
            stack.enter_context(threads.limit(n_jobs))
        if scheduler is not None:
            client = stack.enter_context(_connect(scheduler))
            stack.callback(_client.reset, _client.set(client))
        yield


def imap(function: Callable[[T], R], items: Iterable[T], description: str) -> Iterator[R]:
    """Yield function(item) for each item, in order, working only a bounded way ahead.

    Local workers are threads, so the function should spend its time without the GIL, as image
    decoders and ikrt's Cython do, and an item should be worth a millisecond or more.
    """
    total = len(items) if isinstance(items, Sized) else None
    results: Iterator[R]
    if _client.get() is not None:
        results = _on_cluster(_client.get(), function, iter(items))
    elif _n_jobs.get() == 1 or total in (0, 1):
        results = map(function, items)
    else:
        results = _on_threads(_n_jobs.get(), function, iter(items))
    return iter(track(results, description, total))


def _on_threads(n_jobs: int, function: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    from joblib import Parallel, delayed, effective_n_jobs

    # joblib keeps working however far its consumer lags, so each item waits for its turn.
    n_jobs = effective_n_jobs(n_jobs)
    moved = Condition()
    admitted: float = _AHEAD * n_jobs

    def work(index: int, item: T) -> R | None:
        with moved:
            moved.wait_for(lambda: index < admitted)
        with threads.limit(1):  # the other workers have the other cores
            return None if admitted == math.inf else function(item)

    def admit(more: float) -> None:
        nonlocal admitted
        with moved:
            admitted += more
            moved.notify_all()

    parallel = Parallel(n_jobs, backend="threading", return_as="generator")
    results = parallel(delayed(work)(*numbered) for numbered in enumerate(items))
    try:
        for result in results:
            yield result
            admit(1)
    finally:
        admit(math.inf)  # those that still wait return at once
        with warnings.catch_warnings(action="ignore"):  # that some results went unused
            results.close()


def _on_cluster(client: Any, function: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    # The function, which may hold a model, travels once. It goes as a task because the scheduler
    # can redo a task when a worker is lost, and can't recover the data that joblib would scatter.
    shipped = client.submit(_identity, function, pure=False)
    ahead = _AHEAD * max(sum(client.nthreads().values()), 1)
    pending: deque[Any] = deque()
    for item in items:
        pending.append(client.submit(_call, shipped, item, pure=False))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _identity(value: T) -> T:
    return value


def _call(function: Callable[[T], R], item: T) -> R:
    return function(item)


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"can't reach a Dask scheduler at {address}: {error}") from error
