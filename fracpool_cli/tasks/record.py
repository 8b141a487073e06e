"""What is reported of one job, and its form as a line of JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from fracpool_cli import __version__
from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.image import Header
from fracpool_cli.tasks.stamps import State, is_path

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


@dataclass(kw_only=True)
class Remarks:
    """What there is to say of a job, or of a part of one."""

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)
    """The command's own fields."""
    lines: list[str] = field(default_factory=list)
    """The details in words, for the terminal. They are not stored."""

    def remark(self, warnings: Iterable[str], notes: Iterable[str] = ()) -> None:
        """Add the messages that it does not have yet."""
        self.warnings += [each for each in dict.fromkeys(warnings) if each not in self.warnings]
        self.notes += [each for each in dict.fromkeys(notes) if each not in self.notes]

    def include(self, other: Remarks) -> None:
        self.warnings += other.warnings
        self.notes += other.notes
        self.details |= other.details
        self.lines += other.lines


@dataclass
class Record(Remarks):
    """All that is told of one job."""

    command: str
    input: str
    settings: Mapping[str, object]
    status: Literal["ok", "failed", "skipped"] = "ok"
    error: str | None = None
    outputs: list[str] = field(default_factory=list)
    output_shape: list[int] | None = None
    facts: Facts | None = None
    dry_run: bool = False
    state: State | None = None

    def describe(self, header: Header) -> None:
        origin, dtype = header.origin, dtype_name(header.dtype)
        shape, conversions = list(header.shape), list(origin.conversions)
        self.facts = Facts(header.layout, dtype, shape, origin.format, origin.key, conversions)
        self.warnings += origin.warnings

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
            fields = json.loads(line, parse_float=_finite, parse_constant=_finite)
            if fields.pop("format") != FORMAT:
                return None
            record = cls(**{name: fields.pop(name) for name in _PLAIN})
            facts: list[Any] = [fields.pop(name, None) for name in Facts._fields]
            record.facts = None if facts[0] is None else Facts(*facts)
            record.state = State.parse(fields.pop("state")) if "state" in fields else None
            record.details = {name: fields[name] for name in fields if name != "version"}
        except (ValueError, RecursionError, TypeError, AttributeError, KeyError):
            return None
        return record if record._is_sound() else None

    def _is_sound(self) -> bool:
        texts = [[self.command, self.input], self.warnings, self.notes, self.outputs]
        sizes, optional = [[] if self.output_shape is None else self.output_shape], [self.error]
        if facts := self.facts:
            texts += [[facts.layout, facts.dtype, facts.input_format], facts.conversions]
            sizes.append(facts.input_shape)
            optional.append(facts.key)
        return (
            isinstance(self.settings, dict)
            and all(_is_list(each, str) for each in texts)
            and all(isinstance(each, str | None) for each in optional)
            and all(_is_list(each, int) for each in sizes)
            and (facts is None or len(facts.layout) == len(facts.input_shape))
            and is_path(self.input)
        )


def _is_list(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
