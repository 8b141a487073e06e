"""An output folder's history: what each run records there, and what later runs learn from it.

The manifest has one record a line, appended as jobs end. Each run also keeps a hidden journal,
which gets a job's record just before the job's files get their names. So a result is known as ours
even if the run is killed before the manifest has its record.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import BinaryIO

from fracpool_cli.batch.record_json import parse_record, record_line
from fracpool_cli.disk.protection import Readers, identity
from fracpool_cli.disk.staging import Temporary, is_abandoned, lock, write_error
from fracpool_cli.errors import FatalError, FracpoolError
from fracpool_cli.operations.record import Record
from fracpool_cli.operations.state import Places, State, input_stamp, output_stamp
from fracpool_cli.settings.files import STDIO

MANIFEST = "manifest.jsonl"
_JOURNAL = re.compile(r"\.fracpool-[0-9a-f]{16}\.([0-9a-f]{8})\.run")
_RECORD_START = b'{"format": 1, "'
_LONGEST_LINE = 1 << 24

_Place = tuple[str, int]
"""A manifest or a journal, and a record's offset in it."""


class History:
    """Which job wrote each file of a folder.

    Only the places of the manifest's records are held, since there may be very many.
    """

    def __init__(self, folder: str, command: str) -> None:
        self.folder, self._places = folder, Places(folder)
        self._jobs: dict[str, _Place] = {}
        self._files: dict[str, list[_Place]] = defaultdict(list)
        self._journalled: dict[_Place, Record] = {}
        self._seeds: dict[str, int] = {}
        self._from_manifest = lru_cache(maxsize=1)(_record_at)
        for place, record in all_records(folder):
            if record.command == command and isinstance(seed := record.settings.get("seed"), int):
                self._seeds[str(record.settings.get("like"))] = seed
            if record.state is None:
                continue
            if not place[0].endswith(MANIFEST):  # A journal is soon gone.
                self._journalled[place] = record
            for below in record.state.outputs if record.status == "ok" else ():
                self._files[below].append(place)
            if record.command == command:
                self._jobs[record.state.name] = place

    def latest_seed(self, like: object) -> int | None:
        """The seed of the command's latest run under this `--like`, or under none.

        Each framework has seeds of its own, and may refuse another's.
        """
        return self._seeds.get(str(like))

    def latest(self, name: str) -> Record | None:
        """The command's latest record of the job with this name."""
        return self._at(self._jobs[name]) if name in self._jobs else None

    def written(self) -> list[str]:
        """The path of each file that some job wrote."""
        return [os.path.join(self.folder, below) for below in self._files]

    def last_writer(self, path: str) -> Record | None:
        """The record of the job that last wrote under this name, whatever is there now."""
        return next(self._writers(path), None)

    def author(self, path: str) -> Record | None:
        """The record of the job that wrote this very file. None if it is somebody else's."""
        if os.path.islink(path) or not os.path.isfile(path):
            return None
        below = self.below(path)
        return next(
            (r for r in self._writers(path) if r.state and r.state.wrote(below, path)), None
        )

    def is_of_input(self, record: Record, path: str) -> bool:
        """Whether the record is of the input at `path`, though either may have moved since."""
        if STDIO in (record.input, path) or record.state is None:
            return record.input == path
        state = record.state
        if not state.input_places:  # 0.1.0 kept only the typed path, and the size and time.
            then, now = state.inputs[0] if state.inputs else None, input_stamp(path)
            is_typed_alike = os.path.normpath(record.input) == os.path.normpath(path)
            return bool(is_typed_alike and then and now and then[:2] == now[:2])
        if set(state.input_places) & set(self._places.of(path)[0]):
            return True
        has_moved = identity(record.input) in (None, identity(path))
        return has_moved and state.read(path)

    def below(self, path: str) -> str:
        """A file's path from the folder."""
        return self._places.below(path)

    def _writers(self, path: str) -> Iterator[Record]:
        return filter(None, map(self._at, reversed(self._files.get(self.below(path), ()))))

    def _at(self, place: _Place) -> Record | None:
        return self._journalled.get(place) or self._from_manifest(place)


def find_author(path: str) -> Record | None:
    """The record of the job that wrote this very file, from the manifest of a folder above it."""
    folder, found = os.path.abspath(path), None
    while found is None and folder != (folder := os.path.dirname(folder)):
        below = os.path.relpath(path, folder)
        for _, record in _records_in(os.path.join(folder, MANIFEST), containing=json.dumps(below)):
            if record.state and record.state.wrote(below, path):
                found = record
    return found


def all_records(folder: str) -> Iterator[tuple[_Place, Record]]:
    """A folder's records, oldest first. The journals have those that the manifest may lack."""
    for path in (os.path.join(folder, MANIFEST), *_journals_in(folder)):
        for offset, record in _records_in(path):
            yield (path, offset), record


def _record_at(place: _Place) -> Record | None:
    return next(_records_in(*place), (0, None))[1]


def _records_in(path: str, offset: int = 0, containing: str = "") -> Iterator[tuple[int, Record]]:
    """Each record of a manifest or a journal, with its offset. Damaged lines are passed over."""
    with suppress(OSError):
        if not os.path.isfile(path):
            return
        with open(path, "rb") as file:
            file.seek(offset)
            for line in file:
                if containing.encode() in line and (record := parse_record(line)):
                    yield offset, record
                offset += len(line)


def _journals_in(folder: str) -> list[str]:
    with suppress(OSError):
        names = filter(_JOURNAL.fullmatch, os.listdir(folder))
        return [os.path.join(folder, name) for name in names]
    return []


def is_manifest(path: str) -> bool:
    """Whether the file's first text is one of our records, or it has none, as after a kill."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        lines = iter(partial(file.readline, _LONGEST_LINE), b"")
        line = next(filter(bytes.strip, lines), None)
    if line is None:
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
        """Open it. Any other file of its name is replaced, which the caller must have allowed."""
        self.path = os.path.join(folder, MANIFEST)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise FracpoolError(
                f"cannot write {folder}: it is not a folder; give a file an extension like .npy"
            )
        try:
            os.makedirs(folder, exist_ok=True)
            if os.path.lexists(self.path) and not is_manifest(self.path):
                readers = readers.intersection(Readers.of([self.path]))
                os.unlink(self.path)
            self._file = open(self.path, "a+b", 0, opener=readers.create)  # noqa: SIM115
            readers.restrict(self.path)
            # Each run holds a shared lock, so one that gets an exclusive lock knows it is alone.
            if lock(self._file.fileno(), alone=True):
                self._mend_last_line()
            lock(self._file.fileno(), alone=False)
        except OSError as error:
            raise write_error(error.filename or folder, error) from error

    def append(self, records: Iterable[Record]) -> None:
        try:
            _append_records(self._file, records)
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
        if _is_torn_record(last) and not parse_record(last):
            self._file.truncate(end - len(last))
        else:
            self._file.write(b"\n")


class Journal:
    """One run's journal. It is locked while the run lives, and its name tells the settings."""

    def __init__(self, folder: str, options: str, manifest: Manifest, readers: Readers) -> None:
        """Start it, and move the records of killed runs' journals to the manifest."""
        self._folder, self._manifest, self._tag = folder, manifest, options[:8]
        self.path = self._new_path()
        try:
            others = [path for path in _journals_in(folder) if not self._recover(path)]
            # It is locked before it has its name, so that no other run takes it for abandoned.
            self._locked = Temporary(folder, readers)
            self._locked.file.close()
            self._locked.rename(self.path)
            self._held = open(self.path, "rb")  # noqa: SIM115 (on Windows, this is the lock)
        except OSError as error:
            raise write_error(folder, error) from error
        self.warnings = []
        if any(not path.endswith(f".{self._tag}.run") for path in others):
            self.warnings.append(
                f"another run is writing {folder} with other settings, so their results may mix"
            )

    def close(self, recorded: Container[str] | None) -> None:
        """Hand the manifest all records but the `recorded` jobs'. None says that it has all."""
        self._held.close()
        try:
            with suppress(FileNotFoundError):
                if recorded is None:
                    os.unlink(self.path)
                else:
                    self._hand_over(self.path, lambda state: state.name in recorded)
        finally:
            self._locked.discard()

    def _recover(self, path: str) -> bool:
        """Close the journal of a killed run. False if its run still lives."""
        try:
            with open(path, "r+b") as file:
                if not is_abandoned(file.fileno()):
                    return False
            states = (record.state for _, record in _records_in(self._manifest.path))
            recorded = {state.name: state.outputs for state in states if state}
            self._hand_over(path, lambda state: recorded.get(state.name) == state.outputs)
        except FileNotFoundError:
            pass
        except PermissionError:
            return False
        return True

    def _hand_over(self, path: str, is_recorded: Callable[[State], bool]) -> None:
        """Give the manifest the records that it lacks of jobs whose files got their names.

        The journal is renamed first, so that no worker that is still running can add to it.
        """
        os.rename(path, renamed := self._new_path())
        records = (record for _, record in _records_in(renamed))
        self._manifest.append(
            r for r in records if r.state and not is_recorded(r.state) and self._has_a_file(r.state)
        )
        os.unlink(renamed)

    def _has_a_file(self, state: State) -> bool:
        """Whether an output has the size and time that it was written with."""
        for below, then in state.outputs.items():
            now = output_stamp(os.path.join(self._folder, below))
            if then and now and then[:2] == now[:2]:
                return True
        return False

    def _new_path(self) -> str:
        return os.path.join(self._folder, f".fracpool-{os.urandom(8).hex()}.{self._tag}.run")


def append_to_journal(path: str, records: Iterable[Record]) -> None:
    """Add jobs' records to their run's journal, from any process."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError as error:
        raise FatalError("the run that it belongs to has ended") from error
    with open(descriptor, "ab", 0) as file:
        _append_records(file, records)


def _append_records(file: BinaryIO, records: Iterable[Record]) -> None:
    """Append the records in one write if possible, so that other writers tear no line."""
    data = "".join(map(record_line, records)).encode()
    while data:
        data = data[file.write(data) :]
