"""What is told of one job, for the terminal, the manifest and `--json`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.image import Header
from fracpool_cli.operations.state import State

if TYPE_CHECKING:
    from fracpool_cli.files.table import Rows


@dataclass
class Record:
    """All that is told of one job, beside its result. Each step adds what it knows."""

    command: str = ""
    input: str = ""
    status: Literal["ok", "failed", "skipped"] = "ok"
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    output_shape: list[int] | None = None
    settings: dict[str, object] = field(default_factory=dict)
    """The options by name, with the input's own defaults. Records share it, so never change it."""
    details: dict[str, object] = field(default_factory=dict)
    """The command's own fields."""
    dry_run: bool = False
    state: State | None = None
    """The files that it read and wrote, if it writes to a folder."""

    # How the input was read, if the job got that far.
    layout: str | None = None
    dtype: str | None = None
    input_shape: list[int] | None = None
    input_format: str | None = None
    key: str | None = None
    conversions: list[str] = field(default_factory=list)

    # The rest is not stored.
    lines: list[str] = field(default_factory=list)
    """The details in words, for the terminal."""
    rows: Rows | None = None
    """Its part of a Weldon table, if one is written or the rows are few enough to show."""
    json: str | None = None
    """Its line in the journal, which serves for the manifest too unless the record changes."""
    is_fatal: bool = False
    """True if every further job would fail in the same way."""

    def add(self, warnings: Iterable[str], notes: Iterable[str] = ()) -> None:
        """Add the messages that it does not have yet."""
        self.json = None
        self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def include(self, other: Record) -> None:
        """Add another record's messages and details, and take its settings."""
        if other.warnings or other.notes:
            self.add(other.warnings, other.notes)
        self.details |= other.details
        self.settings = other.settings
        self.lines += other.lines

    def describe(self, header: Header) -> None:
        """Note how the input was read."""
        origin = header.origin
        self.layout, self.input_shape = header.layout, list(header.shape)
        self.dtype, self.input_format = dtype_name(header.dtype), origin.format
        self.key, self.conversions = origin.key, list(origin.conversions)
        self.warnings += origin.warnings

    def fail(self, cause: str) -> None:
        """Mark the job as failed. It has then written nothing."""
        self.status, self.error = "failed", cause
        self.outputs, self.state, self.rows, self.json = [], None, None, None

    def skipped(self, typed_input: str, outputs: list[str]) -> Record:
        """Copy this record for a later run that finds its job done."""
        run_messages = self.state.run_messages if self.state else ()
        return replace(
            self,
            input=typed_input,
            status="skipped",
            outputs=outputs,
            warnings=[each for each in self.warnings if each not in run_messages],
            notes=[each for each in self.notes if each not in run_messages],
        )


def bag_messages(record: Record) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The warnings and the failures of a file's named bags, each with its bag's name."""
    warnings: Any = record.details.get("warnings_by_bag", {})
    failures: Any = record.details.get("failed_bags", {})
    return [(bag, text) for bag in warnings for text in warnings[bag]], list(failures.items())
