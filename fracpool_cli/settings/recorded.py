"""Settings as a record lists them: flat, by their fields' names, as JSON values."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

UNRECORDED = {"recorded": None}
"""For a field that only says where results go, or that follows from another."""
AS_BOOL = {"recorded": bool}


def recorded(*groups: Any) -> dict[str, object]:
    """The fields of several settings objects, of which some may be None."""
    found = {}
    for settings in filter(None, groups):
        for field in fields(settings):
            if (convert := field.metadata.get("recorded", as_json_value)) is not None:
                found[field.name] = convert(getattr(settings, field.name))
    return found


def slice_text(columns: slice) -> str:
    """A slice as it is typed, such as `1:3`."""
    return ":".join("" if end is None else str(end) for end in (columns.start, columns.stop))


def as_json_value(value: object) -> object:
    if isinstance(value, slice):
        return slice_text(value)
    return [as_json_value(item) for item in value] if isinstance(value, tuple) else value
