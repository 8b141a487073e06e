"""Results that are filled strip by strip, in memory or on disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_bfloat16
from fracpool_cli.engine.tiles import Box

if TYPE_CHECKING:
    from fracpool_cli.files.codecs.npy import NpyWriter
    from fracpool_cli.image import Header

Spill = Callable[[str], BinaryIO]
"""Opens the file in which a large array of this kind is built, as a `.npy`."""


class Buffer:
    """A single strip stays as it is. Several go to a file if there is one, and else to memory."""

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
    """For a result of `source`. Where that held bfloat16 as uint16, so does the result."""
    from fracpool_cli.files.codecs.npy import NpyWriter

    if source.origin.bits_as_uint16 and is_bfloat16(dtype):
        dtype = np.dtype(np.uint16)
    return NpyWriter(file, shape, dtype, fortran)
