"""A record as a line of JSON, the form in which it is printed and stored."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter

from fracpool_cli import __version__
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import State, is_path, short_hash

FORMAT = 1
_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)
_DAMAGE = (ValueError, RecursionError, TypeError, AttributeError, LookupError)
_ALWAYS_STORED = (
    "command", "input", "status", "error", "warnings", "notes", "outputs", "output_shape",
    "layout", "dtype", "input_shape",
)  # fmt: skip
_STORED_IF_READ = ("input_format", "key", "conversions")
_last_settings: tuple[object, str] = None, ""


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
