"""The highest or lowest element of each window, found one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.backends.vectorized.keys import (
    absent_in,
    has_nan,
    has_negative_zero,
    is_comparable,
    keys_of,
)

_NARROW = 32
_MOST_OVERLAP = 4


class _Candidates(NamedTuple):
    """Elements that may still win their windows."""

    keys: Array
    places: Array | None
    """Where each came from, if that is wanted. They broadcast to the keys."""
    highest: bool

    def at(self, axis: int, index: Array | slice) -> _Candidates:
        """The candidates at some indices of an axis."""
        places = None if self.places is None else _along(self.places, axis, index)
        return _Candidates(_along(self.keys, axis, index), places, self.highest)

    def against(self, later: _Candidates, out: Array | None = None) -> _Candidates:
        """The better of each pair. A tie goes to `self`. `out` may be the later keys."""
        keys = (np.maximum if self.highest else np.minimum)(self.keys, later.keys, out=out)
        if self.places is None or later.places is None:
            return _Candidates(keys, None, self.highest)
        return _Candidates(keys, _where(keys != self.keys, later.places, self.places), self.highest)

    def best_along(self, axis: int) -> _Candidates:
        """The best along an axis, which keeps a length of 1."""
        keys, places, highest = self
        if places is None:
            return _Candidates(
                (keys.max if highest else keys.min)(axis, keepdims=True), None, highest
            )
        first = (keys.argmax if highest else keys.argmin)(axis, keepdims=True)
        keys, places = (np.take_along_axis(each, first, axis) for each in (keys, places))
        return _Candidates(keys, places, highest)


def pool_windows(
    block: Block,
    cuts: Sequence[Cut],
    corner: int,
    rule: Rule,
    highest: bool,
    values: Array,
    mask: Array | None,
) -> None:
    """Write each window's winner and its index, where the block's first element is `corner`.

    `cuts` run from the largest stride to the smallest, and ties go to the lowest index.
    """
    block = block.packed()
    x, absent = block.x, absent_in(block, rule)
    if absent is None and is_comparable(x.dtype):
        _pool_numbers(x, cuts, corner, highest, values, mask)
        # `maximum` may keep either of two NaNs, and either of 0.0 and -0.0.
        zeros_may_differ = x.dtype.kind == "f" and 0 in values and has_negative_zero(x)
        if not (zeros_may_differ or has_nan(values)):
            return
    places = _winning_elements(keys_of(x, highest, absent), cuts)
    values[...] = x.take(places)
    if mask is not None:
        mask[...] = _numbered(x.shape, cuts, corner, mask.dtype).take(places)
    if absent is not None:
        empty = absent.take(places)
        np.copyto(values, rule.fill, where=empty)
        if mask is not None:
            np.copyto(mask, -1, where=empty)


def _where(condition: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for integers, by their bits. NumPy's has a branch, and is 8 times slower."""
    result: Array = (chosen ^ other) & np.negative(condition, dtype=np.int8)
    result ^= other
    return result


def _pool_numbers(
    x: Array, cuts: Sequence[Cut], corner: int, highest: bool, values: Array, mask: Array | None
) -> None:
    """Pool elements that NumPy compares rightly, with nothing missing."""
    if mask is None:
        # The outermost axis first: it moves whole rows, and leaves less to pick singly.
        values[...] = _pool(_Candidates(x, None, highest), sorted(cuts, key=lambda c: c.axis)).keys
    else:
        best = _pool(_Candidates(x, np.array(corner, mask.dtype), highest), cuts[::-1])
        values[...], mask[...] = best.keys, best.places


def _winning_elements(keys: Array, cuts: Sequence[Cut]) -> Array:
    """Each winner's flat index in the block."""
    strides = [math.prod(keys.shape[axis + 1 :]) for axis in range(keys.ndim)]
    cuts = [cut._replace(stride=strides[cut.axis]) for cut in cuts]
    zero = np.zeros((), index_dtype(keys.shape))
    places = _pool(_Candidates(keys, zero, True), cuts[::-1]).places
    assert places is not None
    for axis in set(range(keys.ndim)) - {cut.axis for cut in cuts}:
        places = places + _steps(keys.shape, axis, strides[axis], zero.dtype)
    return places.astype(np.intp)


def _pool(candidates: _Candidates, cuts: Sequence[Cut]) -> _Candidates:
    """Keep the best candidate of each window, cut by cut.

    Ties go to the lowest index if the axis that counts least in a mask comes first.
    """
    for cut in cuts:
        keys, places, highest = candidates
        if places is not None:
            places = places + _steps(keys.shape, cut.axis, cut.stride, places.dtype)
        widest = int((cut.ends - cut.starts).max())
        method = _method(cut, keys.shape[cut.axis], widest)
        candidates = method(_Candidates(keys, places, highest), cut, widest)
    return candidates


def _method(cut: Cut, size: int, widest: int) -> Callable[[_Candidates, Cut, int], _Candidates]:
    """Choose the quickest way to pool one axis, by the width and overlap of its windows."""
    count = cut.starts.shape[-1]
    if widest * count > _MOST_OVERLAP * size:
        return _by_doubling
    if widest <= _NARROW:
        return _by_offsets
    return _by_windows if cut.starts.ndim == 1 and count <= widest else _by_doubling


def _by_windows(candidates: _Candidates, cut: Cut, widest: int) -> _Candidates:
    """Reduce each of a few wide windows by itself."""
    spans = map(slice, cut.starts.tolist(), cut.ends.tolist())
    found = [candidates.at(cut.axis, span).best_along(cut.axis) for span in spans]
    keys = np.concatenate([each.keys for each in found], cut.axis)
    places = [each.places for each in found if each.places is not None]
    return _Candidates(keys, np.concatenate(places, cut.axis) if places else None, found[0].highest)


def _by_offsets(candidates: _Candidates, cut: Cut, widest: int) -> _Candidates:
    """Compare all windows' first elements with their second, and so on.

    A short window repeats its last element.
    """
    best, last = candidates.at(cut.axis, cut.starts), cut.ends - 1
    for offset in range(1, widest):
        later = candidates.at(cut.axis, np.minimum(cut.starts + offset, last))
        best = best.against(later, out=later.keys)
    return best


def _by_doubling(runs: _Candidates, cut: Cut, widest: int) -> _Candidates:
    """Find the winners of all runs of 1, 2, 4, ... elements. Two such runs cover a window."""
    widths, best = cut.ends - cut.starts, None
    for level in range(widest.bit_length()):
        length = 1 << level
        if half := length // 2:
            runs = runs.at(cut.axis, slice(-half)).against(runs.at(cut.axis, slice(half, None)))
        served = (length <= widths) & (widths < 2 * length)
        if served.any():
            found = runs.at(cut.axis, np.where(served, cut.starts, 0))
            found = found.against(runs.at(cut.axis, np.where(served, cut.ends - length, 0)))
            best = best or found
            served = _aligned(served, cut.axis, found.keys.ndim)
            np.copyto(best.keys, found.keys, where=served)
            if best.places is not None and found.places is not None:
                np.copyto(best.places, found.places, where=served)
    assert best is not None
    return best


def _along(x: Array, axis: int, index: Array | slice) -> Array:
    """Index one axis, with the same indices for all planes or a row of them for each."""
    if isinstance(index, slice):
        return x[(slice(None),) * axis + (index,)]
    if index.ndim == 1:
        return x.take(index, axis, mode="wrap")  # All are in range, and "wrap" checks quickest.
    return np.take_along_axis(x, _aligned(index, axis, x.ndim), axis)


def _aligned(windows: Array, axis: int, ndim: int) -> Array:
    """`[m]` or `[planes, m]`, shaped to broadcast against a block."""
    shape = [*windows.shape[:-1], *[1] * ndim][:ndim]
    shape[axis] = windows.shape[-1]
    return windows.reshape(shape)


def _steps(shape: tuple[int, ...], axis: int, stride: int, dtype: DType) -> Array:
    """What each index along an axis adds to a flat index, shaped to broadcast against a block."""
    return _aligned((np.arange(shape[axis]) * stride).astype(dtype), axis, len(shape))


def _numbered(shape: tuple[int, ...], cuts: Sequence[Cut], corner: int, dtype: DType) -> Array:
    """Each element's index in a mask."""
    steps = (_steps(shape, cut.axis, cut.stride, dtype) for cut in cuts)
    return np.broadcast_to(sum(steps, np.array(corner, dtype)), shape)
