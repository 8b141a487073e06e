"""What earlier runs left in a folder, and whose it is."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from fracpool_cli.batch.journal import journals_in
from fracpool_cli.batch.manifest import MANIFEST, records_in
from fracpool_cli.batch.record import Record
from fracpool_cli.batch.state import input_checksum, input_places, input_stamp
from fracpool_cli.files.protection import identity
from fracpool_cli.settings.files import STDIO

_Place = tuple[str, int]
"""A manifest or a journal, and a record's offset in it."""


def all_records(folder: str) -> Iterator[tuple[_Place, Record]]:
    """Oldest first. A journal has those that the manifest may still lack."""
    for path in (os.path.join(folder, MANIFEST), *journals_in(folder)):
        for offset, record in records_in(path):
            yield (path, offset), record


class History:
    """Only the places of the manifest's records are held, since there may be very many."""

    def __init__(self, folder: str, command: str) -> None:
        self.folder = folder
        self._jobs: dict[str, _Place] = {}
        self._files: dict[str, list[_Place]] = defaultdict(list)
        self._journalled: dict[_Place, Record] = {}
        self._from_manifest = lru_cache(maxsize=1)(_record_at)
        self.seed: int | None = None
        """The seed of the command's latest run that had one."""
        for place, record in all_records(folder):
            if record.command == command and isinstance(seed := record.settings.get("seed"), int):
                self.seed = seed
            if record.state is None:
                continue
            if not place[0].endswith(MANIFEST):  # A journal is soon gone.
                self._journalled[place] = record
            for below in record.state.outputs if record.status == "ok" else ():
                self._files[below].append(place)
            if record.command == command:
                self._jobs[record.state.name] = place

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
            (r for r in self._writers(path) if r.state and r.state.matches(below, path)), None
        )

    def is_of_input(self, record: Record, path: str) -> bool:
        """True if the record is of the input at `path`, though either may have moved since."""
        if STDIO in (record.input, path) or record.state is None:
            return record.input == path
        state = record.state
        if set(state.input_places) & set(input_places(path, self.folder)):
            return True
        if identity(record.input) not in (None, identity(path)):
            return False
        if state.input_checksum is not None:
            return state.input_checksum == input_checksum(path)
        # Earlier versions kept no checksum, and the first not even the input's place.
        then, now = state.inputs[0] if state.inputs else None, input_stamp(path)
        if not (isinstance(then, list) and now):
            return False
        is_typed_alike = os.path.normpath(record.input) == os.path.normpath(path)
        if is_typed_alike:
            return not state.input_places or then[:1] == now[:1]
        return then[:2] == now[:2]

    def below(self, path: str) -> str:
        return path.removeprefix(os.path.join(self.folder, ""))

    def _writers(self, path: str) -> Iterator[Record]:
        return filter(None, map(self._at, reversed(self._files.get(self.below(path), ()))))

    def _at(self, place: _Place) -> Record | None:
        return self._journalled.get(place) or self._from_manifest(place)


def _record_at(place: _Place) -> Record | None:
    return next(records_in(*place), (0, None))[1]
