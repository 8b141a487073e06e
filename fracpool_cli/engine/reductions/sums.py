"""Means and sums: each window's elements, weighted and added up."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, dtype_name, is_float, native
from fracpool_cli.engine.arrays.missing import fill_value, held_value
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule, Summing
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.tiling import Tile, pool_tiles
from fracpool_cli.engine.grid import Grid, axes_of, has_weights
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import Reduction


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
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
