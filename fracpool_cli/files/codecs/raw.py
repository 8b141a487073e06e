"""Bare numbers in row-major order, as `fwrite` and `tofile` leave them."""

from __future__ import annotations

import io
import math
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import BFLOAT16, DType, check_dtype, dtype_name, is_bfloat16
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.codecs.shared.flat import runs
from fracpool_cli.files.formats import HEAD_BYTES, identify
from fracpool_cli.image import Image
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

# These mean one size to C or PyTorch and another to NumPy.
_AMBIGUOUS = ("float", "int", "uint", "long", "ulong")


def parse_dtype(name: str) -> DType:
    """Little-endian, unless the name says otherwise.

    >>> parse_dtype("float32").str, parse_dtype(">u2").str
    ('<f4', '>u2')
    """
    if name == "bfloat16":
        return BFLOAT16
    with suppress(TypeError, ValueError, SyntaxError):
        check_dtype(dtype := np.dtype(name))
        if name not in _AMBIGUOUS and dtype.kind != "V":
            return dtype if name.startswith(">") else dtype.newbyteorder("<")
    raise UsageError(
        f"--dtype {name} names no one type of number; give one like float32, int8 or >u2"
    )


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    assert settings.shape and settings.dtype
    shape, dtype, size = settings.shape, parse_dtype(settings.dtype), file.seek(0, io.SEEK_END)
    file.seek(0)
    if size != (needed := math.prod(shape) * dtype.itemsize):
        raise FracpoolError(
            f"shape {size_text(shape)} of {dtype_name(dtype)} is {needed:,} bytes, but the file "
            f"has {size:,}; {_advice(file.read(HEAD_BYTES), size, dtype)}"
        )
    stored, header = npy.Stored(shape, dtype, "C", 0), npy.array_header(kind, shape, dtype)
    if size <= memory.small_file_bytes():
        return Image.held(header, lambda: npy.read_body(file, stored))
    data = np.asarray(np.memmap(file, dtype, "r", 0, shape))
    return Image(header, data.__getitem__, tuple(range(len(shape))), mapped=True)


def _advice(head: bytes, size: int, dtype: DType) -> str:
    with suppress(FracpoolError):
        return f"it is {identify(head).title}, which needs no --shape or --dtype"
    count, rest = divmod(size, dtype.itemsize)
    return (
        "check --dtype" if rest else f"that is {count:,} such numbers, so check --shape and --dtype"
    )


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """Little-endian."""
    values = image.whole()
    if is_bfloat16(values.dtype):
        values = values.view(np.uint16)
    for run in runs(values):
        file.write(np.ascontiguousarray(run, values.dtype.newbyteorder("<")).data)
