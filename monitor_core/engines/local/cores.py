"""Spreads work over the cores. NumPy and Arrow let go of the interpreter while they run, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# The copies that sorting one column takes, for each row.
_WORKING_BYTES = 40
# With fewer rows than this for each window, threads only contend for the interpreter.
_THREADED_ROWS = 50_000


def spread(tasks: Sequence[Callable[[], T]], *, rows: int, memory: int, windows: int = 1) -> list[T]:
    """The tasks' results. Each works on a column of so many rows, and as many run at once as the memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, memory // max(rows * _WORKING_BYTES, 1))
    if workers < 2 or rows < _THREADED_ROWS * windows:
        return list(map(_quietly, tasks))
    with ThreadPoolExecutor(workers) as pool:
        # Each takes the caller's context, which has its time budget.
        running = [pool.submit(copy_context().run, _quietly, task) for task in tasks]
        try:
            return [one.result() for one in running]
        finally:
            pool.shutdown(cancel_futures=True)


def _quietly(task: Callable[[], T]) -> T:
    # An overflow becomes an undefined result further on.
    with np.errstate(all="ignore"):
        return task()
