"""manifest.jsonl: one record a line, appended as jobs end. It is what `--resume` goes by."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.staging import TEMPORARY, write_error
from fracpool_cli.pipeline.jobs import RECORD_FORMAT, Record

NAME = "manifest.jsonl"


def record_line(record: Record) -> str:
    return json.dumps(record, allow_nan=False) + "\n"


class History:
    """What earlier runs of one command left in a folder. Damaged lines are passed over."""

    def __init__(self, folder: str, command: str) -> None:
        self._path = os.path.join(folder, NAME)
        self._offsets: dict[str, int] = {}
        self.seed: int | None = None
        """The seed of the latest run that had one."""
        for offset, record in self._records():
            if record.get("command") != command:
                continue
            if isinstance(seed := record["settings"].get("seed"), int):
                self.seed = seed
            if isinstance(name := record["state"].get("name"), str):
                self._offsets[name] = offset

    def latest(self, name: str) -> Record | None:
        if name not in self._offsets:
            return None
        return next(self._records(self._offsets[name]))[1]

    def results(self) -> set[str]:
        """Every file that a run of any command wrote, by its path below the folder."""
        return {
            path for _, record in self._records() for path in record["state"].get("outputs", ())
        }

    def _records(self, offset: int = 0) -> Iterator[tuple[int, Record]]:
        with suppress(OSError), open(self._path, "rb") as file:
            file.seek(offset)
            for line in file:
                if record := _parsed(line):
                    yield offset, record
                offset += len(line)


def _parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or record.get("format") != RECORD_FORMAT:
        return None
    sound = all(isinstance(record.setdefault(key, {}), dict) for key in ("settings", "state"))
    return record if sound and isinstance(record["state"].get("outputs", {}), dict) else None


class Manifest:
    """Appends to a folder's manifest. Several runs may share it."""

    def __init__(self, folder: str, subfolders: Iterable[str]) -> None:
        self._path = os.path.join(folder, NAME)
        self._subfolders = set(subfolders)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise FracpoolError(
                f"cannot write {folder}: it is not a folder; give a file an extension like .npy"
            )
        try:
            os.makedirs(folder, exist_ok=True)
            self._file = open(self._path, "a+b", buffering=0)  # noqa: SIM115 (closed by `close`)
            if self._lock(alone=True):
                self._mend_last_line()
                self._sweep()
            self._lock(alone=False)
        except OSError as error:
            raise write_error(folder, error) from error

    def append(self, records: Iterable[Record]) -> None:
        data = "".join(map(record_line, records)).encode()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            with suppress(OSError):
                self._mend_last_line()
            raise write_error(self._path, error) from error

    def close(self, sweep: bool) -> None:
        if sweep and self._lock(alone=True):
            self._sweep()
        self._file.close()

    def _lock(self, alone: bool) -> bool:
        """Each run holds a shared lock, so one that gets an exclusive lock knows it is alone."""
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except OSError as error:  # Some network file systems have no locks at all.
                return not isinstance(error, BlockingIOError)
        return True

    def _mend_last_line(self) -> None:
        """Drop the torn line of a killed run, so that the next record starts a line of its own."""
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(0, end - (1 << 20)))
        last = self._file.read().rpartition(b"\n")[2]
        if _parsed(last):
            self._file.write(b"\n")
        elif last:
            self._file.truncate(end - len(last))

    def _sweep(self) -> None:
        """Remove the temporary files of killed runs and workers."""
        for folder in self._subfolders:
            with suppress(OSError):
                for name in filter(TEMPORARY.fullmatch, os.listdir(folder)):
                    os.unlink(os.path.join(folder, name))
