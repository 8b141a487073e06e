"""A run's hidden journal, which gets each record just before the job's files get their names.

So a result is known as ours even if the run is killed before the manifest has its record.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container
from contextlib import suppress

from fracpool_cli.batch.manifest import Manifest, records_in
from fracpool_cli.batch.record import Record
from fracpool_cli.batch.state import output_stamp
from fracpool_cli.errors import FatalError
from fracpool_cli.files.protection import Readers
from fracpool_cli.files.staging import lock, write_error

_JOURNAL = re.compile(r"\.fracpool-[0-9a-f]{16}\.([0-9a-f]{8})\.run")


def journals_in(folder: str) -> list[str]:
    with suppress(OSError):
        return [
            os.path.join(folder, name) for name in os.listdir(folder) if _JOURNAL.fullmatch(name)
        ]
    return []


def append_to_journal(path: str, record: Record) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError as error:
        raise FatalError("the run that it belongs to has ended") from error
    with open(descriptor, "ab") as file:
        file.write(record.line().encode())


class Journal:
    """It is locked while its run lives, and its name tells the run's settings to other runs."""

    def __init__(self, folder: str, options: str, manifest: Manifest, readers: Readers) -> None:
        self._folder, self._manifest, self._tag = folder, manifest, options[:8]
        self.path = self._new_path()
        try:
            others = [path for path in journals_in(folder) if not self._recover(path)]
            self._file = open(self.path, "xb", opener=readers.create)  # noqa: SIM115
        except OSError as error:
            raise write_error(folder, error) from error
        lock(self._file.fileno(), alone=True)
        self.warnings = []
        if any(not path.endswith(f".{self._tag}.run") for path in others):
            self.warnings.append(
                f"another run is writing {folder} with other settings, so their results may mix"
            )

    def close(self, recorded: Container[str] | None) -> None:
        """Hand the manifest all records but the `recorded` jobs'. None says that it has all."""
        self._file.close()
        with suppress(FileNotFoundError):
            if recorded is None:
                os.unlink(self.path)
                return
            path = self._taken_over(self.path)
            records = (record for _, record in records_in(path) if record.state)
            self._finish(path, [r for r in records if r.state and r.state.name not in recorded])

    def _recover(self, path: str) -> bool:
        """Do the same for a killed run. False if the journal's run still lives."""
        try:
            with open(path, "rb") as file:
                if not lock(file.fileno(), alone=True):
                    return False
            path = self._taken_over(path)
        except FileNotFoundError:
            return True
        except PermissionError:
            return False
        waiting = {r.state.name: r for _, r in records_in(path) if r.state}
        for _, record in records_in(self._manifest.path) if waiting else ():
            own = record.state and waiting.get(record.state.name)
            if record.state and own and own.state and own.state.outputs == record.state.outputs:
                del waiting[record.state.name]
        self._finish(path, list(waiting.values()))
        return True

    def _taken_over(self, path: str) -> str:
        """Under another name, no worker that is still running can add to it."""
        os.rename(path, renamed := self._new_path())
        return renamed

    def _finish(self, path: str, records: list[Record]) -> None:
        self._manifest.append([record for record in records if self._has_a_file(record)])
        os.unlink(path)

    def _has_a_file(self, record: Record) -> bool:
        outputs = record.state.outputs if record.state else {}
        return any(output_stamp(os.path.join(self._folder, p)) == s for p, s in outputs.items())

    def _new_path(self) -> str:
        return os.path.join(self._folder, f".fracpool-{os.urandom(8).hex()}.{self._tag}.run")
