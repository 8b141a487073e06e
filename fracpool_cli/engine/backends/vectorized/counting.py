"""Counting equal values: the commonest of each window, and the labels of a whole block."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.backends.vectorized.keys import absent_in
from fracpool_cli.engine.backends.vectorized.windows import pool_windows

_BYTES_OF_VOTES = 1 << 19
_MOST_COMPARED = 36
"""Larger windows are tallied, or else sorted. No way takes memory for each class."""
_MOST_TALLIED = 4


def mode_windows(
    block: Block, cuts: Sequence[Cut], corner: int, rule: Rule, values: Array, mask: Array | None
) -> None:
    """As `pool_windows`, where the commonest value wins, and NaN does unless it is omitted.

    Where windows split elements, each votes with its share. Shares are integers, so ties are exact.
    Votes are counted only where max and min differ, which in labels is along their borders.
    """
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

    `cells` are those windows, as flat indices in a result of `shape`. A tap is one place within
    a window, such as its second row and first column.
    """
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    widest = [int((cut.ends - cut.starts).max()) for cut in cuts]
    taps = np.indices(widest, sparse=True)
    offsets = np.ravel(sum(tap * strides[cut.axis] for tap, cut in zip(taps, cuts, strict=True)))
    dtype = _votes_dtype(cuts, len(offsets))

    def find(some: Array) -> Array:
        places = list(np.unravel_index(some, shape))
        votes: Array = np.ones(1, dtype)
        for tap, cut in zip(taps, cuts, strict=True):
            votes = votes * _votes_along(cut, places[cut.axis], tap[..., None], dtype)
            places[cut.axis] = cut.starts[places[cut.axis]]
        corners = np.ravel_multi_index(places, x.shape)
        votes = votes.reshape(len(offsets), -1)
        if len(offsets) <= _MOST_COMPARED:
            index, elect = offsets[:, None] + corners, _by_comparing
        else:
            index, votes, elect = corners[:, None] + offsets, votes.T.copy(), _by_tallying
        if absent is not None:
            votes *= ~absent.take(index, mode="clip")
        found: Array = offsets[elect(x.take(index, mode="clip"), votes)] + corners
        return found

    step = max(1, _BYTES_OF_VOTES // dtype.itemsize // len(offsets))
    return np.concatenate([find(cells[at : at + step]) for at in range(0, len(cells), step)])


def _votes_dtype(cuts: Sequence[Cut], taps: int) -> DType:
    """bool if all elements count alike, or else integers that hold the votes of a window."""
    wholes = [int(cut.weights.whole) for cut in cuts if cut.weights]
    return np.min_scalar_type(-1 - taps * math.prod(wholes)) if wholes else np.dtype(bool)


def _votes_along(cut: Cut, windows: Array, taps: Array, dtype: DType) -> Array:
    """What each tap along one axis counts for in each of some windows: 0 past a window's end."""
    widths = cut.ends[windows] - cut.starts[windows]
    votes: Array = (taps < widths).astype(dtype, copy=False)
    if cut.weights is not None:
        first, last, whole = cut.weights
        votes = np.where(taps == widths - 1, last[windows].astype(dtype), votes * whole)
        votes = np.where(taps == 0, first[windows].astype(dtype), votes)
    return votes


def _by_comparing(values: Array, votes: Array) -> Array:
    """For each column, the row of its mode. A value's first row adds the votes of later ones."""
    most: Array = np.zeros(values.shape[1], np.promote_types(votes.dtype, np.int8))
    rows: Array = np.zeros(values.shape[1], np.uint8)
    for row in range(len(values)):
        total = ((values[row:] == values[row]) * votes[row:]).sum(0, most.dtype) * (votes[row] > 0)
        rows = np.where(total > most, np.uint8(row), rows)
        most = np.maximum(most, total)
    return rows


def _by_tallying(values: Array, votes: Array) -> Array:
    """For each row, the column of its mode. Tallies values as they are met, while any can win."""
    remaining, uncounted = _row_totals(votes), votes
    columns, most = np.zeros(len(values), np.intp), np.zeros_like(remaining)
    rows, open_values = np.arange(len(values)), values
    for _ in range(_MOST_TALLIED):
        first = uncounted.astype(bool, copy=False).argmax(1)
        counted = (open_values == open_values[np.arange(len(rows)), first, None]) * uncounted
        total = _row_totals(counted)
        wins = total > most[rows]
        columns[rows[wins]], most[rows[wins]] = first[wins], total[wins]
        remaining -= total
        if not (is_open := remaining > most[rows]).any():
            return columns
        rows, open_values, remaining = rows[is_open], open_values[is_open], remaining[is_open]
        uncounted = uncounted[is_open] ^ counted[is_open]
    columns[rows] = _by_sorting(open_values, votes[rows])
    return columns


def _row_totals(votes: Array) -> Array:
    if votes.dtype == bool:
        votes = np.bitwise_count(np.packbits(votes, 1))
    totals: Array = votes.sum(1, np.promote_types(votes.dtype, np.int64))
    return totals


def _by_sorting(values: Array, votes: Array) -> Array:
    """For each row, the column of its mode, from the runs of equal values in the sorted row."""
    size = values.shape[1]
    order = np.argsort(values, 1, kind="stable")
    values, votes = (np.take_along_axis(each, order, 1) for each in (values, votes))
    opens = np.ones(values.shape, bool)
    opens[:, 1:] = values[:, 1:] != values[:, :-1]
    runs = np.flatnonzero(opens)
    totals = np.add.reduceat(votes.ravel(), runs, dtype=np.promote_types(votes.dtype, np.int64))
    firsts = np.minimum.reduceat(np.where(votes, order, size).ravel(), runs)
    first_runs = np.flatnonzero(runs % size == 0)
    wins = totals == np.maximum.reduceat(totals, first_runs)[runs // size]
    columns: Array = np.minimum.reduceat(np.where(wins, firsts, size), first_runs)
    return columns


def count_labels(labels: Array) -> tuple[Array, Array]:
    """The distinct labels in any order, and how often each occurs. Labels are never floats."""
    values, lengths = _runs(labels)
    distinct, which = np.unique(values, return_inverse=True)
    return distinct, np.bincount(which, lengths).astype(np.int64)


def relabel(labels: Array, old: Array, new: Array, out: Array) -> None:
    """Replace each `old` label by its `new` integer, and any other by 0. `old` is not empty."""
    values, lengths = _runs(labels)
    order = np.argsort(old)
    found = order.take(np.searchsorted(old[order], values), mode="clip")
    replaced = np.where(old[found] == values, new[found], new.dtype.type(0))
    out[...] = np.repeat(replaced, lengths).reshape(out.shape)


def _runs(labels: Array) -> tuple[Array, Array]:
    """The value and the length of each run of equal labels. Runs are far fewer than elements."""
    flat = labels.reshape(-1)
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=len(flat))
