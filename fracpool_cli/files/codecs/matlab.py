"""MATLAB's files before version 7.3, through SciPy. Later ones are HDF5."""

from __future__ import annotations

import io
import math
import struct
import zlib
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels, damaged
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.flat import array_header
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_DTYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# The codes of the MAT-file format, version 5.
_NUMBER_TYPES, _COMPRESSED = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13), 15
_SPARSE_CLASS, _NUMERIC_CLASSES, _COMPLEX_FLAG = 5, range(6, 16), 0x800
_HEAD_BYTES = 1 << 14
"""Room for a variable's flags, shape and name."""


def is_numeric(matlab_class: str) -> bool:
    return matlab_class in _DTYPES


def dtype_of(matlab_class: str) -> DType:
    if not is_numeric(matlab_class):
        raise FracpoolError(
            f"its MATLAB class is {matlab_class}, which cannot be pooled; save a full numeric array"
        )
    return np.dtype(_DTYPES[matlab_class])


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    import scipy.io

    variables = scipy.io.whosmat(file)
    if not (names := [name for name, _, _ in variables]):
        raise FracpoolError("it is a MATLAB file with no variable in it")

    def pick(key: str) -> Image:
        _, shape, matlab_class = variables[names.index(key)]
        dtype = dtype_of(matlab_class)
        if min(shape, default=0) < 0:
            raise damaged("matlab", f"its shape is {shape}")
        check_pixels(math.prod(shape), settings, "elements")
        if scipy.io.matlab.matfile_version(file)[0] == 1:
            _check_variable(file, names.index(key))

        def load() -> Array:
            stored = scipy.io.loadmat(file, variable_names=[key])[key]
            check_dtype(stored.dtype)
            return np.asarray(stored, dtype)  # MATLAB stores whole doubles in a smaller type.

        return Image.held(array_header(kind, shape, dtype, key), load)

    others = {name for name, _, matlab_class in variables if not is_numeric(matlab_class)}
    return read_container(nullcontext(Contents(names, pick, others)), settings)


def _check_variable(file: BinaryIO, number: int) -> None:
    """Refuse a variable of a version 5 file unless it is one run of real numbers of a known type.

    SciPy looks up the type's code unchecked, so a damaged one would crash the process.
    """
    file.seek(126)
    order = "<" if file.read(2) == b"IM" else ">"
    tag = struct.Struct(f"{order}II")  # Each element starts with its type and its length.
    for _ in range(number):
        file.seek(tag.unpack(file.read(tag.size))[1], io.SEEK_CUR)
    is_compressed = tag.unpack(file.read(tag.size))[0] == _COMPRESSED
    head = file.read(_HEAD_BYTES)
    if is_compressed:
        head = zlib.decompressobj().decompress(head, _HEAD_BYTES)[tag.size :]
    flags, at = tag.unpack_from(head, tag.size)[0], 2 * tag.size
    if flags & 0xFF == _SPARSE_CLASS:
        raise FracpoolError("it is sparse; save it as a full array")
    if flags & _COMPLEX_FLAG:
        check_dtype(np.dtype(complex))
    for _ in ("shape", "name"):
        code, length = tag.unpack_from(head, at)
        is_within_tag = code > 0xFFFF
        at += tag.size + (0 if is_within_tag else length + -length % 8)
    code = tag.unpack_from(head, at)[0] & 0xFFFF
    if flags & 0xFF not in _NUMERIC_CLASSES or code not in _NUMBER_TYPES:
        raise damaged("matlab", "its numbers are of no known type")
