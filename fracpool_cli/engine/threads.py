"""Spread pieces of one job over the cores. NumPy and the codecs release the GIL as they work."""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each NumPy call takes the GIL to start, so more threads than this only queue for it.
_MOST_THREADS = 8
_SMALLEST_SHARE = 1 << 18
_SMALLEST_FLOAT = 5e-324
_local = threading.local()
_idle_executors: dict[object, ThreadPoolExecutor] = {}
"""Kept between calls, since waking a thread is much quicker than starting one."""


def usable_cores() -> int:
    """How many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """How many threads the calling thread may keep busy."""
    return min(getattr(_local, "limit", None) or usable_cores(), _MOST_THREADS)


@contextmanager
def thread_limit(limit: int) -> Iterator[None]:
    """Hold work started from this thread to `limit` threads."""
    previous = getattr(_local, "limit", None)
    _local.limit = limit
    try:
        yield
    finally:
        _local.limit = previous


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]`, shared with other threads. Nested calls run serially.

    After a failure or Ctrl-C no more items are started, and those under way are waited for.
    """
    if len(items) < 2 or thread_count() == 1:
        return [work(item) for item in items]
    pending = deque(enumerate(items))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def work_through_pending() -> None:
        with thread_limit(1):
            while entry := _take(pending):
                index, item = entry
                try:
                    results[index] = work(item)
                except BaseException as failure:
                    pending.clear()
                    failures.append(failure)

    # A thread keeps the float mode of the one that started it.
    kind = thread_count(), _float_mode()
    executor = _idle_executors.pop(kind, None) or ThreadPoolExecutor(thread_count() - 1)
    kept = False
    try:
        helpers = _submit(executor, work_through_pending, min(thread_count(), len(items)) - 1)
        work_through_pending()
        if helpers is not None:
            # A helper that has not yet woken would find nothing left, so it is not waited for.
            wait([helper for helper in helpers if not helper.cancel()])
            kept = _idle_executors.setdefault(kind, executor) is executor
    finally:
        if not kept:
            pending.clear()
            executor.shutdown()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def _take(pending: deque[Item]) -> Item | None:
    """The next item, or None if another thread took the last."""
    try:
        return pending.popleft()
    except IndexError:
        return None


def _submit(
    executor: ThreadPoolExecutor, job: Callable[[], None], times: int
) -> list[Future[None]] | None:
    """Start a job several times. None if a thread cannot start, as while Python exits."""
    try:
        return [executor.submit(job) for _ in range(times)]
    except RuntimeError:
        return None


def _float_mode() -> tuple[bool, ...]:
    """Whether this thread flushes the smallest floats to zero, and which way it rounds."""
    tiny = _SMALLEST_FLOAT
    return tiny + tiny > 0, 1 + tiny > 1, 1 - tiny < 1, tiny - 1 > -1


def _stop_idle_threads() -> None:
    """End the kept threads before a fork, since Python warns of forking with threads."""
    with suppress(KeyError):
        while True:
            _, executor = _idle_executors.popitem()
            executor.shutdown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_idle_threads, after_in_child=_idle_executors.clear)


def share(size: int, most: int) -> int:
    """How many elements each piece of a job gets, so that all threads get equally many pieces.

    It is at most `most`, and no less than is worth waking a thread for.
    """
    if size <= _SMALLEST_SHARE:
        return min(most, _SMALLEST_SHARE)
    threads = thread_count()
    pieces = threads * math.ceil(size / (threads * most))
    return min(most, max(_SMALLEST_SHARE, math.ceil(size / pieces)))
