"""Pooling with a grid for each plane, as PyTorch draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import plane_layout, pooled_axes, pooled_size, resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.fractional.reductions import reduce_region, result_dtype
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid, PlaneGrids
from fracpool_cli.engine.grids.planes import kept_axes, kept_shape
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box, blocks_of
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings

_LARGEST_PLANE = 1 << 18


def pool_planes(region: Region, grids: PlaneGrids, settings: PoolSettings, masks: bool) -> Pooled:
    """`reduce_region` where each plane has its own windows."""
    x, layout, cutout, (nodata, where) = region
    size, counts = pooled_size(x.shape, layout), kept_shape(x.shape, layout)
    order = [*kept_axes(layout), *pooled_axes(layout)]
    planes = x.transpose(order)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    bounds = [_checked(*axis, counts) for axis in zip(grids.starts, grids.ends, size, strict=True)]
    shape = resized(x.shape, layout, grids.output_size)
    result = Pooled(
        np.empty(shape, result_dtype(settings.reduction, x.dtype, weighted=False)),
        np.empty(shape, index_dtype(cutout.size)) if masks else None,
        None if where is None else np.empty(shape, bool),
    )
    # Small planes go to a backend many at a time. The others are worth a plan each.
    if settings.reduction.compares_values and math.prod(size) <= _LARGEST_PLANE:
        pool, at_once = _pool_together, backend_for(x.dtype).TILE_ELEMENTS // math.prod(size)
    else:
        pool, at_once = _pool_alone, 1

    def pool_box(box: Box) -> None:
        missing = Missing(nodata, None if marks is None else marks[box].reshape(-1, *size))
        part = Region(
            planes[box].reshape(-1, *size), "N" + plane_layout(len(size)), cutout, missing
        )
        windows = [(_as_rows(starts[box]), _as_rows(ends[box])) for starts, ends in bounds]
        targets = [None if each is None else each.transpose(order)[box] for each in result]
        # Views of the result, unless its planes are interleaved.
        into = [None if each is None else each.reshape(-1, *grids.output_size) for each in targets]
        pool(part, windows, settings, into)
        for target, piece in zip(targets, into, strict=True):
            if target is not None and piece is not None and not np.may_share_memory(target, piece):
                target[...] = piece.reshape(target.shape)

    parallel_map(pool_box, blocks_of(counts, at_once))
    return result


def _as_rows(bounds: Array) -> Array:
    """Starts or ends as the `[planes, m]` that a backend takes."""
    return np.ascontiguousarray(bounds, np.int64).reshape(-1, bounds.shape[-1])


def _checked(starts: Array, ends: Array, size: int, counts: tuple[int, ...]) -> tuple[Array, Array]:
    """One axis's starts and ends, broadcast to all planes. Raises unless they are sound."""
    starts, ends = (np.broadcast_to(each, (*counts, each.shape[-1])) for each in (starts, ends))
    in_order = all((each[..., 1:] >= each[..., :-1]).all() for each in (starts, ends))
    in_range = starts[..., 0].min() >= 0 and ends[..., -1].max() <= size
    if not (in_order and in_range and (starts < ends).all()):
        raise FracpoolError(f"windows must be non-empty, in order and within 0 to {size}")
    return starts, ends


def _pool_together(
    region: Region,
    windows: Sequence[tuple[Array, Array]],
    settings: PoolSettings,
    into: Sequence[Array | None],
) -> None:
    """Pool `[planes, *size]`, whose windows are `[planes, m]`, into the parts of a `Pooled`."""
    (x, _, cutout, missing), (values, mask, empty) = region, into
    assert values is not None
    cuts = [Cut(axis + 1, *windows[axis], stride) for axis, stride in enumerate(cutout.strides)]
    corner = sum(at * stride for at, stride in zip(cutout.origin, cutout.strides, strict=True))
    if mask is None and empty is not None:  # The mask is what tells a missing result.
        mask = np.empty(values.shape, index_dtype(cutout.size))
    rule = Rule.of(x.dtype, settings.nan_policy, missing.value)
    block, highest = Block(x, missing.where), settings.reduction.keeps_highest
    backend_for(x.dtype).pool_windows(block, cuts, corner, rule, highest, values, mask)
    if mask is not None and empty is not None:
        np.less(mask, 0, out=empty)


def _pool_alone(
    region: Region,
    windows: Sequence[tuple[Array, Array]],
    settings: PoolSettings,
    into: Sequence[Array | None],
) -> None:
    """As `_pool_together`, for one plane and any reduction."""
    axes = zip(region.values.shape[1:], windows, strict=True)
    grid = Grid(Windows.listed(size, starts[0], ends[0]) for size, (starts, ends) in axes)
    found = reduce_region(region, grid, settings, masks=into[1] is not None)
    for target, piece in zip(into, found, strict=True):
        if target is not None and piece is not None:
            target[...] = piece
