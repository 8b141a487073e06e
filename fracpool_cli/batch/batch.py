"""A batch: find the jobs, skip what is done, run the rest, and gather the table and the index."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from fracpool_cli.batch import executors
from fracpool_cli.batch.cohort import Cohort
from fracpool_cli.batch.dispatch import dispatch
from fracpool_cli.batch.execute import Conditions, Outcome
from fracpool_cli.batch.finding import Search, with_listed
from fracpool_cli.batch.guarding import guard, is_our_page
from fracpool_cli.batch.history import History
from fracpool_cli.batch.journal import Journal
from fracpool_cli.batch.manifest import Manifest
from fracpool_cli.batch.naming import Job, files_named_after, name_jobs, output_folders, output_stem
from fracpool_cli.batch.pairing import paired
from fracpool_cli.batch.record import Record
from fracpool_cli.batch.resuming import done_before
from fracpool_cli.batch.stale import remove_stale_outputs
from fracpool_cli.batch.state import input_stamp, options_hash
from fracpool_cli.engine.threads import usable_cores
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.files.protection import Readers, identity
from fracpool_cli.files.staging import sweep
from fracpool_cli.operations.operation import Operation
from fracpool_cli.operations.report import Report
from fracpool_cli.settings.batch import BatchSettings
from fracpool_cli.settings.files import STDIO
from fracpool_cli.settings.pictures import INDEX

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows


class Batch:
    """Making one finds the inputs and checks the outputs' names, and writes nothing."""

    def __init__(
        self, request: Operation[Any], inputs: Sequence[str], settings: BatchSettings
    ) -> None:
        self._settings, write = settings, request.write
        inputs = with_listed(inputs, settings.files_from)
        if settings.resume and (write.folder is None or STDIO in inputs):
            raise UsageError(
                "--resume goes by an output folder's manifest; give files, and -o a folder"
            )
        if settings.scheduler and STDIO in (*inputs, write.file):
            raise UsageError("a cluster cannot use standard input or output; give files")
        search = Search(inputs, settings, write.folder, write.table)
        files = search.files
        if request.partner_search:
            files = paired(files, request.partner_search, inputs)
        self.passed_over = search.passed_over + Counter(partner=len(search.files) - len(files))
        self._index = _index_path(request, inputs)
        jobs = name_jobs(files, write, self._index is not None)
        existing = files_named_after(write, jobs)
        self._history = None
        if write.folder and (settings.resume or existing):
            self._history = History(write.folder, request.command)
        earlier_seed = self._history.seed if self._history and settings.resume else None
        self.request = request.seeded(earlier_seed)
        self._options = options_hash(self.request.settings)

        others = [*request.shared_inputs, *(file.partner for file in files if file.partner)]
        self._readers = Readers.of([*others, *(file.path for file in files)])
        read = {*search.identities, *map(identity, [*others, settings.files_from or ""])} - {None}
        self.jobs = guard(
            self.request, jobs, existing, read, self._history, self._index is not None
        )
        self._existing = {
            job.name: (job, [path for path in existing[job.name] if identity(path) not in read])
            for job in self.jobs
            if job.name in existing
        }
        self.cohort = Cohort()
        self._failures: list[Record] = []
        self._rows: dict[str, Rows] = {}

    def outcomes(self, warn: Callable[[str], None]) -> Generator[list[Outcome], None, None]:
        """Each job's outcome as it comes, and an empty list now and then while none does."""
        write, recorded = self.request.write, set[str]()
        with ExitStack() as stack:
            manifest = journal = None
            if not self._settings.dry_run:
                sweep(folders := output_folders(write, self.jobs))
                stack.callback(sweep, folders)
            if write.folder and not self._settings.dry_run:
                manifest = stack.enter_context(closing(Manifest(write.folder, self._readers)))
                journal = Journal(write.folder, self._options, manifest, self._readers)
                stack.callback(
                    lambda: journal.close(None if len(recorded) == len(self.jobs) else recorded)
                )
            for some in stack.enter_context(closing(self._outcomes(warn, journal))):
                for outcome in some:
                    self._conclude(outcome, journal.warnings if journal else [])
                if manifest:
                    manifest.append(outcome.record for outcome in some)
                    recorded.update(outcome.name for outcome in some if outcome.record.state)
                yield some
                if fatal := next((outcome for outcome in some if outcome.fatal), None):
                    raise FatalError(fatal.record.error)

    @property
    def gathered(self) -> list[str]:
        """The files that are about all inputs: the table and the index."""
        return [path for path in (self.request.write.table, self._index) if path]

    def gather(self) -> Iterator[str]:
        """Write those files, and give the path of each."""
        write = self.request.write
        if write.folder and self._index:
            from fracpool_cli.batch.index import write_index

            yield write_index(write.folder, self._failures, self._readers)
        if write.table and self._rows:
            from fracpool_cli.files.table import write_table

            write_table(write.table, self._rows, write.wide, self._readers)
            yield write.table

    def _conclude(self, outcome: Outcome, run_warnings: list[str]) -> None:
        """Keep what is gathered, and add to the record what is about this run among others."""
        (name, record, rows, _), request, run_messages = outcome, self.request, Report()
        if request.command == "weldon":
            self.cohort.add(record)
        if record.status == "failed" and request.pictures.view:
            self._failures.append(record)
        if request.write.table and rows is not None:
            self._rows[record.input] = rows
        if record.status != "ok" and not record.dry_run:
            return
        if name in self._existing:
            job, before = self._existing[name]
            now = list(map(input_stamp, request.files_read(job.source)))
            inputs, stem = (
                record.state.inputs if record.state else now,
                output_stem(request.write, name),
            )
            run_messages = remove_stale_outputs(record, stem, inputs, before, self._history)
        run_messages.add(run_warnings)
        record.include(run_messages)
        if record.state:
            record.state = record.state._replace(
                run_messages=(*run_messages.warnings, *run_messages.notes)
            )

    def _outcomes(
        self, warn: Callable[[str], None], journal: Journal | None
    ) -> Generator[list[Outcome], None, None]:
        settings, pending = self._settings, list[Job]()
        for job in self.jobs:
            done = None
            if settings.resume and self._history:
                done = done_before(self.request, self._options, job, self._history)
            if done:
                yield [done]
            else:
                pending.append(job)
        if not pending:
            return
        address = None if settings.dry_run else settings.scheduler
        cores = settings.jobs or usable_cores()
        # What only reports has one worker, and so keeps the order of the inputs.
        workers = min(cores, len(pending)) if journal else 1
        conditions = Conditions(
            settings.dry_run,
            threads=1 if address else cores // workers,
            directory=os.getcwd() if address else "",
            journal=journal.path if journal else None,
            shows_rows=len(self.jobs) == 1,
        )
        start = partial(executors.start, address, workers, warn)
        yield from dispatch(self.request, pending, conditions, start)


def _index_path(request: Operation[Any], inputs: Sequence[str]) -> str | None:
    """Pages of several inputs or bags get an index, and a folder's index is kept up to date."""
    folder, read = request.write.folder, request.read
    if folder is None or request.command == "check":
        return None
    path = os.path.join(folder, INDEX)
    has_many = len(inputs) > 1 or os.path.isdir(inputs[0]) or read.names_bags
    return path if (request.pictures.view and has_many) or is_our_page(path) else None
