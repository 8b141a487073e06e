"""Maxima or minima over one grid: tiles for a backend, shared among threads."""

from __future__ import annotations

import math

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
)

_LARGEST_TILE = 1 << 22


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
    pooled = [(order.index(axis), windows) for axis, windows in enumerate(axes) if windows]
    marks = None if where is None else np.broadcast_to(where, x.shape).transpose(order)
    x, axes = x.transpose(order), [axes[axis] for axis in order]
    values = np.empty(output_shape(x.shape, axes), native(x.dtype))
    mask = np.empty(values.shape, index_dtype(cutout.size)) if masks else None

    def work(box: Box) -> None:
        source, cuts, corner = list(box), [], 0
        for (axis, windows), stride, origin in zip(
            pooled, cutout.strides, cutout.origin, strict=True
        ):
            starts, ends = windows.between(box[axis].start, box[axis].stop)
            first = int(starts[0])
            source[axis] = slice(first, int(ends[-1]))
            if first:
                starts, ends = starts - first, ends - first
            cuts.append(Cut(axis, starts, ends, stride))
            corner += (origin + first) * stride
        block = Block(packed(x[*source]), None if marks is None else packed(marks[*source]))
        into = None if mask is None else mask[box]
        backend.pool_windows(block, cuts, corner, rule, highest, values[box], into)

    # A tile's working memory follows its result, so the more it shrinks, the more it may read.
    most = min(backend.TILE_ELEMENTS * math.isqrt(x.size // values.size), _LARGEST_TILE)
    counts = at_most(tile_shape(x.shape, axes, share(x.size, most)), axes, AT_ONCE)
    parallel_map(work, boxes(values.shape, counts))
    back = [order.index(axis) for axis in range(x.ndim)]
    return values.transpose(back), None if mask is None else mask.transpose(back)
