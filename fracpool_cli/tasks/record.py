"""What is reported of one job, and its form as a line of JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from fracpool_cli import __version__
from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.image import Header
from fracpool_cli.tasks.stamps import State

FORMAT = 1
_PLAIN = (
    "command", "input", "status", "error", "warnings", "notes", "outputs", "output_shape",
    "settings",
)  # fmt: skip


class Facts(NamedTuple):
    """How an input was read."""

    layout: str
    dtype: str
    input_shape: list[int]
    input_format: str
    key: str | None
    conversions: list[str]


@dataclass
class Record:
    command: str
    input: str
    settings: Mapping[str, object]
    status: Literal["ok", "failed", "skipped"] = "ok"
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    output_shape: list[int] | None = None
    facts: Facts | None = None
    details: dict[str, object] = field(default_factory=dict)
    """The command's own fields."""
    dry_run: bool = False
    state: State | None = None
    lines: list[str] = field(default_factory=list)
    """The details in words, for the terminal. They are not stored."""

    def describe(self, header: Header) -> None:
        origin, dtype = header.origin, dtype_name(header.dtype)
        shape, conversions = list(header.shape), list(origin.conversions)
        self.facts = Facts(header.layout, dtype, shape, origin.format, origin.key, conversions)
        self.warnings += origin.warnings

    def remark(self, warnings: Iterable[str], notes: Iterable[str] = ()) -> None:
        """Add the messages that it does not have yet."""
        self.warnings += [each for each in dict.fromkeys(warnings) if each not in self.warnings]
        self.notes += [each for each in dict.fromkeys(notes) if each not in self.notes]

    def fail(self, cause: str) -> Record:
        self.status, self.error, self.outputs = "failed", cause, []
        return self

    def line(self) -> str:
        fields = {"format": FORMAT, "version": __version__}
        fields |= {name: getattr(self, name) for name in _PLAIN}
        fields |= self.facts._asdict() if self.facts else dict.fromkeys(Facts._fields[:3])
        fields |= self.details | ({"dry_run": True} if self.dry_run else {})
        fields |= {"state": self.state._asdict()} if self.state else {}
        return json.dumps(fields, allow_nan=False) + "\n"

    @classmethod
    def parse(cls, line: bytes) -> Record | None:
        """None for a line that is damaged, or of another format."""
        try:
            fields = json.loads(line)
            if fields.pop("format") != FORMAT:
                return None
            record = cls(**{name: fields.pop(name) for name in _PLAIN})
            facts: list[Any] = [fields.pop(name, None) for name in Facts._fields]
            record.facts = Facts(*facts) if facts[0] else None
            record.state = State.parse(fields.pop("state")) if "state" in fields else None
            record.details = {name: fields[name] for name in fields if name != "version"}
        except (ValueError, RecursionError, TypeError, AttributeError, KeyError):
            return None
        texts = [[record.command, record.input], record.warnings, record.notes]
        sound = all(type(each) is list and all(type(t) is str for t in each) for each in texts)
        return record if sound and isinstance(record.settings, dict) else None
