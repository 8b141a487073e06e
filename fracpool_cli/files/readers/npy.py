"""NumPy's .npy, never unpickled. A large one is mapped rather than read."""

from __future__ import annotations

import io
import math
import warnings
from typing import IO, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, native
from fracpool_cli.files.loaded import Loaded, damaged
from fracpool_cli.settings.runs import ReadSettings

MAP_ABOVE = 1 << 24

warnings.filterwarnings("ignore", "Reading `.npy` or `.npz` file required additional header")


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    order: Literal["C", "F"]
    spare: int
    """Bytes in the file after the array."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Loaded:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header = read_header(file, size)
    if header.nbytes > MAP_ABOVE:
        mapped = np.memmap(file, header.dtype, "r", file.tell(), header.shape, header.order)
        data = np.asarray(mapped)
    else:
        data = read_body(file, header).astype(native(header.dtype), copy=False)
    left = f"{header.spare} bytes follow the array and are not read; were several saved in turn?"
    return Loaded(
        data, kind, conversions=byte_order(header.dtype), warnings=(left,) * bool(header.spare)
    )


def read_header(file: IO[bytes], size: int) -> Header:
    """Read up to the data, and check the header against the `size` of the whole."""
    major, _ = npy.read_magic(file)
    if major not in (1, 2, 3):
        raise damaged("npy", f"unknown version {major}")
    parse = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran, dtype = parse(file)
    check_dtype(dtype)
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if needed > size or min(shape, default=0) < 0:
        raise damaged("npy", f"shape {shape} of {dtype.name} needs {needed:,} bytes, not {size:,}")
    return Header(shape, dtype, "F" if fortran else "C", size - needed)


def read_body(file: IO[bytes], header: Header) -> Array:
    raw = np.empty(header.nbytes, np.uint8)
    for at in range(0, len(raw), MAP_ABOVE):
        part = raw[at : at + MAP_ABOVE]
        if file.readinto(part) != len(part):  # type: ignore[attr-defined]
            raise damaged("npy", "it is shorter than its header says")
    return raw.view(header.dtype).reshape(header.shape, order=header.order)


def byte_order(dtype: DType) -> tuple[str, ...]:
    return () if dtype.isnative else ("byte order made native",)
