"""Split a grid with large windows into stages, so that the cost does not grow with the kernel."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows

_LARGEST_WINDOW = 1 << 18
_MOST_OVERLAP = 4


def in_stages(grid: Grid) -> list[Grid]:
    """Grids that together have the winners of `grid`. Each has small windows, or pools one axis.

    The first wide axis is cut into pieces, which are pooled with the later axes and then joined.
    Any other axis would not keep ties in row-major order.
    """
    axes = axes_of(grid)
    widths = [windows.widths[1] for windows in axes]
    wide = [axis for axis, width in enumerate(widths) if width > 1]
    overlap = math.prod(max(1, w.count * w.widths[1] / w.size) for w in axes[:-1])
    if math.prod(widths) <= _LARGEST_WINDOW and (len(wide) < 2 or overlap <= _MOST_OVERLAP):
        return [grid]
    axis, windows = wide[0], axes[wide[0]]
    if len(wide) == 1 and windows.size <= 16 * windows.count:
        return [grid]  # Pieces would be hardly fewer than elements.
    pieces, joined = _pieces(windows, max(1, _LARGEST_WINDOW // math.prod(widths[axis + 1 :])))
    if pieces.widths[1] == widths[axis]:
        pieces, joined = Windows.identity(windows.size), windows
    first = Grid(pieces if at == axis else w for at, w in enumerate(axes))
    second = Grid(joined if at == axis else Windows.identity(w.count) for at, w in enumerate(axes))
    return [*in_stages(first), second]


def _pieces(windows: Windows, longest: int) -> tuple[Windows, Windows]:
    """Disjoint windows that no window cuts through, and the windows over those."""
    starts, ends = windows.whole
    cuts = np.unique(np.concatenate([starts, ends, np.arange(starts[0], ends[-1], longest)]))
    pieces = Windows.listed(windows.size, cuts[:-1], cuts[1:])
    return pieces, Windows.listed(pieces.count, cuts.searchsorted(starts), cuts.searchsorted(ends))
