"""Mode: the commonest value of each window. Ties go to the one that is met first.

On an area grid each element counts by the share of it that lies in the window.
"""

from __future__ import annotations

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.tiling import Tile, pool_tiles
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """The mode of each window, and with `masks` the index of its first element there."""
    dtype, missing = native(region.values.dtype), region.missing
    backend, rule = backend_for(dtype), Rule.of(dtype, settings.nan_policy, missing.value)

    def pool(block: Block, tile: Tile, values: Array, mask: Array | None) -> None:
        backend.mode_windows(block, tile.cuts, tile.corner, rule, values, mask)

    # The mask is what tells a missing result.
    mask_dtype = index_dtype(region.cutout.size) if masks or missing.where is not None else None
    values, mask = pool_tiles(region, grid, pool, backend.TILE_ELEMENTS, dtype, mask_dtype)
    empty = None if mask is None or missing.where is None else mask < 0
    return Pooled(values, mask if masks else None, empty)
