"""Work buffers that are reused, since fresh ones cost more in page faults than the work itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native

_KEPT_BYTES = 32 << 20
_CACHE_LINE = 64


class Scratch:
    """Named buffers for one thread. Asking for a name again overwrites what it held."""

    def __init__(self) -> None:
        self._buffers: dict[str, Array] = {}
        self._views: dict[tuple[str, tuple[int, ...], DType], Array] = {}
        self.size = 0

    def get(self, name: str, shape: tuple[int, ...], dtype: DType) -> Array:
        view = self._views.get((name, shape, dtype))
        if view is None:
            if len(self._views) > 256:
                self._views.clear()
            view = self._views[name, shape, dtype] = self._view(name, shape, dtype)
        return view

    def _view(self, name: str, shape: tuple[int, ...], dtype: DType) -> Array:
        size = math.prod(shape) * dtype.itemsize
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < size:
            raw = np.empty(size + size // 8 + _CACHE_LINE, np.uint8)
            buffer = self._buffers[name] = raw[-raw.ctypes.data % _CACHE_LINE :]
            self._views.clear()
            self.size = sum(map(len, self._buffers.values()))
        return np.ndarray(shape, dtype, buffer)

    def packed(self, name: str, array: Array) -> Array:
        """`array` itself if it is contiguous, aligned and in native byte order, or such a copy."""
        if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
            return array
        copy = self.get(name, array.shape, native(array.dtype))
        np.copyto(copy, array)
        return copy


_idle: list[Scratch] = []


@contextmanager
def borrowed_scratch() -> Iterator[Scratch]:
    try:
        scratch = _idle.pop()
    except IndexError:
        scratch = Scratch()
    yield scratch
    if scratch.size <= _KEPT_BYTES:
        _idle.append(scratch)
