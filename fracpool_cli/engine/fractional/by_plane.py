"""Pooling with a grid for each plane, as PyTorch draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout, index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size, resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.reductions import reduce_region
from fracpool_cli.engine.reductions.results import result_dtype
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
    """For each pooled axis, `starts` and `ends` are `[*kept axes, m]`, with N before C.

    The input has passed `Pooler.check`.
    """
    value, where = missing or Missing()
    size = pooled_size(x.shape, layout)
    cutout = cutout or Cutout.around(size)
    kept = [axis for letter in "NC" for axis, each in enumerate(layout) if each == letter]
    order = [*kept, *pooled_axes(layout)]
    planes = x.transpose(order)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    counts = planes.shape[: len(kept)]
    bounds = [_bounds(*axis, counts) for axis in zip(starts, ends, size, strict=True)]
    pooled = [first.shape[-1] for first, _ in bounds]
    shape = resized(x.shape, layout, pooled)
    result = Pooled(
        np.empty(shape, result_dtype(settings.reduction, x.dtype, weighted=False)),
        np.empty(shape, index_dtype(cutout.size)) if masks else None,
        None if where is None else np.empty(shape, bool),
    )
    # Small planes go to a backend many at a time. The others are worth a plan each.
    together = settings.reduction.compares_values and math.prod(size) <= _LARGEST_PLANE
    pool = _pool_together if together else _pool_alone
    at_once = backend_for(x.dtype).TILE_ELEMENTS // math.prod(size) if together else 1

    def work(box: Box) -> None:
        part = Missing(value, None if marks is None else marks[box].reshape(-1, *size))
        windows = [(_rows(a[box]), _rows(b[box])) for a, b in bounds]
        wholes = [None if each is None else each.transpose(order)[box] for each in result]
        # Views of the result, unless its planes are interleaved.
        into = [None if each is None else each.reshape(-1, *pooled) for each in wholes]
        pool(planes[box].reshape(-1, *size), windows, settings, cutout, part, into)
        for whole, piece in zip(wholes, into, strict=True):
            if whole is not None and piece is not None and not np.may_share_memory(whole, piece):
                whole[...] = piece.reshape(whole.shape)

    parallel_map(work, boxes(counts, _runs(counts, max(1, at_once))))
    return result


def _rows(bounds: Array) -> Array:
    return np.ascontiguousarray(bounds, np.int64).reshape(-1, bounds.shape[-1])


def _runs(counts: Sequence[int], most: int) -> list[int]:
    """The extents of a box of at most so many planes that follow one another."""
    return [max(1, min(n, most // math.prod(counts[axis + 1 :]))) for axis, n in enumerate(counts)]


def _bounds(starts: Array, ends: Array, size: int, counts: tuple[int, ...]) -> tuple[Array, Array]:
    starts, ends = (np.broadcast_to(each, (*counts, each.shape[-1])) for each in (starts, ends))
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
    cutout: Cutout,
    missing: Missing,
    into: Sequence[Array | None],
) -> None:
    """Pool `[planes, *size]`, whose windows are `[planes, m]`, into the parts of a `Pooled`."""
    (value, where), (values, mask, empty) = missing, into
    assert values is not None
    cuts = [Cut(i + 1, *windows[i], stride) for i, stride in enumerate(cutout.strides)]
    corner = sum(at * stride for at, stride in zip(cutout.origin, cutout.strides, strict=True))
    if mask is None and empty is not None:
        mask = np.empty(values.shape, index_dtype(cutout.size))
    block = Block(x, where)
    rule, highest = Rule.of(x.dtype, settings.nan_policy, value), settings.reduction.keeps_highest
    backend_for(x.dtype).pool_windows(block, cuts, corner, rule, highest, values, mask)
    if mask is not None and empty is not None:
        np.less(mask, 0, out=empty)


def _pool_alone(
    x: Array,
    windows: Sequence[tuple[Array, Array]],
    settings: PoolSettings,
    cutout: Cutout,
    missing: Missing,
    into: Sequence[Array | None],
) -> None:
    """Pool `[1, *size]`."""
    grid = Grid(
        Windows.listed(n, a[0], b[0]) for n, (a, b) in zip(x.shape[1:], windows, strict=True)
    )
    layout, masks = "N" + "LDHW"[-len(windows) :], into[1] is not None
    found = reduce_region(Region(x, layout, cutout, missing), grid, settings, masks)
    for whole, piece in zip(into, found, strict=True):
        if whole is not None and piece is not None:
            whole[...] = piece
