"""The k highest and k lowest elements of each series, by NumPy's sort and partition.

Both use vector instructions, but neither is stable. So they get integers that leave no doubt: the
values alone where equal ones cannot be told apart, and otherwise each value joined with its index.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, infinity_bits, is_float
from fracpool_cli.engine.backends.seam import Block, Rule, Side
from fracpool_cli.engine.backends.vectorized.keys import absent_in, is_comparable, keys_of

_LONGEST_SORTED = 512
"""Up to this length, sorting a whole row of values is as quick as partitioning it."""
_SAMPLE_LENGTH = 48
_SHORTEST_RUN = 64


def extremes(block: Block, rule: Rule, sides: Sequence[Side]) -> None:
    """Write the highest and the lowest along the middle of a packed `[outer, length, inner]`.

    Each side is a contiguous `[outer * inner, k]`, most extreme first. A rank with no instance
    gets the fill and index -1.
    """
    rows = as_rows(block.x)
    absent = absent_in(Block(rows, None if block.where is None else as_rows(block.where)), rule)
    (high, high_mask), (low, low_mask) = sides
    values_suffice = absent is None and high_mask is None and low_mask is None
    if values_suffice and _sort_values(rows, high, low):
        return
    for (values, mask), highest in zip(sides, (True, False), strict=True):
        if not values.shape[1]:
            continue
        index = _best_indices(rows, absent, values.shape[1], highest)
        values[...] = _pick(rows, index)
        if absent is not None:
            lacking = _pick(absent, index)
            values[lacking], index[lacking] = rule.fill, -1
        if mask is not None:
            mask[...] = index


def as_rows(x: Array) -> Array:
    """`[outer, length, inner]` as a row for each series."""
    return np.ascontiguousarray(x.transpose(0, 2, 1)).reshape(-1, x.shape[1])


def _pick(rows: Array, index: Array) -> Array:
    """From each row, the elements at its own indices."""
    return rows.take(index + np.arange(0, rows.size, rows.shape[1])[:, None], mode="wrap")


def _sort_values(rows: Array, high: Array, low: Array) -> bool:
    """Write each row's highest and lowest values, without their indices.

    Returns False if the order of equal values would show: that of NaNs, or of 0.0 and -0.0.
    """
    if rows.itemsize > 8:
        return False
    if not is_float(rows.dtype):
        _write_ends(rows.copy(), high, low)
        return True
    # The bits of floats sort faster than the floats, and in the same order if none is negative.
    bits, high, low = (each.view(f"i{rows.itemsize}") for each in (rows, high, low))
    least = int(bits.min())
    keys = bits.copy() if least >= 0 else _flip_negatives(bits)
    _write_ends(keys, high, low)
    top, bottom = (side[:, 0] if side.size else keys for side in (high, low))
    if max(top.max(), ~bottom.min()) > infinity_bits(rows.dtype):
        return False
    has_both_zeros = least == -(1 << 8 * bits.itemsize - 1) and not bits.all()
    for side in (high, low):
        if has_both_zeros and ((side == 0) | (side == -1)).any():
            return False
        if side.size and min(side[:, 0].min(), side[:, -1].min()) < 0:
            side[...] = _flip_negatives(side)
    return True


def _flip_negatives(bits: Array) -> Array:
    """Turn the bits of floats into integers of the same order, or back. -0.0 becomes -1."""
    sign_bit = 8 * bits.itemsize - 1
    flipped: Array = bits >> sign_bit
    flipped &= (1 << sign_bit) - 1
    flipped ^= bits
    return flipped


def _write_ends(keys: Array, high: Array, low: Array) -> None:
    """Fill `high` with each row's highest keys, falling, and `low` with its lowest, rising.

    The keys may be reordered within their rows.
    """
    if keys.itemsize < 4:  # Few processors have vector instructions to sort these.
        keys = keys.astype(np.int32)
    length, k_high, k_low = keys.shape[1], high.shape[1], low.shape[1]
    if length <= _LONGEST_SORTED or 2 * (k_high + k_low) > length or _has_many_ties(keys):
        keys.sort()
    else:
        if k_low:
            keys.partition(k_low - 1)
            keys[:, :k_low].sort()
        if k_high:
            keys[:, k_low:].partition(-k_high)
            keys[:, -k_high:].sort()
    high[...], low[...] = keys[:, ::-1][:, :k_high], keys[:, :k_low]


def _has_many_ties(keys: Array) -> bool:
    """Whether a sample of some row has a key three times.

    Ties, such as the zeros after a ReLU, make `partition` ten times slower, and `sort` faster.
    """
    sample = np.sort(keys[:, :: keys.shape[1] // _SAMPLE_LENGTH])
    return bool((sample[:, 2:] == sample[:, :-2]).any())


def _best_indices(rows: Array, absent: Array | None, k: int, highest: bool) -> Array:
    """The indices of each row's k best elements, best first.

    Where k is small, a row is cut into runs, and only the k with the best peaks are sorted.
    """
    count, length = rows.shape
    run = max(_SHORTEST_RUN, 3 * math.isqrt(length // k))
    if length < 8 * k * run:
        return _highest_keys(keys_of(rows, highest, absent), k)
    if absent is not None or not is_comparable(rows.dtype):
        rows, highest = keys_of(rows, highest, absent), True
    whole = length // run * run
    pick = np.maximum if highest else np.minimum
    peaks = pick.reduceat(rows[:, :whole], np.arange(0, whole, run), 1)
    best_runs = np.sort(_highest_keys(keys_of(peaks, highest, None), k))
    in_runs = (best_runs[..., None] * run + np.arange(run)).reshape(count, -1)
    rest = np.broadcast_to(np.arange(whole, length), (count, length - whole))
    index = np.concatenate([in_runs, rest], axis=1)
    return _pick(index, _highest_keys(keys_of(_pick(rows, index), highest, None), k))


def _highest_keys(keys: Array, k: int) -> Array:
    """The indices of each row's k highest keys, highest first. Of equal keys the first leads."""
    key_bits = 62 - keys.shape[1].bit_length()
    if 8 * keys.itemsize <= key_bits:
        return _sort_with_indices(keys, k)
    # Wide keys leave no room for an index, so their leading bits stand in for them. The key of an
    # absent element, the lowest integer, has no absolute value and only needs to stay lowest.
    dropped = max(0, int(np.abs(keys).max(initial=0)).bit_length() - key_bits)
    leading = np.maximum(keys >> dropped, np.int64(-(1 << key_bits) - 1))
    index = _sort_with_indices(leading, k)
    return _mend_order(keys, index) if dropped else index


def _sort_with_indices(keys: Array, k: int) -> Array:
    """As `_highest_keys`, for keys that fit in an int64 together with their index."""
    length = keys.shape[1]
    span = 1 << length.bit_length()
    pairs: Array = keys.astype(np.int64)
    pairs *= -span
    pairs += np.arange(length)
    if 4 * k < 3 * length:
        pairs.partition(k - 1)
        pairs = pairs[:, :k]
    pairs.sort()
    index: Array = pairs[:, :k] & (span - 1)
    return index


def _mend_order(keys: Array, index: Array) -> Array:
    """Correct a choice of the highest keys that was made by their leading bits alone."""
    chosen = _pick(keys, index)
    if (chosen[:, 1:] > chosen[:, :-1]).any():
        index = _pick(index, np.argsort(~chosen, kind="stable"))
    last = chosen.min(1, keepdims=True)
    for row in np.flatnonzero((keys > last).sum(1) > (chosen > last).sum(1)):
        rivals = np.flatnonzero(keys[row] >= last[row])
        index[row] = rivals[np.argsort(~keys[row, rivals], kind="stable")[: index.shape[1]]]
    return index
