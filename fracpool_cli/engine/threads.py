"""Spread pieces of one job over the cores. NumPy and the codecs release the GIL as they work."""

from __future__ import annotations

import os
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
    locks = [threading.Lock() for _ in range(threads - 1)]
    try:
        for lock in locks:
            _Helper.hire().give(partial(drain, lock))
    except RuntimeError:
        pass  # No more threads are to be had, so fewer do the work.
    drain(threading.Lock())
    for lock in locks:
        with lock:
            pass
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


class _Helper(threading.Thread):
    """A thread that sleeps between jobs, since waking one is much quicker than starting one."""

    def __init__(self) -> None:
        super().__init__(name="fracpool helper", daemon=True)
        self._jobs: list[Callable[[], None]] = []
        self._bell = threading.Lock()
        self._bell.acquire()
        self.start()

    @classmethod
    def hire(cls) -> _Helper:
        try:
            return _idle.pop()
        except IndexError:
            return cls()

    def give(self, *jobs: Callable[[], None]) -> None:
        """Wake it for one job. With none it ends."""
        self._jobs += jobs
        self._bell.release()

    def run(self) -> None:
        while self._bell.acquire() and self._jobs:
            self._jobs.pop()()
            if len(_idle) >= _MOST_THREADS:
                return
            _idle.append(self)


def _dismiss_helpers() -> None:
    """Python warns of a fork in a process that has threads."""
    with suppress(IndexError):
        while helper := _idle.pop():
            helper.give()
            helper.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_helpers, after_in_child=_idle.clear)


def share(size: int, most: int) -> int:
    """Elements for each piece of a job, at most `most`, so that all threads get as many pieces."""
    if size <= _SMALLEST_SHARE:
        return min(most, _SMALLEST_SHARE)
    threads = thread_count()
    turns = -(-size // (threads * most))
    return min(most, max(_SMALLEST_SHARE, -(-size // (threads * turns))))
