"""Settings as a record lists them: flat, by their fields' names, as JSON values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, NamedTuple

UNRECORDED = {"recorded": None}
"""For a field that only says where results go, or that follows from another."""
A_GROUP = {"group": True}
"""For a field that holds further settings, or None, which then lists none."""
AS_BOOL = {"recorded": bool}


class Recorded(NamedTuple):
    values: dict[str, object]
    defaults: dict[str, object]

    @classmethod
    def of(cls, settings: object) -> Recorded:
        found = list(_entries(settings))
        return cls({n: value for n, value, _ in found}, {n: usual for n, _, usual in found})

    def differences(self, earlier: Mapping[str, object]) -> set[str]:
        """The names on which a record differs. A version without an option had its default."""
        before = {**self.defaults, **earlier}
        return {name for name in before if before[name] != self.values.get(name)}


def slice_text(columns: slice) -> str:
    return ":".join("" if end is None else str(end) for end in (columns.start, columns.stop))


def _entries(settings: Any) -> Iterator[tuple[str, object, object]]:
    for field in fields(settings) if settings is not None else ():
        value = getattr(settings, field.name)
        if (convert := field.metadata.get("recorded", _plain)) is None:
            continue
        if is_dataclass(value) or "group" in field.metadata:
            yield from _entries(value)
        else:
            default = None if field.default is MISSING else convert(field.default)
            yield field.name, convert(value), default


def _plain(value: object) -> object:
    if isinstance(value, slice):
        return slice_text(value)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
