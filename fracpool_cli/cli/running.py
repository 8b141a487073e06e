"""Carry out `pool` or `weldon`, and tell the user how it goes."""

from __future__ import annotations

import os
import sys
from contextlib import closing

from fracpool_cli.batch.runs import Run
from fracpool_cli.cli.options import Given, build
from fracpool_cli.cli.progress import progress
from fracpool_cli.cli.report import Report
from fracpool_cli.cli.terminal import say
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.settings.runs import STDIO, BatchSettings, Recipe, WriteSettings


def run_recipe(recipe: Recipe, given: Given) -> int:
    check_stdout(recipe.write, given)
    settings = build(BatchSettings, given)
    run = Run(given["inputs"], recipe, settings)
    total, quiet = len(run.jobs), given["quiet"]
    if total > 1:
        # Lets Pillow reuse its memory; fresh pages for each photo are slow, more so on many cores.
        os.environ.setdefault("PILLOW_BLOCKS_MAX", "8")
    report = Report(total, given["as_json"], quiet)
    again = "; run it again with --resume to go on" if run.work.folder and total > 1 else ""
    try:
        with (
            closing(run.outcomes()) as batches,
            progress(total, quiet or settings.dry_run) as advance,
        ):
            for batch in batches:
                for outcome in batch:
                    report.add(outcome.record, outcome.rows)
                advance(len(batch))
    except KeyboardInterrupt:
        report.list_problems(run.work.folder)
        say(f"interrupted after {report.seen} of {total} files{again}", "yellow")
        raise
    except FatalError as error:
        report.list_problems(run.work.folder)
        if not report.has_shown(str(error)):
            say(f"error: {error}", "red")
        if total > 1 and report.seen:
            say(f"stopped after {report.seen} of {total} files{again}", "red")
        return 1
    report.close(run.work.folder, run.passed_over)
    if (table := run.write_table()) and not quiet:
        say(f"  wrote {table}")
    elif settings.dry_run and recipe.write.table and not quiet:
        say(f"  would write {recipe.write.table}")
    return 1 if report.failed else 0


def check_stdout(write: WriteSettings, given: Given) -> None:
    if write.output != STDIO:
        return
    if given["as_json"]:
        raise UsageError("-o - and --json both need standard output; give only one")
    if sys.stdout.isatty():
        raise UsageError("-o - would write binary data to the terminal; redirect it or name a file")
