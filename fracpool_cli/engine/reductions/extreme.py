"""Max and min: the highest or the lowest element of each window."""

from __future__ import annotations

from fracpool_cli.engine.backends.seam import Rule
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.winners import Winners
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    x, layout, cutout, missing = region
    rule = Rule.of(x.dtype, settings.nan_policy, missing.value)
    winners = Winners(layout, rule, settings.reduction.keeps_highest, masks)
    return winners.through(x, missing.where, [grid], cutout)
