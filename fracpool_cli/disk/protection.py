"""Which files are never replaced, and who may read the files that we write."""

from __future__ import annotations

import os
import stat
import struct
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from fracpool_cli.disk.sidecars import overriding_rpcs, stale_sidecars
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import STDIO

Identity = tuple[int, int]

_ACL_TAGS = (0x02, 0x04, 0x08)
"""Of a named user, the file's group and a named group, as in `linux/posix_acl.h`."""


def identity(path: str) -> Identity | None:
    """A file's device and inode, which all its names and links share. None if it is missing."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def reason_to_refuse(outputs: Iterable[str], inputs: Collection[Identity | None]) -> str | None:
    """Why one of `outputs` must not be written: it is an input, or a sidecar would falsify it."""
    for output in outputs:
        for path in [] if output == STDIO else [output, *stale_sidecars(output)]:
            if (found := identity(path)) and found in inputs:
                return (
                    f"the output {path} is an input, and inputs are never replaced; write elsewhere"
                )
        if rpcs := overriding_rpcs(output):
            return f"{rpcs} would override the position of {output}; move it, or write elsewhere"
    return None


def check_outputs(outputs: Sequence[str], inputs: Collection[Identity | None]) -> None:
    """Refuse outputs that would replace an input, a read-only file or each other."""
    if reason := reason_to_refuse(outputs, inputs):
        raise UsageError(reason)
    for path in filter(is_read_only, outputs):
        raise UsageError(f"the output {path} is read-only; make it writable, or write elsewhere")
    uses = Counter(map(os.path.realpath, outputs))
    for path in outputs:
        if uses[os.path.realpath(path)] > 1:
            raise UsageError(f"two outputs are both {path}; give each its own name")


def is_read_only(path: str) -> bool:
    """Whether a file is marked read-only. That stops neither a rename nor an administrator."""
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
        """Those who may read each of these files. Pipes and missing files set no limit."""
        readers = cls()
        for path in paths:
            file = 0 if path == STDIO else path
            try:
                status = os.stat(file)
            except OSError:
                continue
            if not stat.S_ISREG(status.st_mode):
                continue
            if not status.st_mode & stat.S_IRGRP or not all(_acl_grants(file)):
                return cls(False)
            if not status.st_mode & stat.S_IROTH:
                readers = readers.intersection(cls(False, status.st_gid))
        return readers

    def intersection(self, other: Readers) -> Readers:
        """The stricter of two read permissions."""
        if self.everyone or other.everyone:
            return other if self.everyone else self
        return self if self == other else Readers(False)

    def create(self, path: str, flags: int) -> int:
        """An `opener` whose new file is never, even for a moment, open to anyone else."""
        if self.everyone:
            return os.open(path, flags, 0o666)
        is_new = not os.path.lexists(path)
        descriptor = os.open(path, flags, 0o600)
        if is_new and self._lets_group_read(path):
            os.chmod(path, 0o640)
        return descriptor

    def restrict(self, path: str) -> None:
        """Close an existing file to anyone else."""
        if not self.everyone:
            mode = stat.S_IMODE(os.stat(path).st_mode)
            if (allowed := mode & (0o770 if self._lets_group_read(path) else 0o700)) != mode:
                os.chmod(path, allowed)

    def _lets_group_read(self, path: str) -> bool:
        """Whether a file may have its group's bits. With an ACL, they open it to all it names."""
        return os.stat(path).st_gid == self.group and len(_acl_grants(path)) <= 1


def _acl_grants(file: str | int) -> list[bool]:
    """For each group or named user in a file's ACL on Linux, whether it may read."""
    if sys.platform != "linux":
        return []
    try:
        entries = struct.iter_unpack("<HHI", os.getxattr(file, "system.posix_acl_access")[4:])
    except OSError:
        return []
    return [bool(rights & os.R_OK) for tag, rights, _ in entries if tag in _ACL_TAGS]
