"""Masks: flat indices into a plane."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size


def index_dtype(size: Sequence[int]) -> DType:
    """The dtype of a mask that points into a plane of this size."""
    return np.dtype(np.int32 if math.prod(size) <= 1 << 31 else np.int64)


class Cutout(NamedTuple):
    """Where an array lies in the plane that masks count in: its size, and the array's corner."""

    size: tuple[int, ...]
    origin: tuple[int, ...]

    @classmethod
    def around(cls, size: Sequence[int]) -> Cutout:
        """The cutout of an array that is the whole plane."""
        return cls(tuple(size), (0,) * len(size))

    @property
    def strides(self) -> tuple[int, ...]:
        """How far a step along each pooled axis moves an index."""
        return tuple(math.prod(self.size[axis + 1 :]) for axis in range(len(self.size)))


def gather(x: Array, mask: Array, layout: str, cutout: Cutout | None = None) -> Array:
    """The elements of `x` that `mask` points at. A kept axis of the mask may have length 1.

    Where the mask is -1 the result is some element of the plane.
    """
    pooled = pooled_axes(layout)
    size = pooled_size(x.shape, layout)
    cutout = cutout or Cutout.around(size)
    first, last = pooled[0], pooled[-1] + 1
    if cutout.size == size and last - first == len(pooled) and x.flags.c_contiguous:
        return _from_whole_planes(x, mask, first, last)
    index: list[Array] = []
    for axis, length in enumerate(x.shape):
        kept = 1 if axis in pooled else length
        index.append(np.arange(kept).reshape([-1] + [1] * (x.ndim - axis - 1)))
    rest = mask.astype(np.intp)
    for axis, stride, origin in zip(pooled, cutout.strides, cutout.origin, strict=True):
        place = rest // stride
        rest -= place * stride
        index[axis] = np.clip(place - origin, 0, x.shape[axis] - 1)
    return x[tuple(index)].astype(native(x.dtype), copy=False)


def _from_whole_planes(x: Array, mask: Array, first: int, last: int) -> Array:
    """`gather` by one flat index, which is several times as fast as one for each axis."""
    outer, inner = math.prod(x.shape[:first]), math.prod(x.shape[last:])
    index = np.maximum(mask, 0, dtype=np.intp)
    if outer * inner > 1:
        corners = np.arange(outer)[:, None] * (x.size // outer) + np.arange(inner)
        index *= inner
        index = index + corners.reshape(*x.shape[:first], *[1] * (last - first), *x.shape[last:])
    return x.take(index).astype(native(x.dtype), copy=False)


def follow(earlier: Array, mask: Array, layout: str) -> Array:
    """Trace `mask`, which points into a pooled map, through the mask that made that map."""
    traced = gather(earlier, mask, layout)
    np.copyto(traced, -1, where=mask < 0)
    return traced
