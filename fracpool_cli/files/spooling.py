"""Large boxes of a file that is decoded in strips, without holding them in memory."""

from __future__ import annotations

import math
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs.npy import NpyWriter
from fracpool_cli.files.refusals import no_room
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory


def spooling(image: Image, stack: ExitStack) -> Image:
    """A box too large for the cache unpacks the whole image into a work file, which is mapped.

    The work files last as long as `stack`.
    """
    header = image.header
    pixels = tuple(1 if axis.role == "channel" else axis.size for axis in header.axes)

    def spooled(read: Reader, shape: tuple[int, ...], dtype: DType) -> Reader:
        mapped: list[Array] = []

        def fitted(box: Box) -> Box:
            return tuple(part if n > 1 else slice(0, 1) for part, n in zip(box, shape, strict=True))

        def read_box(box: Box) -> Array:
            count = math.prod(
                len(range(n)[part]) for part, n in zip(fitted(box), shape, strict=True)
            )
            if not mapped and count * dtype.itemsize > memory.cache_bytes():
                try:
                    writer = _work_file(shape, dtype, image.order, stack)
                    for strip in image.strips():
                        writer[fitted(strip)] = np.asarray(read(strip), dtype)
                    mapped.append(writer.mapped().view(dtype))
                except OSError as error:
                    raise no_room(error) from error
            return mapped[0][fitted(box)] if mapped else read(box)

        return read_box

    mask_shape = header.shape if header.masked_by_channel else pixels
    invalid = image.invalid and spooled(image.invalid, mask_shape, np.dtype(bool))
    return replace(image, read=spooled(image.read, header.shape, header.dtype), invalid=invalid)


def _work_file(
    shape: tuple[int, ...], dtype: DType, order: tuple[int, ...] | None, stack: ExitStack
) -> NpyWriter:
    if (size := math.prod(shape) * dtype.itemsize) > shutil.disk_usage(tempfile.gettempdir()).free:
        raise OSError(f"it needs {size:,} bytes")
    fortran = order == tuple(reversed(range(len(shape))))
    return NpyWriter(stack.enter_context(tempfile.TemporaryFile()), shape, dtype, fortran)
