"""Run jobs. Whatever goes wrong ends up in the job's record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.files.reading import read
from fracpool_cli.files.staging import staged
from fracpool_cli.pipeline.jobs import Job, Outcome, Record, Work, failed
from fracpool_cli.pipeline.layouts import choose_layout
from fracpool_cli.pipeline.session import Session, note_input
from fracpool_cli.pipeline.stamps import input_stamps, output_stamps


def run_jobs(work: Work, jobs: Sequence[Job]) -> list[Outcome]:
    """The one function that every executor calls. It stops at a fatal failure."""
    outcomes = []
    with thread_limit(work.threads):
        for job in jobs:
            outcome = Outcome(work.record(job))
            with recording(outcome.record) as failures:
                outcome = _run(work, job, outcome.record)
            outcomes.append(
                outcome._replace(fatal=any(isinstance(f, FatalError) for f in failures))
            )
            if outcomes[-1].fatal:
                break
    return outcomes


@contextmanager
def recording(record: Record) -> Iterator[list[Exception]]:
    """Turn a failure into the record's status and error, and add it to the list."""
    failures: list[Exception] = []
    try:
        yield failures
    except BrokenPipeError:
        raise
    except Exception as error:
        failures.append(error)
        failed(record, _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, FracpoolError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory; use fewer --jobs, or .npy input, which is streamed"
    if isinstance(error, OSError):
        return f"cannot read it: {describe(error)}"
    return f"unexpected {type(error).__name__}: {describe(error)}; please report this"


def _run(work: Work, job: Job, record: Record) -> Outcome:
    if job.refusal:
        raise FracpoolError(job.refusal)
    recipe, rows = work.recipe, None
    before = input_stamps(work, job)
    loaded = read(work.locate(job.source), recipe.read)
    reading = choose_layout(loaded, recipe.read.layout, recipe.command)
    note_input(record, loaded, reading)
    with staged() as staging:
        session = Session(work, job, loaded, reading.layout, record, staging)
        if recipe.grid is not None:
            from fracpool_cli.pipeline.pooling import run_pool

            run_pool(session, recipe.grid)
        elif recipe.weldon is not None:
            from fracpool_cli.pipeline.weldon import run_weldon

            rows = run_weldon(session, recipe.weldon)
        kept = work.rows_file(job)
        if kept and rows is not None:
            rows.save(staging.open(work.locate(kept)))
    if work.folder is not None:
        paths = [
            path for path in (*record["outputs"], kept) if path and path != recipe.write.save_grid
        ]
        record["state"] = {
            "name": job.name,
            "inputs": before,
            "outputs": output_stamps(work, paths),
        }
    return Outcome(record, rows)
