"""The highest or lowest element of each window, through grids and their stages."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.indices import Cutout, follow, index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_axes, resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.stages import Runs, in_runs, in_stages, with_axis
from fracpool_cli.engine.fractional.tiling import Tile, pool_tiles
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box

_LARGEST_TILE = 1 << 22


class Winners(NamedTuple):
    layout: str
    rule: Rule
    highest: bool
    masks: bool

    def through(
        self, x: Array, where: Array | None, layers: Sequence[Grid], cutout: Cutout
    ) -> Pooled:
        """`where` marks what is missing in `x`. Masks count in `cutout`."""
        traced = None
        for grid in itertools.chain.from_iterable(map(in_stages, layers)):
            indexed = self.masks or where is not None
            if runs := in_runs(grid):
                x, mask = self._replace(masks=indexed)._by_runs(x, where, grid, runs, cutout)
            else:
                x, mask = self._replace(masks=indexed)._by_tiles(x, where, grid, cutout)
            if mask is not None and where is not None:
                where = mask < 0
            if mask is not None and self.masks:
                traced = mask if traced is None else follow(traced, mask, self.layout)
            cutout = Cutout.around(grid.output_size)
        return Pooled(x, traced, where)

    def _by_tiles(
        self, x: Array, where: Array | None, grid: Grid, cutout: Cutout
    ) -> tuple[Array, Array | None]:
        backend, rule, highest = backend_for(x.dtype), self.rule, self.highest

        def pool(block: Block, tile: Tile, values: Array, mask: Array | None) -> None:
            backend.pool_windows(block, tile.cuts, tile.corner, rule, highest, values, mask)

        # A tile's working memory follows its result, so the more it shrinks, the more it may read.
        shrinks = math.prod(grid.input_size) // math.prod(grid.output_size)
        most = min(backend.TILE_ELEMENTS * math.isqrt(shrinks), _LARGEST_TILE)
        region = Region(x, self.layout, cutout, Missing(where=where))
        mask_dtype = index_dtype(cutout.size) if self.masks else None
        return pool_tiles(region, grid, pool, most, native(x.dtype), mask_dtype)

    def _by_runs(
        self, x: Array, where: Array | None, grid: Grid, runs: Runs, cutout: Cutout
    ) -> tuple[Array, Array | None]:
        """For each run of windows, the span that they all have shrinks to its one winner."""
        windows, axis = axes_of(grid)[runs.axis], pooled_axes(self.layout)[runs.axis]
        marks = None if where is None else np.broadcast_to(where, x.shape)
        common = with_axis(grid, runs.axis, Windows.listed(windows.size, runs.starts, runs.ends))
        middles = self.through(x, marks, [common], cutout)
        shape = resized(x.shape, self.layout, grid.output_size)
        values = np.empty_like(x, native(x.dtype), shape=shape)
        mask = np.empty_like(values, index_dtype(cutout.size)) if self.masks else None

        def span(first: int, last: int) -> Box:
            return *[slice(None)] * axis, slice(first, last)

        def pool_run(number: int) -> None:
            first, last = number * runs.length, min((number + 1) * runs.length, windows.count)
            start, starts, ends = windows.own(first, last)
            head, tail, end = (
                int(runs.starts[number]),
                int(runs.ends[number]),
                start + int(ends[-1]),
            )
            middle, dropped = span(number, number + 1), tail - head - 1

            def shrunk(whole: Array, winners: Array) -> Array:
                parts = whole[span(start, head)], winners[middle], whole[span(tail, end)]
                return np.concatenate(parts, axis, dtype=winners.dtype)

            own = Windows.listed(end - start - dropped, starts, ends - dropped)
            origin = [at + start * (a == runs.axis) for a, at in enumerate(cutout.origin)]
            values[span(first, last)], found, _ = self.through(
                shrunk(x, middles.values),
                None if marks is None or middles.empty is None else shrunk(marks, middles.empty),
                [with_axis(grid, runs.axis, own)],
                Cutout(cutout.size, tuple(origin)),
            )
            if mask is not None and found is not None and middles.mask is not None:
                stride = cutout.strides[runs.axis]
                place = found // stride % cutout.size[runs.axis] - cutout.origin[runs.axis]
                moved = np.where(place == head, middles.mask[middle], found + dropped * stride)
                mask[span(first, last)] = np.where((found < 0) | (place < head), found, moved)

        parallel_map(pool_run, range(len(runs.starts)))
        return values, mask
