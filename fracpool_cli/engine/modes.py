"""The commonest value of each window. Ties go to the one that is met first."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Axes

_ELEMENTS_AT_ONCE = 1 << 19
_MOST_COMPARED = 36
"""Larger windows are sorted. Neither way takes memory for each class."""


def commonest(x: Array, absent: Array | None, axes: Axes, chosen: Array) -> tuple[Array, ...]:
    """The place in `x` of each chosen window's mode, as an index array for each axis.

    `chosen` has the result's shape, and no chosen window may be all `absent`.
    """
    values = np.ascontiguousarray(as_numbers(x)).reshape(-1)
    counts = None if absent is None else ~np.ascontiguousarray(absent).reshape(-1)
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    widest = [windows.widths[1] if windows else 1 for windows in axes]
    taps = np.indices(widest, sparse=True)
    offsets = sum(tap * stride for tap, stride in zip(taps, strides, strict=True))
    cells = np.flatnonzero(chosen)

    def find(some: Array) -> Array:
        corners, inside = np.zeros(len(some), np.intp), np.ones((*widest, len(some)), bool)
        places = np.unravel_index(some, chosen.shape)
        for place, windows, tap, stride in zip(places, axes, taps, strides, strict=True):
            if windows:
                starts, ends = windows.whole
                inside &= tap[..., None] < (ends - starts)[place]
                place = starts[place]
            corners += place * stride
        index = np.reshape(offsets, (-1, 1)) + corners
        inside = inside.reshape(index.shape)
        if counts is not None:
            inside &= counts.take(index, mode="clip")
        vote = _by_comparing if len(index) <= _MOST_COMPARED else _by_sorting
        found: Array = np.ravel(offsets)[vote(values.take(index, mode="clip"), inside)] + corners
        return found

    step = max(1, _ELEMENTS_AT_ONCE // math.prod(widest))
    parts = [cells[first : first + step] for first in range(0, len(cells), step)]
    return np.unravel_index(np.concatenate([cells[:0], *parallel_map(find, parts)]), x.shape)


def _by_comparing(values: Array, inside: Array) -> Array:
    """For each column, the row of its mode. A value's first row counts all later ones."""
    best, rows = np.zeros(values.shape[1], np.uint8), np.zeros(values.shape[1], np.uint8)
    for row in range(len(values)):
        votes = ((values[row:] == values[row]) & inside[row:]).sum(0, np.uint8) * inside[row]
        rows = np.maximum(rows, (votes > best) * np.uint8(row))
        best = np.maximum(best, votes)
    return rows


def _by_sorting(values: Array, inside: Array) -> Array:
    size = len(values)
    order = np.argsort(values.T, 1, kind="stable")
    ranked, counted = (np.take_along_axis(each.T, order, 1) for each in (values, inside))
    opens = np.ones(ranked.shape, bool)
    opens[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    runs = np.flatnonzero(opens)
    votes = np.add.reduceat(counted.reshape(-1), runs, dtype=np.int64)
    firsts = np.minimum.reduceat(np.where(counted, order, size).reshape(-1), runs)
    # More votes win, and among equal ones the earlier row.
    best = np.maximum.reduceat(votes * (size + 1) + size - firsts, np.flatnonzero(runs % size == 0))
    rows: Array = size - best % (size + 1)
    return rows
