"""The k most extreme instances of each series, by looking at every instance. For short series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.backends import keys
from fracpool_cli.engine.backends.scratch import Scratch
from fracpool_cli.engine.tiles import boxes

_CHUNK = 1 << 19
_MOST_ROUNDS = 12
_LONG_ROW = 512


class Side(NamedTuple):
    k: int
    highest: bool


def search(block: Array, sides: Sequence[Side], omit_nan: bool, scratch: Scratch) -> list[Array]:
    """For each side, indices `[outer, inner, k]` into `[outer, instances, inner]`, best first."""
    outer, length, inner = block.shape
    found = [np.empty((outer, inner, side.k), np.intp) for side in sides]
    width = min(inner, max(1, _CHUNK // length))
    for o, i in boxes((outer, inner), (max(1, _CHUNK // (length * inner)), width)):
        rows = _as_rows(block[o, :, i], scratch)
        for side, picks in zip(sides, found, strict=True):
            picks[o, i] = _best(rows, side, omit_nan).reshape(picks[o, i].shape)
    return found


def _as_rows(part: Array, scratch: Scratch) -> Array:
    """A copy with each series in a row, in a dtype whose `argmax` is quick."""
    outer, length, inner = part.shape
    if keys.is_half(part.dtype):
        ranks, has_nan = keys.float_keys(part, True)
        part = as_numbers(part) if has_nan else ranks
    if inner >= _LONG_ROW:
        # Columns a power of two apart fall into the same few cache lines; an odd width does not.
        padded = scratch.get("padded", (outer, length, inner + 17 - inner % 2), part.dtype)
        padded[..., :inner] = part
        part = padded[..., :inner]
    dtype = np.dtype(np.int32) if part.itemsize < 4 else part.dtype
    rows = scratch.get("rows", (outer, inner, length), dtype)
    np.copyto(rows, part.transpose(0, 2, 1))
    return rows.reshape(-1, length)


def _best(rows: Array, side: Side, omit_nan: bool) -> Array:
    """Indices `[rows, k]`."""
    if side.k > _MOST_ROUNDS:
        return _by_threshold(order_of(rows, side.highest, omit_nan), side.k)
    found, unsure = _by_rounds(rows, side, omit_nan)
    if unsure.any():
        found[unsure] = _by_threshold(order_of(rows[unsure], side.highest, omit_nan), side.k)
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


def order_of(rows: Array, highest: bool, omit_nan: bool) -> Array:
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
    order = np.argsort(order_of(ranks.take(kept), False, False), kind="stable")
    index: Array = np.take_along_axis(kept, order, 1) - np.arange(0, ranks.size, length)[:, None]
    return index
