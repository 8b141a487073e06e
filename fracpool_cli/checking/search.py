"""Find the windows that come nearest to their values.

Winners that can be placed give the windows at once. Where values repeat, or are means, a guess is
improved one axis at a time: with the other axes held, each window can be judged by itself.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fracpool_cli.checking.differences import Result
from fracpool_cli.checking.sightings import merged, sightings, tightest
from fracpool_cli.checking.trial import Bounds, Planes, Trial, moved, with_axis
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grids.families import SINGLE, family
from fracpool_cli.engine.grids.schemes import AxisCut

_SAMPLE_ELEMENTS = 1 << 18
_LINE_ELEMENTS = 1 << 16
_MOVE_ELEMENTS = 1 << 25
_ROUNDS = 12


def find_windows(planes: Planes, guess: Bounds | None = None) -> Bounds:
    """Shared windows, unless those of each plane explain far more."""
    shared_guess = guess and [(starts[:1], ends[:1]) for starts, ends in guess]
    chosen = sample_of(planes)
    if _plainly_differ(planes.some(chosen)):
        return _for_each_plane(planes, guess or _usual(planes, None, 0.5))[0]
    for _ in range(3):
        shared = _search(planes.some(chosen), shared_guess)
        errors = planes.without_mask().errors(shared)
        if not errors.any() or errors[chosen].any():
            break
        chosen = np.union1d(chosen, errors.argsort()[-4:])
    if len(errors) == 1 or not errors.any():
        return shared
    separate, left = _for_each_plane(planes, guess or shared)
    return separate if 2 * left <= errors.sum() else shared


def sample_of(planes: Planes) -> Array:
    """A few planes from all over, which for most data say as much as all."""
    count = min(len(planes.x), max(2, _SAMPLE_ELEMENTS // planes.x[0].size))
    return np.linspace(0, len(planes.x) - 1, count).astype(np.intp)


def winners_explain(trial: Trial) -> bool:
    """A quick test of whether a search is worthwhile: the first plane's winners mostly fit."""
    if trial.settings.reduce == "mean":
        return False
    one = trial.by_planes().some([0]).without_mask()
    bounds = tightest(sightings(one), _usual(one, None, 0.5), one.size)
    return bool(one.errors(bounds)[0] <= one.theirs.values.size // 10)


def _plainly_differ(planes: Planes) -> bool:
    """True if each plane's own winners explain it, and those of all together fall well short."""
    if len(planes.x) == 1 or planes.settings.reduce == "mean":
        return False
    seen, guess = sightings(planes), _usual(planes, None, 0.5)
    own, shared = (
        planes.without_mask().errors(tightest(each, guess, planes.size)).sum()
        for each in (seen, merged(seen))
    )
    return bool(own == 0 and shared > max(20, planes.theirs.values.size // 20))


def _for_each_plane(planes: Planes, guess: Bounds) -> tuple[Bounds, int]:
    """The windows, and how many values they leave unexplained."""
    bounds = tightest(sightings(planes), guess, planes.size)
    errors, failures = planes.without_mask().errors(bounds), 0
    for plane in np.flatnonzero(errors):
        one = planes.some([plane])
        found = _search(one, [(starts[[plane]], ends[[plane]]) for starts, ends in bounds])
        for (starts, ends), (own_starts, own_ends) in zip(bounds, found, strict=True):
            starts[plane], ends[plane] = own_starts[0], own_ends[0]
        errors[plane] = one.without_mask().errors(found)[0]
        failures += bool(errors[plane])
        if failures == 2:
            break
    return bounds, int(errors.sum())


def _search(planes: Planes, guess: Bounds | None) -> Bounds:
    values_only, tried = planes.without_mask(), []
    for bounds in _openings(planes, guess):
        tried.append((int(values_only.errors(bounds).sum()), bounds))
        if not tried[-1][0]:
            return bounds
    for errors, bounds in sorted(tried, key=lambda each: each[0])[:2]:
        tried.append(_improved(values_only, bounds, errors))
        if not tried[-1][0]:
            break
    return min(tried, key=lambda each: each[0])[1]


def _openings(planes: Planes, guess: Bounds | None) -> Iterator[Bounds]:
    """What the winners say, the caller's guess, and then the usual kinds of grid."""
    if planes.settings.reduce != "mean":
        yield tightest(merged(sightings(planes)), guess or _usual(planes, None, 0.5), planes.size)
    if guess:
        yield guess
    for kernel, u in itertools.product((None, 2, 3), (0.5, 0.1, 0.3, 0.7, 0.9)):
        yield _usual(planes, kernel, u)


def _usual(planes: Planes, kernel: int | None, u: float) -> Bounds:
    sizes = zip(planes.size, planes.theirs.values.shape[1:], strict=True)
    cuts = [AxisCut(n, m, kernel and min(kernel, n - m + 1), False) for n, m in sizes]
    return [family("paddle", None, cut, np.array([u]), SINGLE)[:2] for cut in cuts]


def _improved(planes: Planes, bounds: Bounds, errors: int) -> tuple[int, Bounds]:
    for _ in range(_ROUNDS):
        before = errors
        for axis in range(len(bounds)):
            tried = with_axis(
                bounds, axis, _best_moves(_lines(planes, bounds, axis), *bounds[axis])
            )
            if (left := int(planes.errors(tried).sum())) < errors:
                errors, bounds = left, tried
        if errors in (0, before):
            break
    return errors, bounds


def _lines(planes: Planes, bounds: Bounds, axis: int) -> Planes:
    """The input pooled along all other axes, as lines along this one: the most telling ones."""
    n, every = planes.size[axis], np.arange(planes.size[axis])[None]
    pooled = planes.pool(planes.layer(with_axis(bounds, axis, (every, every + 1))))

    def lines(array: Array) -> Array:
        return np.moveaxis(array, axis + 1, -1).reshape(-1, array.shape[axis + 1])

    found = replace(
        planes,
        x=lines(pooled.values),
        layout="NL",
        theirs=Result(lines(planes.theirs.values), None),
        missing=Missing(
            planes.missing.value, None if pooled.empty is None else lines(pooled.empty)
        ),
    )
    half = max(16, min(_LINE_ELEMENTS // n, 256) // 2)
    if len(found.x) <= 2 * half:
        return found
    # Lines that are almost right are right along the other axes; the wrong ones have news.
    errors = found.errors([bounds[axis]])
    order = errors.argsort(kind="stable")[min(np.count_nonzero(errors == 0), len(errors) - half) :]
    spread = np.linspace(0, len(order) - 1, half).astype(np.intp)
    return found.some(np.union1d(order[:half], order[spread]))


def _best_moves(lines: Planes, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Move each window to where it explains the most lines, and no further than that takes."""
    n, best = lines.size[0], [starts.copy(), ends.copy()]
    fewest = lines.wrong([(starts, ends)]).sum(0)
    for by in _moves(n, starts.shape[1])[: max(8, _MOVE_ELEMENTS // lines.x.size)]:
        if not fewest.any():
            break
        tried = moved(starts, ends, n, by)
        errors = lines.wrong([tried]).sum(0)
        for kept, side in zip(best, tried, strict=True):
            np.copyto(kept, side, where=errors < fewest, casting="unsafe")
        fewest = np.minimum(fewest, errors)
    return np.sort(best[0]), np.sort(best[1])


def _moves(n: int, m: int) -> list[tuple[int, int]]:
    """Shortest first. Shuffled steps take a window some `sqrt(m)` away from where even ones do."""
    reach = min(int(1.5 * math.sqrt(m)) + 2, 32)
    shifts = {(d, d + more) for d in range(-reach, reach + 1) for more in (-1, 0, 1)}
    lengths = {1, 2, 3, 4, *(1 << bit for bit in range((n // m).bit_length() + 1))}
    steps = [sign * length for length in lengths for sign in (-1, 1)]
    stretches = {move for d in steps for move in ((d, 0), (0, d), (d, d), (d, -d))}
    return sorted((shifts | stretches) - {(0, 0)}, key=lambda by: (abs(by[0]) + abs(by[1]), by))
