"""The schemes, kernels and values of `u` whose windows lie within what the data allows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.leeway import Leeway
from fracpool_cli.checking.trial import Bounds
from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.grids.families import family, turns
from fracpool_cli.engine.grids.schemes import AxisCut

STEPS = 10**7
"""`u` is sought in steps of one in this many, which is about what float32 tells apart."""
_PROBES = 24


class SchemeRule(NamedTuple):
    """A scheme as some framework, or none, computes it."""

    scheme: str
    like: str | None
    real: DType

    def windows(self, cut: AxisCut, steps: Array) -> tuple[Array, Array]:
        return family(self.scheme, self.like, cut, steps / STEPS, self.real)[:2]


class Candidate(NamedTuple):
    rule: SchemeRule
    cuts: tuple[AxisCut, ...]
    ranges: list[Array]
    """For each axis, `[planes, ranges, 2]`: the first and last step. A range may be empty."""
    one_u: bool

    def probes(self) -> Iterator[Array]:
        """Steps of shape `[planes, axes]`: the middle of the widest range, then any in range."""
        rng, rows = np.random.default_rng(0), np.arange(len(self.ranges[0]))
        for probe in range(_PROBES):
            steps = []
            for ranges in self.ranges:
                widths = np.maximum(ranges[..., 1] - ranges[..., 0] + 1, 0)
                pick = (widths * (rng.random(widths.shape) if probe else 1)).argmax(1)
                share = rng.random(len(rows)) if probe else 0.5
                steps.append(ranges[rows, pick, 0] + (widths[rows, pick] * share).astype(np.int64))
            yield np.stack(steps[:1] * len(steps) if self.one_u else steps, 1)

    def bounds(self, steps: Array) -> Bounds:
        return [self.rule.windows(cut, steps[:, axis]) for axis, cut in enumerate(self.cuts)]


def candidates(
    rule: SchemeRule, options: Sequence[Sequence[AxisCut]], leeway: Sequence[Leeway]
) -> list[Candidate]:
    """`options` lists, for each axis, the cuts to try."""
    fitting = []
    for cuts, limits in zip(options, leeway, strict=True):
        tried = [(cut, _ranges(rule, cut, limits)) for cut in cuts]
        fitting.append([(cut, ranges) for cut, ranges in tried if ranges is not None])
        if not fitting[-1]:
            return []
    found = []
    for axes in itertools.product(*fitting):
        cuts, ranges = tuple(cut for cut, _ in axes), [each for _, each in axes]
        if rule.scheme == "paddle" and len(ranges[0]) == 1 and (common := _common(ranges)).size:
            found.append(Candidate(rule, cuts, [common] * len(cuts), True))
        if rule.like != "paddle":
            found.append(Candidate(rule, cuts, ranges, False))
    return found


def _ranges(rule: SchemeRule, cut: AxisCut, leeway: Leeway) -> Array | None:
    """Within a turn the windows only move up, so both ends of a range are found by halving."""
    firsts, lasts = _turns(rule, cut)
    planes, turn = np.divmod(np.arange(len(leeway[0]) * len(firsts)), len(firsts))
    first, last, limits = firsts[turn], lasts[turn], leeway.rows(planes)

    def high_enough(steps: Array) -> Array:
        starts, ends = rule.windows(cut, steps)
        return np.asarray(((starts >= limits.first_starts) & (ends >= limits.first_ends)).all(1))

    def too_high(steps: Array) -> Array:
        starts, ends = rule.windows(cut, steps)
        return np.asarray(((starts > limits.last_starts) | (ends > limits.last_ends)).any(1))

    if not (high_enough(last) & ~too_high(first)).reshape(-1, len(firsts)).any(1).all():
        return None
    ranges = np.stack([_first(high_enough, first, last), _first(too_high, first, last) - 1], 1)
    ranges = ranges.reshape(-1, len(firsts), 2)
    return ranges if (ranges[..., 0] <= ranges[..., 1]).any(1).all() else None


def _turns(rule: SchemeRule, cut: AxisCut) -> tuple[Array, Array]:
    """The first and the last step of each turn."""

    def turn(steps: Array) -> Array:
        return turns(rule.scheme, cut, steps / STEPS, rule.real)

    numbers = np.arange(turn(np.array([STEPS - 1]))[0] + 1)
    firsts = np.unique(_first(lambda steps: turn(steps) >= numbers, numbers * 0 + 1, STEPS - 1))
    return firsts, np.append(firsts[1:], STEPS) - 1


def _first(holds: Callable[[Array], Array], first: Array, last: Array | int) -> Array:
    """The first step from which a test holds, or the one after `last`."""
    end = np.broadcast_to(last, first.shape) + 1
    while (open_ := first < end).any():
        middle = np.minimum((first + end) // 2, last)
        true = holds(middle)
        first, end = np.where(open_ & ~true, middle + 1, first), np.where(open_ & true, middle, end)
    return first


def _common(axes: list[Array]) -> Array:
    """The ranges that all axes have in common, for one plane."""
    common = np.array([[1, STEPS - 1]])
    for ranges in axes:
        ranges = ranges[0][ranges[0, :, 0] <= ranges[0, :, 1]]
        firsts = np.maximum.outer(common[:, 0], ranges[:, 0])
        lasts = np.minimum.outer(common[:, 1], ranges[:, 1])
        common = np.stack([firsts, lasts], -1)[firsts <= lasts]
    return common[None]


def stepped(
    cut: AxisCut, leeway: Leeway, shortest: int, longest: int
) -> tuple[Array, Array] | None:
    """The lowest windows within the leeway whose starts are so far apart, if there are any."""
    n, m, kernel, overlap = cut
    reach = kernel or 0
    low, high = (np.full((len(leeway[0]), m + 1), limit) for limit in (0, n))
    low[:, :m], high[:, :m] = leeway.first_starts, leeway.last_starts
    # With a kernel a window's end follows its own start, and otherwise the next one.
    ending = np.s_[:, :m] if kernel else np.s_[:, 1:]
    low[ending] = np.maximum(low[ending], leeway.first_ends - reach - overlap)
    clipped = (leeway.last_ends == n) & overlap
    high[ending] = np.minimum(
        high[ending], np.where(clipped, n, leeway.last_ends - reach - overlap)
    )
    low, high = (low[:, :m], high[:, :m]) if kernel else (low, high)
    high[:, 0] = 0
    if low.shape[1] > 1:
        low[:, -1] = np.maximum(low[:, -1], n - reach)
    order = np.arange(low.shape[1])
    low = np.maximum.accumulate((low - order * longest)[:, ::-1], 1)[:, ::-1] + order * longest
    edges = np.maximum.accumulate(low - order * shortest, 1) + order * shortest
    if (edges > high).any():
        return None
    return edges[:, :m], np.minimum(edges[ending] + reach + overlap, n)
