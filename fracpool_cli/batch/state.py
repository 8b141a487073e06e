"""What a record keeps so that a later run knows its files again. It holds no path in clear."""

from __future__ import annotations

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from fracpool_cli import __version__

Stamp = list[int] | None
"""A file's size and modification time, and for an input its change time."""

_OUTPUT_BYTES, _INPUT_BYTES = 1 << 26, 1 << 18
"""Of a larger file, only so many bytes are read for its checksum, from all over it."""
_PIECES = 64


class State(NamedTuple):
    name: str
    inputs: list[Stamp]
    outputs: dict[str, Stamp]
    """By path below the output folder, so that it does not matter how that folder is spelled."""
    checksums: Mapping[str, int] = {}
    """Those of the outputs, which a copy keeps though it changes their stamps."""
    input_checksum: int | None = None
    input_places: tuple[str, ...] = ()
    """Hashes of where the input lay: in the file system, and as seen from the output folder."""
    input_in_folder: bool = False
    options: str | None = None
    """A hash of the settings as they were given, and of the version."""
    run_messages: tuple[str, ...] = ()
    """The messages that are about one run and not about its results."""

    @classmethod
    def parse(cls, fields: dict[str, Any], typed_input: str, typed_outputs: list[str]) -> State:
        state = cls(**{name: fields[name] for name in cls._fields if name in fields})
        if not all(map(is_path, [state.name, *state.outputs.keys(), fields.get("source") or ""])):
            raise TypeError
        state = state._replace(
            inputs=list(state.inputs),
            checksums=dict(state.checksums),
            input_places=tuple(map(str, state.input_places)),
            run_messages=tuple(state.run_messages),
        )
        if source := fields.get("source"):
            return state._from_absolute_path(source, typed_input, typed_outputs)
        return state

    def _from_absolute_path(self, source: str, typed: str, typed_outputs: list[str]) -> State:
        """0.2.0 stored the input's absolute path, from which its working directory follows."""
        folders = [
            output.removesuffix(below)
            for output in typed_outputs[:1]
            for below in self.outputs
            if output.endswith(below)
        ]
        start = source.removesuffix(os.path.normpath(typed))
        if not folders or not (os.path.isabs(folders[0]) or start not in ("", source)):
            return self._replace(input_places=(_hashed(source),))
        folder = os.path.join(start, folders[0])
        return self._replace(
            input_places=input_places(source, folder), input_in_folder=lies_in(source, folder)
        )

    def matches(self, below: str, path: str) -> bool:
        """True if the file at `path` is the output `below` as it was written, or a copy of it."""
        stamp, now = self.outputs.get(below), output_stamp(path)
        if not (isinstance(stamp, list) and now and stamp[:1] == now[:1]):
            return False
        # Earlier versions kept no checksum, so there the size must do.
        return stamp == now or self.checksums.get(below) in (None, output_checksum(path))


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


def input_checksum(path: str) -> int | None:
    return _checksum(path, _INPUT_BYTES) if os.path.isfile(path) else None


def output_checksum(path: str) -> int:
    return _checksum(path, _OUTPUT_BYTES)


def input_places(path: str, folder: str) -> tuple[str, ...]:
    """The second stays the same when inputs and results are copied or moved together."""
    place = _real_place(path)
    try:
        return _hashed(place), _hashed(os.path.relpath(place, os.path.realpath(folder)))
    except ValueError:  # They are on different drives.
        return (_hashed(place),)


def lies_in(path: str, folder: str) -> bool:
    return _real_place(path).startswith(os.path.join(os.path.realpath(folder), ""))


def options_hash(settings: Mapping[str, object]) -> str:
    return _hashed(json.dumps([__version__, settings], sort_keys=True))


def _real_place(path: str) -> str:
    """A link to a file is a place of its own, whatever version of the file it leads to."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder or "."), name)


def _hashed(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=8).hexdigest()


def _checksum(path: str, most_bytes: int) -> int:
    with open(path, "rb", buffering=0) as file:
        size, piece = os.fstat(file.fileno()).st_size, most_bytes // _PIECES
        checksum = size & 0xFFFFFFFF
        for start in range(0, size, max(piece, size // _PIECES)):
            file.seek(start)
            checksum = zlib.crc32(file.read(min(piece, size - start)), checksum)
    return checksum
