"""Pool one grid in tiles, which follow the array's own memory order and which threads share."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.backends.seam import Block, Cut
from fracpool_cli.engine.fractional.regions import Region, by_axis
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.windows import AT_ONCE
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import (
    Axes,
    Box,
    at_most,
    boxes,
    memory_order,
    output_shape,
    tile_shape,
    within_cache,
)

_ONE_TILE = 1 << 16


class Tile(NamedTuple):
    """A backend turns the input's `source` into the result's `box`."""

    box: Box
    source: Box
    cuts: list[Cut]
    corner: int
    """The index of the source's first element in a mask."""


def pool_tiles(
    region: Region,
    grid: Grid,
    pool: Callable[[Block, Tile, Array, Array | None], None],
    tile_elements: int,
    dtype: DType,
    second_dtype: DType | None,
) -> tuple[Array, Array | None]:
    """The values, and a second result such as a mask if it has a dtype, in the input's order.

    `pool(block, tile, values, second)` writes one tile of both.
    """
    x, layout, cutout, (_, where) = region
    order, axes = memory_order(x), by_axis(grid, layout)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    x = x.transpose(order)
    tiling = _Tiling(tuple([axes[axis] for axis in order]), order, cutout)
    values = np.empty(output_shape(x.shape, tiling.axes), dtype)
    second = None if second_dtype is None else np.empty(values.shape, second_dtype)

    def pool_one(tile: Tile) -> None:
        block = Block(x[tile.source], None if marks is None else marks[tile.source])
        pool(block, tile, values[tile.box], None if second is None else second[tile.box])

    if x.size <= _ONE_TILE:
        pool_one(_only_tile(tiling, values.shape))
    else:
        counts = tile_shape(x.shape, tiling.axes, share(x.size, tile_elements))
        counts = at_most(within_cache(counts, tiling.axes), tiling.axes, AT_ONCE)
        parallel_map(lambda box: pool_one(tiling.tile(box)), boxes(values.shape, counts))
    back = [order.index(axis) for axis in range(x.ndim)]
    return values.transpose(back), None if second is None else second.transpose(back)


class _Tiling(NamedTuple):
    """An input's axes in memory order, which is `order`."""

    axes: Axes
    order: tuple[int, ...]
    cutout: Cutout

    def tile(self, box: Box) -> Tile:
        source, cuts, corner = list(box), [], 0
        in_layout_order = sorted(range(len(box)), key=self.order.__getitem__)
        pooled = [(axis, windows) for axis in in_layout_order if (windows := self.axes[axis])]
        places = zip(pooled, self.cutout.strides, self.cutout.origin, strict=True)
        for (axis, windows), stride, origin in places:
            first, last = box[axis].start, box[axis].stop
            start, starts, ends = windows.own(first, last)
            source[axis] = slice(start, start + int(ends[-1]))
            cuts.append(Cut(axis, starts, ends, stride, windows.weights(first, last)))
            corner += (origin + start) * stride
        return Tile(box, tuple(source), cuts, corner)


@lru_cache(maxsize=16)
def _only_tile(tiling: _Tiling, pooled_shape: tuple[int, ...]) -> Tile:
    """Cached, since planning for a small input takes longer than pooling it."""
    return tiling.tile(tuple([slice(0, n) for n in pooled_shape]))
