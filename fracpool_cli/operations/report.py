"""What an operation has to say beside its result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows


@dataclass(kw_only=True)
class Report:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)
    """The command's own fields of a record."""
    settings: dict[str, object] = field(default_factory=dict)
    """The options by name. An operation adds those for which it chose the input's own default."""
    lines: list[str] = field(default_factory=list)
    """The details in words, for the terminal. They are not stored."""
    output_shape: list[int] | None = None
    rows: Rows | None = None
    """Its part of a Weldon table, if one is written or the rows are few enough to show."""

    def add(self, warnings: Iterable[str], notes: Iterable[str] = ()) -> None:
        """Add the messages that it does not have yet."""
        self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def include(self, other: Report) -> None:
        self.add(other.warnings, other.notes)
        self.details |= other.details
        self.settings = self.settings | other.settings
        self.lines += other.lines


def bag_messages(report: Report) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The warnings and the failures of a file's named bags, each with its bag's name."""
    warnings: Any = report.details.get("warnings_by_bag", {})
    failures: Any = report.details.get("failed_bags", {})
    return [(bag, text) for bag in warnings for text in warnings[bag]], list(failures.items())
