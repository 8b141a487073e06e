"""What the commands on files share: a request is applied to each input, and gives a result."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO, ClassVar, NamedTuple, Self

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.geo.detection import named_like_sidecars
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import Image
from fracpool_cli.library.partners import PartnerSearch
from fracpool_cli.operations.report import Report
from fracpool_cli.settings.files import STDIO, ReadSettings, WriteSettings, split_suffix
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pictures import PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows

WorkFiles = Callable[[Output], BinaryIO]
"""Opens the file in which a large array is built. It may be the one that becomes that output."""


class InputFile(NamedTuple):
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
        return stack.enter_context(open_image(self.located(self.path), settings))

    def open_other(self, path: str, role: str, settings: ReadSettings, stack: ExitStack) -> Image:
        """Open a file that is read together with this one. Errors name it and its role."""
        return stack.enter_context(open_image(self.located(path), settings, f"{role} {path}: "))

    def located(self, path: str) -> str:
        """A typed path, for this process."""
        return path if path == STDIO else os.path.join(self.directory, path)


class Result:
    """What a request gave for one input."""

    def __init__(self, report: Report, shape: Sequence[int] | None) -> None:
        self.report = report
        self.shape = None if shape is None else tuple(shape)

    def write_output(self, output: Output, file: BinaryIO, name: str) -> None:
        """Write one of the request's outputs. A C header's identifiers begin with `name`."""
        raise NotImplementedError

    def table_rows(self) -> Rows | None:
        """Its part of a table, if it has one."""
        return None


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    """One command's settings, parsed once for any number of inputs."""

    command: ClassVar[str]
    read: ReadSettings
    write: WriteSettings = field(default_factory=WriteSettings)
    pictures: PictureSettings = field(default_factory=PictureSettings)

    @abstractmethod
    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        """The input, with the axes that are pooled, and then what is read together with it."""

    @abstractmethod
    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        """The files to write, from the headers alone. Raises if the request cannot work."""

    @abstractmethod
    def run(self, source: InputFile, images: Sequence[Image], work_files: WorkFiles) -> Result: ...

    @property
    @abstractmethod
    def settings(self) -> dict[str, object]:
        """The options by name, for a record."""

    def seeded(self, earlier: int | None) -> Self:
        """The request with one seed for all inputs: its own, an earlier run's, or a new one."""
        return self

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        """The files that every result depends on, such as a grid file."""
        return ()

    def files_read(self, source: InputFile) -> list[str]:
        """All that one input's result depends on, with the input first."""
        paths = (source.path, *self.shared_inputs, source.partner)
        files = [source.located(path) for path in paths if path]
        return files + [sidecar for file in files for sidecar in named_like_sidecars(file)]

    @property
    def partner_search(self) -> PartnerSearch | None:
        """How to find each input's partner, if it has one."""
        return None

    @property
    def details(self) -> dict[str, object]:
        """The command's own fields of a record, as far as they are known without an input."""
        return {}

    @property
    def phrases(self) -> tuple[str, ...]:
        """What a folder's summary says of the settings."""
        return ()


def display_name(path: str) -> str:
    return "standard input" if path == STDIO else path


def for_ranking(image: Image, stack: ExitStack) -> Image:
    """The image with its real values, since a Weldon result has no place for a scale."""
    if not image.header.is_scaled:
        return image
    from fracpool_cli.files.spooling import spooling

    return spooling(image.with_real_values(), stack)


def single_array(image: Image) -> Image:
    """Refuse a file that gave several variables, where only one can be taken."""
    origin = image.header.origin
    if origin.companions:
        raise FracpoolError(
            f"it holds the variables {origin.key}, {', '.join(origin.companions)}; "
            "choose one with --key"
        )
    return image
