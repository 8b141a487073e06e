"""manifest.jsonl: one record a line, appended as jobs end. It is what a later run goes by."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.staging import lock, write_error
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.stamps import output_stamp

MANIFEST = "manifest.jsonl"


def records_in(folder: str, offset: int = 0) -> Iterator[tuple[int, Record]]:
    """Each record with its place in the file. Damaged lines are passed over."""
    with suppress(OSError), open(os.path.join(folder, MANIFEST), "rb") as file:
        file.seek(offset)
        for line in file:
            if record := Record.parse(line):
                yield offset, record
            offset += len(line)


class History:
    """What earlier runs left in a folder. Only the records' places are held."""

    def __init__(self, folder: str, command: str) -> None:
        self._folder = folder
        self._jobs: dict[str, int] = {}
        self._files: dict[str, int] = {}
        self.seed: int | None = None
        """The seed of the command's latest run that had one."""
        for offset, record in records_in(folder):
            if record.command == command and isinstance(seed := record.settings.get("seed"), int):
                self.seed = seed
            if record.state:
                self._files |= dict.fromkeys(record.state.outputs, offset)
                if record.command == command:
                    self._jobs[record.state.name] = offset

    def latest(self, name: str) -> Record | None:
        """The command's latest record of the job with this name."""
        return self._at(self._jobs.get(name))

    def author(self, path: str) -> Record | None:
        """The record of the job that last wrote a file in the folder."""
        return self._at(self._files.get(self._below(path)))

    def is_intact(self, path: str) -> bool:
        """True if a file is as its author left it."""
        state = (record := self.author(path)) and record.state
        return bool(state and state.outputs.get(self._below(path)) == output_stamp(path))

    def _below(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._folder, ""))

    def _at(self, offset: int | None) -> Record | None:
        return None if offset is None else next(records_in(self._folder, offset), (0, None))[1]


class Manifest:
    """Appends to a folder's manifest. Several runs may share it."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, MANIFEST)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise FracpoolError(
                f"cannot write {folder}: it is not a folder; give a file an extension like .npy"
            )
        try:
            os.makedirs(folder, exist_ok=True)
            self._file = open(self._path, "a+b", buffering=0)  # noqa: SIM115 (closed by `close`)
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
            raise write_error(self._path, error) from error

    def close(self) -> None:
        self._file.close()

    def _mend_last_line(self) -> None:
        """Drop the torn line of a killed run, so that the next record starts a line of its own."""
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(0, end - (1 << 20)))
        last = self._file.read().rpartition(b"\n")[2]
        if Record.parse(last):
            self._file.write(b"\n")
        elif last:
            self._file.truncate(end - len(last))
