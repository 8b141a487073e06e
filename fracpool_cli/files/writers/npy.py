"""A .npy file filled box by box with ordinary writes.

A memory-mapped output would be simpler, but on a full disk it kills the process.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO, Literal

import numpy as np
from numpy.lib import format as npy

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_bfloat16
from fracpool_cli.engine.tiles import Box


class NpyWriter:
    """Writes the header at once. Boxes may then come in any order."""

    def __init__(self, file: BinaryIO, shape: Sequence[int], dtype: DType, fortran: bool) -> None:
        self._file, self._shape, self._dtype, self._fortran = file, tuple(shape), dtype, fortran
        descr = "<V2" if is_bfloat16(dtype) else dtype.str
        header = {"descr": descr, "fortran_order": fortran, "shape": self._shape}
        npy.write_array_header_1_0(file, header)
        self._start = file.tell()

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

    def mapped(self) -> Array:
        """What was written, as a read-only map."""
        self._file.flush()
        order: Literal["C", "F"] = "F" if self._fortran else "C"
        return np.asarray(np.memmap(self._file, self._dtype, "r", self._start, self._shape, order))


def write_npy(file: BinaryIO, array: Array) -> None:
    NpyWriter(file, array.shape, array.dtype, fortran=False)[()] = array
