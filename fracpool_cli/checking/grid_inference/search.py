"""Find the windows, of any scheme or none, that come nearest to their values.

Winners that can be placed give the windows at once. Where values repeat, or are means, a guess is
improved one axis at a time: with the other axes held, each window can be judged by itself.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.trial import Bounds, PlaneTrial, moved, of_planes, with_axis
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grids.families import SINGLE, family
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.settings.schemes import PADDLE

_LINE_ELEMENTS = 1 << 16
_MOVE_ELEMENTS = 1 << 25
_ROUNDS = 12
_ELEMENTS_AT_ONCE = 1 << 18


def find_windows(planes: PlaneTrial, guess: Bounds | None, by_plane: bool) -> Bounds:
    """The windows that come nearest to their values.

    All planes share them, unless `by_plane` and each plane's own winners explain far more.
    """
    chosen = planes.sample()
    if by_plane and planes.settings.reduction.has_winner and _planes_differ(planes.take(chosen)):
        return _windows_around(_winner_bounds(planes), guess or usual_windows(planes), planes.size)
    for _ in range(3):
        shared = _search(planes.take(chosen), guess and of_planes(guess, [0]))
        errors = planes.errors(shared)
        if not errors.any() or errors[chosen].any():
            break
        chosen = np.union1d(chosen, errors.argsort()[-4:])  # The sample said too little.
    return shared


def usual_windows(planes: PlaneTrial, kernel: int | None = None, u: float = 0.5) -> Bounds:
    """The default scheme's windows, as a guess to start from."""
    cuts = [AxisCut(n, m, kernel and min(kernel, n - m + 1), False) for n, m in planes.sizes]
    return [family(PADDLE, None, cut, np.array([u]), SINGLE)[:2] for cut in cuts]


def first_guesses(planes: PlaneTrial, guess: Bounds | None = None) -> Iterator[Bounds]:
    """Windows to start from: around the winners, the caller's, the usual kinds, and crops."""
    if planes.settings.reduction.has_winner:
        winners = _over_all_planes(_winner_bounds(planes))
        yield _windows_around(winners, guess or usual_windows(planes), planes.size)
    if guess:
        yield guess
    for u, kernel in itertools.product((0.5, 0.1, 0.3, 0.7, 0.9), (None, 2, 3)):
        yield usual_windows(planes, kernel, u)
    for offset in (0, 0.5):  # A crop, at the corner or centred.
        firsts = [np.arange(m)[None] + int((n - m) * offset) for n, m in planes.sizes]
        yield [(starts, starts + 1) for starts in firsts]


def _planes_differ(planes: PlaneTrial) -> bool:
    """True if windows for each plane explain far more of their values than shared ones do."""
    winners, guess = _winner_bounds(planes), usual_windows(planes)
    own, shared = (
        planes.count_wrong(_windows_around(each, guess, planes.size))
        for each in (winners, _over_all_planes(winners))
    )
    return shared > max(2 * own, planes.theirs.values.size // 20)


def _search(planes: PlaneTrial, guess: Bounds | None) -> Bounds:
    """The best windows for all planes: try each first guess, and then improve the best two."""
    tried = []
    for bounds in first_guesses(planes, guess):
        tried.append((planes.count_wrong(bounds), bounds))
        if tried[-1][0] == 0:
            return bounds
    for errors, bounds in sorted(tried, key=lambda each: each[0])[:2]:
        tried.append(improved(planes, bounds, errors))
        if tried[-1][0] == 0:
            break
    return min(tried, key=lambda each: each[0])[1]


def improved(planes: PlaneTrial, bounds: Bounds, errors: int) -> tuple[int, Bounds]:
    """Move windows, axis by axis, while that mends errors. Returns those left, and the windows."""
    reduction = planes.settings.reduction
    for _ in range(_ROUNDS):
        before = errors
        for axis in range(len(bounds)):
            if reduction.has_winner and not reduction.compares_values:
                windows = _best_moves(planes, bounds, axis)  # A mode is no mode of modes.
            else:
                windows = _best_moves(_lines(planes, bounds, axis), [bounds[axis]], 0)
            tried = with_axis(bounds, axis, windows)
            if (left := planes.count_wrong(tried)) < errors:
                errors, bounds = left, tried
        if errors in (0, before):
            break
    return errors, bounds


def _lines(planes: PlaneTrial, bounds: Bounds, axis: int) -> PlaneTrial:
    """The input pooled along all other axes, as lines along this one. Of many, only some."""
    n, every = planes.size[axis], np.arange(planes.size[axis])[None]
    values, _, empty = planes.pool(planes.layer(with_axis(bounds, axis, (every, every + 1))))

    def lines(array: Array) -> Array:
        return np.moveaxis(array, axis + 1, -1).reshape(-1, array.shape[axis + 1])

    found = replace(
        planes,
        x=lines(values),
        layout="NL",
        theirs=ValuesAndMask(lines(planes.theirs.values), None),
        missing=Missing(planes.missing.value, None if empty is None else lines(empty)),
        ignored=None if planes.ignored is None else lines(planes.ignored),
    )
    half = max(16, min(_LINE_ELEMENTS // n, 256) // 2)
    if len(found.x) <= 2 * half:
        return found
    # A line with few errors has the right windows along the other axes, so its errors are this
    # axis's own. Half of the lines are those, and half are spread over all that have errors.
    errors = found.errors([bounds[axis]])
    order = errors.argsort(kind="stable")[min(np.count_nonzero(errors == 0), len(errors) - half) :]
    spread = np.linspace(0, len(order) - 1, half).astype(np.intp)
    return found.take(np.union1d(order[:half], order[spread]))


def _best_moves(planes: PlaneTrial, bounds: Bounds, axis: int) -> tuple[Array, Array]:
    """Move each window of an axis to where it explains the most, and no further than that takes."""
    (n, m), (starts, ends) = planes.sizes[axis], bounds[axis]
    others = tuple(a for a in range(planes.x.ndim) if a != axis + 1)
    best_starts, best_ends, fewest = starts, ends, planes.wrong(bounds).sum(others)
    for by in _moves(n, m)[: max(8, _MOVE_ELEMENTS // planes.x.size)]:
        if not fewest.any():
            break
        tried = moved(starts, ends, n, by)
        errors = planes.wrong(with_axis(bounds, axis, tried)).sum(others)
        best_starts = np.where(errors < fewest, tried[0], best_starts)
        best_ends = np.where(errors < fewest, tried[1], best_ends)
        fewest = np.minimum(fewest, errors)
    return np.sort(best_starts), np.sort(best_ends)


def _moves(n: int, m: int) -> list[tuple[int, int]]:
    """The moves of a start and an end to try, shortest first.

    Shuffled steps take a window some `sqrt(m)` away from where even ones do.
    """
    reach = min(int(1.5 * math.sqrt(m)) + 2, 32)
    shifts = {(d, d + more) for d in range(-reach, reach + 1) for more in (-1, 0, 1)}
    lengths = {1, 2, 3, 4, *(1 << bit for bit in range((n // m).bit_length() + 1))}
    steps = [sign * length for length in lengths for sign in (-1, 1)]
    stretches = {move for d in steps for move in ((d, 0), (0, d), (d, d), (d, -d))}
    return sorted((shifts | stretches) - {(0, 0)}, key=lambda by: (abs(by[0]) + abs(by[1]), by))


def _winner_bounds(planes: PlaneTrial) -> Bounds:
    """For each plane, the least span that holds each window's known winners: `[n, 0)` if none."""
    step = max(1, _ELEMENTS_AT_ONCE // planes.x[0].size)
    parts = [planes.take(np.s_[at : at + step]) for at in range(0, len(planes.x), step)]
    return joined(parallel_map(_spans_of_winners, parts))


def joined(parts: list[Bounds]) -> Bounds:
    """The bounds of several groups of planes as one."""
    axes = [list(zip(*axis, strict=True)) for axis in zip(*parts, strict=True)]
    return [(np.vstack(starts), np.vstack(ends)) for starts, ends in axes]


def _over_all_planes(winners: Bounds) -> Bounds:
    """For each window, the span that holds the winners of every plane."""
    return [(first.min(0, keepdims=True), end.max(0, keepdims=True)) for first, end in winners]


def _windows_around(winners: Bounds, guess: Bounds, size: tuple[int, ...]) -> Bounds:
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
    """Along each row, the minimum of each element and all that follow it."""
    return np.minimum.accumulate(values[:, ::-1], axis=1)[:, ::-1]


def _spans_of_winners(planes: PlaneTrial) -> Bounds:
    """`_winner_bounds` for a few planes."""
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
