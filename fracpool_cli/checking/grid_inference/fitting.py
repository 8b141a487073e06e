"""The limits that the data sets to each window, and the schemes and `u` that lie within them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.grid_inference.kinds import (
    U_STEPS,
    GridKind,
    as_pooled,
    count_orders,
    shuffled_steps,
    windows_at,
)
from fracpool_cli.checking.trial import Bounds, PlaneTrial, Trial, is_by_plane, moved, with_axis
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.families import turns


class Limits(NamedTuple):
    """The inclusive limits of one axis's windows, each of the shape of its `Bounds`."""

    lowest_starts: Array
    highest_starts: Array
    lowest_ends: Array
    highest_ends: Array

    def too_low(self, starts: Array, ends: Array) -> Array:
        """Which windows start or end before their limits."""
        return np.asarray((starts < self.lowest_starts) | (ends < self.lowest_ends))

    def too_high(self, starts: Array, ends: Array) -> Array:
        """Which windows start or end after their limits."""
        return np.asarray((starts > self.highest_starts) | (ends > self.highest_ends))

    def kernels(self) -> range:
        """The sizes that a kernel could have."""
        least = max(1, int((self.lowest_ends - self.highest_starts).max()))
        most = int((self.highest_ends - self.lowest_starts)[:, 0].min())
        return range(least, max(least, most) + 1)


def count_unsettled(limits: list[Limits]) -> int:
    """How many windows could lie elsewhere."""
    return sum(
        int(((low_starts < high_starts) | (low_ends < high_ends)).sum())
        for low_starts, high_starts, low_ends, high_ends in limits
    )


def find_limits(planes: PlaneTrial, bounds: Bounds) -> list[Limits]:
    """How far each window's start and end could move before the data would show it.

    Each axis is tried with the others as they are, on a sample of planes if that settles all.
    """
    sample = planes.sample()
    if not is_by_plane(bounds) and len(sample) < len(planes.x):
        limits = find_limits(planes.take(sample), bounds)
        if count_unsettled(limits) == 0:
            return limits
    wrong = planes.wrong(bounds)
    directions = ((-1, 0), (1, 0), (0, -1), (0, 1))
    return [
        Limits(*(_limit(planes, bounds, wrong, axis, by) for by in directions))
        for axis in range(len(bounds))
    ]


def _limit(
    planes: PlaneTrial, bounds: Bounds, wrong: Array, axis: int, by: tuple[int, int]
) -> Array:
    """How far one side of each window can move in one direction.

    Long moves are tried in growing steps, so the limit may lie a little too far out.
    """
    (starts, ends), (n, m), side = bounds[axis], planes.sizes[axis], abs(by[1])
    first_axis = 1 if is_by_plane(bounds) else 0
    others = tuple(a for a in range(first_axis, wrong.ndim) if a != axis + 1)

    def at(distance: int) -> tuple[Array, Array]:
        return moved(starts, ends, n, (by[0] * distance, by[1] * distance))

    limit = furthest = at(n)[side]
    free, distance = furthest != bounds[axis][side], 1
    while free.any() and distance <= 4 + 4 * max(n // m, int((ends - starts).max())):
        newly_wrong = planes.wrong(with_axis(bounds, axis, at(distance))) & ~wrong
        stopped = free & newly_wrong.any(others).reshape(starts.shape)
        limit = np.where(stopped, at(distance)[side] - sum(by), limit)
        free &= ~stopped & (at(distance)[side] != furthest)
        distance += 1 + distance // 8
    return limit


class Fit(NamedTuple):
    """A way to make the grid."""

    scheme: str
    kernel_size: tuple[int, ...] | None
    overlap: bool
    u_ranges: list[Any] | None
    """For each axis, the `[lowest, highest]` ranges of `u`. By plane, such a list for each."""

    @property
    def ranges_by_plane(self) -> list[Any]:
        """`u_ranges` as a list for each plane, even if there is only one."""
        assert self.u_ranges is not None
        return self.u_ranges if isinstance(self.u_ranges[0][0][0], list) else [self.u_ranges]


class Match(NamedTuple):
    """A fit, with one grid that it gives."""

    fit: Fit
    bounds: Bounds
    us: Array | None
    chance: float
    """About how likely a draw of this kind is to lie within the limits."""
    rank: int
    """0 is best. 1 has a `u` for each axis where its scheme draws one. 2 has shuffled steps."""


def matches_within(
    trial: Trial, grid_kinds: Iterable[GridKind], limits: list[Limits], allowed_errors: int = 0
) -> list[Match]:
    """For each scheme that fits the limits and their result, one match. The best is first.

    The limits hold for one axis at a time, so only pooling can tell that a grid fits.
    """
    found: dict[str, Match] = {}
    for match in sorted(_candidates(grid_kinds, limits), key=lambda match: match.rank):
        if match.fit.scheme in found or (found and match.us is None):
            continue
        if trial.count_wrong(match.bounds) <= allowed_errors:
            found[match.fit.scheme] = match
    return list(found.values())


def fit_of(kind: GridKind, u_ranges: list[Any] | None = None) -> Fit:
    """A kind of grid as a `Fit`."""
    kernels = tuple(cut.kernel for cut in kind.cuts if cut.kernel)
    return Fit(kind.settings.rule.name, kernels or None, kind.settings.overlap, u_ranges)


def _candidates(grid_kinds: Iterable[GridKind], limits: list[Limits]) -> Iterator[Match]:
    """Each kind's grids that lie within the limits, which pooling has yet to confirm."""
    by_plane = len(limits[0].lowest_starts) > 1
    for kind in grid_kinds:
        rule = kind.settings.rule
        if not rule.has_u:
            orders = math.prod(map(count_orders, kind.cuts))
            chance = 2 ** min(count_unsettled(limits), 99) / orders
            yield Match(fit_of(kind), lowest_within(kind, limits), None, chance, rank=2)
            continue
        ranges: list[Array] = []
        for axis, axis_limits in enumerate(limits):
            if (each := _ranges(kind, axis, axis_limits)) is None:
                break
            ranges.append(each)
        else:
            if rule.shares_u and not by_plane and (common := _common(ranges)).size:
                yield _in_the_middle(kind, [common] * len(ranges), _share(common), rank=0)
            if not kind.needs_one_u:
                chance = math.prod(map(_share, ranges))
                yield _in_the_middle(kind, ranges, chance, rank=1 if rule.shares_u else 0)


def _in_the_middle(kind: GridKind, ranges: list[Array], chance: float, rank: int) -> Match:
    """The grid whose `u` is in the middle of each axis's widest range."""
    planes = range(len(ranges[0]))
    steps = np.stack([each[planes, _widths(each).argmax(1)].sum(1) // 2 for each in ranges], 1)
    us = [[_as_u_ranges(each[plane]) for each in ranges] for plane in planes]
    fit = fit_of(kind, us if len(us) > 1 else us[0])
    return Match(fit, kind.bounds(steps), steps / U_STEPS, chance, rank)


def _widths(ranges: Array) -> Array:
    """How many steps of `u` each range has."""
    return np.asarray(np.maximum(ranges[..., 1] - ranges[..., 0] + 1, 0))


def _share(ranges: Array) -> float:
    """The chance that a random `u` for each plane lies in one of that plane's ranges."""
    return float(np.prod(_widths(ranges).sum(1) / U_STEPS))


def _ranges(kind: GridKind, axis: int, limits: Limits) -> Array | None:
    """The ranges of `u` that fit one axis's limits, or None if a plane has none.

    They are `[planes, ranges, 2]`: first and last steps. Some ranges are empty.
    """
    firsts, lasts = _rising_spans(kind, axis)
    planes, span = np.divmod(np.arange(len(limits.lowest_starts) * len(firsts)), len(firsts))
    first, last, limits = firsts[span], lasts[span], Limits(*(each[planes] for each in limits))

    def high_enough(steps: Array) -> Array:
        return np.asarray(~limits.too_low(*kind.windows(axis, steps)).any(1))

    def too_high(steps: Array) -> Array:
        return np.asarray(limits.too_high(*kind.windows(axis, steps)).any(1))

    if not (high_enough(last) & ~too_high(first)).reshape(-1, len(firsts)).any(1).all():
        return None
    ranges = np.stack([_bisect(high_enough, first, last), _bisect(too_high, first, last) - 1], 1)
    ranges = ranges.reshape(-1, len(firsts), 2)
    return ranges if _widths(ranges).any(1).all() else None


def _rising_spans(kind: GridKind, axis: int) -> tuple[Array, Array]:
    """The first and last step of each span in which a larger `u` never moves a boundary down."""

    def span_of(steps: Array) -> Array:
        return turns(kind.settings.rule, kind.cuts[axis], steps / U_STEPS, kind.real)

    numbers = np.arange(span_of(np.array([U_STEPS - 1]))[0] + 1)
    ones = np.ones_like(numbers)
    firsts = np.unique(_bisect(lambda steps: span_of(steps) >= numbers, ones, ones * (U_STEPS - 1)))
    return firsts, np.append(firsts[1:], U_STEPS) - 1


def _bisect(holds: Callable[[Array], Array], first: Array, last: Array) -> Array:
    """The first step from which a test holds, or the one after `last`."""
    end = last + 1
    while (searching := first < end).any():
        middle = np.minimum((first + end) // 2, last)
        is_true = holds(middle)
        first = np.where(searching & ~is_true, middle + 1, first)
        end = np.where(searching & is_true, middle, end)
    return first


def _common(axes: list[Array]) -> Array:
    """The ranges that all axes have in common, for one plane."""
    common = np.array([[1, U_STEPS - 1]])
    for (ranges,) in axes:
        firsts = np.maximum.outer(common[:, 0], ranges[:, 0])
        lasts = np.minimum.outer(common[:, 1], ranges[:, 1])
        common = np.stack([firsts, lasts], -1)[firsts <= lasts]
    return common[None]


def _as_u_ranges(ranges: Array) -> list[list[float]]:
    """Ranges of steps as ranges of `u`, without the empty ones, and joined where they touch."""
    joined: list[list[int]] = []
    for first, last in ranges[_widths(ranges) > 0].tolist():
        if joined and joined[-1][1] + 1 == first:
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return [[first / U_STEPS, last / U_STEPS] for first, last in joined]


def lowest_within(kind: GridKind, limits: list[Limits]) -> Bounds:
    """The lowest shuffled windows that are not below the limits, as far as any can be."""
    bounds = []
    for axis, (lowest_starts, _, lowest_ends, _) in enumerate(limits):
        cut = as_pooled(kind, axis)
        count, short, long = shuffled_steps(cut)
        shortest, longest = np.arange(count + 1) * short, np.arange(count + 1) * (short + 1)
        # A window ends some way after a boundary: its own with a kernel, and else the next.
        low = np.append(lowest_starts[0], 0)[: count + 1]
        low[-cut.m :] = np.maximum(low[-cut.m :], lowest_ends[0] - (cut.kernel or int(cut.overlap)))
        low = np.minimum(low, np.minimum(longest, shortest + long))
        low[-1] = count * short + long
        # Raise each boundary until the step after it is not too long, nor that before too short.
        low = np.maximum.accumulate((low - longest)[::-1])[::-1] + longest
        bounds.append(windows_at(cut, (np.maximum.accumulate(low - shortest) + shortest)[None]))
    return bounds
