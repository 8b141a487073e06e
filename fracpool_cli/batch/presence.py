"""The hidden files by which runs in one folder know of each other, alive or killed."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from fracpool_cli.batch.manifest import records_in
from fracpool_cli.files.staging import Temporary, write_error

JOURNAL = ".fracpool-journal"
"""Where results lie among the inputs, this lists those that the manifest may not have yet."""


@contextmanager
def presence(folder: str, settings: Mapping[str, object]) -> Iterator[list[str]]:
    """Mark a swept folder as being written. Gives a warning if another run writes it otherwise."""
    digest = f"{zlib.crc32(repr(settings).encode()):08x}"
    try:
        marker = Temporary(folder, f"{digest}.run")
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        other = re.compile(rf"\.fracpool-[0-9a-f]{{16}}\.(?!{digest})[0-9a-f]{{8}}\.run")
        warning = f"another run is writing {folder} with other settings, so their results may mix"
        yield [warning] if any(map(other.fullmatch, os.listdir(folder))) else []
    finally:
        marker.discard()


def journalled(folder: str) -> set[str]:
    """The paths below `folder` that its journal lists."""
    with suppress(OSError), open(os.path.join(folder, JOURNAL), "rb") as file:
        return set(map(os.fsdecode, file.read().split(b"\0")[:-1]))
    return set()


def close_journal(folder: str) -> None:
    """Remove the journal once the manifest has all that it lists."""
    unrecorded = journalled(folder)
    for _, record in records_in(folder):
        unrecorded.difference_update(
            map(os.path.normpath, record.state.outputs if record.state else ())
        )
    if not any(os.path.exists(os.path.join(folder, path)) for path in unrecorded):
        with suppress(OSError):
            os.unlink(os.path.join(folder, JOURNAL))
