"""Reduce each window of one grid to its max, min, mode, mean or sum."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, dtype_name, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing, fill_value, held_value
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule, Summing
from fracpool_cli.engine.fractional.large_windows import in_groups, in_stages, pool_groups
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.tiling import MOST_KEPT_WINDOWS, Tile, pool_tiles
from fracpool_cli.engine.grid import Grid, Layer, axes_of, has_weights
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import Reduction

Step = TypeVar("Step", bound=Layer)

_LARGEST_TILE = 1 << 22
_LARGEST_SMALL_ARRAY = 1 << 18
_MOST_OVERLAP = 16


def reduce_region(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Reduce each window of one grid, channel by channel, keeping the memory order."""
    if not settings.reduction.has_winner:
        return _sums(region, grid, settings)
    if settings.reduction.compares_values:
        return pool_in_turn(region, in_stages(grid), settings, masks, _winners)
    return _winners(region, grid, settings, masks)


def pool_in_turn(
    region: Region,
    steps: Sequence[Step],
    settings: PoolSettings,
    masks: bool,
    pool: Callable[[Region, Step, PoolSettings, bool], Pooled],
) -> Pooled:
    """`pool` on each layer or stage after the other, with the mask traced back to the region."""
    traced = None
    for step in steps:
        values, mask, empty = pool(region, step, settings, masks)
        traced = mask if traced is None or mask is None else follow(traced, mask, region.layout)
        nodata = result_nodata(
            settings.reduction, region.missing.value, region.values.dtype, values.dtype
        )
        missing = Missing(nodata, empty)
        region = Region(values, region.layout, Cutout.around(step.output_size), missing)
    return Pooled(region.values, traced, region.missing.where)


def _winners(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """The max, min or mode of each window, and with `masks` the index of its first element."""
    has_marks = region.missing.where is not None
    find = _extremes if settings.reduction.compares_values else _modes
    values, mask = find(region, grid, settings, masks or has_marks)
    empty = mask < 0 if mask is not None and has_marks else None  # A missing result has index -1.
    return Pooled(values, mask if masks else None, empty)


def _extremes(
    region: Region, grid: Grid, settings: PoolSettings, masks: bool
) -> tuple[Array, Array | None]:
    """The highest or lowest element of each window of one stage."""
    if (groups := in_groups(grid)) is not None:
        return pool_groups(
            region, grid, groups, lambda part, short: reduce_region(part, short, settings, masks)
        )
    dtype, highest = native(region.values.dtype), settings.reduction.keeps_highest
    backend, rule = backend_for(dtype), Rule.of(dtype, settings.nan_policy, region.missing.value)

    def pool(block: Block, tile: Tile, values: Array, mask: Array | None) -> None:
        backend.pool_windows(block, tile.cuts, tile.corner, rule, highest, values, mask)

    # A tile's working memory follows its result, so the more it shrinks, the more it may read.
    shrinks = math.prod(grid.input_size) // math.prod(grid.output_size)
    elements = min(backend.TILE_ELEMENTS * math.isqrt(shrinks), _LARGEST_TILE)
    mask_dtype = index_dtype(region.cutout.size) if masks else None
    return pool_tiles(region, grid, pool, elements, dtype, mask_dtype)


def _modes(
    region: Region, grid: Grid, settings: PoolSettings, masks: bool
) -> tuple[Array, Array | None]:
    """The commonest value of each window. Ties go to the one that is met first.

    On an area grid each element counts by the share of it that lies in the window.
    """
    dtype = native(region.values.dtype)
    backend, rule = backend_for(dtype), Rule.of(dtype, settings.nan_policy, region.missing.value)

    def pool(block: Block, tile: Tile, values: Array, mask: Array | None) -> None:
        backend.mode_windows(block, tile.cuts, tile.corner, rule, values, mask)

    mask_dtype = index_dtype(region.cutout.size) if masks else None
    return pool_tiles(region, grid, pool, backend.TILE_ELEMENTS, dtype, mask_dtype)


def _sums(region: Region, grid: Grid, settings: PoolSettings) -> Pooled:
    """The mean or sum of each window. Missing elements carry no weight."""
    x, missing = region.values, region.missing
    dtype = result_dtype(settings.reduction, x.dtype, has_weights(grid))
    nodata = result_nodata(settings.reduction, missing.value, x.dtype, dtype)
    rule = Rule.of(x.dtype, settings.nan_policy, missing.value)
    avoids_fill = rule.missing is not None and held_value(nodata, dtype) is not None
    widest = tuple(w.widest if w.step is None else math.ceil(w.step) + 1 for w in axes_of(grid))
    summing = Summing(settings.reduction.averages, fill_value(nodata, dtype), avoids_fill, widest)
    backend = backend_for(x.dtype, sums=True)

    def pool(block: Block, tile: Tile, values: Array, empty: Array | None) -> None:
        backend.sum_windows(block, tile.cuts, rule, summing, values, empty)

    empty_dtype = None if missing.where is None else np.dtype(bool)
    elements = backend.SUM_TILE_ELEMENTS
    try:
        values, empty = pool_tiles(region, grid, pool, elements, dtype, empty_dtype)
    except OverflowError as error:
        raise FracpoolError(
            f"{error}; if extreme values stand for missing ones, give them as nodata, "
            "and otherwise convert the input to float64 or take the mean"
        ) from None
    return Pooled(values, None, empty)


def result_dtype(reduction: Reduction, dtype: DType, weighted: bool) -> DType:
    """The dtype of a reduction's results. Only a sum's differs from the input's."""
    if not reduction.adds_up:
        return native(dtype)
    given = dtype_name(dtype)
    name = reduction.result_dtype(given, weighted)
    return native(dtype) if name == given else np.dtype(name)


def result_nodata(
    reduction: Reduction, nodata: float | None, dtype: DType, result: DType
) -> float | None:
    """What marks a missing result, where `nodata` marks missing elements of `dtype`.

    Elements can add up to a value such as 255, so a sum takes one that it cannot reach.
    """
    if nodata is None or not reduction.adds_up:
        return nodata
    if is_float(result):
        return nodata if is_float(dtype) and nodata < 0 else math.nan
    # Formats hold the value as a float64, which the highest uint64 is not.
    return 2**63 if result.kind == "u" else -(2**63)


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
