"""Outcomes of jobs that are not run: those done before, and those of a dry run."""

from __future__ import annotations

import os

from fracpool_cli.batch.manifest import History
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.sniff import ARRAY_FORMATS, format_of
from fracpool_cli.pipeline.jobs import Job, Outcome, Work
from fracpool_cli.pipeline.running import recording
from fracpool_cli.pipeline.stamps import input_stamps, output_stamps
from fracpool_cli.settings.runs import STDIO


def done_before(work: Work, job: Job, history: History) -> Outcome | None:
    """None unless the job's input, settings and outputs are as its latest record has them."""
    record = history.latest(job.name)
    if not record or record["settings"] != work.settings:
        return None
    state, rows_file = record["state"], work.rows_file(job)
    paths = [os.path.join(work.folder or "", path) for path in state.get("outputs", ())]
    if job.refusal or work.recipe.write.save_grid or not paths:
        return None
    if state.get("inputs") != input_stamps(work, job) or state["outputs"] != output_stamps(
        work, paths
    ):
        return None
    outputs = [path for path in paths if path != rows_file]
    record = (
        work.record(job) | record | {"input": job.source, "status": "skipped", "outputs": outputs}
    )
    if rows_file is None:
        return Outcome(record)
    from fracpool_cli.files.rows import Rows

    return Outcome(record, Rows.load(rows_file))


def planned(work: Work, job: Job) -> Outcome:
    """What a job would write, as far as its input's first bytes tell."""
    record = work.record(job)
    with recording(record):
        if job.refusal:
            raise FracpoolError(job.refusal)
        is_array = job.source != STDIO and format_of(job.source) in ARRAY_FORMATS
        default = "npy" if is_array and not work.recipe.write.stretch else "png"
        record.update(status="skipped", dry_run=True, outputs=work.outputs(job, (default,)))
    return Outcome(record)
