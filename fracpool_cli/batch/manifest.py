"""manifest.jsonl: one record a line, appended as jobs end. It is what a later run goes by."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fracpool_cli.batch.record import Record
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.protection import Readers
from fracpool_cli.files.staging import lock, write_error

MANIFEST = "manifest.jsonl"
_RECORD_START = b'{"format": 1, "'
_LONGEST_LINE = 1 << 24


def records_in(path: str, offset: int = 0) -> Iterator[tuple[int, Record]]:
    """Each record of a manifest or a journal, with its offset. Damaged lines are passed over."""
    with suppress(OSError):
        if not os.path.isfile(path):
            return
        with open(path, "rb") as file:
            file.seek(offset)
            for line in file:
                if record := Record.parse(line):
                    yield offset, record
                offset += len(line)


def is_manifest(path: str) -> bool:
    """True if the file begins with one of our records, or was left empty by a killed run."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        line = file.readline(_LONGEST_LINE)
    if not line:
        return not os.path.islink(path)
    try:
        return bool({"format", "version", "command", "input"} <= json.loads(line).keys())
    except (ValueError, RecursionError, AttributeError):
        return _is_torn_record(line)


def _is_torn_record(line: bytes) -> bool:
    return line.startswith(_RECORD_START) or _RECORD_START.startswith(line)


class Manifest:
    """Appends to a folder's manifest. Several runs may share it."""

    def __init__(self, folder: str, readers: Readers) -> None:
        """Whatever else has the manifest's name is replaced, which the caller must have allowed."""
        self.path = os.path.join(folder, MANIFEST)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise FracpoolError(
                f"cannot write {folder}: it is not a folder; give a file an extension like .npy"
            )
        try:
            os.makedirs(folder, exist_ok=True)
            if os.path.lexists(self.path) and not is_manifest(self.path):
                readers = readers.within(Readers.of([self.path]))
                os.unlink(self.path)
            self._file = open(self.path, "a+b", 0, opener=readers.create)  # noqa: SIM115
            readers.restrict(self.path)
            # Each run holds a shared lock, so one that gets an exclusive lock knows it is alone.
            if lock(self._file.fileno(), alone=True):
                self._mend_last_line()
            lock(self._file.fileno(), alone=False)
        except OSError as error:
            raise write_error(folder, error) from error

    def append(self, records: Iterable[Record]) -> None:
        data = "".join(record.line() for record in records).encode()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            with suppress(OSError):
                self._mend_last_line()
            raise write_error(self.path, error) from error

    def close(self) -> None:
        self._file.close()

    def _mend_last_line(self) -> None:
        """Drop the torn line of a killed run, so that the next record starts a line of its own."""
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(0, end - (1 << 20)))
        if not (last := self._file.read().rpartition(b"\n")[2]):
            return
        if _is_torn_record(last) and not Record.parse(last):
            self._file.truncate(end - len(last))
        else:
            self._file.write(b"\n")
