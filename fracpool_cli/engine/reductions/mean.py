"""Mean: no overflow, and integers rounded to nearest, halves to even."""

from __future__ import annotations

from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.summing import sum_tiles
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    return sum_tiles(region, grid, settings, mean=True)
