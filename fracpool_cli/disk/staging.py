"""Write files so that they appear whole or not at all, and leave no temporary ones behind."""

from __future__ import annotations

import errno
import io
import os
import re
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from fracpool_cli.disk.protection import Readers, check_outputs, identity
from fracpool_cli.disk.sidecars import stale_sidecars
from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.settings.files import STDIO

if sys.platform != "win32":
    import fcntl

File = str | int
"""A file's path, or if it has no name yet, its descriptor."""

_TEMPORARY = re.compile(r"\.fracpool-[0-9a-f]{16}\.tmp")
_unfinished: set[str] = set()
_creating = threading.Lock()
_ABANDONED_SECONDS = 24 * 3600
_HAS_PROC = os.path.isdir("/proc/self/fd")

work_prefix = f"fracpool-{os.urandom(8).hex()}-"
"""How the names of this run's work folders begin. Its worker processes use the same."""


class Temporary:
    """A hidden file that is locked for as long as it is in use, which keeps `sweep` off it."""

    def __init__(self, folder: str, readers: Readers) -> None:
        while True:
            self.handle = _temporary_path(folder)
            with _creating:
                _unfinished.add(self.handle)
                self.file: BinaryIO = open(  # noqa: SIM115 (see `discard`)
                    self.handle, "x+b", io.DEFAULT_BUFFER_SIZE, opener=readers.create
                )
            # The lock outlasts `file`, which is closed before it is renamed. Windows needs none.
            self._lock = None if sys.platform == "win32" else os.dup(self.file.fileno())
            if self._lock is None or (lock(self._lock, True) and os.fstat(self._lock).st_nlink):
                return
            self.discard()

    def rename(self, path: str) -> None:
        """Put it in the place of `path`."""
        os.replace(self.handle, path)
        _unfinished.discard(self.handle)

    def discard(self) -> None:
        """Remove it unless it was renamed, and give up its lock."""
        if self.handle in _unfinished:
            with suppress(OSError):
                self.file.close()
            _remove(self.handle)
        if self._lock is not None:
            os.close(self._lock)


class Unlinked:
    """A file with no name until it is whole, which Linux makes in half the time of a `Temporary`.

    It needs no lock, since it vanishes with its process. Raises OSError where none can be made.
    """

    def __init__(self, folder: str) -> None:
        if sys.platform != "linux" or not _HAS_PROC:
            raise OSError(errno.ENOTSUP, "only Linux can name an unlinked file, through /proc")
        self.handle = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
        self.file: BinaryIO = io.BufferedRandom(io.FileIO(self.handle, "r+", closefd=False))

    def rename(self, path: str) -> None:
        """Give it the name `path`."""
        try:
            self._link(path)
        except FileExistsError:  # Another run has made one meanwhile.
            self._link(hidden := _temporary_path(os.path.dirname(path)))
            os.replace(hidden, path)

    def _link(self, path: str) -> None:
        # Only with some folder's descriptor does Python follow the link in /proc.
        os.link(f"/proc/self/fd/{self.handle}", path, src_dir_fd=self.handle)

    def discard(self) -> None:
        """Close it, which removes it unless it has got its name."""
        with suppress(OSError):
            self.file.close()
        os.close(self.handle)


def _temporary_path(folder: str) -> str:
    return os.path.join(folder, f".fracpool-{os.urandom(8).hex()}.tmp")


class Staging:
    """One job's outputs. They get their names together, once all of them are written."""

    def __init__(self, readers: Readers, is_one_of_many: bool = False) -> None:
        """`is_one_of_many` is for a folder's small jobs, whose time goes on making files."""
        self._readers, self._is_one_of_many = readers, is_one_of_many
        self._renamed: dict[str, Temporary | Unlinked] = {}
        self._nameless: list[tuple[BinaryIO, str | None]] = []
        self.current = "the output"
        """The file that an error would be about."""

    def open(self, path: str) -> BinaryIO:
        """Open a file, for reading too, that will become `path`, or go to standard output."""
        self.current = path
        readers = self._readers
        if path == STDIO:
            return self._anonymous(None, path)
        if os.access(path, os.F_OK):
            if os.path.isdir(path):
                raise IsADirectoryError(errno.EISDIR, "a folder has that name")
            if not os.path.isfile(path):  # A pipe or a device.
                return self._anonymous(None, path)
            readers = readers.intersection(Readers.of([path]))
        elif self._is_one_of_many and readers.everyone:
            with suppress(OSError):
                self._renamed[path] = Unlinked(os.path.dirname(path))
                return self._renamed[path].file
        self._renamed[path] = Temporary(_made_folder(path), readers)
        return self._renamed[path].file

    def spool(self, beside: str) -> BinaryIO:
        """Open a work file on the disk that `beside` goes to. It never gets a name."""
        self.current = beside
        return self._anonymous(None if beside == STDIO else _made_folder(beside), None)

    def _anonymous(self, folder: str | None, target: str | None) -> BinaryIO:
        """Open a file without a name. `finish` copies it to `target`, if there is one."""
        import tempfile

        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `discard`)
        self._nameless.append((file, target))
        return file

    def close_files(self) -> dict[str, File]:
        """Finish writing. Returns where each output waits for its name."""
        for path, temporary in self._renamed.items():
            self.current = path
            temporary.file.close()
        return {path: temporary.handle for path, temporary in self._renamed.items()}

    def finish(self) -> None:
        """Give each file its name and remove its stale sidecars, or send it to its stream."""
        self.close_files()
        for path, temporary in self._renamed.items():
            self.current = path
            for sidecar in stale_sidecars(path):
                os.unlink(sidecar)
            temporary.rename(path)
        for file, target in self._nameless:
            if target:
                self.current = target
                _send(file, target)

    def discard(self) -> None:
        """Remove whatever has not got its name."""
        for file, _ in self._nameless:
            with suppress(OSError):
                file.close()
        for temporary in self._renamed.values():
            temporary.discard()


@contextmanager
def staged(readers: Readers) -> Iterator[Staging]:
    """Write files that appear together when the block ends, or not at all if it fails.

    None is open to more than `readers`, nor to more than the file that it replaces.
    """
    staging = Staging(readers)
    try:
        yield staging
        staging.finish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(staging.current, error) from error
    finally:
        staging.discard()


def save_file(path: str, content: bytes, inputs: Collection[str] = ()) -> None:
    """Write one file that the user named, and that was made from `inputs`."""
    check_outputs([path], set(map(identity, inputs)))
    with staged(Readers.of(inputs)) as staging:
        staging.open(path).write(content)


def write_error(path: str, error: OSError) -> FracpoolError:
    """Our error for a failed write. That of a full disk ends the run."""
    message = f"cannot write {'standard output' if path == STDIO else path}: {describe(error)}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return FatalError(f"{message}; free some space or write elsewhere")
    return FracpoolError(f"{message}; choose another place")


def lock(descriptor: int, alone: bool) -> bool:
    """Take a shared lock, or try for an exclusive one. False if somebody else holds the file."""
    if sys.platform != "win32":
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except OSError as error:  # Some network file systems have no locks at all.
            return not isinstance(error, BlockingIOError)
    return True


def is_abandoned(descriptor: int) -> bool:
    """Whether the run that locked this file has ended. NFS needs the file open for writing.

    Where the file system has no locks, only a file that has not changed for a day counts.
    """
    if sys.platform != "win32":  # Windows itself refuses to rename or remove an open file.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            return time.time() - os.fstat(descriptor).st_mtime > _ABANDONED_SECONDS
    return True


def sweep(folders: Iterable[str]) -> None:
    """Remove the temporary files of killed runs and workers."""
    for folder in folders:
        names = []
        with suppress(OSError):
            names = os.listdir(folder)
        for path in (os.path.join(folder, name) for name in filter(_TEMPORARY.fullmatch, names)):
            with suppress(OSError):
                with open(path, "r+b") as file:
                    if not is_abandoned(file.fileno()):
                        continue
                    if sys.platform != "win32":
                        os.unlink(path)
                if sys.platform == "win32":
                    os.unlink(path)  # It removes only what nobody has open.


def work_folder() -> AbstractContextManager[str]:
    """A temporary folder, for a library that needs a path. An interrupted run removes it too."""
    import tempfile

    with _creating:
        return tempfile.TemporaryDirectory(prefix=work_prefix)


def remove_work_folders() -> None:
    """Remove the work folders that this run's jobs left when they were stopped."""
    import shutil
    import tempfile

    with suppress(OSError):
        for entry in os.scandir(tempfile.gettempdir()):
            if entry.name.startswith(work_prefix):
                shutil.rmtree(entry.path, ignore_errors=True)


def remove_unfinished() -> None:
    """Remove all temporary files, as the process is about to exit with jobs still under way."""
    _creating.acquire(timeout=1)  # It is kept, so that those jobs make no more.
    for temporary in list(_unfinished):
        _remove(temporary)
    remove_work_folders()


def _remove(temporary: str) -> None:
    with suppress(OSError):
        os.unlink(temporary)
    _unfinished.discard(temporary)


def _made_folder(path: str) -> str:
    """The folder of `path`, which is made if it is missing."""
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    return folder


def _send(file: BinaryIO, target: str) -> None:
    """Copy to standard output, a pipe or a device, none of which can be renamed into place."""
    import shutil

    file.seek(0)
    if target == STDIO:
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        with open(target, "wb") as stream:
            shutil.copyfileobj(file, stream)
