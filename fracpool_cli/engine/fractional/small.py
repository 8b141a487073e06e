"""Max and min of a small, plain array in one call to a backend, as a data loader needs them.

Such an array takes a few microseconds to pool, which is far less than the usual way in takes.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, is_float
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows

_MOST_ELEMENTS = 1 << 18
_MOST_OVERLAP = 16


def is_small(x: Array) -> bool:
    """True for a few contiguous numbers of an ordinary dtype."""
    is_ordinary = (x.dtype.kind in "iu" or is_float(x.dtype)) and x.dtype.isnative
    return is_ordinary and 0 < x.size <= _MOST_ELEMENTS and x.flags.c_contiguous


def pool_small(
    x: Array, grid: Grid, layout: str, highest: bool, masks: bool
) -> tuple[Array, Array | None] | None:
    """The values and the mask, for an `x` that `is_small` and has nothing missing.

    None if the grid or the layout does not fit `x`, or if the windows call for more planning.
    """
    if (plan := _plan(axes_of(grid), x.shape, layout)) is None:
        return None
    (shape, cuts), dtype = plan, x.dtype
    values = np.empty(shape, dtype)
    mask = np.empty(shape, np.int32) if masks else None
    rule = Rule.of(dtype, None, None)
    backend_for(dtype).pool_windows(Block(x, None), cuts, 0, rule, highest, values, mask)
    return values, mask


@lru_cache(maxsize=64)
def _plan(
    windows: tuple[Windows, ...], shape: tuple[int, ...], layout: str
) -> tuple[list[int], list[Cut]] | None:
    """The result's shape, and the cuts."""
    axes = pooled_axes(layout)
    if len(shape) != len(layout) or len(windows) != len(axes):
        return None
    pooled, cuts, overlap = list(shape), [], 1.0
    stride = math.prod([shape[axis] for axis in axes])
    for axis, own in zip(axes, windows, strict=True):
        if own.size != shape[axis]:
            return None
        starts, ends = own.whole
        pooled[axis] = own.count
        stride //= own.size
        cuts.append(Cut(axis, starts, ends, stride))
        overlap *= (ends.item(0) - starts.item(0)) * own.count / own.size
    return (pooled, cuts) if overlap <= _MOST_OVERLAP else None
