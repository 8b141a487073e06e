"""The winner of each window, found one axis at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.backends.seam import Block, Cut, Rule
from fracpool_cli.engine.backends.vectorized.keys import absent_in, is_plain, keys_of

_NARROW = 32


class _Candidates(NamedTuple):
    keys: Array
    places: Array | None
    """Where in the block each came from, if that is wanted."""
    highest: bool

    def at(self, axis: int, index: Array | slice) -> _Candidates:
        places = None if self.places is None else _along(self.places, axis, index)
        return _Candidates(_along(self.keys, axis, index), places, self.highest)

    def against(self, later: _Candidates) -> _Candidates:
        """The better of each pair. A tie goes to `self`."""
        keys = (np.maximum if self.highest else np.minimum)(self.keys, later.keys)
        if self.places is None or later.places is None:
            return _Candidates(keys, None, self.highest)
        # Arithmetic, since `where` branches on each element.
        places = later.places - self.places
        places *= keys != self.keys
        places += self.places
        return _Candidates(keys, places, self.highest)


def pool_windows(
    block: Block,
    cuts: Sequence[Cut],
    corner: int,
    rule: Rule,
    highest: bool,
    values: Array,
    mask: Array | None,
) -> None:
    x, absent = block.x, absent_in(block, rule)
    plain = absent is None and is_plain(x)
    if plain and mask is None:
        # The outermost axis first: it moves whole rows, and leaves less to pick singly.
        values[...] = _pool(_Candidates(x, None, highest), sorted(cuts, key=lambda c: c.axis)).keys
        return
    keys = x if plain else keys_of(x, highest, absent)
    everywhere = np.arange(x.size, dtype=np.min_scalar_type(-x.size - 1)).reshape(x.shape)
    # The axis that counts least in a mask first, which leaves ties to the lowest index.
    best = _pool(_Candidates(keys, everywhere, highest or not plain), cuts[::-1])
    assert best.places is not None
    places = best.places.astype(np.intp)
    values[...] = best.keys if plain else x.take(places)
    if mask is not None:
        mask[...] = _indices(x.shape, cuts, corner, mask.dtype).take(places)
    if absent is not None:
        empty = absent.take(places)
        np.copyto(values, rule.fill, where=empty)
        if mask is not None:
            np.copyto(mask, -1, where=empty)


def _pool(candidates: _Candidates, cuts: Sequence[Cut]) -> _Candidates:
    for cut in cuts:
        widest = int((cut.ends - cut.starts).max())
        reads = widest * cut.starts.shape[-1]
        narrow = widest <= _NARROW and reads <= 4 * candidates.keys.shape[cut.axis]
        candidates = (_by_offsets if narrow else _by_doubling)(candidates, cut, widest)
    return candidates


def _by_offsets(candidates: _Candidates, cut: Cut, widest: int) -> _Candidates:
    """Every window's first element against its second, and so on. A short one repeats its last."""
    best, last = candidates.at(cut.axis, cut.starts), cut.ends - 1
    for offset in range(1, widest):
        best = best.against(candidates.at(cut.axis, np.minimum(cut.starts + offset, last)))
    return best


def _by_doubling(runs: _Candidates, cut: Cut, widest: int) -> _Candidates:
    """Find the winners of all runs of 1, 2, 4, ... elements. Two such runs cover a window."""
    widths, best = cut.ends - cut.starts, None
    for level in range(widest.bit_length()):
        length = 1 << level
        if half := length // 2:
            runs = runs.at(cut.axis, slice(-half)).against(runs.at(cut.axis, slice(half, None)))
        served = widths >> level == 1
        if served.any():
            found = runs.at(cut.axis, cut.starts * served)
            found = found.against(runs.at(cut.axis, (cut.ends - length) * served))
            best = best or found
            served = _aligned(served, cut.axis, found.keys.ndim)
            np.copyto(best.keys, found.keys, where=served)
            if best.places is not None and found.places is not None:
                np.copyto(best.places, found.places, where=served)
    assert best is not None
    return best


def _along(x: Array, axis: int, index: Array | slice) -> Array:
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


def _indices(shape: tuple[int, ...], cuts: Sequence[Cut], corner: int, dtype: DType) -> Array:
    """Each element's index in a mask."""
    indices = np.array(corner, dtype)
    for cut in cuts:
        steps = (np.arange(shape[cut.axis]) * cut.stride).astype(dtype)
        indices = indices + _aligned(steps, cut.axis, len(shape))
    return np.broadcast_to(indices, shape)
