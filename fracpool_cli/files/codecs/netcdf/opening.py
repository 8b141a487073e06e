"""Open a file with netCDF4, and refuse one that claims more than it holds."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import damaged
from fracpool_cli.files.codecs.shared.chunked import ELEMENTS_PER_BYTE

try:
    import netCDF4
except ImportError:
    raise missing_extra("netCDF", "netcdf") from None

LOCK = threading.RLock()
"""The C library serves one thread at a time."""
DEFAULT_FILLS = netCDF4.default_fillvals
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), 1))

# A fork waits for the lock, or its child could find it held by a thread that it lacks.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def open_dataset(path: str, mode: str = "r", **options: object) -> Any:
    """Open a file by its absolute path, which the library cannot take for a URL."""
    dataset = netCDF4.Dataset(os.path.abspath(path), mode, **options)
    dataset.set_auto_chartostring(False)
    return dataset


def stamp_of(path: str) -> tuple[int, int]:
    """A file's size and time of change, to tell if it is still the same."""
    return os.path.getsize(path), os.stat(path).st_mtime_ns


def drop_cache(variable: Any) -> None:
    """Stop a variable from keeping chunks, or memory would grow with the number of variables."""
    if isinstance(variable.chunking(), list):
        variable.set_var_chunk_cache(size=0)


def refuse_unwritten(variables: Sequence[Any], file_size: int, advice: str) -> None:
    """Refuse variables with far more elements than their file can have stored."""
    sizes = {each.name: math.prod(each.shape) for each in variables}
    if sum(sizes.values()) > 2 * ELEMENTS_PER_BYTE * file_size:
        name = max(sizes, key=sizes.__getitem__)
        raise FracpoolError(
            f"its variable {name} has {sizes[name]:,} elements that it mostly does not store; "
            f"remove that variable, or {advice}"
        )


def check_classic_length(file: BinaryIO) -> None:
    """Refuse a netCDF-3 file that is shorter than its header says.

    The library allocates whatever a header claims, and reads zeros past the end of the file.
    """
    size, _ = file.seek(0, os.SEEK_END), file.seek(0)
    if (magic := file.read(4))[:3] != b"CDF":
        return
    count_bytes, offset_bytes = 8 if magic[3] == 5 else 4, 4 if magic[3] == 1 else 8

    def reach(end: int) -> int:
        if end > size:
            raise damaged("netcdf", "it is shorter than its header says")
        return end

    def number(width: int = count_bytes) -> int:
        reach(file.tell() + width)
        return int.from_bytes(file.read(width))

    def skip(length: int) -> None:
        file.seek(reach(file.tell() + length + -length % 4))

    def named_items() -> Iterator[None]:
        skip(4)
        for _ in range(number()):
            skip(number())
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip(_TYPE_BYTES[number(4)] * number())

    records, lengths = number(), [number() for _ in named_items()]
    skip_attributes()
    parts, record_end = [], 0  # Of the variables that run along the unlimited dimension.
    for _ in named_items():
        shape = [lengths[number()] for _ in range(number())]
        skip_attributes()
        length = _TYPE_BYTES[number(4)] * math.prod(filter(None, shape))
        skip(count_bytes)
        end = number(offset_bytes) + length
        if all(shape):
            reach(end)
        else:
            parts.append(length)
            record_end = max(record_end, end)
    record = parts[0] if len(parts) == 1 else sum(part + -part % 4 for part in parts)
    reach(record_end + (records - 1) * record if records else 0)
