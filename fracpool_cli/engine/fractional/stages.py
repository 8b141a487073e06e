"""Split a grid with large windows into stages, so that the cost does not grow with the kernel."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import AT_ONCE, Windows

_LARGEST_WINDOW = 1 << 18
_MOST_OVERLAP = 16
_SPARSE = 16  # With windows closer than this, pieces would be hardly fewer than elements.


def in_stages(grid: Grid) -> list[Grid]:
    """Grids that together have the winners of `grid`. Each has small windows, or pools one axis.

    The first pooled axis is cut into pieces, which are pooled with the later axes and then joined.
    Any other axis would not keep ties in row-major order.
    """
    axes = axes_of(grid)
    if math.prod([windows.widest for windows in axes]) <= _MOST_OVERLAP:
        return [grid]
    widths = [windows.widest for windows in axes]
    active = [axis for axis, windows in enumerate(axes) if not windows.copies]
    overlap = math.prod(max(1, w.count * w.widest / w.size) for w in axes)
    if math.prod(widths) <= _LARGEST_WINDOW and (len(active) < 2 or overlap <= _MOST_OVERLAP):
        return [grid]
    axis, windows = active[0], axes[active[0]]
    pieces, joined = Windows.identity(windows.size), windows
    if windows.size > _SPARSE * windows.count:
        longest = max(1, _LARGEST_WINDOW // math.prod(widths[axis + 1 :]))
        if (cut := _pieces(windows, longest))[0].widest < widths[axis]:
            pieces, joined = cut
    if len(active) == 1 and joined is windows:
        return [grid]
    first = with_axis(grid, axis, pieces)
    second = Grid(joined if at == axis else Windows.identity(w.count) for at, w in enumerate(axes))
    return [*in_stages(first), second]


def _pieces(windows: Windows, longest: int) -> tuple[Windows, Windows]:
    """Disjoint windows that no window cuts through, and the windows over those."""
    starts, ends = windows.whole
    cuts = np.unique(np.concatenate([starts, ends, np.arange(starts[0], ends[-1], longest)]))
    pieces = Windows.listed(windows.size, cuts[:-1], cuts[1:])
    return pieces, Windows.listed(pieces.count, cuts.searchsorted(starts), cuts.searchsorted(ends))


def with_axis(grid: Grid, axis: int, windows: Windows) -> Grid:
    return Grid(windows if at == axis else own for at, own in enumerate(axes_of(grid)))


class Runs(NamedTuple):
    """An axis's windows, `length` at a time, and the span that all of each run have in common."""

    axis: int
    length: int
    starts: Array
    ends: Array


def in_runs(stage: Grid) -> Runs | None:
    """For windows so long and so many that a tile of them would take memory like the input."""
    for axis, windows in enumerate(axes_of(stage)):
        if windows.count > AT_ONCE and windows.widest > _LARGEST_WINDOW:
            length = min(AT_ONCE, max(windows.widest * windows.count // windows.size // 2, 1024))
            firsts = range(0, windows.count, length)
            lasts = (min(first + length, windows.count) - 1 for first in firsts)
            starts = np.array([windows.span(last, last + 1).start for last in lasts])
            ends = np.array([windows.span(first, first + 1).stop for first in firsts])
            return Runs(axis, length, starts, ends) if (starts < ends).all() else None
    return None
