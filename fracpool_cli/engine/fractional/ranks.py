"""Winners that are picked by other numbers than their own: a channel, luma, or a class's rank."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.indices import gather
from fracpool_cli.engine.arrays.missing import Missing, fill_value, is_missing
from fracpool_cli.engine.arrays.pixels import in_scaled_order, ranking_missing, ranking_plane
from fracpool_cli.engine.fractional.classes import class_ranks
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled, Region
from fracpool_cli.settings.operators import WHOLE_CLASSES, PoolSettings


def ranks_of(
    region: Region, corner: Sequence[int], settings: PoolSettings, statistics: ImageStatistics
) -> Region | None:
    """The numbers to pick winners by, or None if those are the values themselves.

    `corner` is where the region lies in the input.
    """
    if settings.ranks_classes:
        ranks = _priority_ranks(region, corner, settings, statistics)
        return region._replace(values=ranks, missing=Missing(0))
    x, layout, cutout, missing = region
    is_reversed = any(statistics.negative_scale) and settings.reduction.compares_values
    keeps_pixels = settings.rank_by is not None and "C" in layout
    if is_reversed:
        x, missing = in_scaled_order(x, layout, statistics.negative_scale, missing)
    if settings.rank_by is not None and keeps_pixels:
        axis = layout.index("C")
        missing = ranking_missing(x, axis, settings.rank_by, missing)
        x = ranking_plane(x, axis, settings.rank_by)
    return Region(x, layout, cutout, missing) if is_reversed or keeps_pixels else None


def winners_at(region: Region, mask: Array, settings: PoolSettings, masks: bool) -> Pooled:
    """The region's elements at a mask, which may have one channel for all."""
    x, layout, cutout, missing = region
    values, empty = gather(x, mask, layout, cutout), mask < 0
    if missing.where is not None and settings.rank_by not in WHOLE_CLASSES:
        # A pixel that wins may still lack one of the channels that do not rank it.
        marks = gather(np.broadcast_to(missing.where, x.shape), mask, layout, cutout)
        empty = empty | is_missing(values, Missing(missing.value, marks))
    if empty.any():
        np.copyto(values, fill_value(missing.value, x.dtype), where=empty)
    return Pooled(
        values,
        np.broadcast_to(mask, values.shape).copy() if masks else None,
        None if missing.where is None else np.broadcast_to(empty, values.shape).copy(),
    )


def ranks_name_classes(region: Region, settings: PoolSettings) -> bool:
    """True if each rank stands for one integer, so that a winner's rank tells its value."""
    keeps_pixels = settings.rank_by is not None and "C" in region.layout
    return settings.ranks_classes and region.values.dtype.kind in "iu" and not keeps_pixels


def _priority_ranks(
    region: Region, corner: Sequence[int], settings: PoolSettings, statistics: ImageStatistics
) -> Array:
    """Each pixel's rank: 0 for no class, higher for one that should win. NaN has its policy."""
    x, layout, _, missing = region
    ranks = statistics.class_ranks
    if ranks is None:
        ranks = class_ranks(x, layout, settings, missing, corner, statistics.class_counts or {})
    if settings.nan_policy == "omit" or not is_float(x.dtype):
        return ranks
    nans: Array = np.isnan(as_numbers(x)) & ~is_missing(x, missing)
    if not nans.any():
        return ranks
    if ranks.shape != x.shape:
        nans = np.asarray(nans.any(layout.index("C"), keepdims=True))
    return np.where(nans, np.int64(ranks.max()) + 1, ranks)
