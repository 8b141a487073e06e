"""The k most extreme instances of each series in one block `[outer, instances, inner]`.

A long series is dealt out into groups, like cards. The k-th best of the groups' extremes is a bar
that at least k instances reach and few pass, so only the groups that reach it are read again, and
a handful is left to sort. The one pass over the block runs along memory, whatever `inner` is.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends import keys
from fracpool_cli.engine.backends.scratch import Scratch
from fracpool_cli.engine.backends.search import Side, order_of, search

_SHORTEST = 1024
_ROW = 4096
"""Elements in one round of dealing: enough for NumPy's loops to reach their full speed."""
_BOOL = np.dtype(bool)


def select(block: Array, sides: Sequence[Side], omit_nan: bool, scratch: Scratch) -> list[Array]:
    """For each side, indices `[outer, inner, k]`, most extreme first. `block` is contiguous."""
    _, length, inner = block.shape
    most = max(side.k for side in sides)
    if length < max(64 * most, _SHORTEST):
        return search(block, sides, omit_nan, scratch)
    # An odd count, so that the columns of an image do not fall into the same few groups.
    row = (max(6 * most, min(_ROW // inner, length // 40)) | 1) * inner
    rounds, rest = _dealt(block, row)
    if keys.is_half(block.dtype):
        few = keys.half_extremes(rounds)
        rounds = rounds if omit_nan and keys.float_keys(few, True)[1] else few
    return [_Bar(block, rounds, rest, side, omit_nan, scratch).winners() for side in sides]


def values_at(block: Array, index: Array) -> Array:
    """`block[o, index[o, i, r], i]` as `[outer, inner, r]`."""
    outer, length, inner = block.shape
    first = np.arange(0, outer * length * inner, length * inner)[:, None] + np.arange(inner)
    flat: Array = index * inner
    flat += first[..., None]
    return block.take(flat)


def _dealt(part: Array, row: int) -> tuple[Array, Array]:
    """Whole rounds `[outer, rounds, row]`, and the short last round `[outer, less]`."""
    flat = part.reshape(len(part), -1)
    whole = flat.shape[1] // row * row
    return flat[:, :whole].reshape(len(part), -1, row), flat[:, whole:]


class _Bar:
    """One side's bar for each series. Instances are named by their flat place in the block."""

    def __init__(
        self, block: Array, rounds: Array, rest: Array, side: Side, omit_nan: bool, scratch: Scratch
    ) -> None:
        self._block, self._side, self._omit_nan, self._scratch = block, side, omit_nan, scratch
        self._row, self._groups = rounds.shape[2], rounds.shape[2] // block.shape[2]
        pick = keys.comparison(side.highest, omit_nan)
        self._extremes = extremes = pick.reduce(self._ranked(rounds), 1)
        if rest.size:
            pick(extremes[:, : rest.shape[1]], self._ranked(rest), out=extremes[:, : rest.shape[1]])
        self._has_nan = extremes.dtype.kind == "f" and bool(np.isnan(extremes.max()))
        series = extremes.reshape(len(block), self._groups, -1).transpose(0, 2, 1)
        at = self._groups - side.k
        if self._has_nan:
            order = np.argpartition(order_of(series.copy(), side.highest, omit_nan), at)
            bar = np.take_along_axis(series, order[..., at, None], 2)[..., 0]
        else:
            # NumPy's vectorized selection starts at 16 bits.
            wide = series.astype(np.int16 if series.itemsize == 1 else series.dtype, order="C")
            wide.partition(at := at if side.highest else side.k - 1)
            bar = wide[..., at].astype(series.dtype)
        self._bar = np.tile(bar, self._groups)

    def winners(self) -> Array:
        outer, length, inner = self._block.shape
        expected = self._side.k * outer * inner
        places = self._passing(True, max(self._extremes.size // 16, 2 * expected))
        if places is None or len(places) > self._block.size // 256 + 4 * expected:
            above = self._passing(False, expected)
            assert above is not None, "fewer than k groups of a series beat its bar"
            places = np.concatenate([above, *self._first_ties()])
        # Equal values stand in order of place, and the sort is stable.
        instance = places // inner
        bag = instance // length
        series = bag * inner + places - instance * inner
        ranks = order_of(self._ranked(self._block.take(places)), self._side.highest, self._omit_nan)
        order = np.lexsort((order_of(ranks, False, False), _narrow(series, outer * inner)))
        counts = np.bincount(series, minlength=outer * inner)
        index: Array = (instance - bag * length).take(order.take(self._heads(counts)))
        return index.reshape(outer, inner, -1)

    def _passing(self, ties: bool, most_groups: int) -> Array | None:
        """What beats the bar, or with `ties` reaches it. None if it lies in too many groups."""
        groups = np.flatnonzero(self._passes(self._extremes, self._bar, ties))
        if len(groups) > most_groups:
            return None
        if not len(groups):
            return groups
        bag, size = groups // self._row, self._block[0].size
        column = groups - bag * self._row
        places = np.arange(0, size, self._row)[:, None] + (bag * size + column)
        values = self._ranked(self._block.take(places, mode="clip"))
        passed = self._passes(values, self._bar.take(groups), ties)
        passed[-1] &= column < size - (len(places) - 1) * self._row
        return np.asarray(places.take(np.flatnonzero(passed)))

    def _passes(self, values: Array, bar: Array, ties: bool) -> Array:
        better, worse = (values, bar) if self._side.highest else (bar, values)
        passed: Array = better >= worse if ties else better > worse
        if self._has_nan:
            first, second = (bar, values) if self._omit_nan else (values, bar)
            passed |= np.isnan(first) if ties else np.isnan(first) & ~np.isnan(second)
        return passed

    def _first_ties(self) -> list[Array]:
        """Each series' first k instances that equal its bar, of which there may be millions."""
        outer, length, inner = self._block.shape
        wanted, found = np.full(outer * inner, self._side.k), []
        first, step = 0, self._groups
        while first < length and wanted.max() > 0:
            part = self._block[:, first : first + step]
            bag, place = np.divmod(self._ties(part, wanted > 0), part[0].size)
            places, series = (bag * length + first) * inner + place, bag * inner + place % inner
            counts = np.bincount(series, minlength=len(wanted))
            if counts.max() > self._side.k:
                order = np.argsort(_narrow(series, len(wanted)), kind="stable")
                places = places[
                    order[self._heads(counts)[np.arange(self._side.k) < counts[:, None]]]
                ]
            found.append(places)
            wanted -= counts
            first, step = (
                first + step,
                min(8 * step, -(-length // (6 * self._groups)) * self._groups),
            )
        return found

    def _ties(self, part: Array, wanted: Array) -> Array:
        """Flat places in `part`, which starts with a round, of the wanted series' ties."""
        tied = self._scratch.get("won", part.shape, _BOOL)
        still = np.tile(wanted.reshape(len(part), -1), self._groups)
        with np.errstate():
            # With its usual buffer, NumPy copies the bar over and over to lengthen its loops.
            np.setbufsize(256)
            for values, out in zip(
                _dealt(self._ranked(part), self._row), _dealt(tied, self._row), strict=True
            ):
                fit = np.s_[:, None] if values.ndim == 3 else np.s_[:, : values.shape[1]]
                np.equal(values, self._bar[fit], out=out)
                if self._has_nan:
                    out |= np.isnan(values) & np.isnan(self._bar[fit])
                if not wanted.all():
                    out &= still[fit]
        return np.flatnonzero(tied)

    def _ranked(self, values: Array) -> Array:
        if not keys.is_half(values.dtype):
            return values
        return keys.float_keys(values, self._side.highest != self._omit_nan)[0]

    def _heads(self, counts: Array) -> Array:
        """In a list sorted by series, the positions of each series' first k entries."""
        heads: Array = (counts.cumsum() - counts)[:, None] + np.arange(self._side.k)
        return heads


def _narrow(series: Array, count: int) -> Array:
    """NumPy sorts 8 and 16-bit integers by counting."""
    return series.astype(np.min_scalar_type(count))
