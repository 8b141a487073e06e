"""The steps that every job goes through. Whatever goes wrong ends up in the job's record.

Small jobs go in groups, and all of a group take one step before any takes the next. A small file's
time goes on running a lot of code once, so this keeps each step's code in the processor's caches.
"""

from __future__ import annotations

import gc
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.batch.history import append_to_journal
from fracpool_cli.batch.naming import output_path, output_stem, rows_path
from fracpool_cli.batch.record_json import options_hash, record_line
from fracpool_cli.disk.protection import Readers
from fracpool_cli.disk.staging import Staging, write_error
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
"""The most pixel data that a group may have, and the most inputs and outputs."""
_DESCRIPTORS_OF_A_FILE = 4
"""With room to spare, since a format's library or a lock may open a file again."""


class Conditions(NamedTuple):
    """How jobs are carried out. None of it changes a result."""

    dry_run: bool = False
    threads: int = 1
    journal: str | None = None
    shows_rows: bool = False
    """True for a run's only job, whose ranks the terminal may show."""


class _Job:
    """An input on its way through the steps. Each step sets what the later ones need."""

    inputs: list[str]
    images: Sequence[Image]
    plan: Plan
    paths: dict[Output, str]
    unwritten: dict[Output, str]
    result: Any

    def __init__(self, source: InputFile, record: Record) -> None:
        self.source, self.record = source, record
        self.stack = ExitStack()
        """Closes its inputs, and removes the outputs that have not got their names."""
        self.share = 0.0
        """How much of a group's memory or open files it takes. At 1 it ends the group."""
        self.staging: Staging | None = None

    def close(self) -> None:
        """Release all that it holds. Its outcome is settled, so an error here must not spread."""
        with suppress(Exception):
            self.stack.close()


def execute(
    operation: Operation[Any], sources: Sequence[InputFile], conditions: Conditions
) -> list[Record]:
    """Do each input's job, and give the records. It stops at a fatal failure."""
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # would return each strip's result to the system, and wait for fresh pages for the next.
    np.empty(_REUSED_BYTES, np.uint8)
    steps, waiting = _Steps(operation, conditions), deque(sources)
    with thread_limit(conditions.threads), suppress(FatalError):
        while waiting:
            steps.do_group(waiting)
    return steps.records


class _Steps:
    """The steps of one call's jobs, and what one job can take over from the last."""

    def __init__(self, operation: Operation[Any], conditions: Conditions) -> None:
        self._operation, self._conditions = operation, conditions
        self._settings, self._details = operation.settings, operation.details
        self._options = options_hash(self._settings)
        folder = operation.write.folder
        self._folder = "" if folder is None else os.path.join(folder, "")
        self._places: Places | None = None
        self._last_plan: Plan | None = None
        self._most_files = _most_files_in_a_group()
        self.records: list[Record] = []
        """Those of the jobs that have ended."""

    def do_group(self, waiting: deque[InputFile]) -> None:
        """Take as many inputs as fit in a group, and do their jobs."""
        conditions, load = self._conditions, 0.0
        group: list[_Job] = []
        try:
            while waiting and load < 1:
                source = waiting.popleft()
                record = Record(self._operation.command, source.path, settings=self._settings)
                record.details |= self._details
                group.append(job := _Job(source, record))
                # Otherwise the collector searches the group's living objects over and over.
                gc.set_threshold(_OBJECTS_OF_A_JOB * len(group))
                self._take(self._open, [job])
                load += job.share
            self._take(self._plan, group)
            if conditions.dry_run:
                self._take(self._list_outputs, group)
                return
            self._take(self._run, group)
            self._take(self._write, group)
            if conditions.journal:
                self._take(self._note_files, group)
                self._journal(conditions.journal, group)
            self._take(self._finish, group)
        finally:
            for job in group:
                job.close()

    def _take(self, step: Callable[[_Job], None], jobs: list[_Job]) -> None:
        """Take a step with each job that has not failed."""
        for job in jobs:
            try:
                if job.record.status == "ok":
                    step(job)
            except BrokenPipeError:
                raise
            except Exception as error:
                self._fail(job, error)

    def _fail(self, job: _Job, error: Exception) -> None:
        """End a job with its cause. Raises if every further job would fail too."""
        if job.staging and isinstance(error, OSError):
            error = write_error(job.staging.current, error)
        job.record.fail(_cause(error, job.source))
        job.record.is_fatal = isinstance(error, FatalError)
        self.records.append(job.record)
        job.close()
        if job.record.is_fatal:
            raise error

    def _open(self, job: _Job) -> None:
        """Note how the inputs look on disk, and then open them."""
        if job.source.problem:
            raise FracpoolError(job.source.problem)
        job.inputs = self._operation.files_read(job.source)
        if self._folder:
            stamps = list(map(input_stamp, job.inputs))
            job.record.state = State(job.source.name, stamps, {}, options=self._options)
        job.images = self._operation.open(job.source, job.stack)
        job.share = self._share_of_group(job.images)

    def _share_of_group(self, images: Sequence[Image]) -> float:
        """How much of a group's memory or open files the job of these images takes.

        The last plan tells how many outputs to expect. What only reports keeps the inputs' order.
        """
        is_plain = all(image.order is None and not image.companions for image in images)
        if not (is_plain and self._last_plan and self._conditions.journal):
            return 1
        size = sum(math.prod(each.header.shape) * each.header.dtype.itemsize for each in images)
        files = len(images) + 2 * len(self._last_plan.outputs)
        return max(size / _GROUP_BYTES, files / self._most_files)

    def _plan(self, job: _Job) -> None:
        """Decide the outputs and their paths."""
        write, record = self._operation.write, job.record
        if not self._conditions.dry_run:
            record.describe(job.images[0].header)
        job.plan = self._last_plan = self._operation.plan(job.source, job.images, self._last_plan)
        job.paths = {each: output_path(write, job.source.name, each) for each in job.plan.outputs}
        for output, path in job.paths.items():
            if record.state and output.kind != GRID:
                record.state.roles[path.removeprefix(self._folder)] = output

    def _list_outputs(self, job: _Job) -> None:
        """End a dry run's job, with the paths that it would write."""
        record = job.record
        record.status, record.dry_run, record.outputs = "skipped", True, list(job.paths.values())
        self.records.append(record)

    def _run(self, job: _Job) -> None:
        """Compute the result."""
        staging = job.staging = Staging(Readers.of(job.inputs), is_one_of_many=job.share < 1)
        job.stack.callback(staging.discard)
        job.unwritten, located = dict(job.paths), job.source.located

        def work_file(part: str, kind: str) -> BinaryIO:
            """Open a file for a large array. One that is an output is built where it will be."""
            for output in job.unwritten:
                if (output.part, output.kind, output.extension) == (part, kind, "npy"):
                    return staging.open(located(job.unwritten.pop(output)))
            return staging.spool(located(next(iter(job.paths.values()), STDIO)))

        job.result = self._operation.run(job.plan, work_file, job.record)

    def _write(self, job: _Job) -> None:
        """Write each output to a temporary file, and list them in the record."""
        assert job.staging
        write, source, record, paths = self._operation.write, job.source, job.record, job.paths
        stem = os.path.basename(output_stem(write, source.name))
        for output, path in job.unwritten.items():
            if output.applies_to(job.result):
                output.write(job.result, job.staging.open(source.located(path)), stem)
        record.outputs = [path for output, path in paths.items() if output.applies_to(job.result)]
        if isinstance(variants := record.details.get("variants"), list):
            record.details["variants"] = [
                {**fields, "outputs": [p for each, p in paths.items() if each.part == f"v{number}"]}
                for number, fields in enumerate(variants)
            ]
        if not (write.table or self._conditions.shows_rows):
            record.rows = None
        if record.rows is not None and (kept := rows_path(write, source.name)):
            record.rows.save(job.staging.open(source.located(kept)))

    def _note_files(self, job: _Job) -> None:
        """Add to the record how a later run can know the input and the outputs again."""
        write, state, located = self._operation.write, job.record.state, job.source.located
        assert job.staging and state and write.folder
        waiting = job.staging.close_files()
        if write.save_grid:
            waiting.pop(located(write.save_grid), None)
        self._places = self._places or Places(located(write.folder))
        state.note_files(job.inputs[0], self._places, waiting)
        job.record.json = record_line(job.record)

    def _journal(self, path: str, group: list[_Job]) -> None:
        """Journal the group's records, which comes before any output gets its name."""
        written = [job for job in group if job.record.status == "ok"]
        try:
            append_to_journal(group[0].source.located(path), [job.record for job in written])
        except (OSError, FatalError) as error:
            for job in written:
                self._fail(job, error)

    def _finish(self, job: _Job) -> None:
        """Give the outputs their names."""
        assert job.staging
        job.staging.finish()
        self.records.append(job.record)


def _most_files_in_a_group() -> float:
    """How many inputs and outputs a group may have, within the process's limit on open files."""
    limit = -1 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    return _GROUP_FILES if limit < 0 else min(_GROUP_FILES, limit / _DESCRIPTORS_OF_A_FILE)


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
