"""The k most extreme instances of each series in one block `[outer, instances, inner]`.

Long series are cut into groups of neighbours, and only the k groups with the best extremes are
searched. Because a group is one run of instances, breaking ties between groups by position breaks
ties between instances by position too, so constant or sorted data costs what noise does.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine import keys
from fracpool_cli.engine.dtypes import Array, as_numbers
from fracpool_cli.engine.passes import spread_rows, take_spread
from fracpool_cli.engine.scratch import Scratch
from fracpool_cli.engine.tiles import boxes

_CHUNK = 1 << 18
_MOST_ROUNDS = 12
_LONG_ROW = 512


class Side(NamedTuple):
    k: int
    highest: bool


def select(block: Array, sides: Sequence[Side], omit_nan: bool, scratch: Scratch) -> list[Array]:
    """For each side, indices `[outer, inner, k]`, most extreme first. `block` is contiguous."""
    outer, length, inner = block.shape
    most = max(side.k for side in sides)
    if length < max(64 * most, 1024):
        return _search(block, sides, omit_nan, scratch)
    size = math.isqrt(length // most)
    summaries = _group_extremes(block, size, sides, omit_nan, scratch)
    tail = np.arange(length - length % size, length)
    picks = []
    for side, summary in zip(sides, summaries, strict=True):
        (groups,) = select(summary, [side], omit_nan, scratch)
        groups.sort()
        members = np.empty((outer, inner, side.k * size + len(tail)), np.intp)
        members[..., : side.k * size] = (groups[..., None] * size + np.arange(size)).reshape(
            outer, inner, -1
        )
        members[..., side.k * size :] = tail
        rows = values_at(block, members).reshape(outer * inner, -1, 1)
        (best,) = select(rows, [side], omit_nan, scratch)
        picks.append(
            _along_rows(members.reshape(len(best), -1), best[:, 0]).reshape(outer, inner, -1)
        )
    return picks


def values_at(block: Array, index: Array) -> Array:
    """`block[o, index[o, i, r], i]` as `[outer, inner, r]`."""
    outer, length, inner = block.shape
    first = np.arange(0, outer * length * inner, length * inner)[:, None] + np.arange(inner)
    flat: Array = index * inner
    flat += first[..., None]
    return block.take(flat)


def _along_rows(rows: Array, index: Array) -> Array:
    return rows.take(index + np.arange(0, rows.size, rows.shape[1])[:, None])


def _group_extremes(
    block: Array, size: int, sides: Sequence[Side], omit_nan: bool, scratch: Scratch
) -> list[Array]:
    """For each side, the extreme of each whole group of `size` instances."""
    outer, length, inner = block.shape
    groups = length // size
    half = keys.is_half(block.dtype)
    dtype = np.dtype(np.int16) if half else block.dtype
    results = [np.empty((outer, groups, inner), dtype) for _ in sides]
    at_once = min(groups, max(1, _CHUNK // (size * inner)))
    series = max(1, _CHUNK // (length * inner))
    for o in range(0, outer, series):
        for first in range(0, groups, at_once):
            count = min(at_once, groups - first)
            last = None if count == groups else (first + count) * size
            members = _by_member(block[o : o + series, first * size : last], count, size, scratch)
            ranked, has_nan = members, True
            for side, result in zip(sides, results, strict=True):
                if half and has_nan:
                    buffers = (scratch.get(name, members.shape, dtype) for name in ("keys", "a"))
                    ranked, has_nan = keys.float_keys(members, side.highest != omit_nan, *buffers)
                out = result[o : o + series, first : first + count]
                keys.comparison(side.highest, omit_nan).reduce(ranked, 1, out=out)
    return results


def _by_member(part: Array, groups: int, size: int, scratch: Scratch) -> Array:
    """`[outer, size, groups, inner]`, laid out so that reducing over `size` has long loops."""
    outer, _, inner = part.shape
    if inner >= _LONG_ROW:
        return part[:, : groups * size].reshape(outer, groups, size, inner).transpose(0, 2, 1, 3)
    # Reading in order first lets the hardware prefetch, which it cannot do for the gather.
    part.reshape(-1)[:: 64 // part.itemsize].copy()
    spread = take_spread(inner, part.itemsize)
    members = scratch.get("members", (outer, size, groups, inner), part.dtype)
    shape = (outer, -1, inner // spread)
    part.reshape(shape).take(_dealing(groups, size, spread), 1, members.reshape(shape), "wrap")
    return members


@lru_cache(maxsize=8)
def _dealing(groups: int, size: int, spread: int) -> Array:
    order = np.arange(0, groups * size, size) + np.arange(size)[:, None]
    return spread_rows(order.reshape(-1), spread)


def _search(block: Array, sides: Sequence[Side], omit_nan: bool, scratch: Scratch) -> list[Array]:
    """Search every instance, a cache's worth of series at a time."""
    outer, length, inner = block.shape
    found = [np.empty((outer, inner, side.k), np.intp) for side in sides]
    width = min(inner, max(1, 2 * _CHUNK // length))
    for o, i in boxes((outer, inner), (max(1, 2 * _CHUNK // (length * inner)), width)):
        rows = _as_rows(block[o, :, i], scratch)
        for side, picks in zip(sides, found, strict=True):
            picks[o, i] = _best(rows, side, omit_nan).reshape(picks[o, i].shape)
    return found


def _as_rows(part: Array, scratch: Scratch) -> Array:
    """A copy with each series in a row, in a dtype whose `argmax` is quick."""
    outer, length, inner = part.shape
    if inner >= _LONG_ROW:
        # Columns a power of two apart fall into the same few cache lines; an odd width does not.
        padded = scratch.get("members", (outer, length, inner + 17 - inner % 2), part.dtype)
        padded[..., :inner] = part
        part = padded[..., :inner]
    if keys.is_half(part.dtype):
        part = as_numbers(part)
    dtype = np.dtype(np.int32) if part.itemsize < 4 else part.dtype
    rows = scratch.get("rows", (outer, inner, length), dtype)
    np.copyto(rows, part.transpose(0, 2, 1))
    return rows.reshape(-1, length)


def _best(rows: Array, side: Side, omit_nan: bool) -> Array:
    """Indices `[rows, k]`."""
    if side.k > _MOST_ROUNDS:
        return _by_threshold(_ranks(rows, side.highest, omit_nan), side.k)
    found, unsure = _by_rounds(rows, side, omit_nan)
    if unsure.any():
        found[unsure] = _by_threshold(_ranks(rows[unsure], side.highest, omit_nan), side.k)
    return found


def _by_rounds(rows: Array, side: Side, omit_nan: bool) -> tuple[Array, Array]:
    """Take each row's first extreme and strike it out, k times. `rows` is restored afterwards.

    Also says which rows are unsure: there the value that strikes out was itself an extreme.
    """
    if rows.dtype.kind == "f":
        struck = -np.inf if side.highest else np.inf
    else:
        struck = np.iinfo(rows.dtype).min if side.highest else np.iinfo(rows.dtype).max
    if omit_nan and rows.dtype.kind == "f":
        rows = keys.comparison(side.highest, True)(rows, struck)
    found = np.empty((side.k, len(rows)), np.intp)
    flat, first = rows.reshape(-1), np.arange(0, rows.size, rows.shape[1])
    taken = []
    for picks in found:
        (rows.argmax if side.highest else rows.argmin)(1, out=picks)
        places = first + picks
        taken.append((places, flat[places]))
        flat[places] = struck
    for places, values in reversed(taken):
        flat[places] = values
    return found.T, taken[-1][1] == struck


def _ranks(rows: Array, highest: bool, omit_nan: bool) -> Array:
    """Numbers without NaN that are higher the more extreme a value is."""
    if rows.dtype.kind != "f":
        return rows if highest else ~rows
    if not np.isnan(rows.max()):
        return rows if highest else -rows
    if rows.itemsize > 8:
        places = np.unique(rows, return_inverse=True)[1].reshape(rows.shape)
        rows = np.where(np.isnan(rows), np.nan, places)
    ranks, _ = keys.float_keys(rows, highest != omit_nan)
    return ranks if highest else -ranks


def _by_threshold(ranks: Array, k: int) -> Array:
    """Keep what beats each row's k-th highest rank, and as many of its first equals as fit."""
    length = ranks.shape[1]
    threshold = np.partition(ranks, length - k)[:, length - k, None]
    kept: Array = np.flatnonzero(ranks >= threshold)
    if len(kept) > len(ranks) * k:
        above, equal = ranks > threshold, ranks == threshold
        room = k - np.count_nonzero(above, axis=1, keepdims=True)
        kept = np.flatnonzero(above | (equal & (equal.cumsum(1, np.int32) <= room)))
    kept = kept.reshape(-1, k)
    order = np.argsort(_ranks(ranks.take(kept), False, False), kind="stable")
    index: Array = _along_rows(kept, order) - np.arange(0, ranks.size, length)[:, None]
    return index
