"""The one loop that every job goes through. Whatever goes wrong ends up in the job's record."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.batch.history import append_to_journal
from fracpool_cli.batch.naming import output_path, output_stem, rows_path
from fracpool_cli.batch.record import options_hash
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.files.protection import Readers
from fracpool_cli.files.staging import Staging, staged
from fracpool_cli.operations.operation import InputFile, Operation, Plan
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import Role, State, input_stamp
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.outputs import GRID, Output

_REUSED_BYTES = 24 << 20


class Conditions(NamedTuple):
    """How jobs are carried out. None of it changes a result."""

    dry_run: bool = False
    threads: int = 1
    journal: str | None = None
    shows_rows: bool = False
    """True for a run's only job, whose ranks the terminal may show."""


def execute(
    operation: Operation[Any], sources: Sequence[InputFile], conditions: Conditions
) -> list[Record]:
    """Do each input's job, and give the records in order. It stops at a fatal failure."""
    records, plan = [], None
    settings, details = operation.settings, operation.details
    options = options_hash(settings)
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Otherwise it
    # would return each strip's result to the system, and wait for fresh pages for the next.
    np.empty(_REUSED_BYTES, np.uint8)
    with thread_limit(conditions.threads):
        for source in sources:
            record = Record(operation.command, source.path)
            record.settings, record.details = dict(settings), dict(details)
            records.append(record)
            try:
                plan = _do_job(operation, source, conditions, options, record, plan)
            except BrokenPipeError:
                raise
            except Exception as error:
                record.fail(_cause(error, source))
                if isinstance(error, FatalError):
                    record.is_fatal = True
                    break
    return records


def planned_outputs(operation: Operation[Any], source: InputFile) -> list[str]:
    """The paths that an input's job would write, which are none if it cannot work."""
    return execute(operation, [source], Conditions(dry_run=True))[0].outputs


def _do_job(
    operation: Operation[Any],
    source: InputFile,
    conditions: Conditions,
    options: str,
    record: Record,
    last: Plan | None,
) -> Plan:
    """Open, plan, run and write one input, and fill in its record. `last` is the previous plan."""
    if source.problem:
        raise FracpoolError(source.problem)
    write, inputs = operation.write, operation.files_read(source)
    stamps = list(map(input_stamp, inputs))
    with ExitStack() as stack:
        images = operation.open(source, stack)
        if not conditions.dry_run:
            record.describe(images[0].header)
        plan = operation.plan(source, images, last)
        paths = {output: output_path(write, source.name, output) for output in plan.outputs}
        if write.folder is not None:
            roles = _roles(write.folder, paths)
            record.state = State(source.name, stamps, {}, roles, options=options)
        if conditions.dry_run:
            record.status, record.dry_run, record.outputs = "skipped", True, list(paths.values())
            return plan
        staging = stack.enter_context(staged(Readers.of(inputs)))
        _run_and_write(operation, plan, paths, staging, record)
        if not (write.table or conditions.shows_rows):
            record.rows = None
        if record.rows is not None and (kept := rows_path(write, source.name)):
            record.rows.save(staging.open(source.located(kept)))
        if record.state and write.folder and conditions.journal:
            waiting = staging.close_files()
            waiting.pop(source.located(write.save_grid or ""), None)
            record.state = record.state.with_files(inputs[0], source.located(write.folder), waiting)
            append_to_journal(source.located(conditions.journal), record)
    return plan


def _run_and_write(
    operation: Operation[Any],
    plan: Plan,
    paths: Mapping[Output, str],
    staging: Staging,
    record: Record,
) -> None:
    """Compute the result, write each output to a temporary file, and list them in the record."""
    located, unwritten = plan.source.located, dict(paths)

    def work_file(part: str, kind: str) -> BinaryIO:
        """Open a file for a large array. One that is an output is built right where it will be."""
        for output in unwritten:
            if (output.part, output.kind, output.extension) == (part, kind, "npy"):
                return staging.open(located(unwritten.pop(output)))
        return staging.spool(located(next(iter(paths.values()), STDIO)))

    result = operation.run(plan, work_file, record)
    stem = os.path.basename(output_stem(operation.write, plan.source.name))
    for output, path in unwritten.items():
        if output.applies_to(result):
            output.write(result, staging.open(located(path)), stem)
    record.outputs = [path for output, path in paths.items() if output.applies_to(result)]
    if isinstance(variants := record.details.get("variants"), list):
        record.details["variants"] = [
            {**fields, "outputs": [p for output, p in paths.items() if output.part == f"v{number}"]}
            for number, fields in enumerate(variants)
        ]


def _roles(folder: str, paths: Mapping[Output, str]) -> dict[str, Role]:
    """What each output is, by its path below the folder."""
    start = os.path.join(folder, "")
    return {
        path.removeprefix(start): Role(output.kind, output.part, output.is_result)
        for output, path in paths.items()
        if output.kind != GRID
    }


def _cause(error: Exception, source: InputFile) -> str:
    """Say why a job failed, with paths as they were typed."""
    if isinstance(error, FracpoolError):
        cause = str(error)
    elif isinstance(error, MemoryError):
        cause = "there is not enough memory; use fewer --jobs, or .npy input, which is streamed"
    elif isinstance(error, OSError):
        is_input = error.filename in (None, source.located(source.path))
        cause = f"cannot read {'it' if is_input else error.filename}: {describe(error)}"
    else:
        cause = f"unexpected {type(error).__name__}: {describe(error)}; please report this"
    return cause.replace(source.located(""), "") if source.directory else cause
