"""What earlier runs left under a job's name: work to skip, and files that would now mislead."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields

from fracpool_cli.batch.manifest import History
from fracpool_cli.batch.naming import folded, owners_of
from fracpool_cli.files.formats import EXTENSIONS
from fracpool_cli.files.identities import identity
from fracpool_cli.settings.files import STDIO, WriteSettings, split_suffix
from fracpool_cli.settings.pictures import PICTURE_FORMATS, PictureSettings
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.execute import Outcome, input_stamps
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.stamps import output_stamp
from fracpool_cli.tasks.task import Job, Task, display_name

_ENDINGS = {f".{name}" for name in (*EXTENSIONS, *PICTURE_FORMATS)}
_CHOICE_OF_FILES = {
    field.name for kind in (WriteSettings, PictureSettings) for field in fields(kind)
}


def existing_outputs(write: WriteSettings, jobs: Sequence[Job]) -> dict[str, list[str]]:
    """By job name, the files that are named like its outputs."""
    found: dict[str, list[str]] = {}
    if write.folder is None and write.file in (None, STDIO):
        return found
    stems = {job.name: os.path.split(write.stem(job.name)) for job in jobs}
    names = {(folder, folded(stem)): name for name, (folder, stem) in stems.items()}
    for folder in {folder for folder, _ in names}:
        entries = []
        with suppress(OSError):
            entries = os.listdir(folder or ".")
        for entry in entries:
            stem, suffix = split_suffix(entry)
            if suffix.lower() not in _ENDINGS or (write.file and stem.endswith(".pooled")):
                continue
            for owner in owners_of(stem, bool(write.name)):
                if (name := names.get((folder, folded(owner)))) is not None:
                    found.setdefault(name, []).append(os.path.join(folder, entry))
    return found


def done_before(task: Task, settings: Recorded, job: Job, history: History) -> Outcome | None:
    """None unless the job's inputs, settings and outputs are as its latest record has them."""
    record, write = history.latest(job.name), task.write
    if not (record and record.state) or settings.differences(record.settings):
        return None
    state, rows_file = record.state, write.rows_file(job.name)
    stamps = {os.path.join(write.folder or "", path): s for path, s in state.outputs.items()}
    if job.refusal or write.save_grid or not stamps or state.inputs != input_stamps(task, job):
        return None
    if any(output_stamp(path) != stamp for path, stamp in stamps.items()):
        return None
    record.input, record.status, record.settings = job.source, "skipped", settings.values
    record.outputs = [path for path in stamps if path != rows_file]
    for messages in (record.warnings, record.notes):
        messages[:] = [message for message in messages if message not in state.passing]
    if rows_file is None:
        return Outcome(job.name, record)
    from fracpool_cli.files.rows import Rows

    return Outcome(job.name, record, Rows.load(rows_file))


def settle(
    record: Record, settings: Recorded, before: Sequence[str], history: History | None
) -> tuple[list[str], list[str]]:
    """Remove our stale files among those that lay under a finished job's name `before` it.

    Returns warnings of what else may mislead, and notes of what was removed.
    """
    authors = {path: history and history.author(path) for path in sorted(before)}
    replaced = {
        path: author for path, author in authors.items() if author and path in record.outputs
    }
    warnings = [
        f"{path} was the result of {_source(author, record)}, and is now that of "
        f"{display_name(record.input)}; give them to one run, or to folders of their own"
        for path, author in replaced.items()
        if not _same_input(author, record)
    ][:1]
    stale, doubtful = list[str](), list[str]()
    for path, author in authors.items():
        ours = author if history and history.is_intact(path) else None
        if path in record.outputs or (ours and _still_holds(path, ours, record, settings)):
            continue
        superseded = ours and (_same_input(ours, record) or ours in replaced.values())
        (stale if superseded and _remove(path) else doubtful).append(path)
    if doubtful:
        warnings.append(f"{', '.join(doubtful)}: not from this run, and may not match its result")
    return warnings, [f"removed the stale {', '.join(stale)} of an earlier run"] if stale else []


def _still_holds(path: str, author: Record, record: Record, settings: Recorded) -> bool:
    """True for a file of the same pooling as `record`'s, or of another command's that is intact."""
    if author.state and record.state and author.state.name != record.state.name:
        return True
    if author.settings.get("name") != record.settings.get("name") and _is_result(path, author):
        return True  # The user asked for a result of another name, not for this one anew.
    if author.command != record.command:
        return path.replace(".weldon-mask.", ".weldon.") not in record.outputs
    same_inputs = author.state and record.state and author.state.inputs == record.state.inputs
    return bool(same_inputs) and settings.differences(author.settings) <= _CHOICE_OF_FILES


def _is_result(path: str, author: Record) -> bool:
    stems = (split_suffix(os.path.basename(each))[0] for each in (path, *author.outputs[:1]))
    return len(set(stems)) == 1


def _same_input(author: Record, record: Record) -> bool:
    earlier = (author.state and author.state.source) or author.input
    if STDIO in (author.input, record.input):
        return author.input == record.input
    if found := identity(earlier):
        return found == identity(record.input)
    return os.path.normpath(author.input) == os.path.normpath(record.input)  # All was moved.


def _source(author: Record, record: Record) -> str:
    """As it was typed, unless that does not tell the two inputs apart."""
    ambiguous = author.input == record.input and author.state and author.state.source
    return ambiguous or display_name(author.input)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True
