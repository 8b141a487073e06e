"""What earlier runs left under a job's name, and whether that is the job done."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from fracpool_cli.batch.manifest import History
from fracpool_cli.batch.naming import folded, owners_of
from fracpool_cli.files.formats import EXTENSIONS
from fracpool_cli.settings.files import STDIO, WriteSettings, split_suffix
from fracpool_cli.settings.pictures import PICTURE_FORMATS
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.execute import Outcome, input_stamps
from fracpool_cli.tasks.stamps import output_stamp
from fracpool_cli.tasks.task import Job, Task

_ENDINGS = {f".{name}" for name in (*EXTENSIONS, *PICTURE_FORMATS)}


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
