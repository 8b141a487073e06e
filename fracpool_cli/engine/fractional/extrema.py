"""Maxima or minima over one grid: tiles for a backend, shared among threads."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native, packed
from fracpool_cli.engine.arrays.indices import Cutout, index_dtype
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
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

_LARGEST_TILE = 1 << 22
_ONE_TILE = 1 << 16


def pool_extrema(
    x: Array,
    where: Array | None,
    axes: Axes,
    cutout: Cutout,
    rule: Rule,
    highest: bool,
    masks: bool,
) -> tuple[Array, Array | None]:
    """Pool `x` in its own memory order. The mask counts in `cutout`."""
    backend, order = backend_for(x.dtype), memory_order(x)
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    x = x.transpose(order)
    tiling = _Tiling(tuple([axes[axis] for axis in order]), order, cutout)
    values = np.empty(output_shape(x.shape, tiling.axes), native(x.dtype))
    mask = np.empty(values.shape, index_dtype(cutout.size)) if masks else None

    def pool(tile: _Tile) -> None:
        box, source, cuts, corner = tile
        block = Block(packed(x[source]), None if marks is None else packed(marks[source]))
        into = None if mask is None else mask[box]
        backend.pool_windows(block, cuts, corner, rule, highest, values[box], into)

    if x.size <= _ONE_TILE:
        pool(_only_tile(tiling, values.shape))
    else:
        # A tile's working memory follows its result, so the more it shrinks, the more it may read.
        most = min(backend.TILE_ELEMENTS * math.isqrt(x.size // values.size), _LARGEST_TILE)
        counts = tile_shape(x.shape, tiling.axes, share(x.size, most))
        tiles = boxes(
            values.shape, at_most(within_cache(counts, tiling.axes), tiling.axes, AT_ONCE)
        )
        parallel_map(lambda box: pool(tiling.tile(box)), tiles)
    back = [order.index(axis) for axis in range(x.ndim)]
    return values.transpose(back), None if mask is None else mask.transpose(back)


class _Tile(NamedTuple):
    """A backend turns the input's `source` into the result's `box`."""

    box: Box
    source: Box
    cuts: list[Cut]
    corner: int


class _Tiling(NamedTuple):
    """An input's axes in memory order, which is `order`."""

    axes: Axes
    order: tuple[int, ...]
    cutout: Cutout

    def tile(self, box: Box) -> _Tile:
        source, cuts, corner = list(box), [], 0
        in_turn = sorted(range(len(box)), key=self.order.__getitem__)
        pooled = [(axis, windows) for axis in in_turn if (windows := self.axes[axis])]
        places = zip(pooled, self.cutout.strides, self.cutout.origin, strict=True)
        for (axis, windows), stride, origin in places:
            first, starts, ends = windows.own(box[axis].start, box[axis].stop)
            source[axis] = slice(first, first + int(ends[-1]))
            cuts.append(Cut(axis, starts, ends, stride))
            corner += (origin + first) * stride
        return _Tile(box, tuple(source), cuts, corner)


@lru_cache(maxsize=16)
def _only_tile(tiling: _Tiling, pooled_shape: tuple[int, ...]) -> _Tile:
    """Small inputs come in crowds, and planning one takes longer than pooling it."""
    return tiling.tile(tuple([slice(0, n) for n in pooled_shape]))
