"""The commonest value of each window. Ties go to the one that is met first."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.backends.vectorized.keys import absent_in
from fracpool_cli.engine.backends.vectorized.windows import pool_windows

_ELEMENTS_AT_ONCE = 1 << 19
_MOST_COMPARED = 36
"""Larger windows are tallied, or else sorted. No way takes memory for each class."""
_MOST_TALLIED = 4


def mode_windows(
    block: Block, cuts: Sequence[Cut], corner: int, rule: Rule, values: Array, mask: Array | None
) -> None:
    """Votes are counted only where max and min differ, which in labels is along their borders."""
    block, lowest = block.packed(), np.empty_like(values)
    pool_windows(block, cuts, corner, rule, True, values, mask)
    pool_windows(block, cuts, corner, rule, False, lowest, None)
    mixed = np.flatnonzero(as_numbers(values) > as_numbers(lowest))
    if len(mixed) == 0:
        return
    found = _commonest(as_numbers(block.x), absent_in(block, rule), cuts, values.shape, mixed)
    cells = np.unravel_index(mixed, values.shape)
    values[cells] = block.x.take(found)
    if mask is not None:
        places = np.unravel_index(found, block.x.shape)
        mask[cells] = corner + sum(places[cut.axis] * cut.stride for cut in cuts)


def _commonest(
    x: Array, absent: Array | None, cuts: Sequence[Cut], shape: tuple[int, ...], cells: Array
) -> Array:
    """The flat index in `x` of the mode of some windows, none of which is all `absent`.

    `cells` are those windows, as flat indices in a result of `shape`.
    """
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    widest = [int((cut.ends - cut.starts).max()) for cut in cuts]
    taps = np.indices(widest, sparse=True)
    offsets = np.ravel(sum(tap * strides[cut.axis] for tap, cut in zip(taps, cuts, strict=True)))

    def find(some: Array) -> Array:
        places = list(np.unravel_index(some, shape))
        inside = np.ones((*widest, len(some)), bool)
        for tap, cut in zip(taps, cuts, strict=True):
            window = places[cut.axis]
            inside &= tap[..., None] < cut.ends[window] - cut.starts[window]
            places[cut.axis] = cut.starts[window]
        corners = np.ravel_multi_index(places, x.shape)
        inside = inside.reshape(len(offsets), -1)
        if len(offsets) <= _MOST_COMPARED:
            index, vote = offsets[:, None] + corners, _by_comparing
        else:
            index, inside, vote = corners[:, None] + offsets, inside.T.copy(), _by_tallying
        if absent is not None:
            inside &= ~absent.take(index, mode="clip")
        found: Array = offsets[vote(x.take(index, mode="clip"), inside)] + corners
        return found

    step = max(1, _ELEMENTS_AT_ONCE // len(offsets))
    return np.concatenate([find(cells[at : at + step]) for at in range(0, len(cells), step)])


def _by_comparing(values: Array, inside: Array) -> Array:
    """For each column, the row of its mode. A value's first row counts all later ones."""
    best: Array = np.zeros(values.shape[1], np.uint8)
    rows: Array = np.zeros_like(best)
    for row in range(len(values)):
        votes = ((values[row:] == values[row]) & inside[row:] & inside[row]).sum(0, np.uint8)
        rows = np.where(votes > best, np.uint8(row), rows)
        best = np.maximum(best, votes)
    return rows


def _by_tallying(values: Array, inside: Array) -> Array:
    """For each row, the column of its mode. Counts values as they are met, while any can win."""
    columns, best = np.zeros((2, len(values)), np.intp)
    rows, open_values, left = np.arange(len(values)), values, inside
    remaining = _count_true(left)
    for _ in range(_MOST_TALLIED):
        first = left.argmax(1)
        same = (open_values == open_values[np.arange(len(rows)), first, None]) & left
        votes = _count_true(same)
        wins = votes > best[rows]
        columns[rows[wins]], best[rows[wins]] = first[wins], votes[wins]
        remaining -= votes
        if not (is_open := remaining > best[rows]).any():
            return columns
        rows, open_values, remaining = rows[is_open], open_values[is_open], remaining[is_open]
        left = left[is_open] ^ same[is_open]
    columns[rows] = _by_sorting(open_values, inside[rows])
    return columns


def _count_true(flags: Array) -> Array:
    counts: Array = np.bitwise_count(np.packbits(flags, 1)).sum(1, np.intp)
    return counts


def _by_sorting(values: Array, inside: Array) -> Array:
    """For each row, the column of its mode, from the runs of equal values in the sorted row."""
    size = values.shape[1]
    order = np.argsort(values, 1, kind="stable")
    ranked, counted = (np.take_along_axis(each, order, 1) for each in (values, inside))
    opens = np.ones(ranked.shape, bool)
    opens[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    runs = np.flatnonzero(opens)
    votes = np.add.reduceat(counted.reshape(-1), runs, dtype=np.int64)
    firsts = np.minimum.reduceat(np.where(counted, order, size).reshape(-1), runs)
    # More votes win, and among equal ones the earlier column.
    best = np.maximum.reduceat(votes * (size + 1) + size - firsts, np.flatnonzero(runs % size == 0))
    columns: Array = size - best % (size + 1)
    return columns
