"""Spread pieces of one job over the cores. NumPy and the codecs release the GIL as they work."""

from __future__ import annotations

import _thread
import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each NumPy call takes the GIL to start, so more threads than this only queue for it.
_MOST_THREADS = 8
_SMALLEST_SHARE = 1 << 18
_local = threading.local()
_libc = ctypes.PyDLL(None) if sys.platform == "linux" else None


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

    # A helper that starts late finds nothing left, and nobody waits for it.
    locks = [threading.Lock() for _ in range(min(thread_count(), len(items)) - 1)]
    with suppress(RuntimeError):  # No more threads are to be had, so fewer do the work.
        for lock in locks:
            _start(partial(drain, lock))
    drain(threading.Lock())
    for lock in locks:
        with lock:
            pass
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def _start(work: Callable[[], None]) -> None:
    """Start a thread on another core. `Thread.start` would wait for that core to wake.

    Linux often queues a new thread behind its parent, for milliseconds, while other cores sleep.
    """
    if not hasattr(_libc, "pthread_setaffinity_np"):
        _thread.start_new_thread(work, ())
        return
    assert _libc is not None
    cores, placing = os.sched_getaffinity(0), threading.Lock()

    def placed() -> None:
        with placing, suppress(OSError):  # The lock keeps the thread alive while it is moved.
            os.sched_setaffinity(0, cores)
        work()

    with placing:
        thread = ctypes.c_ulong(_thread.start_new_thread(placed, ()))
        others = sum(1 << core for core in cores - {_libc.sched_getcpu()})
        bits = others.to_bytes(8 * (max(cores) // 64 + 1), "little")
        _libc.pthread_setaffinity_np(thread, ctypes.c_size_t(len(bits)), bits)


def share(size: int, most: int) -> int:
    """Elements for each piece of a job, at most `most`, so that all threads get as many pieces."""
    if size <= _SMALLEST_SHARE:
        return min(most, _SMALLEST_SHARE)
    threads = thread_count()
    turns = -(-size // (threads * most))
    return min(most, max(_SMALLEST_SHARE, -(-size // (threads * turns))))
