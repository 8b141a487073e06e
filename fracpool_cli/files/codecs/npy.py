"""NumPy's .npy, never unpickled, and .npz, which is a ZIP archive of such files."""

from __future__ import annotations

import io
import math
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, BinaryIO

import numpy as np
from numpy.lib import format as npy

from fracpool_cli.engine.arrays.dtypes import DType, check_dtype
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels, damaged, unsupported
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.flat import (
    Flat,
    array_header,
    check_length,
    flat_image,
    read_whole,
)
from fracpool_cli.files.formats import TORCH, ZARR, ZARR_FILES
from fracpool_cli.files.spilling import NpyWriter
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.files import ReadSettings

_LONGEST_HEADER = 1 << 16
_FLOAT8 = "float8, or another one-byte type of ml_dtypes,", "save it with .astype('float32')"
_ENCRYPTED = 1


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if kind == "npz":
        return read_container(_open_archive(file, settings), settings)
    header, flat = _read_header(file, kind)
    size = file.seek(0, io.SEEK_END)
    if (end := check_length(header, flat, size)) < size:
        file.seek(end)
        if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
            raise FracpoolError(
                "it holds several arrays that were saved in turn; stack them, or save them with "
                "numpy.savez"
            )
        header = header.with_warnings(f"{size - end} bytes follow the array and are not read")
    return flat_image(file, header, flat, settings)


@contextmanager
def _open_archive(file: BinaryIO, settings: ReadSettings) -> Iterator[Contents]:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if not members and any(posixpath.basename(n) in ZARR_FILES for n in archive.namelist()):
            raise FracpoolError(f"it is a ZIP archive of {ZARR}")
        if not members and any(name.endswith("data.pkl") for name in archive.namelist()):
            raise FracpoolError(f"the file is {TORCH}")
        if not members:
            raise FracpoolError("it is a ZIP archive with no .npy array in it; unpack it first")

        def pick(key: str) -> Image:
            if members[key].flag_bits & _ENCRYPTED:
                raise unsupported("encryption", "unpack the archive first")
            member = archive.open(members[key])
            header, flat = _read_header(member, "npz", key)
            check_length(header, flat, members[key].file_size)
            check_pixels(math.prod(header.shape), settings, "elements")
            return Image.held(header, lambda: read_whole(member, header, flat))

        yield Contents(list(members), pick)


def _read_header(file: IO[bytes], kind: str, key: str | None = None) -> tuple[Header, Flat]:
    major, _ = npy.read_magic(file)
    if major not in (1, 2, 3):
        raise damaged("npy", f"unknown version {major}")
    length = file.read(2 if major == 1 else 4)
    text = file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER))
    shape, fortran, dtype = _parsed(length, text)
    order = tuple(range(len(shape)))[:: -1 if fortran else 1]
    return array_header(kind, shape, dtype, key), Flat(file.tell(), dtype, order)


@lru_cache(64)
def _parsed(length: bytes, text: bytes) -> tuple[tuple[int, ...], bool, DType]:
    """A header's shape, Fortran order and dtype. Cached, as it is half of reading a small file."""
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


def write(file: BinaryIO, kind: str, image: Image) -> None:
    NpyWriter(file, image.header.shape, image.header.dtype, fortran=False)[()] = image.whole()
