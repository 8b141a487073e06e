"""What is told of one job, and the line of JSON in which the manifest and `--json` give it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

from fracpool_cli import __version__
from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.image import Header
from fracpool_cli.operations.state import State, is_path, short_hash

if TYPE_CHECKING:
    from fracpool_cli.files.table import Rows

FORMAT = 1
_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)
_DAMAGE = (ValueError, RecursionError, TypeError, AttributeError, LookupError)
_ALWAYS_STORED = (
    "command", "input", "status", "error", "warnings", "notes", "outputs", "output_shape",
    "layout", "dtype", "input_shape",
)  # fmt: skip
_STORED_IF_READ = ("input_format", "key", "conversions")
_last_settings: tuple[object, str] = None, ""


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


def record_line(record: Record) -> str:
    """Write a record as one line of JSON."""
    if record.json:
        return record.json
    fields: dict[str, object] = {"format": FORMAT, "version": __version__}
    names = _ALWAYS_STORED if record.layout is None else _ALWAYS_STORED + _STORED_IF_READ
    fields.update(zip(names, attrgetter(*names)(record), strict=True))
    fields |= record.details
    if record.dry_run:
        fields["dry_run"] = True
    elif record.state:
        fields["state"] = vars(record.state)
    return f'{_ENCODER.encode(fields)[:-1]}, "settings": {_settings_json(record.settings)}}}\n'


def _settings_json(settings: dict[str, object]) -> str:
    """Encode the settings, which are half of a line, once for all records that share them."""
    global _last_settings
    known, text = _last_settings
    if known is not settings:
        _last_settings = settings, (text := _ENCODER.encode(settings))
    return text


def parse_record(line: bytes) -> Record | None:
    """Read a line, or give None if it is no record. Of a damaged one, only the files count."""
    return _parse_whole(line) or _parse_files_only(line)


def options_hash(settings: Mapping[str, object]) -> str:
    """A short text that is the same for runs of the same settings and version."""
    return short_hash(json.dumps([__version__, settings], sort_keys=True))


def _parse_files_only(line: bytes) -> Record | None:
    with suppress(*_DAMAGE):
        fields = json.loads(line)
        state = State.parse(fields["state"] | {"options": None}, "", [])
        typed = fields["input"] if is_path(fields["input"]) else ""
        if fields["format"] == FORMAT:
            return Record(str(fields["command"]), typed, state=state)
    return None


def _parse_whole(line: bytes) -> Record | None:
    try:
        fields = json.loads(line, parse_float=_finite, parse_constant=_finite)
        if fields.pop("format") != FORMAT:
            return None
        names = [*_ALWAYS_STORED, "settings", *(name for name in _STORED_IF_READ if name in fields)]
        record = Record(**{name: fields.pop(name) for name in names})
        if "state" in fields:
            record.state = State.parse(fields.pop("state"), record.input, record.outputs)
        record.details = {name: fields[name] for name in fields if name != "version"}
    except _DAMAGE:
        return None
    return record if _is_sound(record) else None


def _is_sound(record: Record) -> bool:
    """Whether each field that was read has its proper type."""
    texts = (
        [record.command, record.input],
        record.warnings,
        record.notes,
        record.outputs,
        record.conversions,
    )
    optional_texts = record.error, record.layout, record.dtype, record.input_format, record.key
    shapes = record.input_shape, record.output_shape
    return (
        isinstance(record.settings, dict)
        and all(_is_list(each, str) for each in texts)
        and all(isinstance(each, str | None) for each in optional_texts)
        and all(each is None or _is_list(each, int) for each in shapes)
        and len(record.layout or "") == len(record.input_shape or ())
        and is_path(record.input)
    )


def _is_list(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
