"""The schemes, and the values of `u`, whose windows lie within the limits that the data sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.grid_inference.limits import Limits, count_unsettled
from fracpool_cli.checking.grid_inference.shuffled import count_orders, lowest_within
from fracpool_cli.checking.grid_inference.variants import STEPS, Variant
from fracpool_cli.checking.trial import Bounds, Trial
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.families import turns


class Fit(NamedTuple):
    """A way to make the grid."""

    scheme: str
    kernel_size: tuple[int, ...] | None
    overlap: bool
    u_ranges: list[Any] | None
    """For each axis, the `[lowest, highest]` ranges of `u`. By plane, such a list for each."""

    @property
    def ranges_by_plane(self) -> list[Any]:
        assert self.u_ranges is not None
        return self.u_ranges if isinstance(self.u_ranges[0][0][0], list) else [self.u_ranges]


class Match(NamedTuple):
    fit: Fit
    bounds: Bounds
    us: Array | None
    chance: float
    """About how likely a draw of this kind is to lie within the limits."""
    rank: int
    """0 is best. 1 has a `u` for each axis where its scheme draws one. 2 has shuffled steps."""


def matches_within(
    trial: Trial, variants: Iterable[Variant], limits: list[Limits], allowed_errors: int = 0
) -> list[Match]:
    """One for each scheme that fits, best first.

    The limits hold for one axis at a time, so only pooling can tell that a grid fits.
    """
    found: dict[str, Match] = {}
    for match in sorted(_candidates(variants, limits), key=lambda match: match.rank):
        if match.fit.scheme in found or (found and match.us is None):
            continue
        if trial.count_wrong(match.bounds) <= allowed_errors:
            found[match.fit.scheme] = match
    return list(found.values())


def fit_of(variant: Variant, u_ranges: list[Any] | None = None) -> Fit:
    kernels = tuple(cut.kernel for cut in variant.cuts if cut.kernel)
    return Fit(variant.settings.rule.name, kernels or None, variant.settings.overlap, u_ranges)


def _candidates(variants: Iterable[Variant], limits: list[Limits]) -> Iterator[Match]:
    by_plane = len(limits[0].lowest_starts) > 1
    for variant in variants:
        rule = variant.settings.rule
        if not rule.has_u:
            orders = math.prod(map(count_orders, variant.cuts))
            chance = 2 ** min(count_unsettled(limits), 99) / orders
            yield Match(fit_of(variant), lowest_within(variant, limits), None, chance, rank=2)
            continue
        ranges: list[Array] = []
        for axis, axis_limits in enumerate(limits):
            if (each := _ranges(variant, axis, axis_limits)) is None:
                break
            ranges.append(each)
        else:
            if rule.shares_u and not by_plane and (common := _common(ranges)).size:
                yield _in_the_middle(variant, [common] * len(ranges), _share(common), rank=0)
            if not variant.needs_one_u:
                chance = math.prod(map(_share, ranges))
                yield _in_the_middle(variant, ranges, chance, rank=1 if rule.shares_u else 0)


def _in_the_middle(variant: Variant, ranges: list[Array], chance: float, rank: int) -> Match:
    """The grid whose `u` is in the middle of each axis's widest range."""
    planes = range(len(ranges[0]))
    steps = np.stack([each[planes, _widths(each).argmax(1)].sum(1) // 2 for each in ranges], 1)
    us = [[_as_u_ranges(each[plane]) for each in ranges] for plane in planes]
    fit = fit_of(variant, us if len(us) > 1 else us[0])
    return Match(fit, variant.bounds(steps), steps / STEPS, chance, rank)


def _widths(ranges: Array) -> Array:
    return np.asarray(np.maximum(ranges[..., 1] - ranges[..., 0] + 1, 0))


def _share(ranges: Array) -> float:
    return float(np.prod(_widths(ranges).sum(1) / STEPS))


def _ranges(variant: Variant, axis: int, limits: Limits) -> Array | None:
    """`[planes, ranges, 2]`: first and last steps, of which some are empty. None if all are."""
    firsts, lasts = _rising_spans(variant, axis)
    planes, span = np.divmod(np.arange(len(limits.lowest_starts) * len(firsts)), len(firsts))
    first, last, limits = firsts[span], lasts[span], Limits(*(each[planes] for each in limits))

    def high_enough(steps: Array) -> Array:
        return np.asarray(~limits.too_low(*variant.windows(axis, steps)).any(1))

    def too_high(steps: Array) -> Array:
        return np.asarray(limits.too_high(*variant.windows(axis, steps)).any(1))

    if not (high_enough(last) & ~too_high(first)).reshape(-1, len(firsts)).any(1).all():
        return None
    ranges = np.stack([_bisect(high_enough, first, last), _bisect(too_high, first, last) - 1], 1)
    ranges = ranges.reshape(-1, len(firsts), 2)
    return ranges if _widths(ranges).any(1).all() else None


def _rising_spans(variant: Variant, axis: int) -> tuple[Array, Array]:
    """The first and last step of each span in which a larger `u` never moves a boundary down."""

    def span_of(steps: Array) -> Array:
        return turns(variant.settings.rule.name, variant.cuts[axis], steps / STEPS, variant.real)

    numbers = np.arange(span_of(np.array([STEPS - 1]))[0] + 1)
    ones = np.ones_like(numbers)
    firsts = np.unique(_bisect(lambda steps: span_of(steps) >= numbers, ones, ones * (STEPS - 1)))
    return firsts, np.append(firsts[1:], STEPS) - 1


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
    common = np.array([[1, STEPS - 1]])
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
    return [[first / STEPS, last / STEPS] for first, last in joined]
