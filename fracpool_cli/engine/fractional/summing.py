"""What means and sums share: each window's elements, weighted and added up."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import fill_value, held_value
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule, Summing
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.tiling import Tile, pool_tiles
from fracpool_cli.engine.grid import Grid, axes_of, has_weights
from fracpool_cli.engine.reductions.results import result_dtype, result_nodata
from fracpool_cli.settings.operators import PoolSettings


def sum_tiles(region: Region, grid: Grid, settings: PoolSettings, mean: bool) -> Pooled:
    """Missing elements carry no weight, and a window that has only those is missing."""
    x, missing = region.values, region.missing
    dtype = result_dtype(settings.reduction, x.dtype, has_weights(grid))
    nodata = result_nodata(settings.reduction, missing.value, x.dtype, dtype)
    rule = Rule.of(x.dtype, settings.nan_policy, missing.value)
    avoids_fill = rule.missing is not None and held_value(nodata, dtype) is not None
    widest = tuple(w.widest if w.step is None else math.ceil(w.step) + 1 for w in axes_of(grid))
    summing = Summing(mean, fill_value(nodata, dtype), avoids_fill, widest)
    backend = backend_for(x.dtype, sums=True)

    def pool(block: Block, tile: Tile, values: Array, empty: Array | None) -> None:
        backend.sum_windows(block, tile.cuts, rule, summing, values, empty)

    empty_dtype = None if missing.where is None else np.dtype(bool)
    values, empty = pool_tiles(region, grid, pool, backend.SUM_TILE_ELEMENTS, dtype, empty_dtype)
    return Pooled(values, None, empty)
