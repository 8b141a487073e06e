"""A task is one command's settings. A job is one input, or one pair, that it is applied to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from fracpool_cli.image import Header, Image
from fracpool_cli.settings.files import STDIO, ReadSettings, WriteSettings
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.tasks.layouts import arranged
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows


class Job(NamedTuple):
    source: str
    name: str
    """The outputs' path below the output folder, without a suffix."""
    mirror: str
    """The input's path below the common parent, without its extension."""
    size: int = 0
    refusal: str | None = None
    """Why the job must fail without being tried."""
    partners: tuple[str, ...] = ()
    """The files that are read together with `source`, such as its mask."""
    alone: bool = False
    """True for a run's only job, whose result the terminal may show."""


@dataclass(frozen=True)
class Task(ABC):
    """Its fields, and theirs, are a record's `settings`."""

    command: ClassVar[str]
    is_cohort: ClassVar[bool] = False
    """True if the results of a run are meant to be compared, so inputs should be read alike."""
    read: ReadSettings
    write: WriteSettings = field(default_factory=WriteSettings)

    @abstractmethod
    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        """The path of each file that `run` writes, by kind. Raises if the job cannot work."""

    @abstractmethod
    def run(
        self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record
    ) -> Rows | None:
        """Write every one of `outputs`. Returns the job's part of a table, if it has one."""

    def arrange(self, header: Header) -> Header:
        """An input's header with the axes that this task pools."""
        return arranged(header, self.read.layout, bags=False)

    def planned(self, job: Job, headers: Sequence[Header]) -> Self:
        """The task with what these headers decide worked out, which the next job may share.

        A folder's files are mostly alike, and a small one is pooled faster than it is planned.
        """
        return self

    def partner_reading(self, partner: int) -> tuple[str, ReadSettings]:
        """What messages call one of a job's partners, and how it is read."""
        raise NotImplementedError

    def seeded(self, earlier: int | None) -> Self:
        """The task with one seed for the whole run: its own, an earlier run's, or a new one."""
        return self

    @property
    def pairing(self) -> PairSettings | None:
        """How to find each input's partner, if that is by its name."""
        return None

    @property
    def has_index(self) -> bool:
        """True if a folder's results are listed in a page."""
        return False

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        """The files that every job depends on, such as a grid file."""
        return ()

    @property
    def details(self) -> dict[str, object]:
        """The command's own fields of a record, as far as they are known without an input."""
        return {}

    @property
    def phrases(self) -> tuple[str, ...]:
        """What a folder's summary says of the settings."""
        return ()


def display_name(source: str) -> str:
    return "standard input" if source == STDIO else source
