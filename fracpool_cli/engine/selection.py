"""The k most extreme instances of each series in one block `[outer, instances, inner]`.

A long series is dealt out into groups. The k-th best of the groups' extremes is a bar that at least
k instances reach and few pass, so one comparison leaves a handful to sort. Every pass over the
block runs along memory, whatever `inner` is.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine import keys
from fracpool_cli.engine.dtypes import Array
from fracpool_cli.engine.scratch import Scratch
from fracpool_cli.engine.search import Side, order_of, search

_SHORTEST = 1024
_ROW = 2048
"""Elements in one round of dealing: enough for NumPy's loops to reach their full speed."""
_BOOL, _INT16 = np.dtype(bool), np.dtype(np.int16)


def select(block: Array, sides: Sequence[Side], omit_nan: bool, scratch: Scratch) -> list[Array]:
    """For each side, indices `[outer, inner, k]`, most extreme first. `block` is contiguous."""
    _, length, inner = block.shape
    most = max(side.k for side in sides)
    if length < max(64 * most, _SHORTEST):
        return search(block, sides, omit_nan, scratch)
    # An odd count, so that the columns of an image do not fall into the same few groups.
    groups = max(6 * most, min(_ROW // inner, length // 48)) | 1
    picks, ranked, has_nan = [], block, True
    for side in sides:
        if keys.is_half(block.dtype) and has_nan:
            buffers = (scratch.get(name, block.shape, _INT16) for name in ("keys", "a"))
            ranked, has_nan = keys.float_keys(block, side.highest != omit_nan, *buffers)
        places = _Bar(ranked, groups, side, omit_nan, scratch).candidates()
        picks.append(_sorted(ranked, places, side, omit_nan))
    return picks


def values_at(block: Array, index: Array) -> Array:
    """`block[o, index[o, i, r], i]` as `[outer, inner, r]`."""
    outer, length, inner = block.shape
    first = np.arange(0, outer * length * inner, length * inner)[:, None] + np.arange(inner)
    flat: Array = index * inner
    flat += first[..., None]
    return block.take(flat)


class _Bar:
    """For each series, a value that at least k instances reach."""

    def __init__(
        self, block: Array, groups: int, side: Side, omit_nan: bool, scratch: Scratch
    ) -> None:
        self._block, self._side, self._omit_nan, self._scratch = block, side, omit_nan, scratch
        outer, _, inner = block.shape
        self._row = groups * inner
        rounds, rest = self._dealt(block)
        pick = keys.comparison(side.highest, omit_nan)
        extremes = pick.reduce(rounds, 1)
        pick(extremes[:, : rest.shape[1]], rest, out=extremes[:, : rest.shape[1]])
        series = extremes.reshape(outer, groups, inner).transpose(0, 2, 1)
        self._has_nan = block.dtype.kind == "f" and bool(np.isnan(extremes.max()))
        at = groups - side.k if side.highest else side.k - 1
        if self._has_nan:
            order = np.argpartition(
                order_of(series.copy(), side.highest, omit_nan), groups - side.k
            )
            bar = np.take_along_axis(series, order[..., groups - side.k, None], 2)[..., 0]
        else:
            bar = np.sort(series)[..., at]
        self._bar = np.tile(bar, groups)
        level = np.count_nonzero(extremes == self._bar)
        self._crowded = self._has_nan or 2 * level > groups * outer * inner

    def candidates(self) -> Array:
        """Flat places that include each series' winners. Equal values come in order of place."""
        block, highest = self._block, self._side.highest
        if not self._crowded:
            reached = self._compare(np.greater_equal if highest else np.less_equal, block)
            if np.count_nonzero(reached) <= block.size // 256 + 4 * self._side.k * block[:, 0].size:
                return _places(reached)
        above = self._compare(np.greater if highest else np.less, block)
        if self._has_nan:
            # Where exactly one of a value and its bar is NaN, the policy says which is ahead.
            ahead = np.less if self._omit_nan else np.greater
            above |= self._compare(ahead, np.isnan(block), np.isnan(self._bar), "nan")
        return np.concatenate([_places(above), *self._first_ties()])

    def _first_ties(self) -> list[Array]:
        """Each series' first k instances that equal its bar, of which there may be millions."""
        outer, length, inner = self._block.shape
        groups, found = self._row // inner, []
        wanted = np.full(outer * inner, self._side.k)
        first, step = 0, groups
        while first < length and wanted.max() > 0:
            part = self._block[:, first : first + step]
            tied = self._compare(np.equal, part)
            if self._has_nan:
                tied |= self._compare(np.logical_and, np.isnan(part), np.isnan(self._bar), "nan")
            if first:
                tied = self._compare(
                    np.logical_and, tied, np.tile(wanted.reshape(outer, -1) > 0, groups), "nan"
                )
            places = _places(tied)
            bag, place = np.divmod(places, part[0].size)
            places, series = (
                places + bag * (length * inner - part[0].size) + first * inner,
                bag * inner + place % inner,
            )
            counts = np.bincount(series, minlength=len(wanted))
            if counts.max() > self._side.k:
                order = np.argsort(series.astype(np.min_scalar_type(len(wanted))), kind="stable")
                heads = (counts.cumsum() - counts)[:, None] + np.arange(self._side.k)
                places = places[order[heads[np.arange(self._side.k) < counts[:, None]]]]
            found.append(places)
            wanted -= counts
            first, step = first + step, min(4 * step, max(1, length // (8 * groups)) * groups)
        return found

    def _dealt(self, part: Array) -> tuple[Array, Array]:
        """Whole rounds `[outer, rounds, row]`, and the short last round `[outer, less]`."""
        flat = part.reshape(len(part), -1)
        whole = flat.shape[1] // self._row * self._row
        return flat[:, :whole].reshape(len(part), -1, self._row), flat[:, whole:]

    def _compare(
        self, test: np.ufunc, part: Array, bar: Array | None = None, slot: str = "won"
    ) -> Array:
        """`test(part, bar)`, for a part that starts with a round."""
        bar = self._bar if bar is None else bar
        result = self._scratch.get(slot, part.shape, _BOOL)
        (rounds, rest), (rounds_out, rest_out) = self._dealt(part), self._dealt(result)
        test(rounds, bar[:, None], out=rounds_out)
        test(rest, bar[:, : rest.shape[1]], out=rest_out)
        return result


def _places(flags: Array) -> Array:
    """`flatnonzero`, but passing over eight false flags at a time."""
    flat = flags.reshape(-1)
    whole = len(flat) // 8 * 8
    words = flat[:whole].view(np.uint64)
    busy = (words != 0).nonzero()[0]
    within = words.take(busy).view(bool).nonzero()[0]
    return np.concatenate(
        [busy.take(within >> 3) * 8 + (within & 7), whole + flat[whole:].nonzero()[0]]
    )


def _sorted(block: Array, places: Array, side: Side, omit_nan: bool) -> Array:
    outer, length, inner = block.shape
    row = places // inner
    bag = row // length
    series = bag * inner + places - row * inner
    ranks = order_of(block.take(places), side.highest, omit_nan)
    order = np.lexsort((order_of(ranks, False, False), series))
    counts = np.bincount(series, minlength=outer * inner)
    best = order.take((counts.cumsum() - counts)[:, None] + np.arange(side.k))
    index: Array = (row - bag * length).take(best)
    return index.reshape(outer, inner, side.k)
