"""Run jobs in this process, in worker processes or on a Dask cluster, a few at a time."""

from __future__ import annotations

import gc
import itertools
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from fracpool_cli.batch.execute import Conditions, execute
from fracpool_cli.disk import staging
from fracpool_cli.errors import FatalError, describe, missing_extra
from fracpool_cli.operations.operation import InputFile, Operation
from fracpool_cli.operations.record import Record

Chunk = list[InputFile]
"""Jobs that are sent to a worker together."""

CONNECT_SECONDS = 4
PATIENCE_SECONDS = 30
"""How long a run waits for a new worker after the cluster's last one died."""
_FIRST_WORKER_SECONDS = 10
_TICK_SECONDS = 0.2
_MOST_ON_WINDOWS = 61
_CHUNK_FILES, _CHUNK_BYTES = 256, 1 << 21
_BYTES_IN_FLIGHT, _OBJECTS_IN_FLIGHT = 1 << 29, 50_000
_CRASH = "it crashed its worker, by damaged data or lack of memory; try it alone"


class Workers(NamedTuple):
    """An executor, and how to tend it."""

    executor: Executor
    size: int
    stop: Callable[[], None]
    """Ends all work at once."""
    crashes: tuple[type[BaseException], ...] = ()
    """What a future raises if its worker died."""
    shares_memory: bool = True
    watch: Callable[[], None] = lambda: None
    """Called while nothing finishes. If nothing ever will, it raises or makes the futures fail."""


def dispatch(
    operation: Operation[Any],
    jobs: Sequence[InputFile],
    conditions: Conditions,
    start: Callable[[], Workers],
) -> Generator[list[Record], None, None]:
    """Run the jobs, and give their records as they come, or an empty list now and then."""
    running = _Running(partial(execute, operation, conditions=conditions), start)
    try:
        waiting = deque(_chunks(jobs, running.workers.size))
        while waiting or running.chunks:
            while waiting and running.has_room(waiting[0]):
                running.send(waiting.popleft())
            finished, suspects = running.collect()
            yield finished
            # Each job that was under way in a crash runs alone, to find the one at fault.
            for job in suspects:
                running.send([job])
                while running.chunks:
                    finished, crashed = running.collect()
                    refused = [job._replace(problem=_CRASH) for job in crashed]
                    yield finished + execute(operation, refused, conditions)
    finally:
        running.workers.stop()


class _Running:
    """The chunks that workers have and have not finished."""

    def __init__(self, work: Callable[[Chunk], list[Record]], start: Callable[[], Workers]) -> None:
        self._work, self._start = work, start
        self.workers = start()
        self.chunks: dict[Future[list[Record]], Chunk] = {}

    def has_room(self, chunk: Chunk) -> bool:
        """Whether one more chunk keeps the files and bytes in flight within their bounds."""
        if len(self.chunks) >= 2 * self.workers.size:
            return False
        if not self.chunks or not self.workers.shares_memory:
            return True
        # Only a file that is alone in its chunk is large enough to count. A huge one is either
        # streamed or rare, so a few of them may still run side by side.
        sizes = (each[0].size for each in (*self.chunks.values(), chunk))
        return sum(min(size, _BYTES_IN_FLIGHT // 4) for size in sizes) <= _BYTES_IN_FLIGHT

    def send(self, chunk: Chunk) -> None:
        try:
            future = self.workers.executor.submit(self._work, chunk)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self.chunks[future] = chunk

    def collect(self) -> tuple[list[Record], list[InputFile]]:
        """Wait a moment. Give what has finished, and after a crash the jobs that have not."""
        finished: list[Record] = []
        crashed = False
        done = wait(self.chunks, _TICK_SECONDS, FIRST_COMPLETED).done
        if not done:
            self.workers.watch()
        for future in [future for future in self.chunks if future in done]:
            try:
                finished += future.result()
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
            return finished, []
        unfinished = list(itertools.chain(*self.chunks.values()))
        self.chunks.clear()
        self.workers.stop()
        self.workers = self._start()
        return finished, unfinished


def _chunks(jobs: Sequence[InputFile], workers: int) -> list[Chunk]:
    """Group the small files, since one costs less to pool than to send to a worker.

    The last chunks are shorter, so that the workers finish together.
    """
    chunks: list[Chunk] = []
    size = 0
    for done, job in enumerate(jobs):
        size += job.size
        most = min(_CHUNK_FILES, (len(jobs) - done) // (2 * workers))
        if not chunks or len(chunks[-1]) >= most or size > _CHUNK_BYTES:
            chunks.append([])
            size = job.size
        chunks[-1].append(job)
    return chunks


def start_workers(scheduler: str | None, count: int, warn: Callable[[str], None]) -> Workers:
    """Connect to the scheduler if there is one, or else start `count` local workers."""
    if scheduler:
        return cluster(scheduler, warn)
    return in_process() if count == 1 else processes(count)


def in_process() -> Workers:
    """Start one worker thread, so that Ctrl-C gets through while a decoder is busy."""
    executor = ThreadPoolExecutor(1)
    return Workers(executor, 1, lambda: executor.shutdown(wait=False, cancel_futures=True))


def processes(count: int) -> Workers:
    """Start worker processes.

    Threads would share the GIL on small files, and a decoder that crashes would end the run.
    """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # This process now only passes on records, in which the collector would search in vain.
    gc.set_threshold(_OBJECTS_IN_FLIGHT)
    count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _prepare_process, (staging.work_prefix,))

    def kill() -> None:
        for process in multiprocessing.active_children():
            process.kill()
        # If a worker dies halfway through sending a result, the executor waits for the rest until
        # every writing end of the pipe is closed. It has no public way to close its own.
        executor._result_queue._writer.close()  # type: ignore[attr-defined]
        if sys.version_info < (3, 11, 5):
            # These versions also wait for ever to send jobs that fill the other pipe.
            executor._call_queue._reader.close()  # type: ignore[attr-defined]

    def stop() -> None:
        kill()
        executor.shutdown(cancel_futures=True)
        staging.remove_work_folders()

    def watch() -> None:
        if not all(process.is_alive() for process in executor._processes.values()):
            kill()

    return Workers(executor, count, stop, (BrokenExecutor,), watch=watch)


def _prepare_process(work_prefix: str) -> None:
    """Leave Ctrl-C to the parent, and make a worker process clean up and end if that dies."""
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            staging.remove_unfinished()
            os._exit(1)

    staging.work_prefix = work_prefix
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()


def cluster(address: str, warn: Callable[[str], None]) -> Workers:
    """Connect to a Dask scheduler, and wait for its first worker."""
    import logging

    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.disable()  # Dask logs a traceback for each lost connection. `_Watch` says what matters.
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise FatalError(
            f"cannot reach the scheduler {address} ({describe(error)}); "
            "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        ) from error

    def stop() -> None:
        with suppress(Exception):
            client.close(timeout=1)

    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        stop()
        raise FatalError(
            f"the scheduler {address} has no workers; start some with `dask worker {address}`"
        ) from error
    count = sum(client.nthreads().values())
    executor, watch = client.get_executor(pure=False), _Watch(client, address, warn)
    return Workers(executor, count, stop, (distributed.KilledWorker,), False, watch)


class _Watch:
    """Ends the run if the cluster is lost. Dask itself would wait for ever for a worker."""

    def __init__(self, client: Any, address: str, warn: Callable[[str], None]) -> None:
        self._client, self._address, self._warn = client, address, warn
        self._asked = time.monotonic()
        self._deserted: float | None = None

    def __call__(self) -> None:
        lost = FatalError(f"the scheduler {self._address} was lost; start it and its workers again")
        if self._client.status != "running":
            raise lost
        if (now := time.monotonic()) - self._asked < 1:
            return
        self._asked = now
        try:
            workers = self._client.sync(
                self._client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS
            )
        except Exception as error:
            raise lost from error
        if workers:
            self._deserted = None
        elif self._deserted is None:
            self._deserted = now
            self._warn(f"the cluster has no workers left; waiting {PATIENCE_SECONDS} s for one")
        elif now - self._deserted > PATIENCE_SECONDS:
            raise FatalError(
                f"the cluster has had no workers for {PATIENCE_SECONDS} s; "
                f"start some with `dask worker {self._address}`"
            )
