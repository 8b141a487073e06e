"""Arrays whose numbers lie one after another in a file, or in a gzip stream."""

from __future__ import annotations

import gzip
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, BinaryIO, NamedTuple, cast

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.files.codecs import check_pixels, damaged
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_RUN = 1 << 20
_READ_BYTES = 1 << 24
_BEST_DEFLATE = 1040


class Flat(NamedTuple):
    """Where an array starts in its file, and how it is stored."""

    offset: int
    dtype: DType
    order: tuple[int, ...]
    """The image's axes from outermost to innermost."""
    convert: Callable[[Array], Array] | None = None
    """From stored numbers to values, where those differ."""


def array_header(kind: str, shape: Sequence[int], dtype: DType, key: str | None = None) -> Header:
    """The header of an array that says nothing of its axes."""
    origin = Origin(kind, key, () if dtype.isnative else ("byte order made native",))
    return Header(tuple([Axis(int(size)) for size in shape]), native(dtype), origin)


def flat_image(stream: BinaryIO, header: Header, flat: Flat, settings: ReadSettings) -> Image:
    """An image that is read whole if it is small or gzipped, and else mapped."""
    count = math.prod(header.shape)
    if gzipped := isinstance(stream, gzip.GzipFile):
        check_pixels(count, settings, "elements")
    size = os.fstat(stream.fileno()).st_size * (_BEST_DEFLATE if gzipped else 1)
    check_length(header, flat, size)
    convert = flat.convert or np.asarray

    def load() -> Array:
        values = read_whole(stream, header, flat)
        while gzipped and stream.read(_RUN):  # The checksum is at the end.
            pass
        return convert(values)

    if gzipped or count * flat.dtype.itemsize <= memory.small_file_bytes():
        return Image.held(header, load)
    mapped = np.asarray(np.memmap(stream, flat.dtype, "r", flat.offset, count))
    data = _shaped(mapped, header.shape, flat.order)
    return Image(header, lambda box: convert(data[box]), flat.order, mapped=flat.convert is None)


def check_length(header: Header, flat: Flat, size: int) -> int:
    """Refuse an array that does not fit into `size` bytes. Returns where it ends."""
    shape = header.shape
    if (end := flat.offset + math.prod(shape) * flat.dtype.itemsize) > size or min((0, *shape)) < 0:
        raise damaged(header.origin.format, f"shape {shape} needs {end:,} bytes, and it has fewer")
    return end


def read_whole(stream: IO[bytes], header: Header, flat: Flat) -> Array:
    """Read all stored numbers, in native byte order."""
    stream.seek(flat.offset)
    raw = np.empty(math.prod(header.shape) * flat.dtype.itemsize, np.uint8)
    for at in range(0, len(raw), _READ_BYTES):
        part = raw[at : at + _READ_BYTES]
        if stream.readinto(part) != len(part):  # type: ignore[attr-defined]
            raise damaged(header.origin.format, "it is shorter than its header says")
    numbers = raw.view(flat.dtype).astype(native(flat.dtype), copy=False)
    return _shaped(numbers, header.shape, flat.order)


def _shaped(numbers: Array, shape: tuple[int, ...], order: tuple[int, ...]) -> Array:
    as_stored = numbers.reshape([shape[axis] for axis in order])
    return as_stored.transpose([order.index(axis) for axis in range(len(order))])


def unpacked(file: BinaryIO, gzipped: bool) -> BinaryIO:
    """The file from its start, through gzip if it is `gzipped`."""
    file.seek(0)
    return cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if gzipped else file


def packing(file: BinaryIO, gzipped: bool) -> AbstractContextManager[BinaryIO]:
    """A stream that writes to `file`, through gzip if it is `gzipped`.

    It records no name or time, so that the same result gives the same bytes.
    """
    return cast(BinaryIO, gzip.GzipFile("", "wb", 1, file, 0)) if gzipped else nullcontext(file)


def runs(values: Array) -> Iterator[Array]:
    """The values in row-major order, a bounded number at a time."""
    flags: list[Any] = ["external_loop", "buffered"]
    walk = np.nditer(values, flags, op_dtypes=[native(values.dtype)], order="C", buffersize=_RUN)
    return cast(Iterator[Array], walk)
