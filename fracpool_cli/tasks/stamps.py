"""Evidence that a job's files are as it left them."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

Stamp = list[int] | None


class State(NamedTuple):
    name: str
    inputs: list[Stamp]
    outputs: dict[str, Stamp]
    """By path below the output folder, so that it does not matter how that folder is spelled."""
    source: str | None = None
    """The input's absolute path."""
    table: str | None = None
    """The absolute path of the run's table."""
    passing: tuple[str, ...] = ()
    """The messages that are about one run and not about its results."""

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> State:
        state = cls(**{name: fields[name] for name in cls._fields if name in fields})
        paths = [state.name, *state.outputs.keys(), state.source or "", state.table or ""]
        if not all(map(is_path, paths)):
            raise TypeError
        return state._replace(inputs=list(state.inputs), passing=tuple(state.passing))


def is_path(value: object) -> bool:
    """True for text that a file could have as its name."""
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def input_stamp(path: str) -> Stamp:
    """With the change time, so that a file swapped for one of equal size and date counts as new."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def output_stamp(path: str) -> Stamp:
    stamp = input_stamp(path)
    return stamp and stamp[:2]
