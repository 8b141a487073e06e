"""The one loop that every job goes through. Whatever goes wrong ends up in the job's record."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.batch import state
from fracpool_cli.batch.journal import append_to_journal
from fracpool_cli.batch.naming import Job, output_path, output_stem, rows_path
from fracpool_cli.batch.record import Record
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.files.protection import Readers
from fracpool_cli.files.staging import Staging, staged
from fracpool_cli.operations.operation import Operation, Plan
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.outputs import GRID_FILE, Output

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows

_REUSED_BYTES = 24 << 20


class Conditions(NamedTuple):
    """How jobs are carried out. None of it changes a result."""

    dry_run: bool = False
    threads: int = 1
    directory: str = ""
    """Where relative paths start, for a process that was started elsewhere."""
    journal: str | None = None
    shows_rows: bool = False
    """True for a run's only job, whose ranks the terminal may show."""


class Outcome(NamedTuple):
    name: str
    """The job's."""
    record: Record
    rows: Rows | None = None
    fatal: bool = False


def execute(request: Operation[Any], jobs: Sequence[Job], conditions: Conditions) -> list[Outcome]:
    """The one function that every executor calls. It stops at a fatal failure."""
    outcomes, settings = [], request.settings
    options = state.options_hash(settings)
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # would return each strip's result to the system, and wait for fresh pages for the next.
    np.empty(_REUSED_BYTES, np.uint8)
    with thread_limit(conditions.threads):
        for job in jobs:
            path = job.source.path
            record = Record(request.command, path, settings=dict(settings), details=request.details)
            try:
                rows = _attempt(request, job, conditions, options, record)
                outcomes.append(Outcome(job.name, record, rows))
            except BrokenPipeError:
                raise
            except Exception as error:
                fatal = isinstance(error, FatalError)
                cause = _cause(error)
                if conditions.directory:
                    cause = cause.replace(os.path.join(conditions.directory, ""), "")
                outcomes.append(Outcome(job.name, record.fail(cause), fatal=fatal))
                if fatal:
                    break
    return outcomes


def planned_outputs(request: Operation[Any], job: Job) -> list[str]:
    """The paths that a job would write, which are none if it cannot work."""
    return execute(request, [job], Conditions(dry_run=True))[0].record.outputs


def _attempt(
    request: Operation[Any], job: Job, conditions: Conditions, options: str, record: Record
) -> Rows | None:
    """Returns the job's part of a table."""
    if job.refusal:
        raise FracpoolError(job.refusal)
    write, source = request.write, job.source._replace(directory=conditions.directory)
    inputs = request.files_read(source)
    before = list(map(state.input_stamp, inputs))
    with ExitStack() as stack:
        images = request.open(source, stack)
        if not conditions.dry_run:
            record.describe(images[0].header)
        plan = request.plan(source, images)
        paths = {each: output_path(write, job.name, each) for each in plan.outputs}
        record.outputs = list(paths.values())
        if conditions.dry_run:
            record.status, record.dry_run = "skipped", True
            return None
        staging = stack.enter_context(staged(Readers.of(inputs)))
        _run_and_write(request, job.name, plan, paths, staging, record)
        rows, record.rows = record.rows if write.table or conditions.shows_rows else None, None
        if rows is not None and (kept := rows_path(write, job.name)):
            rows.save(staging.open(source.located(kept)))
        if write.folder is not None and conditions.journal is not None:
            waiting = staging.close_files()
            waiting.pop(source.located(paths.get(GRID_FILE, "")), None)
            folder = source.located(write.folder)
            record.state = _state(job.name, inputs[0], before, folder, waiting, options)
            append_to_journal(source.located(conditions.journal), record)
    return rows


def _run_and_write(
    request: Operation[Any],
    name: str,
    plan: Plan,
    paths: Mapping[Output, str],
    staging: Staging,
    record: Record,
) -> None:
    located, unwritten = plan.source.located, dict(paths)

    def work_file(part: str, kind: str) -> BinaryIO:
        """A large array that is an output is built right where it will be."""
        for output in unwritten:
            if (output.part, output.kind, output.extension) == (part, kind, "npy"):
                return staging.open(located(unwritten.pop(output)))
        return staging.spool(located(next(iter(paths.values()), STDIO)))

    result = request.run(plan, work_file, record)
    stem = os.path.basename(output_stem(request.write, name))
    for output, path in unwritten.items():
        if output.applies_to(result):
            output.write(result, staging.open(located(path)), stem)
    record.conclude({output: path for output, path in paths.items() if output.applies_to(result)})


def _state(
    name: str,
    path: str,
    stamps: list[state.Stamp],
    folder: str,
    waiting: Mapping[str, str],
    options: str,
) -> state.State:
    """`waiting` has each output's temporary file, whose stamp stays when it is renamed."""
    files = {key.removeprefix(os.path.join(folder, "")): file for key, file in waiting.items()}
    return state.State(
        name,
        stamps,
        {below: state.output_stamp(file) for below, file in files.items()},
        {below: state.output_checksum(file) for below, file in files.items()},
        state.input_checksum(path),
        state.input_places(path, folder),
        state.lies_in(path, folder),
        options,
    )


def _cause(error: Exception) -> str:
    if isinstance(error, FracpoolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory; use fewer --jobs, or .npy input, which is streamed"
    if isinstance(error, OSError):
        return f"cannot read it: {describe(error)}"
    return f"unexpected {type(error).__name__}: {describe(error)}; please report this"
