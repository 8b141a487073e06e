"""Carry out a task on the inputs, and tell the user how it goes."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from fracpool_cli.batch.batch import Batch
from fracpool_cli.batch.listing import expanded, listed_in
from fracpool_cli.cli.options.common import Given, build
from fracpool_cli.cli.progress import progress
from fracpool_cli.cli.report import Report
from fracpool_cli.cli.statuses import DIFFERENT, DONE, FAILED
from fracpool_cli.cli.terminal import say
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.settings.batch import BatchSettings
from fracpool_cli.tasks.task import Task

if TYPE_CHECKING:
    from fracpool_cli.tasks.early import Early


def launch(
    task: Task,
    inputs: Sequence[str],
    given: Given,
    partners: Sequence[str] = (),
    early: Early | None = None,
) -> int:
    """Returns the exit status."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    settings, folder, quiet = build(BatchSettings, given), task.write.folder, given["quiet"]
    inputs = expanded(inputs)
    if given.get("files_from") is not None:
        inputs = [*inputs, *listed_in(given["files_from"])]
    if not inputs:
        raise UsageError("give an INPUT: a file, a folder or -; or a list with --files-from")
    batch = Batch(task, inputs, settings, partners)
    total = len(batch.jobs)
    if total > 1:
        # Lets Pillow reuse its memory; fresh pages for each photo are slow, more so on many cores.
        os.environ.setdefault("PILLOW_BLOCKS_MAX", "8")
    report = Report(total, folder, given["as_json"], quiet)
    again = "; run it again with --resume to go on" if folder and total > 1 else ""
    try:
        with (
            closing(batch.outcomes(_warn, early)) as outcomes,
            progress(total, quiet or settings.dry_run or not folder) as advance,
        ):
            for some in outcomes:
                for outcome in some:
                    report.add(outcome.record, outcome.rows)
                advance(len(some))
    except KeyboardInterrupt:
        report.list_problems()
        say(f"interrupted after {report.seen} of {total} files{again}", "yellow")
        raise
    except FatalError as error:
        report.list_problems()
        if not report.has_shown(str(error)):
            say(f"error: {error}", "red")
        if total > 1 and (report.seen or settings.scheduler):
            say(f"stopped after {report.seen} of {total} files{again}", "red")
        return FAILED
    report.close(batch.task.phrases, batch.passed_over)
    for warning in batch.cohort.warnings():
        _warn(warning)
    for path in batch.gathered if settings.dry_run else batch.gather():
        if not quiet:
            say(f"  {'would write' if settings.dry_run else 'wrote'} {path}")
    return FAILED if report.failed else DIFFERENT if report.differing else DONE


def _warn(message: str) -> None:
    say(f"warning: {message}", "yellow")
