"""A module for each reduction. Each has `reduce_windows`, with the arguments of `reduce_region`."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings

_imported = cache(import_module)


def reduce_region(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Reduce each window of one grid, channel by channel, keeping the memory order."""
    module = _imported(f"{__name__}.{settings.reduction.module}")
    pooled: Pooled = module.reduce_windows(region, grid, settings, masks)
    return pooled
