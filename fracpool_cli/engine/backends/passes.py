"""Three ways to pool the middle axis of `[outer, n, inner]`, and which of them is cheapest."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends.contest import Best, Contest
from fracpool_cli.engine.grids.windows import Windows

Pass = Callable[[Contest, Best, Best], None]
"""Pools the first `Best` into the second."""
Method = Callable[[Array, Array, tuple[int, int], int], Pass]
"""Plans a pass from starts, ends, the narrowest and widest width, and the axis's flat stride."""

# Rough costs in nanoseconds. Only their proportions matter.
_CALL, _LOOP, _GATHER, _PER_BYTE = 2500, 40, 0.7, 0.04


def cheapest_method(
    windows: Windows, tile: tuple[int, int, int], itemsize: int, masks: bool
) -> Method:
    """`tile` is `[outer, outputs, inner]`."""
    outer, m, inner = tile
    low, high = windows.widths
    n = (m - 1) * windows.size / windows.count + high
    row = inner * itemsize * _PER_BYTE
    work = 4 if masks else 1
    gather = _GATHER + row * 0.8 + (_take_spread(inner, itemsize) - 1) * _GATHER
    merges = (low - 1).bit_length() + high - low + 0.4 * (high > low)
    costs: dict[Method, float] = {
        _by_offsets: high * (_CALL + outer * m * gather)
        + (high - 1) * work * (_CALL + outer * m * row),
        _by_tables: 2 * _CALL + outer * m * gather + merges * work * (_CALL + outer * n * row),
        _by_windows: m
        * work
        * (2 * _CALL + outer * (high * row + _LOOP * (high if inner > 1 else 2))),
    }
    return min(costs, key=costs.__getitem__)


def _by_offsets(starts: Array, ends: Array, widths: tuple[int, int], stride: int) -> Pass:
    """Gather every window's first element, then every second, and so on. For narrow windows.

    A window that has run out repeats its last element, which cannot beat itself.
    """
    later = np.minimum(starts + np.arange(1, widths[1])[:, None], ends - 1)

    def run(contest: Contest, source: Best, out: Best) -> None:
        shape = out.values.shape
        best = contest.take(source, starts, contest.buffers("a", *shape))
        for offset, index in enumerate(later, 1):
            rival = contest.take(source, index, contest.buffers("rival", *shape))
            into = out if offset == len(later) else contest.buffers("ab"[offset % 2], *shape)
            best = contest.merge(best, rival, offset * stride, into)
        if best is not out:
            contest.store(best, out)

    return run


def _by_tables(starts: Array, ends: Array, widths: tuple[int, int], stride: int) -> Pass:
    """Make a table of running winners for each width that occurs, then gather once.

    The tables come from shifting the whole tile as one flat run, which is NumPy's fastest loop,
    and their reach doubles at each step. What runs over the end of a row is never gathered.
    """
    low, high = widths

    @lru_cache(maxsize=4)
    def index(outer: int, n: int, spread: int) -> Array:
        """For one table, into each of its `outer` parts. For several, into all of them at once."""
        if low == high:
            return _spread_rows(starts, spread)
        one = _spread_rows(starts + (ends - starts - low) * (outer * n), spread)
        return np.add.outer(np.arange(0, outer * n * spread, n * spread), one).reshape(-1)

    def run(contest: Contest, source: Best, out: Best) -> None:
        outer, n, inner = source.values.shape
        size = source.values.size
        # The table for width 1 is the source, which mostly lies in place already.
        slot = contest.source_slot if low == 1 else "tables"
        tables = contest.buffers(slot, size * (high - low + 1))
        best, reach, turn = source.reshape(size), 1, 0
        if low == 1:
            contest.store(best, tables.part(slice(size)))
        while reach < high:
            step = min(reach, low - reach) if reach < low else 1
            reach, turn = reach + step, 1 - turn
            length = size - (reach - 1) * inner
            if length <= 0:
                break
            at = (reach - low) * size
            into = (
                tables.part(slice(at, at + length))
                if at >= 0
                else contest.buffers("ab"[turn], length)
            )
            first, second = best.part(slice(length)), best.part(slice(step * inner, None))
            best = contest.merge(first, second, step * stride, into)
        spread = _take_spread(inner, contest.dtype.itemsize)
        shape = (outer if low == high else 1, -1, inner // spread)
        contest.take(tables.reshape(*shape), index(outer, n, spread), out.reshape(*shape))

    return run


def _by_windows(starts: Array, ends: Array, widths: tuple[int, int], stride: int) -> Pass:
    """Reduce each window where it lies, without copying. For few, large windows."""
    spans = list(map(slice, starts.tolist(), ends.tolist()))

    def run(contest: Contest, source: Best, out: Best) -> None:
        for i, span in enumerate(spans):
            into = out.part((slice(None), slice(i, i + 1)))
            contest.reduce(source.part((slice(None), span)), stride, into)

    return run


def _take_spread(inner: int, itemsize: int) -> int:
    """How many indices to spend on a row of `inner` elements: one, or one for each.

    `take` calls memmove for rows of most sizes, which loses to taking a few single elements.
    """
    return 1 if inner > 6 or inner * itemsize in (2, 4, 8, 16, 32) else inner


def _spread_rows(rows: Array, spread: int) -> Array:
    """Indices of rows to indices of their `spread` parts."""
    if spread == 1:
        return rows
    parts = np.empty((len(rows), spread), np.intp)
    first = rows * spread
    for part in range(spread):
        np.add(first, part, out=parts[:, part])
    return parts.reshape(-1)
