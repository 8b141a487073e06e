"""A batch: find the jobs, skip what is done, run the rest, and gather the table and the index."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from fracpool_cli.batch.execute import Conditions
from fracpool_cli.batch.guard import guard, is_our_page, remove_stale_outputs
from fracpool_cli.batch.history import History, Journal, Manifest
from fracpool_cli.batch.inputs import Search, paired, with_listed
from fracpool_cli.batch.naming import (
    files_named_after,
    output_folders,
    output_stem,
    rows_path,
    with_names,
)
from fracpool_cli.batch.record_json import options_hash
from fracpool_cli.batch.workers import dispatch, start_workers
from fracpool_cli.disk.protection import Readers, identity
from fracpool_cli.disk.staging import sweep
from fracpool_cli.engine.threads import usable_cores
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.files.table import Rows, write_table
from fracpool_cli.operations.operation import InputFile, Operation, display_name
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import input_stamp
from fracpool_cli.settings.files import STDIO, BatchSettings
from fracpool_cli.settings.outputs import INDEX

_COHORT_FIXES = {
    "keys": "--key names one for all",
    "layouts": "--layout names one for all",
    "channel counts": "if that is not meant, give --layout",
}


class Batch:
    """One run of a command. Making it finds the inputs and checks the outputs, but writes none."""

    def __init__(
        self, operation: Operation[Any], inputs: Sequence[str], settings: BatchSettings
    ) -> None:
        self._settings, write = settings, operation.write
        inputs = with_listed(inputs, settings.files_from)
        if settings.resume and (write.folder is None or STDIO in inputs):
            raise UsageError(
                "--resume goes by an output folder's manifest; give files, and -o a folder"
            )
        if settings.scheduler and STDIO in (*inputs, write.file):
            raise UsageError("a cluster cannot use standard input or output; give files")
        search = Search(inputs, settings, write.folder, write.table)
        files = search.files
        if operation.partner_search:
            files = paired(files, operation.partner_search, inputs)
        self.passed_over = search.passed_over + Counter(partner=len(search.files) - len(files))
        self._index = _index_path(operation, inputs)
        jobs = with_names(files, write, self._index is not None)
        existing = files_named_after(write, jobs)
        self._history = None
        if write.folder and (settings.resume or existing):
            self._history = History(write.folder, operation.command)
        resumed = self._history if settings.resume else None
        earlier_seed = resumed.latest_seed(operation.settings.get("like")) if resumed else None
        self.operation = operation.seeded(earlier_seed)
        self._options = options_hash(self.operation.settings)
        self._done = {job.name for job in jobs if resumed and self._is_done(job, resumed)}
        existing = {name: paths for name, paths in existing.items() if name not in self._done}

        others = [*operation.shared_inputs, *(file.partner for file in files if file.partner)]
        self._readers = Readers.of([*others, *(file.path for file in files)])
        read = {*search.identities.values(), *map(identity, [*others, settings.files_from or ""])}
        read.discard(None)
        self.jobs = guard(
            self.operation, jobs, existing, read, self._history, self._index is not None
        )
        self._existing = {
            job.path: (output_stem(write, job.name), [p for p in paths if identity(p) not in read])
            for job in jobs
            if (paths := existing.get(job.name))
        }
        self.cohort = Cohort()
        self._failures: list[Record] = []
        self._rows: dict[str, Rows] = {}

    def run(self, warn: Callable[[str], None]) -> Generator[list[Record], None, None]:
        """Do the jobs. Gives their records as they come, or an empty list now and then."""
        write, recorded = self.operation.write, set[str]()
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
            for records in stack.enter_context(closing(self._records(warn, journal))):
                for record in records:
                    self._conclude(record, journal.warnings if journal else [])
                if manifest:
                    manifest.append(records)
                    recorded.update(record.state.name for record in records if record.state)
                yield records
                if fatal := next((record for record in records if record.is_fatal), None):
                    raise FatalError(fatal.error)

    @property
    def gathered(self) -> list[str]:
        """The files that are about all inputs: the table and the index."""
        return [path for path in (self.operation.write.table, self._index) if path]

    def gather(self) -> Iterator[str]:
        """Write the table and the index, and give the path of each."""
        write = self.operation.write
        if write.folder and self._index:
            from fracpool_cli.batch.index import write_index

            yield write_index(write.folder, self._failures, self._readers)
        if write.table and self._rows:
            write_table(write.table, self._rows, write.wide, self._readers)
            yield write.table

    def _conclude(self, record: Record, run_warnings: list[str]) -> None:
        """Keep a job's part of the table and the index, and deal with its stale files."""
        operation, warnings, notes = self.operation, list[str](), list[str]()
        if operation.command == "weldon":
            self.cohort.add(record)
        if record.status == "failed" and operation.pictures.view:
            self._failures.append(record)
        if operation.write.table and record.rows is not None:
            self._rows[record.input] = record.rows
        if record.status != "ok" and not record.dry_run:
            return
        if record.input in self._existing:
            stem, before = self._existing[record.input]
            warnings, notes = remove_stale_outputs(record, stem, before, self._history)
        if messages := (*warnings, *run_warnings, *notes):
            record.add([*warnings, *run_warnings], notes)
            if record.state:
                record.state.run_messages = messages

    def _is_done(self, job: InputFile, history: History) -> bool:
        """Whether the job's inputs, settings and outputs are as its latest record has them."""
        record = history.latest(job.name)
        if record is None or record.state is None or job.problem or self.operation.write.save_grid:
            return False
        state = record.state
        return (
            state.options == self._options
            and state.inputs == list(map(input_stamp, self.operation.files_read(job)))
            and bool(state.outputs)
            and all(state.is_intact(p, os.path.join(history.folder, p)) for p in state.outputs)
        )

    def _skipped(self, job: InputFile, history: History) -> Record:
        """The record of a job that an earlier run has done, with its part of the table."""
        earlier, rows_file = history.latest(job.name), rows_path(self.operation.write, job.name)
        assert earlier and earlier.state
        paths = [os.path.join(history.folder, below) for below in earlier.state.outputs]
        record = earlier.skipped(job.path, [path for path in paths if path != rows_file])
        if rows_file is not None:
            record.rows = Rows.load(rows_file)
        return record

    def _records(
        self, warn: Callable[[str], None], journal: Journal | None
    ) -> Generator[list[Record], None, None]:
        """Give the records of the jobs that were done before, and then run the others."""
        settings, pending = self._settings, list[InputFile]()
        for job in self.jobs:
            if self._history and job.name in self._done:
                yield [self._skipped(job, self._history)]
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
            journal=journal.path if journal else None,
            shows_rows=len(self.jobs) == 1,
        )
        if address:
            directory = os.getcwd()
            pending = [job._replace(directory=directory) for job in pending]
        start = partial(start_workers, address, workers, warn)
        yield from dispatch(self.operation, pending, conditions, start)


def _index_path(operation: Operation[Any], inputs: Sequence[str]) -> str | None:
    """Where the run writes an index: for pages of several inputs or bags, or to update ours."""
    folder, read = operation.write.folder, operation.read
    if folder is None or operation.command == "check":
        return None
    path = os.path.join(folder, INDEX)
    has_many = len(inputs) > 1 or os.path.isdir(inputs[0]) or read.names_bags
    return path if (operation.pictures.view and has_many) or is_our_page(path) else None


class Cohort:
    """Notices when the slides of one run were not read alike."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[object]] = {trait: Counter() for trait in _COHORT_FIXES}
        self._examples: dict[tuple[str, object], str] = {}
        self._bags: Counter[int] = Counter()

    def add(self, record: Record) -> None:
        """Count one slide's key, layout, channels and bags."""
        layout, shape, key = record.layout, record.input_shape, record.key
        if layout is None or shape is None or record.status == "failed":
            return
        sizes = dict(zip(layout, shape, strict=False))
        has_one_key = key and "bags" not in record.details
        traits = key.casefold() if key and has_one_key else None, layout, sizes.get("C", 1)
        for trait, value in zip(_COHORT_FIXES, traits, strict=True):
            if value is not None:
                self._counts[trait][value] += 1
                self._examples.setdefault((trait, value), display_name(record.input))
        assumed = layout == "NLC" and not (
            record.settings.get("layout") or record.settings.get("valid")
        )
        self._bags[sizes["N"] if assumed else 1] += 1

    def warnings(self) -> list[str]:
        """Say in what the slides differed, and whether they may be feature maps."""
        found = []
        for trait, counts in self._counts.items():
            kinds = [
                f"{value} ({n}, such as {self._examples[trait, value]})"
                for value, n in counts.most_common(3)
            ]
            if len(counts) > 1:
                listed = ", ".join(kinds if len(kinds) == len(counts) else [*kinds, "..."])
                found.append(
                    f"the inputs were read with different {trait}: {listed}; {_COHORT_FIXES[trait]}"
                )
        bags, files = self._bags.most_common(1)[0] if self._bags else (1, 0)
        if bags > 1 and files > 1:
            found.append(
                f"{files} inputs were each taken as {bags} bags (layout NLC); if they are feature "
                f"maps of {bags} channels, give --layout CHW, and if not, --layout NLC"
            )
        return found
