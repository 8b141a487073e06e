"""MATLAB's files before version 7.3, through SciPy. Later ones are HDF5."""

from __future__ import annotations

import math
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_DTYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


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

    variables = {name: (shape, type_) for name, shape, type_ in scipy.io.whosmat(file)}
    if not variables:
        raise FracpoolError("it is a MATLAB file with no variable in it")

    def pick(key: str) -> Image:
        shape, matlab_class = variables[key]
        dtype = dtype_of(matlab_class)
        check_pixels(math.prod(shape), settings, "elements")

        def load() -> Array:
            stored = scipy.io.loadmat(file, variable_names=[key])[key]
            if not isinstance(stored, np.ndarray):
                raise FracpoolError("it is sparse; save it as a full array")
            check_dtype(stored.dtype)
            return np.asarray(stored, dtype)  # MATLAB stores whole doubles in a smaller type.

        return Image.held(npy.array_header(kind, shape, dtype, key), load)

    others = {key for key, (_, matlab_class) in variables.items() if not is_numeric(matlab_class)}
    return read_container(nullcontext(Contents(list(variables), pick, others)), settings)
