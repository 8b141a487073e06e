"""A batch: find the jobs, skip what is done, run the rest, and gather the table."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from fracpool_cli.batch import executors
from fracpool_cli.batch.cohort import Cohort
from fracpool_cli.batch.dispatch import dispatch
from fracpool_cli.batch.finding import Search
from fracpool_cli.batch.guarding import guarded
from fracpool_cli.batch.manifest import History, Manifest
from fracpool_cli.batch.naming import name_jobs
from fracpool_cli.batch.presence import JOURNAL, close_journal, presence
from fracpool_cli.batch.reruns import done_before, existing_outputs
from fracpool_cli.engine.threads import usable_cores
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.files.identities import identity
from fracpool_cli.files.staging import sweep
from fracpool_cli.settings.batch import BatchSettings
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.pictures import INDEX
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.execute import Conditions, Outcome, input_stamps
from fracpool_cli.tasks.record import Record, Remarks
from fracpool_cli.tasks.task import Job, Task

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows
    from fracpool_cli.tasks.early import Early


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
        files = (
            [file._replace(partners=tuple(partners)) for file in search.files]
            if partners
            else search.files
        )
        if task.pairing:
            from fracpool_cli.batch.pairing import paired

            files = paired(files, task.pairing, inputs)
            self.passed_over += Counter(labels=len(search.files) - len(files))
        self.jobs = name_jobs(files, write)
        self._existing = existing_outputs(write, self.jobs)
        wanted = write.folder and (settings.resume or self._existing)
        self._history = History(write.folder or "", task.command) if wanted else None
        self.task = task.seeded(self._history.seed if self._history and settings.resume else None)
        self._recorded = Recorded.of(self.task)
        others = [*task.shared_inputs, *(path for job in self.jobs for path in job.partners)]
        read = {*search.identities, *map(identity, others)} - {None}
        self.jobs, self._existing = guarded(self.task, self.jobs, self._existing, read)
        self._by_name = {job.name: job for job in self.jobs if job.name in self._existing}
        self._indexed = task.has_index and (len(inputs) > 1 or os.path.isdir(inputs[0]))
        self.cohort = Cohort()
        self._records: list[Record] = []
        self._rows: dict[str, Rows] = {}

    def outcomes(
        self, warn: Callable[[str], None], early: Early | None = None
    ) -> Generator[list[Outcome], None, None]:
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
            for some in stack.enter_context(closing(self._outcomes(warn, early))):
                for name, record, rows, _ in some:
                    self._conclude(name, record, rivals)
                    if self.task.is_cohort:
                        self.cohort.add(record)
                    if self._indexed:
                        self._records.append(record)
                    if write.table and rows is not None:
                        self._rows[record.input] = rows
                if manifest:
                    manifest.append(outcome.record for outcome in some)
                yield some
                if fatal := next((outcome for outcome in some if outcome.fatal), None):
                    raise FatalError(fatal.record.error)
            if writes and write.folder and self._in_place:
                close_journal(write.folder)

    @property
    def gathered(self) -> list[str]:
        """The files that are about all inputs: the table and the index."""
        folder, table = self.task.write.folder, self.task.write.table
        index = os.path.join(folder, INDEX) if folder and self._indexed else None
        return [path for path in (table, index) if path]

    def gather(self) -> Iterator[str]:
        """Write those files, and give the path of each."""
        folder, table = self.task.write.folder, self.task.write.table
        if folder and self._records:
            from fracpool_cli.batch.index import write_index

            yield write_index(folder, self._records)
        if table and self._rows:
            from fracpool_cli.files.table import write_table

            write_table(table, self._rows, self.task.write.wide)
            yield table

    def _conclude(self, name: str, record: Record, rivals: list[str]) -> None:
        """Add what is about this run among others, rather than about the job's results."""
        write, passing = self.task.write, Remarks()
        if record.status != "ok" and not record.dry_run:
            return
        if there := [p for p in self._existing.get(name, ()) if p.startswith(write.stem(name))]:
            from fracpool_cli.batch.leftovers import Newcomer, settle

            state, job = record.state, self._by_name[name]
            inputs = state.inputs if state else input_stamps(self.task, job)
            passing = settle(Newcomer(name, record, self._recorded, inputs), there, self._history)
        passing.warnings += rivals
        record.include(passing)
        if record.state:
            table = write.table and os.path.abspath(write.table)
            messages = (*passing.warnings, *passing.notes)
            record.state = record.state._replace(table=table, passing=messages)

    def _outcomes(
        self, warn: Callable[[str], None], early: Early | None
    ) -> Generator[list[Outcome], None, None]:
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
            settings.dry_run, 1 if address else cores // count, directory, journal, early
        )
        yield from dispatch(
            self.task, pending, conditions, partial(executors.start, address, count, warn)
        )
