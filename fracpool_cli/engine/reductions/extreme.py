"""Max and min: the highest or the lowest element of each window."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.fractional.large_windows import in_groups, in_stages, pool_groups
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.tiling import MOST_KEPT_WINDOWS, Tile, pool_tiles
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.settings.operators import PoolSettings

_LARGEST_TILE = 1 << 22
_LARGEST_SMALL_ARRAY = 1 << 18
_MOST_OVERLAP = 16


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """The max or min of each window. Large windows are pooled in stages."""
    traced = None
    for stage in in_stages(grid):
        # The mask is what tells a missing result.
        has_marks = region.missing.where is not None
        values, mask = _pool_stage(region, stage, settings, masks or has_marks)
        if mask is not None and masks:
            traced = mask if traced is None else follow(traced, mask, region.layout)
        missing = Missing(
            region.missing.value, mask < 0 if mask is not None and has_marks else None
        )
        region = Region(values, region.layout, Cutout.around(stage.output_size), missing)
    return Pooled(region.values, traced, region.missing.where)


def _pool_stage(
    region: Region, stage: Grid, settings: PoolSettings, masks: bool
) -> tuple[Array, Array | None]:
    if (groups := in_groups(stage)) is not None:
        return pool_groups(
            region, stage, groups, lambda part, grid: reduce_windows(part, grid, settings, masks)
        )
    dtype, highest = native(region.values.dtype), settings.reduction.keeps_highest
    backend, rule = backend_for(dtype), Rule.of(dtype, settings.nan_policy, region.missing.value)

    def pool(block: Block, tile: Tile, values: Array, mask: Array | None) -> None:
        backend.pool_windows(block, tile.cuts, tile.corner, rule, highest, values, mask)

    # A tile's working memory follows its result, so the more it shrinks, the more it may read.
    shrinks = math.prod(stage.input_size) // math.prod(stage.output_size)
    elements = min(backend.TILE_ELEMENTS * math.isqrt(shrinks), _LARGEST_TILE)
    mask_dtype = index_dtype(region.cutout.size) if masks else None
    return pool_tiles(region, stage, pool, elements, dtype, mask_dtype)


def is_small(x: Array) -> bool:
    """True for a few contiguous numbers of an ordinary dtype, which `pool_small` takes."""
    is_ordinary = (x.dtype.kind in "iu" or is_float(x.dtype)) and x.dtype.isnative
    return is_ordinary and 0 < x.size <= _LARGEST_SMALL_ARRAY and x.flags.c_contiguous


def pool_small(
    x: Array, grid: Grid, layout: str, highest: bool, masks: bool
) -> tuple[Array, Array | None] | None:
    """The max or min and the mask in one call to a backend, where `x` has nothing missing.

    A small array takes a few microseconds to pool, which is far less than planning tiles takes.

    None if the grid or the layout does not fit `x`, or if the windows call for more planning.
    """
    if (plan := _small_plan(axes_of(grid), x.shape, layout)) is None:
        return None
    (shape, cuts), dtype = plan, x.dtype
    values = np.empty(shape, dtype)
    mask = np.empty(shape, np.int32) if masks else None
    rule = Rule.of(dtype, None, None)
    backend_for(dtype).pool_windows(Block(x, None), cuts, 0, rule, highest, values, mask)
    return values, mask


@lru_cache(maxsize=64)
def _small_plan(
    windows: tuple[Windows, ...], shape: tuple[int, ...], layout: str
) -> tuple[list[int], list[Cut]] | None:
    """The result's shape and the cuts, or None if `pool_small` cannot do the job."""
    axes = pooled_axes(layout)
    if len(shape) != len(layout) or len(windows) != len(axes):
        return None
    pooled, cuts, overlap = list(shape), [], 1.0
    stride = math.prod([shape[axis] for axis in axes])
    for axis, own in zip(axes, windows, strict=True):
        if own.size != shape[axis] or own.count > MOST_KEPT_WINDOWS:
            return None
        starts, ends = own.whole
        pooled[axis] = own.count
        stride //= own.size
        cuts.append(Cut(axis, starts, ends, stride))
        overlap *= (ends.item(0) - starts.item(0)) * own.count / own.size
    return (pooled, cuts) if overlap <= _MOST_OVERLAP else None
