"""Infer the grid from an input and a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.differences import differs
from fracpool_cli.checking.fitting import STEPS, Candidate, candidates, stepped
from fracpool_cli.checking.kinds import Kinds, sweep
from fracpool_cli.checking.leeway import Leeway, find_leeway
from fracpool_cli.checking.search import find_windows, sample_of
from fracpool_cli.checking.trial import Bounds, Planes, Trial
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, as_numbers, from_numbers, is_float
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.settings.comparing import Expected, Tolerance


class Fit(NamedTuple):
    """A way to make the grid."""

    scheme: str
    kernel_size: tuple[int, ...] | None
    overlap: bool
    u_ranges: list[Any] | None
    """For each axis, the `[lowest, highest]` ranges of `u`. By plane, such a list for each."""


@dataclass(frozen=True)
class Inference:
    """What the two arrays say of the grid."""

    grid: Layer
    fits: tuple[Fit, ...]
    """Best first. Without any, there are only the plain boundaries."""
    unsettled: int
    """How many windows could lie otherwise and give the same result."""


class _Match(NamedTuple):
    fit: Fit
    bounds: Bounds
    us: Array | None


def infer_grid(trial: Trial, expected: Expected) -> Inference:
    """The grid that comes nearest to their result, among those of the expected kind."""
    planes = forgiving(trial.by_planes())
    judge = _judge(planes, find_windows(planes), expected)
    matches = judge.matches()
    if (not matches or judge.errors.any()) and (swept := sweep(planes, expected)):
        judge = _judge(planes, swept, expected)
        matches = judge.matches()
    if matches:
        _, bounds, us = matches[0]
    else:
        bounds, us = (judge.nearest() if expected.narrows else judge.plain()), None
    fits, unsettled = tuple(m.fit for m in matches), sum(a.unsettled for a in judge.leeway)
    return Inference(trial.layer(bounds, us), fits, unsettled)


def _judge(planes: Planes, bounds: Bounds, expected: Expected) -> _Judge:
    if planes.theirs.mask is not None and planes.errors(bounds).any():
        planes = planes.without_mask()
    sample = sample_of(planes) if len(bounds[0][0]) == 1 else np.arange(len(planes.x))
    leeway = find_leeway(planes.some(sample) if len(sample) < len(planes.x) else planes, bounds)
    if len(sample) < len(planes.x) and any(limits.unsettled for limits in leeway):
        leeway = find_leeway(planes, bounds)
    return _Judge(planes, bounds, leeway, expected)


def forgiving(planes: Planes) -> Planes:
    """A trial in which their rounding does not hide their windows."""
    x, theirs = planes.x, planes.theirs.values
    if planes.settings.reduce == "mean":
        numbers = as_numbers(x).astype(np.float64)
        scale = np.abs(numbers, where=np.isfinite(numbers), out=numbers * 0).mean()
        precision = 2.0 ** {2: -7, 4: -19}.get(min(x.itemsize, theirs.itemsize), -19)
        slack = (precision, precision * scale) if is_float(theirs.dtype) else (0, 0.999)
        rtol, atol = map(max, slack, (planes.tolerance.rtol, planes.tolerance.atol))
        return replace(planes, x=numbers, tolerance=Tolerance(rtol, atol), like=None)
    if not is_float(x.dtype):
        return planes
    few = [as_numbers(each[0].ravel()[:4096]) for each in (x, theirs)]
    for dtype in (BFLOAT16, np.dtype(np.float16), np.dtype(np.float32)):
        with np.errstate(over="ignore"):
            ours_fit, theirs_fit = (
                not differs(from_numbers(each, dtype), each, Tolerance()).any() for each in few
            )
            if theirs_fit and not ours_fit and len(np.unique(few[1])) > 4:
                return replace(planes, x=as_numbers(from_numbers(as_numbers(x), dtype)))
    return planes


class _Judge:
    """Holds kinds of grid against the windows that were found."""

    def __init__(
        self, planes: Planes, bounds: Bounds, leeway: list[Leeway], expected: Expected
    ) -> None:
        self.planes, self.bounds, self.leeway, self.expected = planes, bounds, leeway, expected
        self.sizes = list(zip(planes.size, planes.theirs.values.shape[1:], strict=True))
        self.errors = planes.errors(bounds)
        self.kinds = Kinds(planes, expected, [limits.kernels() for limits in leeway])

    def matches(self) -> list[_Match]:
        """One for each scheme that fits. `random` can cut what the others do, so it comes last."""
        found: dict[str, _Match] = {}
        tried = [
            c for rule, cuts in self.kinds.with_u() for c in candidates(rule, cuts, self.leeway)
        ]
        # Paddle has one u for all axes, so without that another scheme is the likelier source.
        for candidate in sorted(tried, key=lambda c: c.rule.scheme == "paddle" and not c.one_u):
            if candidate.rule.scheme not in found and (match := self._confirmed(candidate)):
                found[candidate.rule.scheme] = match
        return list(found.values()) or list(self._shuffled())[:1]

    def plain(self) -> Bounds:
        """The found windows, or if the data allows it, windows that meet."""
        axes = zip(self.sizes, self.leeway, strict=True)
        meeting = [stepped(AxisCut(n, m, None, False), limits, 1, n) for (n, m), limits in axes]
        bounds = [pair or own for pair, own in zip(meeting, self.bounds, strict=True)]
        return bounds if self._as_good(bounds).all() else self.bounds

    def nearest(self) -> Bounds:
        """Of the expected kind of grid, the one whose windows are most like those found."""
        rule, options = next(self.kinds.with_u(stand_in=True))
        steps, bounds = np.linspace(1, STEPS - 1, 257).astype(np.int64), []
        for (cut, *_), (starts, ends) in zip(options, self.bounds, strict=True):
            tried = rule.windows(cut, steps[:: 1 + cut.m // (1 << 14)])
            best = [
                (abs(tried[0] - s) + abs(tried[1] - e)).sum(1).argmin()
                for s, e in zip(starts, ends, strict=True)
            ]
            bounds.append((tried[0][best], tried[1][best]))
        return bounds

    def _as_good(self, bounds: Bounds) -> Array:
        """For each row of the bounds, whether it explains as much as the found windows do."""
        pairs = zip(bounds, self.bounds, strict=True)
        if all(np.array_equal(a, b) for new, old in pairs for a, b in zip(new, old, strict=True)):
            return np.ones(len(bounds[0][0]), bool)
        good = self.planes.errors(bounds) <= self.errors
        return good if len(bounds[0][0]) > 1 else np.array([good.all()])

    def _confirmed(self, candidate: Candidate) -> _Match | None:
        """The leeway holds for one axis at a time, so only pooling can tell that a `u` fits."""
        chosen = np.zeros((len(self.bounds[0][0]), len(self.sizes)), np.int64)
        for steps in candidate.probes():
            fresh = self._as_good(candidate.bounds(steps)) & (chosen[:, 0] == 0)
            chosen[fresh] = steps[fresh]
            if chosen.all():
                ranges = [
                    [_joined(axis[row]) for axis in candidate.ranges] for row in range(len(chosen))
                ]
                fit = _fit(
                    candidate.rule.scheme, candidate.cuts, ranges if ranges[1:] else ranges[0]
                )
                return _Match(fit, candidate.bounds(chosen), chosen / STEPS)
        return None

    def _shuffled(self) -> Iterator[_Match]:
        for options in self.kinds.cuts("random") if self.expected.allows("random") else ():
            cuts, bounds = [], []
            for axis_options, limits in zip(options, self.leeway, strict=True):
                for cut in axis_options:
                    step = (
                        (cut.n - cut.kernel) // max(cut.m - 1, 1) if cut.kernel else cut.n // cut.m
                    )
                    copied = cut.m == cut.n and self.expected.like is None
                    own = cut._replace(overlap=False) if copied else cut
                    if windows := stepped(own, limits, step, step + 1):
                        cuts.append(cut)
                        bounds.append(windows)
                        break
            if len(cuts) == len(options) and self._as_good(bounds).all():
                yield _Match(_fit("random", cuts, None), bounds, None)


def _fit(scheme: str, cuts: Sequence[AxisCut], u_ranges: list[Any] | None) -> Fit:
    kernels = tuple(cut.kernel for cut in cuts if cut.kernel)
    return Fit(scheme, kernels or None, cuts[0].overlap, u_ranges)


def _joined(ranges: Array) -> list[list[float]]:
    """Ranges of steps as ranges of `u`, without the empty ones, and joined where they touch."""
    joined: list[list[int]] = []
    for first, last in ranges.tolist():
        if first <= last and joined and joined[-1][1] + 1 == first:
            joined[-1][1] = last
        elif first <= last:
            joined.append([first, last])
    return [[first / STEPS, last / STEPS] for first, last in joined]
