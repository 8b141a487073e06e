"""What a record keeps so that a later run knows its files again. It holds no path in clear."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from isal import isal_zlib

from fracpool_cli.disk.staging import File
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.settings.outputs import Output

Stamp = list[int] | None
"""What the file system says of a file, beginning with its size and its modification time."""

_QUICK_BYTES = 1 << 23
"""Up to this size, reading a file once more costs little beside the rest of its job."""
_BLOCK_BYTES = 1 << 18
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_SAMPLED_BYTES = 1 << 26
"""Of a larger output, 0.3.0 took the checksum of some pieces only."""


@dataclass
class State:
    """The files that one job read and wrote."""

    name: str
    """The outputs' path below the output folder, without an ending."""
    inputs: list[Stamp]
    outputs: dict[str, Stamp]
    """By path below the output folder, so that it does not matter how that folder is spelled."""
    roles: dict[str, Output] = field(default_factory=dict)
    """What each output is, stored as a list of its four fields. Records before 0.4.0 do not say."""
    checksums: dict[str, int] = field(default_factory=dict)
    """Of each output's whole contents. Records before 0.3.0 have none."""
    input_checksum: int | None = None
    """Of the input's whole contents. None for a large one, which it would be slow to read twice."""
    input_inode: int | None = None
    """It tells a large input from another of the same size and times."""
    input_places: tuple[str, ...] = ()
    """Hashes of where the input lay: in the file system, and as seen from the output folder."""
    input_in_folder: bool = False
    options: str | None = None
    """A hash of the settings as they were given, and of the version."""
    run_messages: tuple[str, ...] = ()
    """The messages that are about one run and not about its results."""

    @classmethod
    def parse(cls, fields: dict[str, Any], typed_input: str, typed_outputs: list[str]) -> State:
        """Read the state that any release stored. Damage raises a TypeError or its like."""
        state = cls(**{name: fields[name] for name in cls.__annotations__ if name in fields})
        if not all(map(is_path, [state.name, *state.outputs.keys(), fields.get("source") or ""])):
            raise TypeError
        stamps = {below: list(stamp or ()) for below, stamp in state.outputs.items()}
        state.inputs = [stamp and list(stamp) for stamp in state.inputs]
        state.outputs = dict(stamps)
        state.roles = {
            below: Output(str(kind), str(extension), str(part), bool(is_result))
            for below, (kind, extension, part, is_result) in state.roles.items()
        }
        state.checksums = {
            below: checksum
            for below, checksum in state.checksums.items()
            if "roles" in fields or stamps[below][0] <= _SAMPLED_BYTES
        }
        state.input_places = tuple(map(str, state.input_places))
        state.run_messages = tuple(state.run_messages)
        if source := fields.get("source"):
            state._note_absolute_path(source, typed_input, typed_outputs)
        return state

    def _note_absolute_path(self, source: str, typed: str, typed_outputs: list[str]) -> None:
        """Work out the input's places from its absolute path, which 0.2.0 stored instead."""
        folders = [
            output.removesuffix(below)
            for output in typed_outputs[:1]
            for below in self.outputs
            if output.endswith(below)
        ]
        start = source.removesuffix(os.path.normpath(typed))
        if folders and (os.path.isabs(folders[0]) or start not in ("", source)):
            places = Places(os.path.join(start, folders[0]))
            self.input_places, self.input_in_folder = places.of(source)
        else:
            self.input_places = (short_hash(source),)

    def note_files(self, path: str, places: Places, waiting: Mapping[str, File]) -> None:
        """Add how to know the input at `path` again, and the outputs.

        `waiting` has each output's temporary file, by the path that it is about to get.
        """
        for output, file in waiting.items():
            below = places.below(output)
            stamp = self.outputs[below] = output_stamp(file)
            self.checksums[below] = checksum(file, stamp[0] if stamp else 0)
        size = (self.inputs[0] or [0])[0]
        with suppress(OSError):
            if size > _QUICK_BYTES:
                self.input_inode = os.stat(path).st_ino
            elif size:  # A pipe has none.
                self.input_checksum = checksum(path, size)
        self.input_places, self.input_in_folder = places.of(path)

    def wrote(self, below: str, path: str) -> bool:
        """Whether the file at `path` holds what was written as `below`, from first byte to last.

        A record without a checksum knows only a file that has kept its size and its time.
        """
        then, now = self.outputs.get(below), output_stamp(path)
        if not (then and now and then[0] == now[0]):
            return False
        if below in self.checksums:
            return self.checksums[below] == checksum(path, now[0])
        return then[:2] == now[:2]

    def is_intact(self, below: str, path: str) -> bool:
        """Like `wrote`, but trust a large file's stamp. That is enough to leave the file alone."""
        now = output_stamp(path)
        if now and now[0] > _QUICK_BYTES and now == self.outputs[below]:
            return True
        return self.wrote(below, path)

    def read(self, path: str) -> bool:
        """Whether the file at `path` is the very input that was read, or has all its contents."""
        then, now = self.inputs[0] if self.inputs else None, input_stamp(path)
        if not (then and now and then[0] == now[0]):
            return False
        if self.input_checksum is None:
            return then == now and self.input_inode == os.stat(path).st_ino
        return self.input_checksum == checksum(path, now[0])


class Places:
    """Where files lie, as seen from an output folder. It resolves each folder's links once."""

    def __init__(self, folder: str) -> None:
        self._start, self._real = os.path.join(folder, ""), os.path.realpath(folder)
        self._known: dict[str, tuple[list[str], bool]] = {}

    def below(self, output: str) -> str:
        """An output's path from the folder."""
        return output.removeprefix(self._start)

    def of(self, path: str) -> tuple[tuple[str, ...], bool]:
        """Hash an input's absolute path and its path from the folder. Tell if it is in the folder.

        The second hash stays the same when inputs and results are copied or moved together.
        A link to a file is a place of its own, whatever version of the file it leads to.
        """
        parent, name = os.path.split(path)
        if parent not in self._known:
            real = os.path.join(os.path.realpath(parent or "."), "")
            starts = [real]
            with suppress(ValueError):  # They may be on different drives.
                starts.append(os.path.relpath(real + name, self._real).removesuffix(name))
            self._known[parent] = starts, real.startswith(os.path.join(self._real, ""))
        starts, is_inside = self._known[parent]
        return tuple([short_hash(start + name) for start in starts]), is_inside


def is_path(value: object) -> bool:
    """Whether this is text that a file could have as its name."""
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def input_stamp(path: str) -> Stamp:
    """A file's size, modification time and change time. None if there is no file.

    With the change time, a file that was swapped for one of equal size and date counts as new.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def output_stamp(file: File) -> Stamp:
    """A file's size, modification time and inode, all of which stay when it is renamed."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ino]


def checksum(file: File, size: int) -> int:
    """The CRC-32 of a whole file of this size, begun from the size. Threads share a large one."""
    crc = size & 0xFFFFFFFF
    if size <= _QUICK_BYTES:
        return _crc(file, range(size), crc)
    parts = [range(at, min(at + _QUICK_BYTES, size)) for at in range(0, size, _QUICK_BYTES)]
    for part, own in zip(parts, parallel_map(partial(_crc, file), parts), strict=True):
        crc = isal_zlib.crc32_combine(crc, own, len(part))
    return crc


def _crc(file: File, part: range, crc: int = 0) -> int:
    """Take a CRC-32 through some of a file's bytes."""
    if isinstance(file, int):
        return isal_zlib.crc32(os.pread(file, len(part), part.start), crc)
    descriptor, left = os.open(file, _READ_BYTES), len(part)
    try:
        if part.start:
            os.lseek(descriptor, part.start, os.SEEK_SET)
        while left and (block := os.read(descriptor, min(left, _BLOCK_BYTES))):
            crc, left = isal_zlib.crc32(block, crc), left - len(block)
    finally:
        os.close(descriptor)
    return crc


def short_hash(text: str) -> str:
    """Sixteen hex digits that stand for a text without showing it."""
    return hashlib.blake2b(os.fsencode(text), digest_size=8).hexdigest()
