"""The one way in to fractional pooling. Modes, priorities and alpha build on a `Pooler`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, gather
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing, fill_value, is_missing
from fracpool_cli.engine.arrays.pixels import ranking_missing, ranking_plane
from fracpool_cli.engine.fractional.alpha import hidden, visible_winners, weighted_means
from fracpool_cli.engine.fractional.classes import Census, class_ranks, count_classes, is_coloured
from fracpool_cli.engine.fractional.modes import commonest
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.pooling import pool_block
from fracpool_cli.engine.fractional.strips import Strip
from fracpool_cli.engine.fractional.winners import Pooled, by_axis
from fracpool_cli.engine.grid import Grid
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings


class Whole(NamedTuple):
    """What a strip cannot tell of the input that it is part of."""

    census: Census | None = None
    """Its classes, which a priority needs."""
    alpha: int | None = None
    """The channel that is alpha."""
    premultiplied: bool = False
    ranks: Array | None = None
    """What `class_ranks` gives for an input of one strip, which several grids can share."""


class _Block(NamedTuple):
    values: Array
    layout: str
    cutout: Cutout
    missing: Missing | None


def reduce_whole(pooler: Pooler, x: Array, missing: Missing | None = None) -> Pooled:
    """Pool all of `x`."""
    layout, settings = pooler.layout, pooler.settings
    strip, census = pooler.admit(x, missing), Census()
    if settings.priority is not None:
        count_classes(x, layout, is_coloured(layout, settings), missing, (0,) * x.ndim, census)
    return reduce_strip(pooler, x, strip, missing, Whole(census))


def reduce_strip(
    pooler: Pooler, x: Array, strip: Strip, missing: Missing | None, whole: Whole
) -> Pooled:
    """Pool one strip of an input that `check_pooling` has passed."""
    settings, block = pooler.settings, _Block(x, pooler.layout, strip.cutout, missing)
    if whole.alpha is not None:
        return _with_alpha(pooler, block, strip, whole, whole.alpha)
    if settings.reduce != "mode" and settings.priority is None:
        return pooler.strip(x, strip, missing)
    if pooler.layering.by_plane:
        raise FracpoolError("a mode or a priority needs one grid for all planes; give one u")
    if settings.reduce == "mode":
        values, mask, empty = _modes(block, strip.layers, settings, pooler.masks)
    else:
        values, mask, empty = _by_priority(block, strip, whole, settings, pooler.masks)
    return Pooled(
        values, None if mask is None else mask.astype(pooler.mask_dtype, copy=False), empty
    )


def _with_alpha(pooler: Pooler, block: _Block, strip: Strip, whole: Whole, alpha: int) -> Pooled:
    (x, layout, cutout, missing), axis = block, block.layout.index("C")

    def pool(marks: Missing | None) -> Pooled:
        return reduce_strip(pooler, x, strip, marks, whole._replace(alpha=None))

    def mean(part: Array, grid: Grid, marks: Missing | None) -> Pooled:
        return pool_block(part, [grid], layout, pooler.settings, False, cutout, marks)

    if pooler.settings.reduce != "mean":
        return visible_winners(pool, missing, hidden(x, axis, alpha, missing))
    if whole.premultiplied:
        return pool(missing)
    return weighted_means(x, strip.layers, axis, alpha, missing, mean)


def _by_priority(
    block: _Block, strip: Strip, whole: Whole, settings: PoolSettings, masks: bool
) -> Pooled:
    (x, layout, cutout, missing), layers = block, strip.layers
    coloured, corner = is_coloured(layout, settings), [part.start or 0 for part in strip.source]
    ranks, priority = whole.ranks, settings.priority or ()
    if ranks is None:
        ranks = class_ranks(x, layout, coloured, missing, corner, priority, whole.census or {})
    if (nans := _winning_nans(x, missing, settings)) is not None:
        nans = np.asarray(nans.any(layout.index("C") if coloured else (), keepdims=True))
        ranks = np.where(nans, np.int64(ranks.max()) + 1, ranks)
    mask = pool_block(ranks, layers, layout, PoolSettings(), True, cutout, Missing(0)).mask
    assert mask is not None
    return _at(block, mask, masks)


def _modes(block: _Block, layers: Sequence[Grid], settings: PoolSettings, masks: bool) -> Pooled:
    x, layout, cutout, missing = block
    if settings.rank_by is not None and "C" in layout:
        axis = layout.index("C")
        marks = ranking_missing(x, axis, settings.rank_by, missing or Missing())
        ranks = block._replace(values=ranking_plane(x, axis, settings.rank_by), missing=marks)
        mask = _modes(ranks, layers, replace(settings, rank_by=None), True).mask
        assert mask is not None
        return _at(block, mask, masks)
    traced = None
    for grid in layers:
        x, mask, empty = _mode_layer(_Block(x, layout, cutout, missing), grid, settings, masks)
        traced = mask if traced is None or mask is None else follow(traced, mask, layout)
        cutout, missing = Cutout.around(grid.output_size), missing and Missing(missing.value, empty)
    return Pooled(x, traced, missing.where if missing else None)


def _mode_layer(block: _Block, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Votes are counted only where max and min differ, which in a mask is along its borders."""
    x, layout, cutout, missing = block
    high, low = (
        pool_block(x, [grid], layout, replace(settings, reduce=side), wanted, cutout, missing)
        for side, wanted in (("max", masks), ("min", False))
    )
    mixed = np.flatnonzero(as_numbers(high.values) > as_numbers(low.values))
    absent = None if missing is None else is_missing(x, missing)
    if is_float(x.dtype):
        absent = np.isnan(as_numbers(x)) | (False if absent is None else absent)
    found = commonest(x, absent, by_axis(grid, layout), mixed)
    high.values.put(mixed, x.take(found))
    if high.mask is not None:
        places = np.unravel_index(found, x.shape)
        steps = zip(pooled_axes(layout), cutout.origin, cutout.strides, strict=True)
        high.mask.put(mixed, sum((places[axis] + at) * stride for axis, at, stride in steps))
    return high


def _winning_nans(x: Array, missing: Missing | None, settings: PoolSettings) -> Array | None:
    if settings.nan_policy == "omit" or not is_float(x.dtype):
        return None
    nans: Array = np.isnan(as_numbers(x)) & ~is_missing(x, missing)
    return nans if nans.any() else None


def _at(block: _Block, mask: Array, masks: bool) -> Pooled:
    """The block's elements at a mask, which may have one channel for all."""
    value, where = block.missing or Missing()
    values = gather(block.values, mask, block.layout, block.cutout)
    mask = np.broadcast_to(mask, values.shape)
    np.copyto(values, fill_value(value, native(values.dtype)), where=mask < 0)
    return Pooled(values, mask.copy() if masks else None, None if where is None else mask < 0)
