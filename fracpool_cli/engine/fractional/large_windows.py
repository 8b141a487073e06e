"""Keep the cost of max and min from growing with the kernel.

Large windows are pooled in stages. Some are so long and so many that a tile of them is as large as
the input. These overlap almost entirely, so neighbours are taken in groups, and the middle that all
of a group cover is replaced by its one winner. What is left of each window is short.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_axes, resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import AT_ONCE, Windows
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box

_LARGEST_WINDOW = 1 << 18
_MOST_OVERLAP = 16
_SPARSE = 16  # With windows closer than this, pieces would be hardly fewer than elements.
_SMALLEST_GROUP = 1024


def in_stages(grid: Grid) -> list[Grid]:
    """Grids that together have the winners of `grid`. Each has small windows, or pools one axis.

    The first pooled axis is cut into pieces, which are pooled with the later axes and then joined.
    Any other axis would not keep ties in row-major order.
    """
    axes = axes_of(grid)
    widths = [windows.widest for windows in axes]
    if math.prod(widths) <= _MOST_OVERLAP:
        return [grid]
    active = [axis for axis, windows in enumerate(axes) if not windows.copies]
    overlap = math.prod(max(1, w.count * w.widest / w.size) for w in axes)
    if math.prod(widths) <= _LARGEST_WINDOW and (len(active) < 2 or overlap <= _MOST_OVERLAP):
        return [grid]
    axis, windows = active[0], axes[active[0]]
    pieces, joined = Windows.identity(windows.size), windows
    if windows.size > _SPARSE * windows.count:
        longest = max(1, _LARGEST_WINDOW // math.prod(widths[axis + 1 :]))
        shorter, over_shorter = _pieces(windows, longest)
        if shorter.widest < widths[axis]:
            pieces, joined = shorter, over_shorter
    if len(active) == 1 and joined is windows:
        return [grid]
    first = _with_axis(grid, axis, pieces)
    second = Grid(joined if at == axis else Windows.identity(w.count) for at, w in enumerate(axes))
    return [*in_stages(first), second]


def _pieces(windows: Windows, longest: int) -> tuple[Windows, Windows]:
    """The axis cut at every window's start and end, and the same windows counted in such pieces."""
    starts, ends = windows.whole
    cuts = np.unique(np.concatenate([starts, ends, np.arange(starts[0], ends[-1], longest)]))
    pieces = Windows.listed(windows.size, cuts[:-1], cuts[1:])
    return pieces, Windows.listed(pieces.count, cuts.searchsorted(starts), cuts.searchsorted(ends))


def _with_axis(grid: Grid, axis: int, windows: Windows) -> Grid:
    """The grid with other windows on one axis."""
    return Grid(windows if at == axis else own for at, own in enumerate(axes_of(grid)))


class Groups(NamedTuple):
    """The windows of one pooled axis, `length` at a time."""

    axis: int
    length: int
    middles: Windows
    """For each group, the span that all its windows cover."""


def in_groups(grid: Grid) -> Groups | None:
    """How to group the first axis whose windows need it, or None if none does."""
    for axis, windows in enumerate(axes_of(grid)):
        if windows.count <= AT_ONCE or windows.widest <= _LARGEST_WINDOW:
            continue
        overlapping = windows.widest * windows.count // windows.size
        length = min(AT_ONCE, max(overlapping // 2, _SMALLEST_GROUP))
        firsts = range(0, windows.count, length)
        lasts = (min(first + length, windows.count) - 1 for first in firsts)
        starts = np.array([windows.span(last, last + 1).start for last in lasts])
        ends = np.array([windows.span(first, first + 1).stop for first in firsts])
        if (starts >= ends).any():
            return None
        return Groups(axis, length, Windows.listed(windows.size, starts, ends))
    return None


def pool_groups(
    region: Region, grid: Grid, groups: Groups, pool: Callable[[Region, Grid], Pooled]
) -> tuple[Array, Array | None]:
    """The values and mask of `pool(region, grid)`, worked out group by group."""
    x, layout, cutout, (nodata, where) = region
    windows, axis = axes_of(grid)[groups.axis], pooled_axes(layout)[groups.axis]
    middles = pool(region, _with_axis(grid, groups.axis, groups.middles))
    values = np.empty_like(
        x, middles.values.dtype, shape=resized(x.shape, layout, grid.output_size)
    )
    mask = None if middles.mask is None else np.empty_like(values, middles.mask.dtype)

    def span(first: int, last: int) -> Box:
        return *[slice(None)] * axis, slice(first, last)

    def pool_group(number: int) -> None:
        first, last = number * groups.length, min((number + 1) * groups.length, windows.count)
        start, starts, ends = windows.own(first, last)
        end, middle = start + int(ends[-1]), groups.middles.span(number, number + 1)
        dropped, own = middle.stop - middle.start - 1, span(number, number + 1)

        def shortened(whole: Array, winners: Array) -> Array:
            parts = whole[span(start, middle.start)], winners[own], whole[span(middle.stop, end)]
            return np.concatenate(parts, axis, dtype=winners.dtype)

        marks = None
        if where is not None and middles.empty is not None:
            marks = shortened(np.broadcast_to(where, x.shape), middles.empty)
        origin = list(cutout.origin)
        origin[groups.axis] += start
        place = Cutout(cutout.size, tuple(origin))
        part = Region(shortened(x, middles.values), layout, place, Missing(nodata, marks))
        short = Windows.listed(end - start - dropped, starts, ends - dropped)
        values[span(first, last)], found, _ = pool(part, _with_axis(grid, groups.axis, short))
        if mask is not None and found is not None and middles.mask is not None:
            # A winner lies before the middle, or is the middle's, or lies after what was dropped.
            stride = cutout.strides[groups.axis]
            at = found // stride % cutout.size[groups.axis] - cutout.origin[groups.axis]
            moved = np.where(at == middle.start, middles.mask[own], found + dropped * stride)
            mask[span(first, last)] = np.where((found < 0) | (at < middle.start), found, moved)

    parallel_map(pool_group, range(groups.middles.count))
    return values, mask
