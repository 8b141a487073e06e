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
from fracpool_cli.files.codecs.shared.flat import Flat, array_header, flat_image, runs
from fracpool_cli.files.formats import format_in
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

# These mean one size to C or PyTorch and another to NumPy.
_AMBIGUOUS = ("float", "int", "uint", "long", "ulong")


def parse_dtype(name: str) -> DType:
    """The dtype that `--dtype` names. It is little-endian, unless the name says otherwise.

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
    if size != (needed := math.prod(shape) * dtype.itemsize):
        raise FracpoolError(
            f"shape {size_text(shape)} of {dtype_name(dtype)} is {needed:,} bytes, but the file "
            f"has {size:,}; {_advice(file, size, dtype)}"
        )
    flat = Flat(0, dtype, tuple(range(len(shape))))
    return flat_image(file, array_header(kind, shape, dtype), flat, settings)


def _advice(file: BinaryIO, size: int, dtype: DType) -> str:
    """What to do about a file whose size does not fit `--shape` and `--dtype`."""
    with suppress(FracpoolError):
        return f"it is {format_in(file).title}, which needs no --shape or --dtype"
    count, rest = divmod(size, dtype.itemsize)
    return (
        "check --dtype" if rest else f"that is {count:,} such numbers, so check --shape and --dtype"
    )


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """Write the values in little-endian byte order."""
    values = image.whole()
    if is_bfloat16(values.dtype):
        values = values.view(np.uint16)
    for run in runs(values):
        file.write(np.ascontiguousarray(run, values.dtype.newbyteorder("<")).data)
