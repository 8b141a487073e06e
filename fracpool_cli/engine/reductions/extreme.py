"""Max and min: the highest or the lowest element of each window."""

from __future__ import annotations

import math

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, index_dtype
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule
from fracpool_cli.engine.fractional.long_windows import in_groups, pool_groups
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.stages import in_stages
from fracpool_cli.engine.fractional.tiling import Tile, pool_tiles
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings

_LARGEST_TILE = 1 << 22


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Large windows are pooled in stages, so that the cost does not grow with the kernel."""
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
