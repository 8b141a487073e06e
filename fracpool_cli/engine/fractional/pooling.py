"""Fractional pooling through a stack of grids."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, gather
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size, size_text
from fracpool_cli.engine.arrays.missing import Missing, fill_value, is_missing
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.arrays.pixels import check_rank_by, ranking_missing, ranking_plane
from fracpool_cli.engine.backends.seam import Rule
from fracpool_cli.engine.fractional.means import pool_means
from fracpool_cli.engine.fractional.winners import Pooled, Winners, by_axis
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import LABEL_ORDER, PoolSettings


def pool_array(
    x: Array,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    missing: Missing | None = None,
) -> Pooled:
    """Pool all of `x`. The result is in the memory order of `x`."""
    check_pooling(x.shape, x.dtype, layers, layout, settings, masks)
    if settings.nan_policy == "raise":
        refuse_nan(x, missing)
    cutout = Cutout.around(layers[0].input_size)
    return pool_block(x, layers, layout, settings, masks, cutout, missing)


def check_pooling(
    shape: Sequence[int],
    dtype: DType,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
) -> None:
    check_dtype(dtype)
    check_shape(shape, layout)
    if masks and settings.reduce == "mean":
        raise FracpoolError("a mean has no winner, so it has no mask; use max or min")
    size = pooled_size(shape, layout)
    for number, grid in enumerate(layers):
        if grid.input_size != size:
            whose = f"layer {number} gives" if number else f"the input (layout {layout}) is"
            raise FracpoolError(
                f"the grid is for size {size_text(grid.input_size)}, but {whose} "
                f"{size_text(size)}; make a grid for that size"
            )
        size = grid.output_size
    if settings.rank_by is not None:
        check_rank_by(settings.rank_by, shape[layout.index("C")] if "C" in layout else 1)


def pool_block(
    x: Array,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
    missing: Missing | None = None,
) -> Pooled:
    """Pool a part of an input that `check_pooling` has passed. Masks count in `cutout`'s plane."""
    missing = missing or Missing()
    omit_nan = settings.nan_policy == "omit" and is_float(x.dtype)
    ranked = settings.rank_by is not None and "C" in layout
    # Grids that copy keep even what lies under a missing mark.
    copies = all(windows.copies for grid in layers for windows in axes_of(grid))
    copies = copies and not (omit_nan and ranked)
    if copies and not masks and missing.where is None:
        return Pooled(x.astype(native(x.dtype)), None)
    if settings.reduce == "mean":
        pooled = _means(x, layers, layout, omit_nan, missing)
    elif ranked:
        pooled = _whole_pixels(x, layers, layout, settings, masks, cutout, missing)
    else:
        pooled = _winners(x, layers, layout, settings, masks, cutout, missing)
    return pooled._replace(values=x.astype(native(x.dtype))) if copies else pooled


def _means(
    x: Array, layers: Sequence[Grid], layout: str, omit_nan: bool, missing: Missing
) -> Pooled:
    for grid in layers:
        x, empty = pool_means(x, by_axis(grid, layout), omit_nan, missing)
        missing = Missing(missing.value, empty)
    return Pooled(x, None, missing.where)


def _winners(
    x: Array,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
    missing: Missing,
) -> Pooled:
    rule = Rule.of(x.dtype, settings.nan_policy, missing.value)
    winners = Winners(layout, rule, settings.reduce == "max", masks)
    return winners.through(x, missing.where, layers, cutout)


def _whole_pixels(
    x: Array,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
    missing: Missing,
) -> Pooled:
    axis, rank_by = layout.index("C"), settings.rank_by
    assert rank_by is not None
    ranks, absent = ranking_plane(x, axis, rank_by), ranking_missing(x, axis, rank_by, missing)
    mask = _winners(ranks, layers, layout, settings, True, cutout, absent).mask
    assert mask is not None
    values, empty = gather(x, mask, layout, cutout), mask < 0
    if missing.where is not None and rank_by != LABEL_ORDER:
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
