"""Where the winners lie in the input, which tells what each window must hold."""

from __future__ import annotations

import numpy as np

from fracpool_cli.checking.differences import differs
from fracpool_cli.checking.trial import Bounds, Planes
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.threads import parallel_map

_ELEMENTS_AT_ONCE = 1 << 18


def sightings(planes: Planes) -> Bounds:
    """For each plane, the least span that holds each window's known winners: `[n, 0)` if none."""
    outputs, count = planes.theirs.values.shape[1:], len(planes.x)
    seen = [(np.empty((count, m), np.int64), np.empty((count, m), np.int64)) for m in outputs]
    step = max(1, _ELEMENTS_AT_ONCE // planes.x[0].size)

    def work(first: int) -> None:
        part = np.s_[first : first + step]
        for whole, spans in zip(seen, _spans(planes.some(part)), strict=True):
            whole[0][part], whole[1][part] = spans

    parallel_map(work, range(0, count, step))
    return seen


def _spans(planes: Planes) -> Bounds:
    places = _from_mask(planes)
    if places is None:
        pairs = zip(planes.x, planes.theirs.values, strict=True)
        places = np.stack([_from_values(as_numbers(x), as_numbers(y)) for x, y in pairs])
    unknown, spans = places < 0, []
    for axis in reversed(range(len(planes.size))):
        n, others = planes.size[axis], tuple(a for a in range(1, places.ndim) if a != axis + 1)
        outer = places // n
        along, places = places - outer * n, outer
        along[unknown] = n
        first = along.min(others)
        along[unknown] = -1
        spans.append((first, along.max(others) + 1))
    return spans[::-1]


def merged(seen: Bounds) -> Bounds:
    """The sightings of all planes together."""
    return [(first.min(0, keepdims=True), end.max(0, keepdims=True)) for first, end in seen]


def tightest(seen: Bounds, guess: Bounds, size: tuple[int, ...]) -> Bounds:
    """The narrowest ordered windows around the sightings. `guess` places those that have none."""
    bounds = []
    for (first, end), (starts, ends), n in zip(seen, guess, size, strict=True):
        known = first < end
        latest_start = np.minimum(_falling(first), n - 1)
        earliest_end = np.maximum.accumulate(end, axis=1)
        earliest_start = np.maximum.accumulate(np.where(known, latest_start, 0), axis=1)
        latest_end = _falling(np.where(known, earliest_end, n))
        starts = np.clip(starts, earliest_start, latest_start)
        bounds.append((starts, np.maximum(np.clip(ends, earliest_end, latest_end), starts + 1)))
    return bounds


def _falling(values: Array) -> Array:
    """The least of each value and all after it."""
    return np.minimum.accumulate(values[:, ::-1], axis=1)[:, ::-1]


def _from_mask(planes: Planes) -> Array | None:
    """Their mask where it points at their value, unless it mostly does not."""
    values, mask = planes.theirs
    if mask is None:
        return None
    x = planes.x.reshape(len(mask), -1)
    places = np.clip(mask.astype(np.int64), 0, x.shape[1] - 1)
    pointed = np.stack([plane.take(at) for plane, at in zip(x, places, strict=True)])
    places[differs(pointed, values, planes.tolerance) | (places != mask)] = -1
    return places if (places >= 0).mean() > 0.5 else None


def _from_values(x: Array, values: Array) -> Array:
    """The flat index of each value that the plane holds just once, and -1 for the others."""
    order, turn = x.argsort(None), values.argsort(None)
    held, sought = x.take(order), values.take(turn)
    at = np.minimum(held.searchsorted(sought), len(held) - 1)
    once = (held[at] == sought) & (
        (held.take(at + 1, mode="clip") != sought) | (at + 1 == len(held))
    )
    places = np.empty(values.size, np.int32 if x.size < 1 << 31 else np.int64)
    places[turn] = np.where(once, order[at], -1)
    return places.reshape(values.shape)
