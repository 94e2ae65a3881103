"""Thread pools and progress callbacks. Kernels release the GIL, so threads run them in parallel."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, pairwise
from threading import Event, local
from typing import Any

lazy from threadpoolctl import ThreadpoolController

from sidlab.errors import OperationCancelled

Progress = Callable[[float, float], None]
"""Progress callback `(completed, total)`. It may raise an exception to cancel the operation."""

_POLL_INTERVAL_S = 0.1  # maximum latency of a cancellation request
_worker_state = local()


def ignore_progress(_completed: float, _total: float) -> None:
    """Discard a progress update. This is the default callback."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that maps a step's progress to the interval `start` to `end` of the range 0 to 1."""
    return lambda completed, total: progress(start + (end - start) * completed / (total or 1), 1)


def split_progress(progress: Progress, costs: Sequence[float]) -> list[Progress]:
    """Return one callback per step, each covering an interval of `progress` proportional to its cost."""
    edges = [cost / sum(costs) for cost in accumulate(costs, initial=0)]
    return [scale_progress(progress, *span) for span in pairwise(edges)]


def count_cores() -> int:
    return os.process_cpu_count() or 1


@cache
def _get_blas_controller() -> Any:
    import numpy  # noqa: F401  (the controller detects only a BLAS library that is already loaded)

    return ThreadpoolController()


def use_one_blas_thread() -> None:
    """Limit BLAS to one thread, because its rounding depends on the thread count.

    The limit is process-wide and permanent: restoring it would change results in other threads.
    """
    _get_blas_controller().limit(limits=1, user_api="blas")


@contextmanager
def open_thread_pool(n_jobs: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool of `n_jobs` threads, and cancel its pending tasks on exit.

    `n_jobs` defaults to the size of the enclosing pool in a worker thread, and otherwise to the core count.
    """
    use_one_blas_thread()
    n_jobs = max(1, n_jobs or getattr(_worker_state, "n_jobs", 0) or count_cores())
    pool = ThreadPoolExecutor(n_jobs, initializer=setattr, initargs=(_worker_state, "n_jobs", n_jobs))
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_threads[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    n_jobs: int | None = None,
    cancel: Event | None = None,
    progress: Progress = ignore_progress,
) -> Generator[R]:
    """Yield `function(item)` for each of `items`, in order, computed by `n_jobs` threads.

    `progress` receives the number of results consumed and the number of items.
    Raises `OperationCancelled` once `cancel` is set, without waiting for running tasks.
    """
    with open_thread_pool(n_jobs) as pool:
        futures = deque(pool.submit(function, item) for item in items)
        n_items = len(futures)
        while futures:
            if cancel and cancel.is_set():
                raise OperationCancelled
            if wait([futures[0]], _POLL_INTERVAL_S).done:
                yield futures.popleft().result()
                progress(n_items - len(futures), n_items)
