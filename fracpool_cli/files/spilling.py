"""What goes to disk for the length of a job: work files, and arrays too large for memory."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO, Literal

import numpy as np
from numpy.lib import format as npy

from fracpool_cli.disk.staging import work_folder
from fracpool_cli.engine.arrays.dtypes import Array, DType, is_bfloat16
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.image import Header, Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory

Spill = Callable[[str], BinaryIO]
"""Opens the file in which a large array of this kind is built, as a `.npy`."""


def work_file() -> BinaryIO:
    """Open a file without a name in the temporary folder. It goes once it is closed."""
    import tempfile

    return tempfile.TemporaryFile()


@contextmanager
def temporary_room() -> Iterator[None]:
    """Turn a failure to write in the temporary folder into an error that names that folder."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # netCDF4 and h5py raise either.
        import tempfile

        raise FracpoolError(
            f"cannot write a work file in {tempfile.gettempdir()}: {describe(error)}; "
            "if that is full, set TMPDIR to another folder"
        ) from error


def write_by_path(file: BinaryIO, write: Callable[[str], None]) -> None:
    """Let `write` make a file in a work folder, and copy that into `file`."""
    import shutil

    with work_folder() as folder:
        path = os.path.join(folder, "result")
        with temporary_room():
            write(path)
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)


class NpyWriter:
    """A .npy file filled box by box, in any order.

    A memory-mapped output would be simpler, but on a full disk it kills the process.
    """

    def __init__(self, file: BinaryIO, shape: Sequence[int], dtype: DType, fortran: bool) -> None:
        self._file, self._shape, self._dtype, self._fortran = file, tuple(shape), dtype, fortran
        descr = "<V2" if is_bfloat16(dtype) else dtype.str
        header = {"descr": descr, "fortran_order": fortran, "shape": self._shape}
        npy.write_array_header_1_0(file, header)
        self._start = file.tell()
        self.count = 0
        """How many values were written."""

    def __setitem__(self, box: Box, values: Array) -> None:
        shape, corner = self._shape, [part.start or 0 for part in box]
        corner += [0] * (len(shape) - len(corner))
        if self._fortran:
            shape, corner, values = shape[::-1], corner[::-1], values.T
        partial = [axis for axis, length in enumerate(shape) if values.shape[axis] < length]
        for outer in np.ndindex(values.shape[: max(partial, default=0)]):
            place = [*np.add(corner[: len(outer)], outer), *corner[len(outer) :]]
            self._file.seek(self._start + int(np.ravel_multi_index(place, shape)) * values.itemsize)
            self._file.write(np.ascontiguousarray(values[outer]).reshape(-1).view(np.uint8).data)
        self._file.flush()
        self.count += values.size

    def mapped(self) -> Array:
        """A read-only map of the whole array, which also shows what is written later."""
        self._file.truncate(self._start + math.prod(self._shape) * self._dtype.itemsize)
        order: Literal["C", "F"] = "F" if self._fortran else "C"
        return np.asarray(np.memmap(self._file, self._dtype, "r", self._start, self._shape, order))


class Buffer:
    """An array that is filled box by box, in a file if `spill` gives one and else in memory.

    Values that fill it all at once are kept as they are.
    """

    def __init__(
        self, shape: tuple[int, ...], source: Header, spill: Spill | None, kind: str, fortran: bool
    ) -> None:
        self._shape, self._source, self._fortran = shape, source, fortran
        self._spill, self._kind = spill, kind
        self._target: Array | NpyWriter | None = None
        self._dtype: DType | None = None

    def __setitem__(self, box: Box, values: Array) -> None:
        if values.shape == self._shape:
            self._target = values
            return
        if self._target is None:
            self._target, self._dtype = self._allocate(values.dtype), values.dtype
        self._target[box] = values

    def array(self) -> Array:
        """All that was filled in. What lies in a file is a read-only map of it."""
        assert self._target is not None
        if isinstance(self._target, np.ndarray):
            return self._target
        assert self._dtype is not None
        return self._target.mapped().view(self._dtype)

    def _allocate(self, dtype: DType) -> Array | NpyWriter:
        if self._spill is None:
            return np.empty(self._shape, dtype)
        return npy_writer(self._spill(self._kind), self._shape, dtype, self._source, self._fortran)


def npy_writer(
    file: BinaryIO, shape: tuple[int, ...], dtype: DType, source: Header, fortran: bool
) -> NpyWriter:
    """Start the `.npy` file of a result of `source`. It holds bfloat16 as uint16 if that did."""
    if source.origin.bits_as_uint16 and is_bfloat16(dtype):
        dtype = np.dtype(np.uint16)
    return NpyWriter(file, shape, dtype, fortran)


def spooling(image: Image, stack: ExitStack) -> Image:
    """Make an image that is read in strips able to give boxes of any size.

    The first box that is too large for the cache unpacks it all into a work file, which is mapped
    and lasts as long as `stack`.
    """
    header = image.header
    pixels = tuple(1 if axis.role == "channel" else axis.size for axis in header.axes)
    mask_shape = header.shape if header.masked_by_channel else pixels
    return replace(
        image,
        read=_spooled(image, image.read, header.shape, header.dtype, stack),
        invalid=image.invalid and _spooled(image, image.invalid, mask_shape, np.dtype(bool), stack),
    )


def _spooled(
    image: Image, read: Reader, shape: tuple[int, ...], dtype: DType, stack: ExitStack
) -> Reader:
    unpacked: list[Array] = []

    def within_shape(box: Box) -> Box:
        return tuple(part if n > 1 else slice(0, 1) for part, n in zip(box, shape, strict=True))

    def open_file(kind: str) -> BinaryIO:
        import shutil
        import tempfile

        size = math.prod(shape) * dtype.itemsize
        if size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise OSError(f"it needs {size:,} bytes")
        return stack.enter_context(work_file())

    def read_box(box: Box) -> Array:
        sides = (len(range(n)[part]) for part, n in zip(within_shape(box), shape, strict=True))
        if not unpacked and math.prod(sides) * dtype.itemsize > memory.cache_bytes():
            buffer = Buffer(shape, image.header, open_file, "input", image.is_fortran)
            with temporary_room():
                for strip in image.strips():
                    buffer[within_shape(strip)] = np.asarray(read(strip), dtype)
                unpacked.append(buffer.array())
        return unpacked[0][within_shape(box)] if unpacked else read(box)

    return read_box
