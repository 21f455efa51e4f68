"""Runs tasks on threads, with BLAS held to one thread so that the two do not compete."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

LEAST_FOR_THREADS = 1000  # rows of a dense matrix, from which its factorisation dominates
UNTHREADED = 200_000  # multiplications, for which BLAS starts no threads of its own accord


_lock = threading.Lock()
_holders = 0  # the passes now running that need BLAS held
_limit: Any = None  # threadpoolctl's record of the limits to restore


@cache
def _blas() -> ThreadpoolController:
    """The BLAS libraries in use. Finding them takes milliseconds, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so the last of several fits at once lifts it."""
    global _holders, _limit
    with _lock:
        if not _holders:
            _limit = _blas().limit(limits=1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.restore_original_limits()


def few_blas_threads(size: int, rows: float = math.inf) -> AbstractContextManager[None]:
    """For a fit whose largest square matrix has this size. On small ones, threads only wait."""
    is_left_alone = size > LEAST_FOR_THREADS or rows * size * size < UNTHREADED
    return nullcontext() if is_left_alone else single_threaded_blas()


def workers() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS if that is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked):
        return int(asked)
    return os.process_cpu_count() or 1


@cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """They are kept, since starting them costs as much as a short pass. A fork needs its own."""
    return ThreadPoolExecutor(count, "rglm")


def in_order[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """Each task's result, in the tasks' order whatever the number of threads.

    This thread takes each task that no helper has begun, so it never waits for one to be free.
    """
    with single_threaded_blas():
        if min(threads, len(tasks)) <= 1:
            yield from map(function, tasks)
            return
        pool = _helpers(threads - 1, os.getpid())
        offered = deque(pool.submit(function, task) for task in tasks)
        begun: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                future = offered.popleft()
                if future.cancel():
                    future = Future()
                    future.set_result(function(task))
                begun.append(future)
                while begun and (begun[0].done() or not offered):
                    yield begun.popleft().result()
        finally:  # after an error or an interrupt
            for future in offered:
                future.cancel()
