"""The most extreme instances of each series."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends.seam import Block, Rule, Side
from fracpool_cli.engine.backends.vectorized.keys import absent_in, has_nan, is_comparable, keys_of

_SHORTEST_RUN = 64


def extremes(block: Block, rule: Rule, sides: Sequence[Side]) -> None:
    rows = _as_rows(block.x)
    absent = absent_in(Block(rows, None if block.where is None else _as_rows(block.where)), rule)
    plain = absent is None and is_comparable(rows.dtype) and not has_nan(rows)
    for (into, mask), highest in zip(sides, (True, False), strict=True):
        if not (k := into.shape[-1]):
            continue
        if plain:
            index = _best(rows, k, highest)
        else:
            index = _best(keys_of(rows, highest, absent), k, highest=True)
        values = _pick(rows, index)
        if absent is not None:
            lacking = _pick(absent, index)
            values[lacking], index[lacking] = rule.fill, -1
        into[...] = values.reshape(into.shape)
        if mask is not None:
            mask[...] = index.reshape(mask.shape)


def _as_rows(x: Array) -> Array:
    """`[outer, length, inner]` as a row for each series."""
    return np.ascontiguousarray(x.transpose(0, 2, 1)).reshape(-1, x.shape[1])


def _pick(rows: Array, index: Array) -> Array:
    """From each row, the elements at its own indices."""
    return rows.take(index + np.arange(0, rows.size, rows.shape[1])[:, None])


def _best(keys: Array, k: int, highest: bool) -> Array:
    """The indices of each row's k best keys, best first. Of equal keys the first is best."""
    index = _select(keys, k, highest)
    chosen = _pick(keys, index)
    if highest:
        chosen = -chosen if keys.dtype.kind == "f" else ~chosen
    return _pick(index, np.argsort(chosen, kind="stable"))


def _select(keys: Array, k: int, highest: bool) -> Array:
    """The same indices, rising. In a long row they lie in the k runs with the best peaks."""
    length = keys.shape[1]
    run = max(_SHORTEST_RUN, 3 * math.isqrt(length // k))
    if length < 4 * k * run:
        return _by_threshold(keys, k, highest)
    whole = length // run * run
    pick = np.maximum if highest else np.minimum
    peaks = pick.reduceat(keys[:, :whole], np.arange(0, whole, run), 1)
    in_runs = (_select(peaks, k, highest)[..., None] * run + np.arange(run)).reshape(len(keys), -1)
    rest = np.broadcast_to(np.arange(whole, length), (len(keys), length - whole))
    index = np.concatenate([in_runs, rest], axis=1)
    return _pick(index, _by_threshold(_pick(keys, index), k, highest))


def _by_threshold(keys: Array, k: int, highest: bool) -> Array:
    """Keep what beats each row's k-th best key, and as many of its first equals as fit."""
    count, length = keys.shape
    at = length - k if highest else k - 1
    # NumPy's vectorized selection starts at 16 bits.
    ordered = keys.astype(np.int16 if keys.itemsize == 1 else keys.dtype)
    ordered.partition(at)
    threshold = ordered[:, at, None].astype(keys.dtype)
    kept = np.flatnonzero(keys >= threshold if highest else keys <= threshold)
    if len(kept) > count * k:
        firsts = np.arange(0, keys.size, length)
        better = np.flatnonzero(keys > threshold if highest else keys < threshold)
        equal = np.flatnonzero(keys == threshold)
        room = k - np.bincount(better // length, minlength=count)
        heads = equal.searchsorted(firsts)[:, None] + np.arange(k)
        kept = np.sort(np.concatenate([better, equal[heads[np.arange(k) < room[:, None]]]]))
    return np.asarray(kept.reshape(count, k) % length)
