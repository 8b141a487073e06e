"""Pool one grid in tiles, which follow the array's own memory order and which threads share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.backends.seam import Block, Cut
from fracpool_cli.engine.fractional.regions import Region
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import AT_ONCE, Windows
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import (
    Box,
    boxes,
    limit_rows,
    limit_windows,
    memory_order,
    output_shape,
    tile_shape,
)

_ONE_TILE = 1 << 16
MOST_KEPT_WINDOWS = 1 << 13
"""A plan with more windows on an axis takes memory like the data, and is not kept."""
_MOST_KEPT_TILES = 32
_REUSED_BYTES = range(1 << 18, 1 << 25)
_ALIGNMENT = 64


class Tile(NamedTuple):
    """A part of a strip for one thread. It turns the input's `source` into the result's `box`."""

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
    """Pool tile by tile into the values, and a second result such as a mask if it has a dtype.

    `pool(block, tile, values, second)` writes one tile of both.
    """
    x, layout, cutout, (_, where) = region
    windows, elements = axes_of(grid), share(x.size, tile_elements)
    is_kept = max(grid.output_size) <= MOST_KEPT_WINDOWS  # Inputs often come alike.
    make_plan = _recent_plan if is_kept else TilePlan
    plan = make_plan(windows, layout, x.shape, memory_order(x), cutout, elements)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(plan.order)
    x = x.transpose(plan.order)
    values, second = _allocate(plan.shape, dtype, second_dtype)

    def pool_one(number: int) -> None:
        tile = plan.tile(number)
        block = Block(x[tile.source], None if marks is None else marks[tile.source])
        pool(block, tile, values[tile.box], None if second is None else second[tile.box])

    parallel_map(pool_one, range(len(plan.boxes)))
    return values.transpose(plan.back), None if second is None else second.transpose(plan.back)


def _allocate(
    shape: Sequence[int], dtype: DType, second_dtype: DType | None
) -> tuple[Array, Array | None]:
    """Make room for both results. Of middling size, they share a block that can be used again.

    glibc keeps freed memory of up to twice its largest block. So two equal ones go back to the
    system, and clearing new pages takes longer than pooling.
    """
    if second_dtype is None:
        return np.empty(shape, dtype), None
    count = math.prod(shape)
    start = -(-count * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
    size = start + count * second_dtype.itemsize
    if dtype.itemsize != second_dtype.itemsize or size not in _REUSED_BYTES:
        return np.empty(shape, dtype), np.empty(shape, second_dtype)
    block = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, block), np.ndarray(shape, second_dtype, block, start)


class TilePlan:
    """The tiles for inputs of one shape and memory order. All its axes are in that order."""

    def __init__(
        self,
        windows: tuple[Windows, ...],
        layout: str,
        shape: tuple[int, ...],
        order: tuple[int, ...],
        cutout: Cutout,
        elements: int,
    ) -> None:
        self.order = order
        self.back = [order.index(axis) for axis in range(len(order))]
        """Transposes a result into the layout's order."""
        self._pooled = {self.back[a]: w for a, w in zip(pooled_axes(layout), windows, strict=True)}
        self._cutout = cutout
        lengths = [shape[axis] for axis in order]
        axes = [self._pooled.get(axis) for axis in range(len(order))]
        self.shape = counts = output_shape(lengths, axes)
        """The result's shape."""
        if math.prod(shape) > _ONE_TILE:
            counts = limit_rows(tile_shape(lengths, axes, elements), axes)
            counts = limit_windows(counts, axes, AT_ONCE)
        self.boxes = boxes(self.shape, counts)
        self._kept: dict[int, Tile] = {}
        self._keeps_tiles = max(axis.count for axis in windows) <= MOST_KEPT_WINDOWS

    def tile(self, number: int) -> Tile:
        """The tile that gives box `number` of the result."""
        if number in self._kept:
            return self._kept[number]
        box, cutout = self.boxes[number], self._cutout
        source, cuts, corner = list(box), [], 0
        places = zip(self._pooled.items(), cutout.strides, cutout.origin, strict=True)
        for (axis, windows), stride, origin in places:
            first, last = box[axis].start, box[axis].stop
            start, starts, ends = windows.own(first, last)
            source[axis] = slice(start, start + int(ends[-1]))
            cuts.append(Cut(axis, starts, ends, stride, windows.weights(first, last)))
            corner += (origin + start) * stride
        tile = Tile(box, tuple(source), cuts, corner)
        if self._keeps_tiles and number < _MOST_KEPT_TILES:
            self._kept[number] = tile
        return tile


_recent_plan = lru_cache(maxsize=16)(TilePlan)
