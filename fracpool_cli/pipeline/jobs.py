"""A job, the names of its outputs, and its outcome."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fracpool_cli import __version__
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.runs import STDIO, Recipe

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows

RECORD_FORMAT = 1
MASK, MASK_MAP, OVERLAY = "mask.npy", "mask.png", "overlay.png"
WELDON, WELDON_MASK = "weldon.npy", "weldon-mask.npy"
MOST_SHOWN = 64
"""A single input's Weldon values are shown in the terminal if there are no more than this."""
Record = dict[str, Any]


class Job(NamedTuple):
    source: str
    name: str
    """The outputs' path below the output folder, without a suffix."""
    mirror: str
    """The input's path below the common parent, without its extension."""
    size: int = 0
    refusal: str | None = None
    """Why the job must fail without being tried."""


class Outcome(NamedTuple):
    record: Record
    rows: Rows | None = None
    fatal: bool = False


@dataclass(frozen=True)
class Work:
    """What all jobs of a run share."""

    recipe: Recipe
    grids: tuple[Grid, ...] | None = None
    """The layers of a grid file."""
    threads: int = 1
    directory: str = ""
    """Where relative paths start, for a process that was started elsewhere."""
    wants_rows: bool = False

    def locate(self, path: str) -> str:
        return os.path.join(self.directory, path) if self.directory else path

    @cached_property
    def folder(self) -> str | None:
        return self.recipe.write.folder

    @cached_property
    def formats(self) -> tuple[str, ...]:
        return self.recipe.write.chosen_formats

    def result(self, job: Job, format_name: str) -> str:
        if self.folder is None:
            return self.recipe.write.output
        return self.companion(job, WELDON if self.recipe.grid is None else f"pooled.{format_name}")

    def companion(self, job: Job, suffix: str) -> str:
        if self.folder is None:
            return f"{os.path.splitext(self.recipe.write.output)[0]}.{suffix}"
        return os.path.join(self.folder, f"{job.name}.{suffix}")

    def rows_file(self, job: Job) -> str | None:
        """Where a job's part of the table waits for a resumed run."""
        return self.rows_folder and os.path.join(self.rows_folder, f"{job.name}.npz")

    @property
    def rows_folder(self) -> str | None:
        return self.folder and self.recipe.write.table and os.path.join(self.folder, ".table-rows")

    def outputs(self, job: Job, default_formats: tuple[str, ...]) -> list[str]:
        """The files that a job will write, given the formats that apply if none was chosen."""
        recipe, write = self.recipe, self.recipe.write
        pools, weldon = recipe.grid is not None, recipe.weldon
        masks = pools and write.mask and recipe.pool.reduce != "mean"
        wanted = {
            MASK: masks,
            MASK_MAP: masks,
            OVERLAY: write.overlay,
            WELDON: pools and weldon is not None,
            WELDON_MASK: weldon is not None and weldon.alpha is None and write.mask,
        }
        paths = [self.result(job, name) for name in self.formats or default_formats]
        paths += [self.companion(job, suffix) for suffix, is_wanted in wanted.items() if is_wanted]
        return [*dict.fromkeys(paths), *filter(None, [write.save_grid])]

    @cached_property
    def settings(self) -> Record:
        """The recipe as JSON values, without the paths that only say where results go."""
        recipe = self.recipe
        grid = None if self.grids else recipe.grid
        flat: Record = {}
        for part in (recipe.weldon, grid, recipe.grid and recipe.pool, recipe.read, recipe.write):
            if part is not None:
                flat |= {field.name: getattr(part, field.name) for field in fields(part)}
        del flat["output"], flat["save_grid"]
        flat |= {"formats": self.formats, "table": recipe.write.table is not None}
        if recipe.grid is None:
            flat["channels"] = recipe.channels
        else:
            flat |= {"load_grid": recipe.load_grid, "seed_per_file": recipe.seed_per_file}
        return {name: _plain(value) for name, value in flat.items()}

    def record(self, job: Job) -> Record:
        """The record of a job about which nothing is known yet."""
        record = blank_record(self.recipe.command, job.source, self.settings)
        if self.recipe.grid is not None:
            given = {name: self.settings.get(name) for name in ("scheme", "seed", "random_u")}
            record |= {**given, "coverage": None}
        return record


def blank_record(command: str, source: str, settings: Record) -> Record:
    return {
        "format": RECORD_FORMAT,
        "version": __version__,
        "command": command,
        "input": source,
        "status": "ok",
        "error": None,
        "warnings": [],
        "notes": [],
        "outputs": [],
        "layout": None,
        "dtype": None,
        "input_shape": None,
        "output_shape": None,
        "settings": settings,
    }


def display_name(source: str) -> str:
    return "standard input" if source == STDIO else source


def failed(record: Record, cause: str) -> Record:
    record.update(status="failed", error=cause, outputs=[])
    return record


def slice_text(columns: slice) -> str:
    return ":".join("" if end is None else str(end) for end in (columns.start, columns.stop))


def _plain(value: object) -> object:
    if isinstance(value, slice):
        return slice_text(value)
    return list(value) if isinstance(value, tuple) else value
