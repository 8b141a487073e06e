"""Spread pieces of one job over the cores. NumPy and the codecs release the GIL as they work."""

from __future__ import annotations

import _thread
import os
import queue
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
_IDLE_SECONDS = 10
_TINIEST = 5e-324
_local = threading.local()
_idle: list[_Helper] = []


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
    threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if threads == 1:
        return [work(item) for item in items]
    pending = iter(range(len(items)))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain(busy: threading.Lock) -> None:
        limit, _local.limit = getattr(_local, "limit", None), 1
        with busy:
            try:
                for index in pending:
                    if failures:
                        return
                    results[index] = work(items[index])
            except BaseException as failure:
                failures.append(failure)
            finally:
                _local.limit = limit

    # A helper that wakes late finds nothing left, and nobody waits for it.
    locks, helpers, mode = [threading.Lock() for _ in range(threads - 1)], [], _float_mode()
    try:
        for lock in locks:
            helpers.append(_hire(mode))
            helpers[-1].jobs.put(partial(drain, lock))
    except RuntimeError:
        pass  # No more threads are to be had, so fewer do the work.
    drain(threading.Lock())
    for lock in locks:
        with lock:
            pass
    _idle.extend(helpers)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


class _Helper:
    """A thread that sleeps a while between jobs, since waking is much quicker than starting."""

    def __init__(self, mode: object) -> None:
        self.mode = mode
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.alive = threading.Lock()
        self.alive.acquire()
        _thread.start_new_thread(self._serve, ())  # `Thread.start` would wait for it to run.

    def _serve(self) -> None:
        try:
            while job := self.jobs.get(timeout=_IDLE_SECONDS):
                job()
                del job
        except queue.Empty:
            pass
        finally:
            self.alive.release()

    def dismiss(self) -> None:
        self.jobs.put(None)
        with self.alive:
            pass


def _float_mode() -> tuple[bool, ...]:
    """How this thread rounds, and whether it flushes to zero. A thread keeps its starter's."""
    return _TINIEST + _TINIEST > 0, 1 + _TINIEST > 1, 1 - _TINIEST < 1, _TINIEST - 1 > -1


def _hire(mode: object) -> _Helper:
    try:
        while not ((helper := _idle.pop()).alive.locked() and helper.mode == mode):
            helper.dismiss()
    except IndexError:
        return _Helper(mode)
    return helper


def _dismiss_helpers() -> None:
    """Python warns of a fork in a process that has threads."""
    with suppress(IndexError):
        while True:
            _idle.pop().dismiss()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_helpers, after_in_child=_idle.clear)


def share(size: int, most: int) -> int:
    """Elements for each piece of a job, at most `most`, so that all threads get as many pieces."""
    if size <= _SMALLEST_SHARE:
        return min(most, _SMALLEST_SHARE)
    threads = thread_count()
    turns = -(-size // (threads * most))
    return min(most, max(_SMALLEST_SHARE, -(-size // (threads * turns))))
