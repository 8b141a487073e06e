"""Whether an earlier run has done a job, so that `--resume` may skip it."""

from __future__ import annotations

import os
from typing import Any

from fracpool_cli.batch.execute import Outcome
from fracpool_cli.batch.history import History
from fracpool_cli.batch.naming import Job, rows_path
from fracpool_cli.batch.state import input_stamp, output_stamp
from fracpool_cli.operations.operation import Operation


def done_before(
    request: Operation[Any], options: str, job: Job, history: History
) -> Outcome | None:
    """None unless the job's inputs, `options` and outputs are as its latest record has them."""
    record, write = history.latest(job.name), request.write
    if record is None or record.state is None or job.refusal or write.save_grid:
        return None
    state, rows_file = record.state, rows_path(write, job.name)
    inputs = list(map(input_stamp, request.files_read(job.source)))
    stamps = {os.path.join(history.folder, path): s for path, s in state.outputs.items()}
    if state.options != options or state.inputs != inputs or not stamps:
        return None
    if any(output_stamp(path) != stamp for path, stamp in stamps.items()):
        return None
    skipped = record.skipped(job.source.path, [path for path in stamps if path != rows_file])
    if rows_file is None:
        return Outcome(job.name, skipped)
    from fracpool_cli.files.rows import Rows

    return Outcome(job.name, skipped, Rows.load(rows_file))
