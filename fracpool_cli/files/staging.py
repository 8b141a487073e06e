"""Files that appear whole or not at all."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from fracpool_cli.errors import FatalError, FracpoolError, describe
from fracpool_cli.settings.runs import STDIO

TEMPORARY = re.compile(r"\.fracpool-[0-9a-f]{16}\.tmp")
_unfinished: set[str] = set()


class Staging:
    """One job's outputs. They get their names together, once all of them are written."""

    def __init__(self) -> None:
        self._files: list[tuple[BinaryIO, str | None, str | None]] = []
        self.current = "the output"

    def open(self, path: str) -> BinaryIO:
        """A file, open for reading too, that will become `path`, or go to standard output."""
        self.current = path
        if path == STDIO or (os.path.exists(path) and not os.path.isfile(path)):
            if os.path.isdir(path):
                raise IsADirectoryError(errno.EISDIR, "a folder has that name")
            return self._anonymous(None, path)
        temporary = os.path.join(_made_folder(path), f".fracpool-{os.urandom(8).hex()}.tmp")
        _unfinished.add(temporary)
        file = open(temporary, "x+b")  # noqa: SIM115 (closed by `finish` or `discard`)
        self._files.append((file, temporary, path))
        return file

    def spool(self, beside: str) -> BinaryIO:
        """A work file on the disk that `beside` goes to. It never gets a name."""
        self.current = beside
        return self._anonymous(None if beside == STDIO else _made_folder(beside), None)

    def _anonymous(self, folder: str | None, target: str | None) -> BinaryIO:
        import tempfile

        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `discard`)
        self._files.append((file, None, target))
        return file

    def finish(self) -> None:
        for file, temporary, target in self._files:
            self.current = target or self.current
            file.close() if temporary else file.flush()
        for file, temporary, target in self._files:
            self.current = target or self.current
            if temporary and target:
                os.replace(temporary, target)
            elif target:
                _send(file, target)

    def discard(self) -> None:
        for file, temporary, _ in self._files:
            with suppress(OSError):
                file.close()
            if temporary:
                _remove(temporary)


@contextmanager
def staged() -> Iterator[Staging]:
    staging = Staging()
    try:
        yield staging
        staging.finish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(staging.current, error) from error
    finally:
        staging.discard()


def write_error(path: str, error: OSError) -> FracpoolError:
    message = f"cannot write {'standard output' if path == STDIO else path}: {describe(error)}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return FatalError(f"{message}; free some space or write elsewhere")
    return FracpoolError(f"{message}; choose another place")


def remove_unfinished() -> None:
    """For a process that is about to exit while other threads are still writing."""
    for temporary in list(_unfinished):
        _remove(temporary)


def _remove(temporary: str) -> None:
    with suppress(OSError):
        os.unlink(temporary)
    _unfinished.discard(temporary)


def _made_folder(path: str) -> str:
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
