"""Before any work, see that no output would destroy a file.

An input or a read-only file is never replaced. A file that the user names is. A name that we
derive replaces only our own earlier result of the same input, unless `--overwrite` is given.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fracpool_cli.batch.execute import planned_outputs
from fracpool_cli.batch.history import History
from fracpool_cli.batch.manifest import MANIFEST, is_manifest
from fracpool_cli.batch.naming import Job, starts_of
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.formats import READ_SUFFIXES, format_of
from fracpool_cli.files.protection import (
    Identity,
    check_outputs,
    identity,
    is_read_only,
    replaced_input,
)
from fracpool_cli.operations.operation import Operation, display_name
from fracpool_cli.settings.files import STDIO, WriteSettings, suffix_of
from fracpool_cli.settings.pictures import INDEX

_MOST_NAMED = 5
_PAGE_MARKS = (b"default-src 'none'; img-src data:;", b'<script id="card" type="application/json">')


def guard(
    request: Operation[Any],
    jobs: Sequence[Job],
    existing: Mapping[str, list[str]],
    inputs: Collection[Identity | None],
    history: History | None,
    writes_index: bool,
) -> list[Job]:
    """Raise unless the run may go ahead. Of several jobs, one that replaces an input fails alone.

    `existing` has the files that are named after each job.
    """
    write, checked = request.write, []
    conflicts = _check_fixed_names(write, len(jobs), inputs, writes_index)
    for job in jobs:
        found = {path: _conflict(path, job, history) for path in existing.get(job.name, [])}
        at_risk = [
            path
            for path, conflict in found.items()
            if conflict or identity(path) in inputs or is_read_only(path)
        ]
        outputs = _planned(request, job, at_risk) if at_risk else []
        if len(jobs) > 1 and not write.name and (reason := replaced_input(outputs, inputs)):
            checked.append(job._replace(refusal=job.refusal or reason))
            continue
        check_outputs(outputs, inputs)
        for path in outputs:
            if history and path != write.save_grid and os.path.lexists(path):
                conflicts[path] = found[path] if path in found else _conflict(path, job, history)
        checked.append(job)
    if write.name:
        _check_apart(request, checked)
    reasons = [f"{path} {conflict}" for path, conflict in conflicts.items() if conflict]
    if reasons and not write.overwrite:
        raise UsageError(_refusal(reasons))
    return checked


def is_our_page(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(1 << 14)
    return all(mark in head for mark in _PAGE_MARKS)


def _check_fixed_names(
    write: WriteSettings, count: int, inputs: Collection[Identity | None], writes_index: bool
) -> dict[str, str | None]:
    """The files whose names do not come from a job. Returns the conflicts among them."""
    if count > 1 and (write.file or write.save_grid):
        what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
        way = "give -o a folder" if write.file else "save the grid with `fracpool grid`"
        raise UsageError(f"{what} is one file, but there are {count} inputs; {way}")
    is_ours = {}
    if write.folder:
        is_ours[os.path.join(write.folder, MANIFEST)] = is_manifest
        if writes_index:
            is_ours[os.path.join(write.folder, INDEX)] = is_our_page
    check_outputs([*write.named, *is_ours], inputs)
    foreign = (path for path, test in is_ours.items() if os.path.lexists(path) and not test(path))
    return dict.fromkeys(foreign, "was not written by fracpool")


def _planned(request: Operation[Any], job: Job, at_risk: list[str]) -> list[str]:
    """A pipe cannot be read twice, so whatever its outputs might be called counts."""
    path = job.source.path
    is_pipe = path == STDIO or (os.path.exists(path) and not os.path.isfile(path))
    return at_risk if is_pipe else planned_outputs(request, job)


def _conflict(path: str, job: Job, history: History | None) -> str | None:
    """Why a file is not the job's own earlier result. There is no history for `-o FILE`."""
    if history is None:
        return None
    author = history.author(path)
    writer = author or history.last_writer(path)
    if writer is None or writer.state is None or os.path.islink(path):
        return "was not written by fracpool"
    if author is None and not _is_empty_or_corrupt(path, writer.state.outputs[history.below(path)]):
        return "was changed after fracpool wrote it"
    if history.is_of_input(writer, job.source.path):
        return None
    other = "another " if writer.input == job.source.path else ""
    return f"is the result of {other}{display_name(writer.input)}, not of {job.source.path}"


def _is_empty_or_corrupt(path: str, stamp: list[int] | None) -> bool:
    """True for what a power cut leaves of a result: nothing, or its length of noise or zeros."""
    if not os.path.isfile(path):
        return False
    size = os.path.getsize(path)
    if size == 0:
        return True
    if suffix_of(path) not in READ_SUFFIXES or not isinstance(stamp, list) or stamp[:1] != [size]:
        return False
    try:
        format_of(path)
    except FracpoolError:
        return True
    return False


def _check_apart(request: Operation[Any], jobs: Sequence[Job]) -> None:
    """Under `--name`, the result of `a.mask` is named like the mask of `a`."""
    by_name = {job.name: job for job in jobs}
    for job in jobs:
        for other in (by_name[name] for name in starts_of(job.name) if name in by_name):
            check_outputs(planned_outputs(request, job) + planned_outputs(request, other), ())


def _refusal(reasons: list[str]) -> str:
    listed = "; ".join(reasons[:_MOST_NAMED])
    if len(reasons) > _MOST_NAMED:
        listed += f"; and {len(reasons) - _MOST_NAMED} more files are in the way"
    them = "it" if len(reasons) == 1 else "them"
    return f"{listed}. Nothing was done: write elsewhere, or give --overwrite to replace {them}"
