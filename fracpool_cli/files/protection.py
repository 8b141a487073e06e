"""Which files are never replaced, and who may read the files that we write."""

from __future__ import annotations

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import STDIO, suffix_of

Identity = tuple[int, int]

_TIFF_SUFFIXES = (".tif", ".tiff")
_SIDECARS = (".ovr", ".aux.xml", ".msk", ".msk.ovr", ".ovr.aux.xml")


def identity(path: str) -> Identity | None:
    """The same for every name of one file, links included."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def sidecars(path: str) -> list[str]:
    """The overviews, statistics and mask that GDAL may keep beside a TIFF. They go when it goes."""
    if suffix_of(path) not in _TIFF_SUFFIXES or not os.path.lexists(path):
        return []
    return [path + ending for ending in _SIDECARS if os.path.isfile(path + ending)]


def replaced_input(outputs: Iterable[str], inputs: Collection[Identity | None]) -> str | None:
    """The reason to refuse, if one of `outputs` is an input under any name."""
    for output in outputs:
        for path in [] if output == STDIO else [output, *sidecars(output)]:
            if (found := identity(path)) and found in inputs:
                return (
                    f"the output {path} is an input, and inputs are never replaced; write elsewhere"
                )
    return None


def check_outputs(outputs: Sequence[str], inputs: Collection[Identity | None]) -> None:
    """Refuse outputs that would replace an input, a read-only file or each other."""
    if reason := replaced_input(outputs, inputs):
        raise UsageError(reason)
    for path in filter(is_read_only, outputs):
        raise UsageError(f"the output {path} is read-only; make it writable, or write elsewhere")
    uses = Counter(map(os.path.realpath, outputs))
    for path in outputs:
        if uses[os.path.realpath(path)] > 1:
            raise UsageError(f"two outputs are both {path}; give each its own name")


def is_read_only(path: str) -> bool:
    """Renaming would replace such a file all the same, and an administrator may write any."""
    if path == STDIO or not os.path.isfile(path):
        return False
    return not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK))


class Readers(NamedTuple):
    """Who, beside the owner, may read all of some files."""

    everyone: bool = True
    group: int | None = None
    """If not everyone may, the one group that does."""

    @classmethod
    def of(cls, paths: Iterable[str]) -> Readers:
        """Pipes and missing files set no limit."""
        readers = cls()
        for path in paths:
            try:
                status = os.stat(0 if path == STDIO else path)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH:
                group = status.st_gid if status.st_mode & stat.S_IRGRP else None
                readers = readers.within(cls(False, group))
        return readers

    def within(self, other: Readers) -> Readers:
        """Those who are in both."""
        if self.everyone or other.everyone:
            return other if self.everyone else self
        return self if self == other else Readers(False)

    def create(self, path: str, flags: int) -> int:
        """An `opener` whose file is never, even for a moment, open to anyone else."""
        descriptor = os.open(path, flags, 0o666 if self.everyone else 0o600)
        if not self.everyone and os.fstat(descriptor).st_gid == self.group:
            os.chmod(path, 0o640)
        return descriptor

    def restrict(self, path: str) -> None:
        """Close an existing file to anyone else."""
        if not self.everyone:
            status = os.stat(path)
            os.chmod(path, status.st_mode & (0o770 if status.st_gid == self.group else 0o700))
