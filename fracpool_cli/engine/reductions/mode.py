"""The commonest value of each window. Ties go to the one that is met first."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import is_missing
from fracpool_cli.engine.fractional.regions import Pooled, Region, by_axis
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.reductions import extreme
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Axes, output_shape
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import MAX, MIN

_ELEMENTS_AT_ONCE = 1 << 19
_MOST_COMPARED = 36
"""Larger windows are tallied, or else sorted. No way takes memory for each class."""
_MOST_TALLIED = 4


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    """Votes are counted only where max and min differ, which in a mask is along its borders."""
    x, layout, cutout, missing = region
    high = extreme.reduce_windows(region, grid, PoolSettings(MAX.name, settings.nan_policy), masks)
    low = extreme.reduce_windows(region, grid, PoolSettings(MIN.name, settings.nan_policy), False)
    mixed = np.flatnonzero(as_numbers(high.values) > as_numbers(low.values))
    absent = None
    if missing.value is not None or missing.where is not None:
        absent = is_missing(x, missing)
    if is_float(x.dtype):
        nans = np.isnan(as_numbers(x))
        absent = nans if absent is None else nans | absent
    found = _commonest(x, absent, by_axis(grid, layout), mixed)
    high.values.put(mixed, x.take(found))
    if high.mask is not None:
        places = np.unravel_index(found, x.shape)
        steps = zip(pooled_axes(layout), cutout.origin, cutout.strides, strict=True)
        high.mask.put(mixed, sum((places[axis] + at) * stride for axis, at, stride in steps))
    return high


def _commonest(x: Array, absent: Array | None, axes: Axes, cells: Array) -> Array:
    """The flat index in `x` of the mode of some windows, which `cells` gives by flat index.

    None of them may be all `absent`.
    """
    values = np.ascontiguousarray(as_numbers(x)).reshape(-1)
    counts = None if absent is None else ~np.ascontiguousarray(absent).reshape(-1)
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    widest = [windows.widest if windows else 1 for windows in axes]
    taps = np.indices(widest, sparse=True)
    offsets = np.ravel(sum(tap * stride for tap, stride in zip(taps, strides, strict=True)))

    def find(some: Array) -> Array:
        corners, inside = np.zeros(len(some), np.intp), np.ones((*widest, len(some)), bool)
        places = np.unravel_index(some, output_shape(x.shape, axes))
        for place, windows, tap, stride in zip(places, axes, taps, strides, strict=True):
            if windows:
                starts, ends = windows.whole
                inside &= tap[..., None] < (ends - starts)[place]
                place = starts[place]
            corners += place * stride
        inside = inside.reshape(len(offsets), -1)
        if len(offsets) <= _MOST_COMPARED:
            index, vote = offsets[:, None] + corners, _by_comparing
        else:
            index, inside, vote = corners[:, None] + offsets, inside.T.copy(), _by_tallying
        if counts is not None:
            inside &= counts.take(index, mode="clip")
        found: Array = offsets[vote(values.take(index, mode="clip"), inside)] + corners
        return found

    step = max(1, share(len(cells) * len(offsets), _ELEMENTS_AT_ONCE) // len(offsets))
    parts = [cells[first : first + step] for first in range(0, len(cells), step)]
    return np.concatenate([cells[:0], *parallel_map(find, parts)])


def _by_comparing(values: Array, inside: Array) -> Array:
    """For each column, the row of its mode. A value's first row counts all later ones."""
    best, rows = np.zeros(values.shape[1], np.uint8), np.zeros(values.shape[1], np.uint8)
    for row in range(len(values)):
        votes = ((values[row:] == values[row]) & inside[row:]).sum(0, np.uint8) * inside[row]
        rows = np.maximum(rows, (votes > best) * np.uint8(row))
        best = np.maximum(best, votes)
    return rows


def _by_tallying(values: Array, inside: Array) -> Array:
    """For each row, the column of its mode. Counts values as they are met, while any can win."""
    columns, best = np.zeros((2, len(values)), np.intp)
    rows, open_values, left = np.arange(len(values)), values, inside
    remaining = _trues(left)
    for _ in range(_MOST_TALLIED):
        first = left.argmax(1)
        same = (open_values == open_values[np.arange(len(rows)), first, None]) & left
        votes = _trues(same)
        wins = votes > best[rows]
        columns[rows[wins]], best[rows[wins]] = first[wins], votes[wins]
        remaining -= votes
        if not (is_open := remaining > best[rows]).any():
            return columns
        rows, open_values, remaining = rows[is_open], open_values[is_open], remaining[is_open]
        left = left[is_open] ^ same[is_open]
    columns[rows] = _by_sorting(open_values, inside[rows])
    return columns


def _trues(flags: Array) -> Array:
    counts: Array = np.bitwise_count(np.packbits(flags, 1)).sum(1, np.intp)
    return counts


def _by_sorting(values: Array, inside: Array) -> Array:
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
