"""Fractional pooling through a stack of grids."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, gather
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_axes, pooled_size, size_text
from fracpool_cli.engine.arrays.nans import nan_of, refuse_nan
from fracpool_cli.engine.arrays.pixels import check_rank_by, ranking_plane
from fracpool_cli.engine.backends.extrema import Rule, pool_extrema
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.means import pool_means
from fracpool_cli.engine.tiles import Axes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings

_LARGEST_WINDOW = 1 << 20


class Pooled(NamedTuple):
    values: Array
    mask: Array | None


def pool_array(
    x: Array, layers: Sequence[Grid], layout: str, settings: PoolSettings, masks: bool
) -> Pooled:
    """Pool all of `x`. The result is in the memory order of `x`."""
    check_pooling(x.shape, x.dtype, layers, layout, settings, masks)
    if settings.nan_policy == "raise":
        refuse_nan(x)
    return pool_block(x, layers, layout, settings, masks, Cutout.around(layers[0].input_size))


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


def _ranks_pixels(layout: str, settings: PoolSettings) -> bool:
    return settings.rank_by is not None and "C" in layout


def by_axis(grid: Grid, layout: str) -> Axes:
    windows = dict(zip(pooled_axes(layout), axes_of(grid), strict=True))
    return [windows.get(axis) for axis in range(len(layout))]


def pool_block(
    x: Array,
    layers: Sequence[Grid],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
) -> Pooled:
    """Pool a part of an input that `check_pooling` has passed. Masks count in `cutout`'s plane."""
    omit_nan = settings.nan_policy == "omit" and is_float(x.dtype)
    copies = all(windows.copies for grid in layers for windows in axes_of(grid))
    if copies and not masks and not (omit_nan and _ranks_pixels(layout, settings)):
        return Pooled(x.astype(native(x.dtype)), None)
    if settings.reduce == "mean":
        for grid in layers:
            x = pool_means(x, by_axis(grid, layout), omit_nan)
        return Pooled(x, None)
    rule = Rule(settings.reduce == "max", omit_nan, masks)
    if settings.rank_by is None or "C" not in layout:
        return _winners(x, layers, layout, rule, cutout)
    ranks = ranking_plane(x, layout.index("C"), settings.rank_by)
    _, mask = _winners(ranks, layers, layout, rule._replace(masks=True), cutout)
    assert mask is not None
    values = gather(x, mask, layout, cutout)
    if omit_nan:
        np.copyto(values, nan_of(values.dtype), where=mask < 0)
    return Pooled(values, np.broadcast_to(mask, values.shape).copy() if masks else None)


def _winners(x: Array, layers: Sequence[Grid], layout: str, rule: Rule, cutout: Cutout) -> Pooled:
    traced = None
    for grid in itertools.chain.from_iterable(map(_in_stages, layers)):
        x, mask = pool_extrema(x, by_axis(grid, layout), cutout, rule)
        traced = mask if traced is None or mask is None else follow(traced, mask, layout)
        cutout = Cutout.around(grid.output_size)
    return Pooled(x, traced)


def _in_stages(grid: Grid) -> list[Grid]:
    """Grids with windows small enough for a tile that together pool as `grid` does.

    Only the first wide axis is cut at each stage, which keeps ties in row-major order.
    """
    axes = axes_of(grid)
    widths = [windows.widths[1] for windows in axes]
    if math.prod(widths) <= _LARGEST_WINDOW:
        return [grid]
    axis = next(axis for axis, width in enumerate(widths) if width > 1)
    starts, ends = axes[axis].whole
    step = max(1, _LARGEST_WINDOW // math.prod(widths[axis + 1 :]))
    cuts = np.unique(np.concatenate([starts, ends, np.arange(starts[0], ends[-1], step)]))
    pieces = Windows.listed(axes[axis].size, cuts[:-1], cuts[1:])
    joined = Windows.listed(pieces.count, cuts.searchsorted(starts), cuts.searchsorted(ends))
    first = Grid(pieces if at == axis else windows for at, windows in enumerate(axes))
    second = Grid(joined if at == axis else Windows.identity(w.count) for at, w in enumerate(axes))
    return [*_in_stages(first), second]
