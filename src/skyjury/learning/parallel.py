"""Independent tasks on this machine's cores, or on whatever executor the caller has."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_SHARE: ContextVar[int | None] = ContextVar("share of the cores", default=None)


def cores() -> int:
    """How many threads the caller may keep busy.

    Inside a task of `run_all` that is the task's share. `OMP_NUM_THREADS`, which cluster workers and batch
    systems set, is honoured.
    """
    if share := _SHARE.get():
        return share
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(available, int(limit))) if limit.isdigit() else available


def run_all(tasks: Sequence[Callable[[], T]], executor: Executor | None = None) -> list[T]:
    """Call every task and return the results in order.

    Without an executor the tasks share this machine's cores as threads: JAX, XGBoost and NumPy all release
    the interpreter while they work. For a cluster, tasks must be picklable (`functools.partial` is).
    """
    if executor is not None:
        return [future.result() for future in [executor.submit(task) for task in tasks]]
    threads = min(cores(), len(tasks))
    if threads <= 1:
        return [task() for task in tasks]
    share = cores() // threads
    with blas_threads(share), ThreadPoolExecutor(threads, initializer=_SHARE.set, initargs=(share,)) as pool:
        return list(pool.map(lambda task: task(), tasks))


def blas_threads(most: int) -> AbstractContextManager[object]:
    """Hold matrix products to `most` threads. Idle BLAS threads spin, and starve all others of the cores."""
    return _controller().limit(limits=most, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
