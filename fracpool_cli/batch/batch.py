"""A batch: find the jobs, skip what is done, run the rest, and gather the table."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from fracpool_cli.batch import executors
from fracpool_cli.batch.dispatch import dispatch
from fracpool_cli.batch.finding import Search, identity
from fracpool_cli.batch.manifest import NAME, History, Manifest
from fracpool_cli.batch.naming import check_outputs, name_jobs, replaced_input
from fracpool_cli.batch.presence import JOURNAL, close_journal, presence
from fracpool_cli.batch.reruns import done_before, existing_outputs, settle
from fracpool_cli.engine.threads import usable_cores
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.files.staging import sweep
from fracpool_cli.settings.batch import BatchSettings
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.execute import Conditions, Outcome, execute
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows


class Batch:
    """Making one finds the inputs and checks the outputs' names, and writes nothing."""

    def __init__(
        self, task: Task, inputs: Sequence[str], settings: BatchSettings, partners: Sequence[str]
    ) -> None:
        self._settings, write = settings, task.write
        if settings.resume and (write.folder is None or STDIO in inputs):
            raise UsageError(
                "--resume goes by an output folder's manifest; give files, and -o a folder"
            )
        if settings.scheduler and STDIO in (*inputs, write.file):
            raise UsageError("a cluster cannot use standard input or output; give files")
        search = Search(inputs, settings, write.folder, write.table)
        self.passed_over, self._in_place = search.passed_over, search.in_place
        self.jobs = name_jobs(search.files, tuple(partners), bool(write.folder))
        self._existing = existing_outputs(write, self.jobs)
        wanted = write.folder and (settings.resume or self._existing)
        self._history = History(write.folder or "", task.command) if wanted else None
        self.task = task.seeded(self._history.seed if self._history and settings.resume else None)
        self._recorded = Recorded.of(self.task)
        self._guard({*search.identities, *map(identity, (*task.shared_inputs, *partners))} - {None})
        self._rows: dict[str, Rows] = {}

    def _guard(self, inputs: set[tuple[int, int] | None]) -> None:
        """Refuse to replace an input: the whole batch if it is of one job, or else that job."""
        write, count = self.task.write, len(self.jobs)
        if count > 1 and (write.file or write.save_grid):
            what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
            way = "give -o a folder" if write.file else "save the grid with `fracpool grid`"
            raise UsageError(f"{what} is one file, but there are {count} inputs; {way}")
        manifest = write.folder and os.path.join(write.folder, NAME)
        check_outputs([*write.named, *filter(None, [manifest])], inputs)
        for at, job in enumerate(self.jobs):
            there = self._existing.get(job.name, [])
            if not (at_risk := [path for path in there if identity(path) in inputs]):
                continue
            self._existing[job.name] = [path for path in there if path not in at_risk]
            if job.source != STDIO:  # That can be read only once.
                at_risk = execute(self.task, [job], Conditions(dry_run=True))[0].record.outputs
            if count == 1:
                check_outputs(at_risk, inputs)
            self.jobs[at] = job._replace(refusal=job.refusal or replaced_input(at_risk, inputs))

    def outcomes(self) -> Generator[list[Outcome], None, None]:
        """Each job's outcome as it comes, and an empty list now and then while none does."""
        write, writes = self.task.write, not self._settings.dry_run
        with ExitStack() as stack:
            manifest, rivals = None, []
            if writes:
                sweep(folders := write.folders(job.name for job in self.jobs))
                stack.callback(sweep, folders)
            if writes and write.folder:
                manifest = stack.enter_context(closing(Manifest(write.folder)))
                rivals = stack.enter_context(presence(write.folder, self._recorded.values))
            for some in stack.enter_context(closing(self._outcomes())):
                for record, rows, _ in some:
                    self._conclude(record, rivals)
                    if write.table and rows is not None:
                        self._rows[record.input] = rows
                if manifest:
                    manifest.append(outcome.record for outcome in some)
                yield some
                if fatal := next((outcome for outcome in some if outcome.fatal), None):
                    raise FatalError(fatal.record.error)
            if writes and write.folder and self._in_place:
                close_journal(write.folder)

    def write_table(self) -> str | None:
        """Gather the inputs that succeeded. Returns the table's path if one was written."""
        path = self.task.write.table
        if path is None or not self._rows or self._settings.dry_run:
            return None
        from fracpool_cli.files.table import write_table

        write_table(path, self._rows)
        return path

    def _conclude(self, record: Record, rivals: list[str]) -> None:
        write = self.task.write
        if record.status != "ok":
            return
        name = record.state.name if record.state else self.jobs[0].name
        there = [p for p in self._existing.get(name, ()) if p.startswith(write.stem(name))]
        warnings, notes = settle(record, self._recorded, there, self._history)
        record.warnings += (warnings := warnings + rivals)
        record.notes += notes
        if record.state:
            table = write.table and os.path.abspath(write.table)
            record.state = record.state._replace(table=table, passing=(*warnings, *notes))

    def _outcomes(self) -> Generator[list[Outcome], None, None]:
        settings, history, pending = self._settings, self._history, list[Job]()
        for job in self.jobs:
            done = (
                settings.resume and history and done_before(self.task, self._recorded, job, history)
            )
            if done:
                yield [done]
            else:
                pending.append(job)
        if not pending:
            return
        address = None if settings.dry_run else settings.scheduler
        # What only reports keeps the order of the inputs.
        folder = None if settings.dry_run else self.task.write.folder
        cores = settings.jobs or usable_cores()
        count, directory = min(cores, len(pending)) if folder else 1, os.getcwd() if address else ""
        journal = os.path.join(directory, folder, JOURNAL) if folder and self._in_place else ""
        conditions = Conditions(
            settings.dry_run, 1 if address else cores // count, directory, journal
        )
        yield from dispatch(
            self.task, pending, conditions, partial(executors.start, address, count)
        )
