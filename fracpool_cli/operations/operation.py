"""The way that every command takes with an input: open, plan, run and write.

images = operation.open(source, stack)
plan = operation.plan(source, images)       # From the headers. A dry run stops here.
result = operation.run(plan, work_files, record)
for output in plan.outputs:
    output.write(result, file, name)
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Generic, NamedTuple, Self, TypeVar

from fracpool_cli.disk.sidecars import projection_file, sidecars
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.files import STDIO, ReadSettings, WriteSettings, split_suffix
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.outputs import Output, PictureSettings
from fracpool_cli.settings.recorded import recorded

if TYPE_CHECKING:
    from fracpool_cli.operations.pairs import PartnerSearch

Result = TypeVar("Result")
WorkFiles = Callable[[str, str], BinaryIO]
"""Opens the file in which a large array is built, given an output's `part` and `kind`."""


class InputFile(NamedTuple):
    """One input of a command."""

    path: str
    """As it was typed."""
    relative: str
    """Below the common parent of all inputs, or below `--root`."""
    partner: str | None = None
    """The file that was found for it by name: its labels, or its photo."""
    directory: str = ""
    """Where relative paths start, for a process that was started elsewhere."""
    index_page: str | None = None
    """The path from its page to the folder's index, if there is one."""
    name: str = ""
    """Its outputs' path below the output folder, without an ending."""
    size: int = 0
    """In bytes."""
    problem: str | None = None
    """Why it must fail without being tried."""
    may_have_sidecars: bool = True
    """False if its folder's listing showed none, which spares looking for each."""

    @property
    def relative_stem(self) -> str:
        return split_suffix(self.relative)[0]

    @property
    def title(self) -> str:
        """What pictures call it. An absolute path is cut short, since pictures get passed on."""
        if self.path == STDIO:
            return display_name(STDIO)
        return self.relative if os.path.isabs(self.path) else os.path.normpath(self.path)

    def open(self, settings: ReadSettings, stack: ExitStack) -> Image:
        """Open it as an image, which `stack` closes."""
        return open_image(self.located(self.path), settings, stack, "", self.may_have_sidecars)

    def open_other(self, path: str, role: str, settings: ReadSettings, stack: ExitStack) -> Image:
        """Open a file that is read together with this one. Errors name it and its role."""
        return open_image(self.located(path), settings, stack, f"{role} {path}: ")

    def located(self, path: str) -> str:
        """The path at which this process finds a file that the user typed."""
        return os.path.join(self.directory, path) if self.directory and path != STDIO else path


class Plan(NamedTuple):
    """What an operation will do with one input, as decided from its headers."""

    source: InputFile
    images: Sequence[Image]
    outputs: Sequence[Output] = ()
    variants: Sequence[Layers] = ()
    """For fractional pooling, the grids of each variant."""
    results: Sequence[Header] = ()
    """The header of each variant's result."""
    pooler: Pooler | None = None
    """That of the first variant, before it has seen any pixel."""
    record: Record = Record()
    """What the headers alone add to the input's record."""


@dataclass(frozen=True, kw_only=True)
class Operation(ABC, Generic[Result]):
    """A command's settings, parsed once, and the steps that apply them to an input."""

    command: ClassVar[str]
    read: ReadSettings
    write: WriteSettings = field(default_factory=WriteSettings)
    pictures: PictureSettings = field(default_factory=PictureSettings)
    shared_inputs: tuple[str, ...] = ()
    """The files that every result depends on, such as a grid file."""
    partner_search: PartnerSearch | None = None
    """How to find each input's own labels or photo, if it has any."""

    @abstractmethod
    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        """Open the input with the axes that are pooled, and then what is read together with it."""

    @abstractmethod
    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        """Decide the outputs from the headers, or raise if this input cannot work.

        `last` is the plan of a folder's previous input, which may serve for this one too.
        """

    @abstractmethod
    def run(self, plan: Plan, work_files: WorkFiles, record: Record) -> Result:
        """Read the pixels and compute what the plan's outputs write."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, object]:
        """The options by name, for a record."""

    @property
    def details(self) -> dict[str, object]:
        """The command's own fields of a record, as far as they are known without an input."""
        return {}

    @property
    def phrases(self) -> tuple[str, ...]:
        """What a folder's summary says of the settings."""
        return ()

    def seeded(self, earlier: int | None) -> Self:
        """The operation with one seed for all inputs: its own, an earlier run's, or a new one."""
        return self

    def with_output_file(self, path: str) -> Self:
        """The operation under `-o path`."""
        from fracpool_cli.operations.outputs import to_one_file

        return replace(self, write=to_one_file(self.write, path))

    def files_read(self, source: InputFile) -> list[str]:
        """All files that one input's result depends on, with the input first."""
        paths = (source.path, *self.shared_inputs, source.partner)
        files = [source.located(path) for path in paths if path]
        for file in files[0 if source.may_have_sidecars else 1 :]:
            files += filter(None, [*sidecars(file), projection_file(file)])
        return files


@dataclass(frozen=True, kw_only=True)
class GridOperation(Operation[Result]):
    """An operation on fractional grids, which are given or else made from settings."""

    grid: GridSettings | Layers
    load_grid: str | None = None
    seed_per_file: bool = False

    def __post_init__(self) -> None:
        if self.seed_per_file and not self.draws_from_seed:
            raise UsageError("nothing is drawn for this grid, so --seed-per-file has no effect")

    @property
    def draws_from_seed(self) -> bool:
        grid = self.grid
        return isinstance(grid, GridSettings) and grid.rule.is_random and not grid.has_given_u

    @property
    def grid_settings(self) -> dict[str, object]:
        """The grid's options by name, for a record."""
        found = {"load_grid": self.load_grid, "seed_per_file": self.seed_per_file}
        if isinstance(self.grid, Layers):
            return {**found, "like": self.grid.like}
        return {**recorded(self.grid), "scheme": self.grid.rule.name, **found}

    def grid_for(self, source: InputFile, grid: GridSettings | Layers) -> GridSettings | Layers:
        """`grid`, with the input's own seed under `--seed-per-file`."""
        if self.seed_per_file and isinstance(grid, GridSettings):
            return for_file(grid, source.relative_stem)
        return grid


def display_name(path: str) -> str:
    """What messages call an input."""
    return "standard input" if path == STDIO else path


def only_paths(*given: object) -> tuple[str, ...]:
    """Those of some options' values that name a file."""
    return tuple(each for each in given if isinstance(each, str))


def single_array(image: Image) -> Image:
    """Refuse a file that gave several variables, where only one can be taken."""
    origin = image.header.origin
    if origin.companions:
        raise FracpoolError(
            f"it holds the variables {origin.key}, {', '.join(origin.companions)}; "
            "choose one with --key"
        )
    return image
