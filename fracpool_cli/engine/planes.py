"""Pooling with a grid for each plane, as PyTorch draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype, native, packed
from fracpool_cli.engine.arrays.indices import Cutout, index_dtype
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_axes, pooled_size, resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.pooling import Pooled, pool_block
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box, boxes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings

_LARGEST_PLANE = 1 << 18


def pool_planes(
    x: Array,
    starts: Sequence[Array],
    ends: Sequence[Array],
    layout: str,
    settings: PoolSettings,
    masks: bool,
    missing: Missing | None = None,
    cutout: Cutout | None = None,
) -> Pooled:
    """For each pooled axis, `starts` and `ends` are `[*kept axes, m]`, with N before C."""
    _check(x, layout, settings, masks)
    if settings.nan_policy == "raise":
        refuse_nan(x, missing)
    value, where = missing or Missing()
    size = pooled_size(x.shape, layout)
    cutout = cutout or Cutout.around(size)
    kept = [axis for letter in "NC" for axis, each in enumerate(layout) if each == letter]
    order = [*kept, *pooled_axes(layout)]
    planes = x.transpose(order)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    counts = planes.shape[: len(kept)]
    bounds = [_bounds(*axis, counts) for axis in zip(starts, ends, size, strict=True)]
    shape = resized(x.shape, layout, [first.shape[-1] for first, _ in bounds])
    result = Pooled(
        np.empty(shape, native(x.dtype)),
        np.empty(shape, index_dtype(cutout.size)) if masks else None,
        None if where is None else np.empty(shape, bool),
    )
    # Small planes go to a backend many at a time. The others are worth a plan each.
    together = settings.reduce != "mean" and math.prod(size) <= _LARGEST_PLANE
    pool = _pool_together if together else _pool_alone
    at_once = backend_for(x.dtype).TILE_ELEMENTS // math.prod(size) if together else 1

    def work(box: Box) -> None:
        into = [None if part is None else part.transpose(order)[box] for part in result]
        part = Missing(value, None if marks is None else marks[box].reshape(-1, *size))
        windows = [
            (a[box].reshape(-1, a.shape[-1]), b[box].reshape(-1, b.shape[-1])) for a, b in bounds
        ]
        found = pool(planes[box].reshape(-1, *size), windows, settings, masks, cutout, part)
        for whole, piece in zip(into, found, strict=True):
            if whole is not None and piece is not None:
                whole[...] = piece.reshape(whole.shape)

    parallel_map(work, boxes(counts, _runs(counts, max(1, at_once))))
    return result


def _runs(counts: Sequence[int], most: int) -> list[int]:
    """The extents of a box of at most so many planes that follow one another."""
    return [max(1, min(n, most // math.prod(counts[axis + 1 :]))) for axis, n in enumerate(counts)]


def _check(x: Array, layout: str, settings: PoolSettings, masks: bool) -> None:
    check_dtype(x.dtype)
    check_shape(x.shape, layout)
    if masks and settings.reduce == "mean":
        raise FracpoolError("a mean has no winner, so it has no mask; use max or min")
    if settings.rank_by is not None and "C" in layout:
        raise FracpoolError(
            "whole pixels cannot be kept where each channel has a grid of its own; "
            "use one grid for all planes, or do not rank"
        )


def _bounds(starts: Array, ends: Array, size: int, counts: tuple[int, ...]) -> tuple[Array, Array]:
    starts, ends = (
        np.broadcast_to(each.astype(np.int64, copy=False), (*counts, each.shape[-1]))
        for each in (starts, ends)
    )
    disordered = any((each[..., 1:] < each[..., :-1]).any() for each in (starts, ends))
    if (
        disordered
        or starts[..., 0].min() < 0
        or ends[..., -1].max() > size
        or (ends <= starts).any()
    ):
        raise FracpoolError(f"windows must be non-empty, in order and within 0 to {size}")
    return starts, ends


def _pool_together(
    x: Array,
    windows: Sequence[tuple[Array, Array]],
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
    missing: Missing,
) -> Pooled:
    """Pool `[planes, *size]`, whose windows are `[planes, m]`."""
    value, where = missing
    cuts = [Cut(i + 1, *windows[i], stride) for i, stride in enumerate(cutout.strides)]
    corner = sum(at * stride for at, stride in zip(cutout.origin, cutout.strides, strict=True))
    values = np.empty((len(x), *(cut.starts.shape[1] for cut in cuts)), native(x.dtype))
    mask = np.empty(values.shape, index_dtype(cutout.size)) if masks or where is not None else None
    block = Block(packed(x), None if where is None else packed(where))
    rule, highest = Rule.of(x.dtype, settings.nan_policy, value), settings.reduce == "max"
    backend_for(x.dtype).pool_windows(block, cuts, corner, rule, highest, values, mask)
    return Pooled(values, mask, None if mask is None or where is None else mask < 0)


def _pool_alone(
    x: Array,
    windows: Sequence[tuple[Array, Array]],
    settings: PoolSettings,
    masks: bool,
    cutout: Cutout,
    missing: Missing,
) -> Pooled:
    """Pool `[1, *size]`."""
    grid = Grid(
        Windows.listed(n, a[0], b[0]) for n, (a, b) in zip(x.shape[1:], windows, strict=True)
    )
    return pool_block(x, [grid], "N" + "LDHW"[-len(windows) :], settings, masks, cutout, missing)
