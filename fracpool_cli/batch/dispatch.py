"""Feed jobs to workers, with a bounded number of files and bytes in flight."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from fracpool_cli.batch.executors import Workers
from fracpool_cli.errors import FatalError, describe
from fracpool_cli.tasks.execute import Conditions, Outcome, execute
from fracpool_cli.tasks.task import Job, Task

Parcel = list[Job]

_PARCEL_FILES, _PARCEL_BYTES = 32, 1 << 17
_BYTES_IN_FLIGHT = 1 << 29
_TICK_SECONDS = 0.2
_CRASH = "it crashed its worker, by damaged data or lack of memory; try it alone"


def dispatch(
    task: Task, jobs: Sequence[Job], conditions: Conditions, start: Callable[[], Workers]
) -> Generator[list[Outcome], None, None]:
    """Outcomes as they come, and an empty list now and then while none does."""
    flight = _Flight(partial(execute, task, conditions=conditions), start)
    try:
        waiting = deque(_parcels(jobs, flight.workers.size))
        while waiting or flight.parcels:
            while waiting and flight.has_room(waiting[0]):
                flight.send(waiting.popleft())
            outcomes, suspects = flight.collect()
            yield outcomes
            # Each job that was under way in a crash runs alone, to find the one at fault.
            for job in suspects:
                flight.send([job])
                while flight.parcels:
                    outcomes, guilty = flight.collect()
                    refused = [job._replace(refusal=_CRASH) for job in guilty]
                    yield outcomes + execute(task, refused, conditions)
    finally:
        flight.workers.stop()


class _Flight:
    """The parcels that workers have and have not finished."""

    def __init__(
        self, work: Callable[[Parcel], list[Outcome]], start: Callable[[], Workers]
    ) -> None:
        self._work, self._start = work, start
        self.workers = start()
        self.parcels: dict[Future[list[Outcome]], Parcel] = {}

    def has_room(self, parcel: Parcel) -> bool:
        if len(self.parcels) >= 2 * self.workers.size:
            return False
        if not self.parcels or not self.workers.shares_memory:
            return True
        # A huge file is either streamed or rare, so a few of them may still run side by side.
        jobs = itertools.chain(*self.parcels.values(), parcel)
        return sum(min(job.size, _BYTES_IN_FLIGHT // 4) for job in jobs) <= _BYTES_IN_FLIGHT

    def send(self, parcel: Parcel) -> None:
        try:
            future = self.workers.executor.submit(self._work, parcel)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self.parcels[future] = parcel

    def collect(self) -> tuple[list[Outcome], list[Job]]:
        """What has finished, and after a crash the jobs that have not."""
        outcomes, crashed = [], False
        done = wait(self.parcels, _TICK_SECONDS, FIRST_COMPLETED).done
        if not done:
            self.workers.watch()
        for future in [future for future in self.parcels if future in done]:
            try:
                outcomes += future.result()
                del self.parcels[future]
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
        unfinished = list(itertools.chain(*self.parcels.values()))
        self.parcels.clear()
        self.workers.stop()
        self.workers = self._start()
        return outcomes, unfinished


def _parcels(jobs: Sequence[Job], workers: int) -> list[Parcel]:
    """Small files travel together, since one costs less to pool than to send to a worker."""
    most = min(_PARCEL_FILES, max(1, len(jobs) // (4 * workers)))
    parcels: list[Parcel] = []
    size = 0
    for job in jobs:
        size += job.size
        if not parcels or len(parcels[-1]) == most or size > _PARCEL_BYTES:
            parcels.append([])
            size = job.size
        parcels[-1].append(job)
    return parcels
