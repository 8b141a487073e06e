"""Feed jobs to workers, with a bounded number of files and bytes in flight."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any

from fracpool_cli.batch.execute import Conditions, Outcome, execute
from fracpool_cli.batch.executors import Workers
from fracpool_cli.batch.naming import Job
from fracpool_cli.errors import FatalError, describe
from fracpool_cli.operations.operation import Operation

Chunk = list[Job]
"""Jobs that are sent to a worker together."""

_CHUNK_FILES, _CHUNK_BYTES = 32, 1 << 17
_BYTES_IN_FLIGHT = 1 << 29
_TICK_SECONDS = 0.2
_CRASH = "it crashed its worker, by damaged data or lack of memory; try it alone"


def dispatch(
    request: Operation[Any],
    jobs: Sequence[Job],
    conditions: Conditions,
    start: Callable[[], Workers],
) -> Generator[list[Outcome], None, None]:
    """Outcomes as they come, and an empty list now and then while none does."""
    running = _Running(partial(execute, request, conditions=conditions), start)
    try:
        waiting = deque(_chunks(jobs, running.workers.size))
        while waiting or running.chunks:
            while waiting and running.has_room(waiting[0]):
                running.send(waiting.popleft())
            outcomes, suspects = running.collect()
            yield outcomes
            # Each job that was under way in a crash runs alone, to find the one at fault.
            for job in suspects:
                running.send([job])
                while running.chunks:
                    outcomes, crashed = running.collect()
                    refused = [job._replace(refusal=_CRASH) for job in crashed]
                    yield outcomes + execute(request, refused, conditions)
    finally:
        running.workers.stop()


class _Running:
    """The chunks that workers have and have not finished."""

    def __init__(
        self, work: Callable[[Chunk], list[Outcome]], start: Callable[[], Workers]
    ) -> None:
        self._work, self._start = work, start
        self.workers = start()
        self.chunks: dict[Future[list[Outcome]], Chunk] = {}

    def has_room(self, chunk: Chunk) -> bool:
        if len(self.chunks) >= 2 * self.workers.size:
            return False
        if not self.chunks or not self.workers.shares_memory:
            return True
        # A huge file is either streamed or rare, so a few of them may still run side by side.
        jobs = itertools.chain(*self.chunks.values(), chunk)
        return sum(min(job.size, _BYTES_IN_FLIGHT // 4) for job in jobs) <= _BYTES_IN_FLIGHT

    def send(self, chunk: Chunk) -> None:
        try:
            future = self.workers.executor.submit(self._work, chunk)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self.chunks[future] = chunk

    def collect(self) -> tuple[list[Outcome], list[Job]]:
        """What has finished, and after a crash the jobs that have not."""
        outcomes, crashed = [], False
        done = wait(self.chunks, _TICK_SECONDS, FIRST_COMPLETED).done
        if not done:
            self.workers.watch()
        for future in [future for future in self.chunks if future in done]:
            try:
                outcomes += future.result()
                del self.chunks[future]
            except self.workers.crashes:
                crashed = True
            except BrokenPipeError:
                raise
            except Exception as error:
                self.workers.watch()
                raise FatalError(
                    f"the workers were lost or cannot run fracpool ({describe(error)}); "
                    "check that they are up and have this version installed"
                ) from error
        if not crashed:
            return outcomes, []
        unfinished = list(itertools.chain(*self.chunks.values()))
        self.chunks.clear()
        self.workers.stop()
        self.workers = self._start()
        return outcomes, unfinished


def _chunks(jobs: Sequence[Job], workers: int) -> list[Chunk]:
    """Small files travel together, since one costs less to pool than to send to a worker."""
    most = min(_CHUNK_FILES, max(1, len(jobs) // (4 * workers)))
    chunks: list[Chunk] = []
    size = 0
    for job in jobs:
        size += job.size
        if not chunks or len(chunks[-1]) == most or size > _CHUNK_BYTES:
            chunks.append([])
            size = job.size
        chunks[-1].append(job)
    return chunks
