"""A run: plan the jobs, skip what is done, run the rest, and gather the table."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from fracpool_cli.batch import executors
from fracpool_cli.batch.dispatch import dispatch
from fracpool_cli.batch.finding import Search, identity
from fracpool_cli.batch.manifest import NAME, History, Manifest
from fracpool_cli.batch.naming import check_outputs, name_jobs, replaced_input
from fracpool_cli.batch.skipping import done_before, planned
from fracpool_cli.engine.threads import usable_cores
from fracpool_cli.errors import FatalError, FracpoolError, UsageError
from fracpool_cli.files.gridfile import load_grids
from fracpool_cli.files.staging import staged
from fracpool_cli.pipeline.jobs import Outcome, Work
from fracpool_cli.settings.runs import STDIO, BatchSettings, Recipe, suffix_of

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows


class Run:
    """Making one finds the inputs and checks the outputs' names, and writes nothing."""

    def __init__(self, inputs: Sequence[str], recipe: Recipe, settings: BatchSettings) -> None:
        self._settings, folder = settings, recipe.write.folder
        _check_modes(inputs, recipe, settings)
        in_place = folder is not None and identity(folder) in set(
            filter(None, map(identity, inputs))
        )
        history = (
            History(folder, recipe.command) if folder and (settings.resume or in_place) else None
        )
        self._history = history if settings.resume else None
        grids = load_grids(recipe.load_grid) if recipe.load_grid else None
        search = Search(inputs, settings, folder, history.results() if history and in_place else ())
        self.passed_over = search.passed_over
        self.jobs = name_jobs(search.files)
        self.work = Work(
            _seeded(recipe, self._history),
            grids,
            directory=os.getcwd() if settings.scheduler else "",
            wants_rows=len(self.jobs) == 1,
        )
        self._guard_inputs({*search.identities, identity(recipe.load_grid or "")})
        self._rows: dict[str, Rows] = {}

    def _guard_inputs(self, inputs: set[tuple[int, int] | None]) -> None:
        work, write = self.work, self.work.recipe.write
        if len(self.jobs) > 1 and (work.folder is None or write.save_grid):
            what = f"--save-grid {write.save_grid}" if work.folder else f"-o {write.output}"
            way = "save the grid with `fracpool grid`" if work.folder else "give -o a folder"
            raise UsageError(f"{what} is one file, but there are {len(self.jobs)} inputs; {way}")
        named = work.outputs(self.jobs[0], ("npy",)) if len(self.jobs) == 1 else []
        manifest = work.folder and os.path.join(work.folder, NAME)
        check_outputs([*named, *filter(None, (write.table, manifest))], inputs)
        if work.folder and os.path.isdir(work.folder):
            for at, job in enumerate(self.jobs):
                if reason := replaced_input(work.outputs(job, ("npy", "png", "tiff")), inputs):
                    self.jobs[at] = job._replace(refusal=reason)

    def outcomes(self) -> Generator[list[Outcome], None, None]:
        """Each job's outcome as it comes, and an empty list now and then while none does."""
        folder = None if self._settings.dry_run else self.work.folder
        manifest = None if folder is None else Manifest(folder, self._output_folders())
        ended = False
        try:
            with closing(self._outcomes()) as batches:
                for batch in batches:
                    if self.work.recipe.write.table:
                        self._rows |= {
                            o.record["input"]: o.rows for o in batch if o.rows is not None
                        }
                    if manifest:
                        manifest.append(outcome.record for outcome in batch)
                    yield batch
                    if fatal := next((outcome for outcome in batch if outcome.fatal), None):
                        raise FatalError(fatal.record["error"])
            ended = True
        finally:
            if manifest:
                manifest.close(sweep=not ended or len(self.jobs) > 1)

    def write_table(self) -> str | None:
        """Gather the inputs that succeeded. Returns the table's path if one was written."""
        path = self.work.recipe.write.table
        if path is None or not self._rows or self._settings.dry_run:
            return None
        from fracpool_cli.files.table import write_csv, write_npz

        with staged() as staging:
            try:
                (write_csv if suffix_of(path) == ".csv" else write_npz)(
                    staging.open(path), self._rows
                )
            except FracpoolError as error:
                raise FracpoolError(f"table {path}: {error}") from error
        return path

    def _output_folders(self) -> set[str]:
        below = {os.path.dirname(job.name) for job in self.jobs}
        roots = filter(None, (self.work.folder, self.work.rows_folder))
        return {os.path.join(root, path) for root in roots for path in below}

    def _outcomes(self) -> Generator[list[Outcome], None, None]:
        pending = []
        for job in self.jobs:
            outcome = done_before(self.work, job, self._history) if self._history else None
            if outcome is None and self._settings.dry_run:
                outcome = planned(self.work, job)
            if outcome is not None:
                yield [outcome]
            else:
                pending.append(job)
        if pending:
            cores = self._settings.jobs or usable_cores()
            count = min(cores, len(pending))
            threads = 1 if self._settings.scheduler else cores // count
            yield from dispatch(replace(self.work, threads=threads), pending, self._starter(count))

    def _starter(self, count: int) -> Callable[[], executors.Workers]:
        if address := self._settings.scheduler:
            return lambda: executors.cluster(address)
        return executors.in_process if count == 1 else lambda: executors.processes(count)


def _check_modes(inputs: Sequence[str], recipe: Recipe, settings: BatchSettings) -> None:
    if settings.resume and (recipe.write.folder is None or STDIO in inputs):
        raise UsageError(
            "--resume goes by an output folder's manifest; give files, and -o a folder"
        )
    if settings.scheduler and STDIO in (*inputs, recipe.write.output):
        raise UsageError("a cluster cannot use standard input or output; give files")


def _seeded(recipe: Recipe, history: History | None) -> Recipe:
    """One seed for the whole run: the given one, the interrupted run's, or a new one."""
    if recipe.grid is None or recipe.load_grid:
        return recipe
    return replace(recipe, grid=recipe.grid.seeded(history.seed if history else None))
