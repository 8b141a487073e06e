"""Sum: the total of each window, in a dtype that is wide enough."""

from __future__ import annotations

from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.summing import sum_tiles
from fracpool_cli.engine.grid import Grid
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    try:
        return sum_tiles(region, grid, settings, mean=False)
    except OverflowError as error:
        raise FracpoolError(
            f"{error}; if extreme values stand for missing ones, give them as nodata, "
            "and otherwise convert the input to float64 or take the mean"
        ) from None
