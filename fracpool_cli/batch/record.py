"""What is reported of one job, and its form as a line of JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from fracpool_cli import __version__
from fracpool_cli.batch.state import State, is_path
from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.image import Header
from fracpool_cli.operations.report import Report
from fracpool_cli.settings.outputs import Output

FORMAT = 1
_DAMAGE = (ValueError, RecursionError, TypeError, AttributeError, KeyError)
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
class Record(Report):
    """All that is told of one job."""

    command: str
    input: str
    status: Literal["ok", "failed", "skipped"] = "ok"
    error: str | None = None
    outputs: list[str] = field(default_factory=list)
    facts: Facts | None = None
    dry_run: bool = False
    state: State | None = None

    def describe(self, header: Header) -> None:
        origin, dtype = header.origin, dtype_name(header.dtype)
        shape, conversions = list(header.shape), list(origin.conversions)
        self.facts = Facts(header.layout, dtype, shape, origin.format, origin.key, conversions)
        self.warnings += origin.warnings

    def conclude(self, paths: Mapping[Output, str]) -> None:
        self.outputs = list(paths.values())
        if isinstance(variants := self.details.get("variants"), list):
            self.details["variants"] = [
                {**fields, "outputs": [p for each, p in paths.items() if each.part == f"v{number}"]}
                for number, fields in enumerate(variants)
            ]

    def fail(self, cause: str) -> Record:
        self.status, self.error, self.outputs, self.state = "failed", cause, [], None
        return self

    def skipped(self, typed_input: str, outputs: list[str]) -> Record:
        """This record for a later run that finds its job done."""
        run_messages = self.state.run_messages if self.state else ()
        return replace(
            self,
            input=typed_input,
            status="skipped",
            outputs=outputs,
            warnings=[each for each in self.warnings if each not in run_messages],
            notes=[each for each in self.notes if each not in run_messages],
        )

    def line(self) -> str:
        fields: dict[str, object] = {"format": FORMAT, "version": __version__}
        fields |= {name: getattr(self, name) for name in _PLAIN}
        fields |= self.facts._asdict() if self.facts else dict.fromkeys(Facts._fields[:3])
        fields |= self.details
        if self.dry_run:
            fields["dry_run"] = True
        if self.state:
            fields["state"] = self.state._asdict()
        return json.dumps(fields, allow_nan=False) + "\n"

    @classmethod
    def parse(cls, line: bytes) -> Record | None:
        """None for a line that is no record. Of a damaged one, only its files are known."""
        return cls._whole(line) or cls._files_only(line)

    @classmethod
    def _files_only(cls, line: bytes) -> Record | None:
        with suppress(*_DAMAGE):
            fields = json.loads(line)
            state = State.parse(fields["state"], "", [])._replace(options=None)
            typed = fields["input"] if is_path(fields["input"]) else ""
            if fields["format"] == FORMAT:
                return cls(str(fields["command"]), typed, state=state)
        return None

    @classmethod
    def _whole(cls, line: bytes) -> Record | None:
        try:
            fields = json.loads(line, parse_float=_finite, parse_constant=_finite)
            if fields.pop("format") != FORMAT:
                return None
            record = cls(**{name: fields.pop(name) for name in _PLAIN})
            facts: list[Any] = [fields.pop(name, None) for name in Facts._fields]
            record.facts = None if facts[0] is None else Facts(*facts)
            if "state" in fields:
                record.state = State.parse(fields.pop("state"), record.input, record.outputs)
            record.details = {name: fields[name] for name in fields if name != "version"}
        except _DAMAGE:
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
