"""The steps that every job goes through. Whatever goes wrong ends up in the job's record.

Small jobs go in groups, and all of a group take one step before any takes the next. A small file's
time goes on running a lot of code once, so this keeps each step's code in the processor's caches.
"""

from __future__ import annotations

import gc
import math
import os
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import zip_longest
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.batch.history import append_to_journal
from fracpool_cli.batch.naming import output_path, output_stem, rows_path
from fracpool_cli.batch.record import options_hash
from fracpool_cli.disk.protection import Readers
from fracpool_cli.disk.staging import Staging, staged
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.image import Image
from fracpool_cli.operations.operation import InputFile, Operation, Plan
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import Places, State, input_stamp
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.outputs import GRID, Output

_REUSED_BYTES = 24 << 20
_OBJECTS_OF_A_JOB = 700
_GROUP_BYTES, _GROUP_FILES = 1 << 23, 192
"""The most pixel data, and the most open files, that a group may have."""

Steps = Generator[float | None, None, None]
"""A job that pauses after each step. At the first pause it gives its share of a group."""


class Conditions(NamedTuple):
    """How jobs are carried out. None of it changes a result."""

    dry_run: bool = False
    threads: int = 1
    journal: str | None = None
    shows_rows: bool = False
    """True for a run's only job, whose ranks the terminal may show."""


def execute(
    operation: Operation[Any], sources: Sequence[InputFile], conditions: Conditions
) -> list[Record]:
    """Do each input's job, and give the records. It stops at a fatal failure."""
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # would return each strip's result to the system, and wait for fresh pages for the next.
    np.empty(_REUSED_BYTES, np.uint8)
    jobs, waiting = _Jobs(operation, conditions), deque(sources)
    with thread_limit(conditions.threads), suppress(FatalError):
        while waiting:
            with ExitStack() as stack:
                group, load = [], 0.0
                while waiting and load < 1:
                    steps = stack.enter_context(closing(jobs.steps(waiting.popleft(), stack)))
                    group.append(steps)
                    # Otherwise the collector searches the group's living objects over and over.
                    gc.set_threshold(_OBJECTS_OF_A_JOB * len(group))
                    load += next(steps, None) or 0
                for _ in zip_longest(*group):  # Each takes a step in turn, until all have ended.
                    pass
    return jobs.records


def planned_outputs(operation: Operation[Any], source: InputFile) -> list[str]:
    """The paths that an input's job would write, which are none if it cannot work."""
    return execute(operation, [source], Conditions(dry_run=True))[0].outputs


class _Jobs:
    """The jobs of one call, and what one can take over from the last."""

    def __init__(self, operation: Operation[Any], conditions: Conditions) -> None:
        self._operation, self._conditions = operation, conditions
        self._settings, self._details = operation.settings, operation.details
        self._options = options_hash(self._settings)
        self._places: Places | None = None
        self._plan: Plan | None = None
        self.records: list[Record] = []
        """Those of the jobs that have ended."""

    def steps(self, source: InputFile, stack: ExitStack) -> Steps:
        """Do one input's job, and add its record. `stack` closes the input."""
        record = Record(self._operation.command, source.path)
        record.settings, record.details = self._settings, dict(self._details)
        try:
            yield from self._attempt(source, record, stack)
        except BrokenPipeError:
            raise
        except Exception as error:
            record.fail(_cause(error, source))
            record.is_fatal = isinstance(error, FatalError)
        self.records.append(record)
        if record.is_fatal:
            raise FatalError(record.error)

    def _attempt(self, source: InputFile, record: Record, stack: ExitStack) -> Steps:
        """Open, plan, run and write, and journal the record before the outputs get their names."""
        if source.problem:
            raise FracpoolError(source.problem)
        operation, conditions, write = self._operation, self._conditions, self._operation.write
        inputs = operation.files_read(source)
        stamps = list(map(input_stamp, inputs))
        images = operation.open(source, stack)
        yield (share := self._share_of_group(images))
        if not conditions.dry_run:
            record.describe(images[0].header)
        plan = self._plan = operation.plan(source, images, self._plan)
        paths = {output: output_path(write, source.name, output) for output in plan.outputs}
        if write.folder is not None:
            start = os.path.join(write.folder, "")
            roles = {p.removeprefix(start): each for each, p in paths.items() if each.kind != GRID}
            record.state = State(source.name, stamps, {}, roles, options=self._options)
        if conditions.dry_run:
            record.status, record.dry_run, record.outputs = "skipped", True, list(paths.values())
            return
        yield None
        with staged(Readers.of(inputs), is_one_of_many=share < 1) as staging:
            yield from _run_and_write(operation, plan, paths, staging, record)
            if not (write.table or conditions.shows_rows):
                record.rows = None
            if record.rows is not None and (kept := rows_path(write, source.name)):
                record.rows.save(staging.open(source.located(kept)))
            if record.state and write.folder and conditions.journal:
                yield None
                waiting = staging.close_files()
                if write.save_grid:
                    waiting.pop(source.located(write.save_grid), None)
                self._places = self._places or Places(source.located(write.folder))
                record.state = record.state.with_files(inputs[0], self._places, waiting)
                yield None
                append_to_journal(source.located(conditions.journal), record)
                yield None

    def _share_of_group(self, images: Sequence[Image]) -> float:
        """How much of a group's memory or open files a job takes. At 1 it ends the group.

        The last plan tells how many outputs to expect. What only reports keeps the inputs' order.
        """
        is_plain = all(image.order is None and not image.companions for image in images)
        if not (is_plain and self._plan and self._conditions.journal):
            return 1
        size = sum(math.prod(each.header.shape) * each.header.dtype.itemsize for each in images)
        files = len(images) + 2 * len(self._plan.outputs)
        return max(size / _GROUP_BYTES, files / _GROUP_FILES)


def _run_and_write(
    operation: Operation[Any],
    plan: Plan,
    paths: Mapping[Output, str],
    staging: Staging,
    record: Record,
) -> Steps:
    """Compute the result, write each output to a temporary file, and list them in the record."""
    located, unwritten = plan.source.located, dict(paths)

    def work_file(part: str, kind: str) -> BinaryIO:
        """Open a file for a large array. One that is an output is built right where it will be."""
        for output in unwritten:
            if (output.part, output.kind, output.extension) == (part, kind, "npy"):
                return staging.open(located(unwritten.pop(output)))
        return staging.spool(located(next(iter(paths.values()), STDIO)))

    result = operation.run(plan, work_file, record)
    yield None
    stem = os.path.basename(output_stem(operation.write, plan.source.name))
    for output, path in unwritten.items():
        if output.applies_to(result):
            file = staging.open(located(path))
            yield None
            output.write(result, file, stem)
    record.outputs = [path for output, path in paths.items() if output.applies_to(result)]
    if isinstance(variants := record.details.get("variants"), list):
        record.details["variants"] = [
            {**fields, "outputs": [p for output, p in paths.items() if output.part == f"v{number}"]}
            for number, fields in enumerate(variants)
        ]


def _cause(error: Exception, source: InputFile) -> str:
    """Say why a job failed, with paths as they were typed."""
    if isinstance(error, FracpoolError):
        cause = str(error)
    elif isinstance(error, MemoryError):
        cause = "there is not enough memory; use fewer --jobs, or .npy input, which is streamed"
    elif isinstance(error, OSError):
        is_input = error.filename in (None, source.located(source.path))
        cause = f"cannot read {'it' if is_input else error.filename}: {describe(error)}"
    else:
        cause = f"unexpected {type(error).__name__}: {describe(error)}; please report this"
    return cause.replace(source.located(""), "") if source.directory else cause
