"""Cut a pooling job into boxes of bounded size, from shapes alone."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.windows import Windows

Box = tuple[slice, ...]
Axes = Sequence[Windows | None]
"""An array's axes: the windows of each pooled one, None for each kept one."""

# A tile that is not one run of memory must be copied first, which pays only above this size.
_LARGEST_CONTIGUOUS = 1 << 21
_FEWEST_CHANNELS = 64
_LEFT_OVER = 0.1
_LONGEST_ROW = 1 << 17
_TILE_OVER_OVERLAP = 5
"""Neighbouring tiles both read what their windows share. A tile is this many times as long."""


def memory_order(x: Array) -> tuple[int, ...]:
    """The axes from outermost to innermost in memory."""
    if x.flags.c_contiguous:
        return tuple(range(x.ndim))
    return tuple(sorted(range(x.ndim), key=lambda a: (x.shape[a] > 1, -abs(x.strides[a]))))


def output_shape(shape: Sequence[int], axes: Axes) -> tuple[int, ...]:
    """The shape of the result of pooling an array of `shape`."""
    return tuple([w.count if w else n for n, w in zip(shape, axes, strict=True)])


def tile_shape(
    shape: Sequence[int], axes: Axes, budget: int, whole: int | None = None
) -> tuple[int, ...]:
    """Outputs per tile along each axis, so that a tile reads about `budget` elements.

    Axes are in memory order and the outer ones are cut first. The axis `whole` is never cut.
    """
    extents, counts = list(shape), list(output_shape(shape, axes))
    overlaps_much = False
    for axis, windows in enumerate(axes):
        # Windows that overlap much take many passes, which repay a copy into the cache.
        stays_contiguous = math.prod(extents[:axis]) == 1
        limit = budget if stays_contiguous or overlaps_much else max(budget, _LARGEST_CONTIGUOUS)
        if math.prod(extents) <= limit:
            break
        if axis == whole:
            continue
        room = budget * extents[axis] // math.prod(extents)
        if windows is None:
            is_channels_last = any(axes[:axis]) and not any(axes[axis:])
            least = _FEWEST_CHANNELS if is_channels_last else 1
            counts[axis] = extents[axis] = _evenly(shape[axis], max(room, least))
            continue
        width, step = windows.widest, windows.size / windows.count
        least = int(_TILE_OVER_OVERLAP * (width - step - 1))
        if least > room:
            overlaps_much, room = True, least
        most = max(1, int((room - width) / step) + 1)
        # A few windows that are left over join the other tiles, so that threads get equal work.
        tiles = max(1, math.ceil(windows.count / most - _LEFT_OVER))
        counts[axis] = math.ceil(windows.count / tiles)
        extents[axis] = min(math.ceil((counts[axis] - 1) * step) + width, shape[axis])
    return tuple(counts)


def limit_windows(counts: Sequence[int], axes: Axes, most: int) -> tuple[int, ...]:
    """Limit the windows along each axis, whose bounds take more memory than their elements.

    A tile of wide windows keeps more of them, or it would mostly read what its neighbour does.
    """
    pairs = zip(counts, axes, strict=True)
    return tuple(min(n, max(most, w.widest // 4)) if w and n > most else n for n, w in pairs)


def limit_rows(counts: Sequence[int], axes: Axes) -> tuple[int, ...]:
    """Limit the elements along each pooled axis, since a backend holds a whole row at a time."""

    def most(windows: Windows) -> int:
        elements = max(_LONGEST_ROW, _TILE_OVER_OVERLAP * windows.widest)
        return max(1, elements * windows.count // windows.size)

    pairs = zip(counts, axes, strict=True)
    return tuple(min(n, most(w)) if w and w.size > _LONGEST_ROW else n for n, w in pairs)


def _evenly(length: int, most: int) -> int:
    """The length of each part, if `length` is cut into the fewest equal parts of at most `most`."""
    return math.ceil(length / math.ceil(length / most))


def blocks_of(shape: Sequence[int], elements: int) -> list[Box]:
    """Boxes of about so many elements that fill `shape`, each one run in row-major order."""
    return boxes(shape, tile_shape(shape, [None] * len(shape), elements))


def boxes(shape: Sequence[int], counts: Sequence[int]) -> list[Box]:
    """Boxes of at most `counts` that fill `shape`, in row-major order."""
    ranges = [
        [slice(first, min(first + count, n)) for first in range(0, n, count)]
        for n, count in zip(shape, counts, strict=True)
    ]
    return list(itertools.product(*ranges))
