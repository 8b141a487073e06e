"""Masks: flat indices into a plane."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size


def index_dtype(size: Sequence[int]) -> DType:
    return np.dtype(np.int32 if math.prod(size) <= 1 << 31 else np.int64)


class Cutout(NamedTuple):
    """Where an array lies in the plane that masks count in: its size, and the array's corner."""

    size: tuple[int, ...]
    origin: tuple[int, ...]

    @classmethod
    def around(cls, size: Sequence[int]) -> Cutout:
        return cls(tuple(size), (0,) * len(size))

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.size[axis + 1 :]) for axis in range(len(self.size)))


def gather(x: Array, mask: Array, layout: str, cutout: Cutout | None = None) -> Array:
    """The elements of `x` that `mask` names, in whose kept axes it may have length 1.

    Where the mask is -1 the result is some element of the plane.
    """
    pooled = pooled_axes(layout)
    size = pooled_size(x.shape, layout)
    cutout = cutout or Cutout.around(size)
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


def follow(earlier: Array, mask: Array, layout: str) -> Array:
    """Trace `mask`, which points into a pooled map, through the mask that made that map."""
    pooled = pooled_axes(layout)
    first, last = pooled[0], pooled[-1] + 1
    if last - first != len(pooled):
        traced = gather(earlier, mask, layout)
    else:
        outer, inner = math.prod(mask.shape[:first]), math.prod(mask.shape[last:])
        planes = earlier.reshape(outer, -1, inner)
        index = mask.reshape(outer, -1, inner).astype(np.intp)
        index *= inner
        index += (np.arange(outer) * planes[0].size)[:, None, None] + np.arange(inner)
        traced = planes.take(index, mode="clip").reshape(mask.shape)
    np.copyto(traced, -1, where=mask < 0)
    return traced
