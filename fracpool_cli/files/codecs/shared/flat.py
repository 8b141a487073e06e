"""Numbers that lie one after another in a file, or in a gzip stream."""

from __future__ import annotations

import gzip
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.refusals import check_pixels, damaged
from fracpool_cli.image import Header, Image
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_RUN = 1 << 20
_BEST_DEFLATE = 1040


class Flat(NamedTuple):
    offset: int
    dtype: DType
    order: tuple[int, ...]
    """The image's axes from outermost to innermost."""
    convert: Callable[[Array], Array] | None = None


def unpacked(file: BinaryIO, gzipped: bool) -> BinaryIO:
    file.seek(0)
    return cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if gzipped else file


def packing(file: BinaryIO, gzipped: bool) -> AbstractContextManager[BinaryIO]:
    """With no name or time in it, so that the same result gives the same bytes."""
    return cast(BinaryIO, gzip.GzipFile("", "wb", 1, file, 0)) if gzipped else nullcontext(file)


def flat_image(stream: BinaryIO, header: Header, flat: Flat, settings: ReadSettings) -> Image:
    """Mapped if it is large, and not compressed."""
    kind, shape = header.origin.format, tuple(header.shape[axis] for axis in flat.order)
    stored, convert = npy.Stored(shape, flat.dtype, "C", 0), flat.convert or np.asarray
    if gzipped := isinstance(stream, gzip.GzipFile):
        check_pixels(math.prod(shape), settings, "elements")
    size = os.fstat(stream.fileno()).st_size * (_BEST_DEFLATE if gzipped else 1)
    if (needed := flat.offset + stored.nbytes) > size or min(shape) < 0:
        raise damaged(kind, f"shape {header.shape} needs {needed:,} bytes, and it has fewer")

    def load() -> Array:
        stream.seek(flat.offset)
        data = npy.read_body(stream, stored, kind)
        while gzipped and stream.read(_RUN):  # The checksum is at the end.
            pass
        return convert(data).transpose(np.argsort(flat.order))

    if gzipped or stored.nbytes <= memory.small_file_bytes():
        return Image.held(header, load)
    mapped = np.asarray(np.memmap(stream, flat.dtype, "r", flat.offset, shape))
    data = mapped.transpose(np.argsort(flat.order))
    return Image(header, lambda box: convert(data[box]), flat.order, mapped=flat.convert is None)


def runs(values: Array) -> Iterator[Array]:
    """The values in row-major order, a bounded number at a time."""
    walk = np.nditer(
        values,
        ["external_loop", "buffered"],
        op_dtypes=[native(values.dtype)],
        order="C",
        buffersize=_RUN,
    )
    return cast(Iterator[Array], walk)
