"""The reductions. Each module has a `reduce_windows`, with the arguments of `reduce_region`."""

from __future__ import annotations

from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.reductions import extreme, mode, sums
from fracpool_cli.settings.operators import PoolSettings

_MODULES = {"max": extreme, "min": extreme, "mode": mode, "mean": sums, "sum": sums}


def reduce_region(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Reduce each window of one grid, channel by channel, keeping the memory order."""
    pooled: Pooled = _MODULES[settings.reduce].reduce_windows(region, grid, settings, masks)
    return pooled
