"""Max and min of a small, plain array in one call to a backend, as a data loader needs them.

Such an array takes a few microseconds to pool, which is far less than the usual way in takes.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.grid import Grid, axes_of

_MOST_ELEMENTS = 1 << 18
_MOST_OVERLAP = 16


class _Plane(NamedTuple):
    """The pooled axes of an array: their numbers, their lengths and their strides in a mask."""

    axes: tuple[int, ...]
    size: tuple[int, ...]
    strides: tuple[int, ...]


def is_small(x: Array) -> bool:
    """True for a few contiguous numbers of an ordinary dtype."""
    is_ordinary = x.dtype.kind in "fiu" and x.dtype.isnative
    return is_ordinary and 0 < x.size <= _MOST_ELEMENTS and x.flags.c_contiguous


def pool_small(
    x: Array, grid: Grid, layout: str, highest: bool, masks: bool
) -> tuple[Array, Array | None] | None:
    """The values and the mask, for an `x` that `is_small` and has nothing missing.

    None if the grid or the layout does not fit `x`, or if the windows call for more planning.
    """
    plane, windows = _plane_of(x.shape, layout), axes_of(grid)
    if plane is None or len(windows) != len(plane.axes):
        return None
    shape, cuts, overlap = list(x.shape), [], 1.0
    for axis, size, stride, own in zip(*plane, windows, strict=True):
        if own.size != size:
            return None
        starts, ends = own.whole
        shape[axis] = own.count
        cuts.append(Cut(axis, starts, ends, stride))
        overlap *= (ends.item(0) - starts.item(0)) * own.count / size
    if overlap > _MOST_OVERLAP:
        return None
    values = np.empty(shape, x.dtype)
    mask = np.empty(shape, np.int32) if masks else None
    rule = Rule.of(x.dtype, None, None)
    backend_for(x.dtype).pool_windows(Block(x, None), cuts, 0, rule, highest, values, mask)
    return values, mask


@lru_cache
def _plane_of(shape: tuple[int, ...], layout: str) -> _Plane | None:
    if len(shape) != len(layout):
        return None
    size = pooled_size(shape, layout)
    return _Plane(pooled_axes(layout), size, Cutout.around(size).strides)
