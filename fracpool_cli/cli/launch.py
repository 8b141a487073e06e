"""Carry out a operation on the inputs, and tell the user how it goes."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from fracpool_cli.batch.batch import Batch
from fracpool_cli.cli.progress import progress
from fracpool_cli.cli.report import Summary
from fracpool_cli.cli.statuses import DIFFERENT, DONE, FAILED
from fracpool_cli.cli.terminal import say
from fracpool_cli.errors import FatalError
from fracpool_cli.operations.operation import Operation
from fracpool_cli.settings.batch import BatchSettings
from fracpool_cli.settings.building import Given, build


def launch(operation: Operation[Any], inputs: Sequence[str], given: Given) -> int:
    """Returns the exit status."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    settings, folder, quiet = (
        build(BatchSettings, given),
        operation.write.folder,
        bool(given["quiet"]),
    )
    batch = Batch(operation, inputs, settings)
    total = len(batch.jobs)
    if total > 1:
        # Lets Pillow reuse its memory; fresh pages for each photo are slow, more so on many cores.
        os.environ.setdefault("PILLOW_BLOCKS_MAX", "8")
    summary = Summary(total, folder, bool(given["as_json"]), quiet)
    again = "; run it again with --resume to go on" if folder and total > 1 else ""
    try:
        with (
            closing(batch.run(_warn)) as running,
            progress(total, quiet or settings.dry_run or not folder) as advance,
        ):
            for records in running:
                for record in records:
                    summary.add(record)
                advance(len(records))
    except KeyboardInterrupt:
        summary.list_problems()
        say(f"interrupted after {summary.seen} of {total} files{again}", "yellow")
        raise
    except FatalError as error:
        summary.list_problems()
        if not summary.has_shown(str(error)):
            say(f"error: {error}", "red")
        if total > 1 and (summary.seen or settings.scheduler):
            say(f"stopped after {summary.seen} of {total} files{again}", "red")
        return FAILED
    summary.close(batch.operation.phrases, batch.passed_over)
    for warning in batch.cohort.warnings():
        _warn(warning)
    for path in batch.gathered if settings.dry_run else batch.gather():
        if not quiet:
            say(f"  {'would write' if settings.dry_run else 'wrote'} {path}")
    if summary.failed:
        return FAILED
    return DIFFERENT if summary.differing else DONE


def _warn(message: str) -> None:
    say(f"warning: {message}", "yellow")
