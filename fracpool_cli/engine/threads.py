"""Spread pieces of one job over the cores. NumPy and the codecs release the GIL as they work."""

from __future__ import annotations

import _thread
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each NumPy call takes the GIL to start, so more threads than this only queue for it.
_MOST_THREADS = 8
_SMALLEST_SHARE = 1 << 18
_local = threading.local()


def usable_cores() -> int:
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
    """`[work(item) for item in items]`, shared with helper threads. Nested calls run serially."""
    if len(items) < 2 or thread_count() < 2:
        return [work(item) for item in items]
    pending = iter(range(len(items)))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain(busy: threading.Lock) -> None:
        try:
            with busy, thread_limit(1):
                for index in pending:
                    if failures:
                        return
                    results[index] = work(items[index])
        except BaseException as failure:
            failures.append(failure)

    # `Thread.start` would wait for a sleeping core to wake, which takes as long as a small job.
    # A helper that starts late finds nothing left, and nobody waits for it.
    locks = [threading.Lock() for _ in range(min(thread_count(), len(items)) - 1)]
    with suppress(RuntimeError):  # No more threads are to be had, so fewer do the work.
        for lock in locks:
            _thread.start_new_thread(drain, (lock,))
    drain(threading.Lock())
    for lock in locks:
        with lock:
            pass
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def share(size: int, most: int) -> int:
    """Elements for each piece of a job, at most `most`, so that all threads get as many pieces."""
    if size <= _SMALLEST_SHARE:
        return min(most, _SMALLEST_SHARE)
    threads = thread_count()
    turns = -(-size // (threads * most))
    return min(most, max(_SMALLEST_SHARE, -(-size // (threads * turns))))
