"""Before any work, see that no output would replace an input or another output."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence

from fracpool_cli.batch.manifest import MANIFEST
from fracpool_cli.batch.naming import owners_of
from fracpool_cli.errors import UsageError
from fracpool_cli.files.identities import Identity, check_outputs, identity, replaced_input
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.pictures import INDEX
from fracpool_cli.tasks.execute import planned_outputs
from fracpool_cli.tasks.task import Job, Task


def guarded(
    task: Task,
    jobs: Sequence[Job],
    existing: Mapping[str, list[str]],
    inputs: Collection[Identity | None],
) -> tuple[list[Job], dict[str, list[str]]]:
    """The jobs, and for each the `existing` files of its name that are no inputs.

    A job that would replace an input is refused. If it is the only one, or the user chose the
    names, the whole batch is.
    """
    _check_named(task, len(jobs), inputs)
    checked, others = [], dict(existing)
    for job in jobs:
        there = existing.get(job.name, [])
        if at_risk := [path for path in there if identity(path) in inputs]:
            others[job.name] = [path for path in there if path not in at_risk]
            # A pipe cannot be read twice, so whatever its outputs might be called counts.
            outputs = at_risk if job.source == STDIO else planned_outputs(task, job)
            if len(jobs) == 1 or task.write.name:
                check_outputs(outputs, inputs)
            job = job._replace(refusal=job.refusal or replaced_input(outputs, inputs))
        checked.append(job)
    if task.write.name:
        _check_apart(task, checked)
    return checked, others


def _check_named(task: Task, count: int, inputs: Collection[Identity | None]) -> None:
    """The files whose names do not come from a job."""
    write = task.write
    if count > 1 and (write.file or write.save_grid):
        what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
        way = "give -o a folder" if write.file else "save the grid with `fracpool grid`"
        raise UsageError(f"{what} is one file, but there are {count} inputs; {way}")
    names = (MANIFEST, INDEX) if task.has_index else (MANIFEST,)
    own = [os.path.join(write.folder, name) for name in names] if write.folder else []
    check_outputs([*write.named, *own], inputs)


def _check_apart(task: Task, jobs: Sequence[Job]) -> None:
    """Under `--name`, the result of `a.mask` is named like the mask of `a`."""
    by_name = {job.name: job for job in jobs}
    for job in jobs:
        for other in {by_name.get(name, job) for name in owners_of(job.name, True)} - {job}:
            check_outputs(planned_outputs(task, job) + planned_outputs(task, other), ())
