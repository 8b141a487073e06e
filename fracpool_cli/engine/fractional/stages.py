"""Split a grid with large windows into stages, so that the cost does not grow with the kernel."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows

LARGEST_WINDOW = 1 << 18
_MOST_OVERLAP = 16
_SPARSE = 16  # With windows closer than this, pieces would be hardly fewer than elements.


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
    if math.prod(widths) <= LARGEST_WINDOW and (len(active) < 2 or overlap <= _MOST_OVERLAP):
        return [grid]
    axis, windows = active[0], axes[active[0]]
    pieces, joined = Windows.identity(windows.size), windows
    if windows.size > _SPARSE * windows.count:
        longest = max(1, LARGEST_WINDOW // math.prod(widths[axis + 1 :]))
        shorter, over_shorter = _pieces(windows, longest)
        if shorter.widest < widths[axis]:
            pieces, joined = shorter, over_shorter
    if len(active) == 1 and joined is windows:
        return [grid]
    first = with_axis(grid, axis, pieces)
    second = Grid(joined if at == axis else Windows.identity(w.count) for at, w in enumerate(axes))
    return [*in_stages(first), second]


def _pieces(windows: Windows, longest: int) -> tuple[Windows, Windows]:
    """The axis cut at every window's start and end, and the same windows counted in such pieces."""
    starts, ends = windows.whole
    cuts = np.unique(np.concatenate([starts, ends, np.arange(starts[0], ends[-1], longest)]))
    pieces = Windows.listed(windows.size, cuts[:-1], cuts[1:])
    return pieces, Windows.listed(pieces.count, cuts.searchsorted(starts), cuts.searchsorted(ends))


def with_axis(grid: Grid, axis: int, windows: Windows) -> Grid:
    return Grid(windows if at == axis else own for at, own in enumerate(axes_of(grid)))
