"""The one loop that every task goes through. Whatever goes wrong ends up in the job's record."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.files.reading import open_image
from fracpool_cli.files.staging import staged
from fracpool_cli.image import Image
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.outputs import ROWS, Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.stamps import Stamp, State, input_stamp, output_stamp
from fracpool_cli.tasks.task import Job, Task

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows
    from fracpool_cli.tasks.early import Early

_REUSED_BYTES = 24 << 20


class Conditions(NamedTuple):
    """How jobs are carried out. None of it changes a result."""

    dry_run: bool = False
    threads: int = 1
    directory: str = ""
    """Where relative paths start, for a process that was started elsewhere."""
    journal: str = ""
    """A file in which to list the outputs before they get their names."""
    early: Early | None = None


class Outcome(NamedTuple):
    name: str
    """The job's."""
    record: Record
    rows: Rows | None = None
    fatal: bool = False


def execute(task: Task, jobs: Sequence[Job], conditions: Conditions) -> list[Outcome]:
    """The one function that every executor calls. It stops at a fatal failure."""
    outcomes, settings = [], Recorded.of(task).values
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # would return each strip's result to the system, and wait for fresh pages for the next.
    np.empty(_REUSED_BYTES, np.uint8)
    with thread_limit(conditions.threads):
        for job in jobs:
            record = Record(task.command, job.source, settings, details=task.details)
            try:
                task, rows = _attempt(task, job, conditions, record)
                outcomes.append(Outcome(job.name, record, rows))
            except BrokenPipeError:
                raise
            except Exception as error:
                fatal = isinstance(error, FatalError)
                outcomes.append(Outcome(job.name, record.fail(_cause(error)), fatal=fatal))
                if fatal:
                    break
    return outcomes


def planned_outputs(task: Task, job: Job) -> list[str]:
    """The paths that a job would write, which are none if it cannot work."""
    return execute(task, [job], Conditions(dry_run=True))[0].record.outputs


def input_stamps(task: Task, job: Job, directory: str = "") -> list[Stamp]:
    paths = (job.source, *task.shared_inputs, *job.partners)
    return [input_stamp(os.path.join(directory, path)) for path in paths]


def _attempt(
    task: Task, job: Job, conditions: Conditions, record: Record
) -> tuple[Task, Rows | None]:
    """Returns the task as planned for the job, and the job's part of a table."""
    if job.refusal:
        raise FracpoolError(job.refusal)
    directory, folder = conditions.directory, task.write.folder
    before = input_stamps(task, job, directory)
    with _opened(task, job, conditions) as images:
        header, headers = images[0].header, [image.header for image in images]
        if not conditions.dry_run:
            record.describe(header)
        task = task.planned(job, headers)
        paths = task.outputs(job, headers)
        record.outputs = [path for kind, path in paths.items() if kind != ROWS]
        if conditions.dry_run:
            record.status, record.dry_run = "skipped", True
            return task, None
        with staged(conditions.journal) as staging:
            outputs = Outputs(paths, staging, directory, header.origin.bits_as_uint16)
            rows = task.run(job, images, outputs, record)
            outputs.finish()
    if folder is not None:
        stamps = _output_stamps(paths, folder, directory, task.write.save_grid)
        source = os.path.abspath(os.path.join(directory, job.source))
        record.state = State(job.name, before, stamps, source)
    return task, rows


@contextmanager
def _opened(task: Task, job: Job, conditions: Conditions) -> Iterator[list[Image]]:
    directory, early = conditions.directory, conditions.early
    source = os.path.join(directory, job.source)
    with ExitStack() as stack:
        if early and early.is_of(source, task.read):
            first = early.image
        else:
            first = stack.enter_context(open_image(source, task.read))
        images = [replace(first, header=task.arrange(first.header))]
        for number, path in enumerate(job.partners):
            role, settings = task.partner_reading(number)
            opening = open_image(os.path.join(directory, path), settings, f"{role} {path}: ")
            images.append(stack.enter_context(opening))
        yield images


def _output_stamps(
    paths: Mapping[str, str], folder: str, directory: str, elsewhere: str | None
) -> dict[str, Stamp]:
    prefix = os.path.join(folder, "")
    return {
        path.removeprefix(prefix): output_stamp(os.path.join(directory, path))
        for path in paths.values()
        if path != elsewhere
    }


def _cause(error: Exception) -> str:
    if isinstance(error, FracpoolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory; use fewer --jobs, or .npy input, which is streamed"
    if isinstance(error, OSError):
        return f"cannot read it: {describe(error)}"
    return f"unexpected {type(error).__name__}: {describe(error)}; please report this"
