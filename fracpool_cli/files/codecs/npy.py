"""NumPy's .npy, never unpickled. A large one is mapped rather than read."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import IO, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, is_bfloat16, native
from fracpool_cli.engine.tiles import Box, memory_order
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.refusals import damaged, unsupported
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_READ_BYTES = 1 << 24
_LONGEST_HEADER = 1 << 16
_FLOAT8 = "float8, or another one-byte type of ml_dtypes,", "save it with .astype('float32')"


class Stored(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    order: Literal["C", "F"]
    spare: int
    """Bytes in the file after the array."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    stored = read_header(file, size)
    header = array_header(kind, stored.shape, stored.dtype)
    if stored.spare:
        _refuse_further_arrays(file, size - stored.spare)
        header = header.warning(f"{stored.spare} bytes follow the array and are not read")
    if stored.nbytes <= memory.small_file_bytes():
        return Image.held(header, lambda: read_body(file, stored))
    data = np.asarray(np.memmap(file, stored.dtype, "r", file.tell(), stored.shape, stored.order))
    return Image(header, data.__getitem__, memory_order(data), mapped=True)


def _refuse_further_arrays(file: BinaryIO, end: int) -> None:
    start = file.tell()
    file.seek(end)
    if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
        raise FracpoolError(
            "it holds several arrays that were saved in turn; stack them, or save them with "
            "numpy.savez"
        )
    file.seek(start)


def array_header(kind: str, shape: Sequence[int], dtype: DType, key: str | None = None) -> Header:
    """The header of an array that says nothing of its axes."""
    origin = Origin(kind, key, () if dtype.isnative else ("byte order made native",))
    return Header(tuple(Axis(int(size)) for size in shape), native(dtype), origin)


def read_header(file: IO[bytes], size: int) -> Stored:
    """Read up to the data, and check the header against the `size` of the whole."""
    major, _ = npy.read_magic(file)
    if major not in (1, 2, 3):
        raise damaged("npy", f"unknown version {major}")
    length = file.read(2 if major == 1 else 4)
    text = file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER))
    shape, fortran, dtype = _parsed(length, text)
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if needed > size or min(shape, default=0) < 0:
        raise damaged("npy", f"shape {shape} of {dtype.name} needs {needed:,} bytes, not {size:,}")
    return Stored(shape, dtype, "F" if fortran else "C", size - needed)


@lru_cache(64)
def _parsed(length: bytes, text: bytes) -> tuple[tuple[int, ...], bool, DType]:
    """Parsing is half of reading a small file, and the files of a folder are mostly alike."""
    parse = npy.read_array_header_1_0 if len(length) == 2 else npy.read_array_header_2_0
    try:
        shape, fortran, dtype = parse(io.BytesIO(length + text))
    except ValueError as error:
        if "f1'" in str(error):
            raise unsupported(*_FLOAT8) from error
        raise
    if dtype == np.dtype("V1"):
        raise unsupported(*_FLOAT8)
    check_dtype(dtype)
    return shape, fortran, dtype


def read_body(file: IO[bytes], header: Stored, kind: str = "npy") -> Array:
    raw = np.empty(header.nbytes, np.uint8)
    for at in range(0, len(raw), _READ_BYTES):
        part = raw[at : at + _READ_BYTES]
        if file.readinto(part) != len(part):  # type: ignore[attr-defined]
            raise damaged(kind, "it is shorter than its header says")
    values = raw.view(header.dtype).reshape(header.shape, order=header.order)
    return values.astype(native(header.dtype), copy=False)


def write(file: BinaryIO, kind: str, image: Image) -> None:
    NpyWriter(file, image.header.shape, image.header.dtype, fortran=False)[()] = image.whole()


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
