"""Where their winners lie in the input, which tells what each window must hold."""

from __future__ import annotations

import numpy as np

from fracpool_cli.checking.planes import Planes
from fracpool_cli.checking.trial import Bounds
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.threads import parallel_map

_ELEMENTS_AT_ONCE = 1 << 18


def winner_bounds(planes: Planes) -> Bounds:
    """For each plane, the least span that holds each window's known winners: `[n, 0)` if none."""
    step = max(1, _ELEMENTS_AT_ONCE // planes.x[0].size)
    parts = [planes.take(np.s_[at : at + step]) for at in range(0, len(planes.x), step)]
    return joined(parallel_map(_spans, parts))


def joined(parts: list[Bounds]) -> Bounds:
    """The bounds of several groups of planes as one."""
    axes = [list(zip(*axis, strict=True)) for axis in zip(*parts, strict=True)]
    return [(np.vstack(starts), np.vstack(ends)) for starts, ends in axes]


def over_all_planes(winners: Bounds) -> Bounds:
    return [(first.min(0, keepdims=True), end.max(0, keepdims=True)) for first, end in winners]


def windows_around(winners: Bounds, guess: Bounds, size: tuple[int, ...]) -> Bounds:
    """The narrowest ordered windows around the winners. `guess` places those that have none."""
    bounds = []
    for (first, end), (starts, ends), n in zip(winners, guess, size, strict=True):
        known = first < end
        latest_start = np.minimum(_least_from_here(first), n - 1)
        earliest_end = np.maximum.accumulate(end, axis=1)
        earliest_start = np.maximum.accumulate(np.where(known, latest_start, 0), axis=1)
        latest_end = _least_from_here(np.where(known, earliest_end, n))
        starts = np.clip(starts, earliest_start, latest_start)
        bounds.append((starts, np.maximum(np.clip(ends, earliest_end, latest_end), starts + 1)))
    return bounds


def _least_from_here(values: Array) -> Array:
    return np.minimum.accumulate(values[:, ::-1], axis=1)[:, ::-1]


def _spans(planes: Planes) -> Bounds:
    pairs = zip(planes.x, planes.theirs.values, strict=True)
    places = np.stack([_places_of_values(as_numbers(x), as_numbers(y)) for x, y in pairs])
    unknown = places < 0 if planes.ignored is None else (places < 0) | planes.ignored
    spans = []
    for axis in reversed(range(len(planes.size))):
        n, others = planes.size[axis], tuple(a for a in range(1, places.ndim) if a != axis + 1)
        outer = places // n
        along, places = places - outer * n, outer
        along[unknown] = n
        first = along.min(others)
        along[unknown] = -1
        spans.append((first.astype(np.int64), along.max(others).astype(np.int64) + 1))
    return spans[::-1]


def _places_of_values(x: Array, values: Array) -> Array:
    """The flat index of each value that the plane holds just once, and -1 for the others."""
    x_order, value_order = x.argsort(None), values.argsort(None)
    inputs, outputs = x.take(x_order), values.take(value_order)
    at = np.minimum(inputs.searchsorted(outputs), len(inputs) - 1)
    is_last = (inputs.take(at + 1, mode="clip") != outputs) | (at + 1 == len(inputs))
    places = np.empty(values.size, np.int32 if x.size < 1 << 31 else np.int64)
    places[value_order] = np.where((inputs[at] == outputs) & is_last, x_order[at], -1)
    return places.reshape(values.shape)
