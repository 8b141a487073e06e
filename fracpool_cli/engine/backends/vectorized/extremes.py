"""The most extreme instances of each series."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends.seam import Block, Ranked, Rule
from fracpool_cli.engine.backends.vectorized.keys import absent_in, is_plain, keys_of

_SHORTEST_RUN = 64


def extremes(block: Block, counts: tuple[int, int], rule: Rule) -> list[Ranked]:
    outer, _, inner = block.x.shape
    rows = _as_rows(block.x)
    absent = absent_in(Block(rows, None if block.where is None else _as_rows(block.where)), rule)
    plain = absent is None and is_plain(rows)
    sides = []
    for k, highest in zip(counts, (True, False), strict=True):
        if not k:
            index = np.empty((len(rows), 0), np.intp)
        elif plain:
            index = _highest(rows if highest else _reversed(rows), k)
        else:
            index = _highest(keys_of(rows, highest, absent), k)
        values = _pick(rows, index)
        if absent is not None:
            lacking = _pick(absent, index)
            values[lacking], index[lacking] = rule.fill, -1
        sides.append(Ranked(values.reshape(outer, inner, k), index.reshape(outer, inner, k)))
    return sides


def _as_rows(x: Array) -> Array:
    return np.ascontiguousarray(x.transpose(0, 2, 1)).reshape(-1, x.shape[1])


def _reversed(keys: Array) -> Array:
    return -keys if keys.dtype.kind == "f" else ~keys


def _pick(rows: Array, index: Array) -> Array:
    return rows.take(index + np.arange(0, rows.size, rows.shape[1])[:, None])


def _highest(keys: Array, k: int) -> Array:
    """The indices of each row's k highest keys, best first. Of equal keys the first is best."""
    index = _select(keys, k)
    return _pick(index, np.argsort(_reversed(_pick(keys, index)), kind="stable"))


def _select(keys: Array, k: int) -> Array:
    """The same indices, rising. In a long row they lie in the k runs with the best peaks."""
    length = keys.shape[1]
    run = max(_SHORTEST_RUN, 4 * math.isqrt(length // k))
    if length < 4 * k * run:
        return _by_threshold(keys, k)
    whole = length // run * run
    peaks = keys[:, :whole].reshape(len(keys), -1, run).max(2)
    in_runs = (_select(peaks, k)[..., None] * run + np.arange(run)).reshape(len(keys), -1)
    rest = np.broadcast_to(np.arange(whole, length), (len(keys), length - whole))
    index = np.concatenate([in_runs, rest], axis=1)
    return _pick(index, _by_threshold(_pick(keys, index), k))


def _by_threshold(keys: Array, k: int) -> Array:
    """Keep what beats each row's k-th highest key, and as many of its first equals as fit."""
    length = keys.shape[1]
    # NumPy's vectorized selection starts at 16 bits.
    ordered = keys.astype(np.int16 if keys.itemsize == 1 else keys.dtype)
    ordered.partition(length - k)
    threshold = ordered[:, length - k, None].astype(keys.dtype)
    kept = np.flatnonzero(keys >= threshold)
    if len(kept) > len(keys) * k:
        above, equal = keys > threshold, keys == threshold
        room = k - np.count_nonzero(above, axis=1, keepdims=True)
        kept = np.flatnonzero(above | (equal & (equal.cumsum(1, np.int32) <= room)))
    return kept.reshape(-1, k) - np.arange(0, keys.size, length)[:, None]
