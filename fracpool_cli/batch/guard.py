"""Guard the output folder, so that a run neither destroys a file nor leaves one that misleads.

An input or a read-only file is never replaced. A file that the user names is. A name that we
derive replaces only our own earlier result of the same input, unless `--overwrite` is given.
A stale companion, such as a mask, is removed if we wrote it. A result is never removed.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from fracpool_cli.batch.execute import Conditions, execute
from fracpool_cli.batch.history import MANIFEST, History, is_manifest
from fracpool_cli.batch.naming import starts_of
from fracpool_cli.disk.protection import (
    Identity,
    check_outputs,
    identity,
    is_read_only,
    reason_to_refuse,
)
from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import EXTENSIONS
from fracpool_cli.operations.operation import InputFile, Operation, display_name
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import Stamp, State
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.building import field_names
from fracpool_cli.settings.files import STDIO, WriteSettings
from fracpool_cli.settings.operators import PairSettings, PoolSettings, WeldonSettings
from fracpool_cli.settings.outputs import INDEX, PICTURE_FORMATS, PictureSettings

_MOST_NAMED = 5
_PAGE_MARKS = (b"default-src 'none'; img-src data:;", b'<script id="card" type="application/json">')
_OF_WELDON = (kinds.WELDON, kinds.WELDON_MASK)
_COMPANIONS = (kinds.LABELS, kinds.MASK, kinds.OVERLAY, kinds.VIEW, *_OF_WELDON)

_FILE_SETTINGS = field_names(WriteSettings) | field_names(PictureSettings) | {"variants"}
"""They choose which files are written, and do not change the pooling."""
_WELDON_SETTINGS = field_names(WeldonSettings) - field_names(PoolSettings)
_LABEL_SETTINGS = field_names(PairSettings)


def guard(
    operation: Operation[Any],
    jobs: Sequence[InputFile],
    existing: Mapping[str, list[str]],
    inputs: Collection[Identity | None],
    history: History | None,
    writes_index: bool,
) -> list[InputFile]:
    """Refuse a run that would destroy a file, before any work. Returns the jobs to run.

    Of several jobs, one that would replace an input fails alone. `existing` has the files that are
    named after each job.
    """
    write, checked = operation.write, []
    conflicts = _check_fixed_names(write, len(jobs), inputs, writes_index)
    for job in jobs:
        if job.name not in existing:
            checked.append(job)
            continue
        found = {path: _conflict(path, job, history) for path in existing[job.name]}
        at_risk = [
            path
            for path, conflict in found.items()
            if conflict or identity(path) in inputs or is_read_only(path)
        ]
        outputs = _planned(operation, job, at_risk) if at_risk else []
        if len(jobs) > 1 and not write.name and (reason := reason_to_refuse(outputs, inputs)):
            checked.append(job._replace(problem=job.problem or reason))
            continue
        check_outputs(outputs, inputs)
        for path in outputs:
            if history and path != write.save_grid and os.path.lexists(path):
                conflicts[path] = found[path] if path in found else _conflict(path, job, history)
        checked.append(job)
    if write.name:
        _check_apart(operation, checked)
    reasons = [f"{path} {conflict}" for path, conflict in conflicts.items() if conflict]
    if reasons and not write.overwrite:
        raise UsageError(_refusal(reasons))
    return checked


def is_our_page(path: str) -> bool:
    """Whether fracpool wrote this HTML file."""
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(1 << 14)
    return all(mark in head for mark in _PAGE_MARKS)


def _check_fixed_names(
    write: WriteSettings, count: int, inputs: Collection[Identity | None], writes_index: bool
) -> dict[str, str | None]:
    """Check the outputs whose names do not come from a job. Returns their conflicts."""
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


def _planned_outputs(operation: Operation[Any], job: InputFile) -> list[str]:
    """The paths that an input's job would write, which are none if it cannot work."""
    return execute(operation, [job], Conditions(dry_run=True))[0].outputs


def _planned(operation: Operation[Any], job: InputFile, at_risk: list[str]) -> list[str]:
    """The paths that a job would write. A pipe cannot be read twice, so there all at risk count."""
    path = job.path
    is_pipe = path == STDIO or (os.path.exists(path) and not os.path.isfile(path))
    return at_risk if is_pipe else _planned_outputs(operation, job)


def _conflict(path: str, job: InputFile, history: History | None) -> str | None:
    """Why a file is not the job's own earlier result. There is no history for `-o FILE`."""
    if history is None:
        return None
    author = history.author(path)
    writer = author or history.last_writer(path)
    if writer is None or writer.state is None or os.path.islink(path):
        return "was not written by fracpool"
    below = history.below(path)
    if author is None and not _is_blank(path, writer.state.outputs[below]):
        if below in writer.state.checksums:
            return "was changed after fracpool wrote it"
        return "was changed or copied after an earlier version of fracpool wrote it"
    if history.is_of_input(writer, job.path):
        return None
    other = "another " if writer.input == job.path else ""
    return f"is the result of {other}{display_name(writer.input)}, not of {job.path}"


def _is_blank(path: str, stamp: Stamp) -> bool:
    """Whether this is what a power cut leaves of a result: nothing, or its length of one byte."""
    if not os.path.isfile(path) or [os.path.getsize(path)] not in ([0], (stamp or [])[:1]):
        return False
    with open(path, "rb") as file:
        first = file.read(1)
        return not any(block.strip(first) for block in iter(lambda: file.read(1 << 20), b""))


def _check_apart(operation: Operation[Any], jobs: Sequence[InputFile]) -> None:
    """Refuse jobs that share an output. Under `--name`, `a.mask` is named like the mask of `a`."""
    by_name = {job.name: job for job in jobs}
    for job in jobs:
        for other in (
            by_name[name] for name in starts_of(job.name) - {job.name} if name in by_name
        ):
            check_outputs(_planned_outputs(operation, job) + _planned_outputs(operation, other), ())


def _refusal(reasons: list[str]) -> str:
    listed = "; ".join(reasons[:_MOST_NAMED])
    if len(reasons) > _MOST_NAMED:
        listed += f"; and {len(reasons) - _MOST_NAMED} more files are in the way"
    them = "it" if len(reasons) == 1 else "them"
    return f"{listed}. Nothing was done: write elsewhere, or give --overwrite to replace {them}"


def remove_stale_outputs(
    record: Record, stem: str, before: Sequence[str], history: History | None
) -> tuple[list[str], list[str]]:
    """Remove the companions that a job's new result outdates. Returns warnings and notes.

    `before` are the files that were named after the job before it ran, and `stem` is how those
    paths begin. A dry run only tells what it would remove.
    """
    stale, doubtful = [], []
    others = sorted(set(before) - set(record.outputs))
    replaced = [history.last_writer(p) for p in before if history and others and p not in others]
    for path in others:
        author = history.author(path) if history else None
        if not (history and author and author.state and record.state):
            if path.removeprefix(stem).lower() in _usual_endings(record):
                doubtful.append(path)
            continue
        role = author.state.roles.get(history.below(path))
        is_companion = role is not None and _is_companion(role, record.command, record.state)
        if _named_otherwise(author, record):
            if is_companion and author.state.name == record.state.name:
                doubtful.append(path)
        elif _still_holds(role, author, record):
            continue
        elif (
            is_companion
            and (author in replaced or history.is_of_input(author, record.input))
            and (record.dry_run or _remove(path))
        ):
            stale.append(path)
        else:
            doubtful.append(path)
    warning = f"{', '.join(doubtful)}: not from this run, and may not match its result"
    removed = "would remove" if record.dry_run else "removed"
    note = f"{removed} the stale {', '.join(stale)} of an earlier run"
    return [warning] if doubtful else [], [note] if stale else []


def _usual_endings(record: Record) -> frozenset[str]:
    """What may follow a job's stem in the name of a file that a user would take for its output."""
    parts = {role.part for role in record.state.roles.values()} if record.state else set()
    results = [kinds.POOLED] if record.state else []
    if record.settings.get("name"):
        results.append("")
    return _endings(frozenset({"", *parts}), (*results, *_COMPANIONS))


@lru_cache(maxsize=1)
def _endings(parts: frozenset[str], own_kinds: tuple[str, ...]) -> frozenset[str]:
    outputs = product(own_kinds, (*EXTENSIONS, *PICTURE_FORMATS, "html"), parts)
    return frozenset(kinds.Output(*each).ending.lower() for each in outputs)


def _is_companion(role: kinds.Output, command: str, state: State) -> bool:
    """Whether a file of this role would be taken to go with the results in `state`."""
    # Weldon's one result is that of all bags, so each bag's pictures go with it.
    is_beside = command == "weldon" or any(role.part == new.part for new in state.roles.values())
    return is_beside and not role.is_result


def _named_otherwise(author: Record, record: Record) -> bool:
    return author.settings.get("name") != record.settings.get("name")


def _still_holds(role: kinds.Output | None, author: Record, record: Record) -> bool:
    """Whether `author`'s file is of the same pooling as `record`, or has nothing to do with it."""
    assert author.state and record.state
    if author.state.name != record.state.name:
        return True
    kind, part = (role.kind, role.part) if role else ("", "")
    if author.command != record.command:
        # Both `pool` and `weldon` write Weldon results, and each replaces the other's.
        written = {(new.kind, new.part) for new in record.state.roles.values()}
        return not (kind == kinds.WELDON_MASK and (kinds.WELDON, part) in written)
    old, new = author.settings, record.settings
    changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    changed -= _FILE_SETTINGS
    if record.dry_run and new.get("nan_policy") is None:  # The input has yet to decide it.
        changed -= {"nan_policy"}
    if record.command == "pool" and not ("k" in new and (role is None or kind in _OF_WELDON)):
        changed -= _WELDON_SETTINGS
    if not ("labels_from" in new and (role is None or kind == kinds.LABELS)):
        changed -= _LABEL_SETTINGS
    stamps = zip(author.state.inputs, record.state.inputs, strict=False)
    return not changed and all(then == now for then, now in stamps)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True
