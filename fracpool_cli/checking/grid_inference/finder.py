"""Find the grid of a known scheme that gives their result, or else the nearest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.grid_inference.fitting import (
    Fit,
    Limits,
    count_unsettled,
    find_limits,
    fit_of,
    lowest_within,
    matches_within,
)
from fracpool_cli.checking.grid_inference.kinds import (
    Expected,
    GridKind,
    all_choices,
    eliminate,
    grid_kinds,
    u_steps,
)
from fracpool_cli.checking.grid_inference.search import (
    find_windows,
    improved,
    joined,
    usual_windows,
)
from fracpool_cli.checking.trial import (
    Bounds,
    Trial,
    allowing_for_rounding,
    bounds_of,
    is_by_plane,
    of_planes,
    plain_planes,
)
from fracpool_cli.engine.arrays.dtypes import as_numbers
from fracpool_cli.engine.grid import Grid, Layer, has_weights
from fracpool_cli.engine.grids.layers import plane_layers
from fracpool_cli.settings.operators import EXACT

_LARGEST_TRIED = 1 << 22
"""The most elements on which all grids are tried."""
_LARGE_PLANE = 1 << 16
"""Above this, they are tried only if the values repeat much."""


class Inference(NamedTuple):
    """What the two arrays say of the grid."""

    grid: Layer
    fits: tuple[Fit, ...]
    """The ways to make the grid, best first. Without any, it is of no scheme and does not agree."""
    unsettled: int
    """How many windows could lie otherwise and give the same result."""
    chance: float = 1.0
    """About how likely a draw of the best fit is to give this result."""
    is_certain: bool = True
    """False if a grid that gives their result may have been missed."""
    was_named: bool = True
    """False if nothing was said of the kind of grid."""


class GridFinder:
    """Finds their windows once, and then holds kinds of grid against them."""

    def __init__(self, trial: Trial, guess: Bounds | None = None) -> None:
        self.trial, self.planes = trial, plain_planes(trial)
        keeps_pixels = trial.settings.rank_by is not None or trial.statistics.alpha is not None
        self.may_differ_by_plane = len(self.planes.x) > 1 and not keeps_pixels
        self.loose = allowing_for_rounding(self.planes)
        self.windows = find_windows(self.loose, guess, self.may_differ_by_plane)
        """Those that come nearest to their values, whatever the scheme."""
        self.errors = self.loose.count_wrong(self.windows)
        self.limits = self._limits(self.windows)

    def infer(self, expected: Expected) -> Inference:
        """The grid of an expected kind that gives their result, or else the nearest."""
        kernels = [sorted({2, 3, *axis.kernels()[:3]}) for axis in self.limits]
        kinds, even = [], []
        for kind in grid_kinds(self.trial, expected, kernels):
            if kind.settings.rule.is_random:
                kinds.append(kind)
            else:
                (grid,) = plane_layers(self.trial.size, kind.settings).grids
                even.append(Inference(grid, (fit_of(kind),), count_unsettled(self.limits)))
        for grid, fits, *_ in even:
            fails_at_once = self.trial.is_plain and self.loose.take([0]).count_wrong(grid)
            if not fails_at_once and self.trial.count_wrong(grid) == 0:
                limits = self._limits(bounds_of(grid))
                fits += tuple(match.fit for match in matches_within(self.trial, kinds, limits))
                # Limits are for whole elements, so they say nothing of windows that split some.
                is_weighted = isinstance(grid, Grid) and has_weights(grid)
                is_split = is_weighted and not self.trial.settings.reduction.compares_values
                return Inference(grid, fits, 0 if is_split else count_unsettled(limits))
        by_plane = expected.by_plane and self.may_differ_by_plane
        with_u = [kind for kind in kinds if kind.settings.rule.has_u]
        shuffled = [kind for kind in kinds if not kind.settings.rule.has_u]
        separate = [kind for kind in kinds if by_plane and kind.may_differ_by_plane]
        # The more freedom a kind has, the likelier it is to fit by chance.
        for group, separately in ((with_u, False), (shuffled, False), (separate, True)):
            if group and (inference := self._exact(group, separately)):
                return inference
        nearest = self._nearest(kinds, separate, even)
        values_only = replace(self.trial, theirs=self.trial.theirs._replace(mask=None))
        is_far = values_only.count_wrong(nearest.grid) > max(64, self.trial.theirs.values.size / 20)
        return nearest._replace(is_certain=is_far or self._rules_out(kinds))

    def _limits(self, bounds: Bounds) -> list[Limits]:
        """How far these windows could move, allowing for rounding only if their values need it."""
        is_exact = not self.planes.take([0]).count_wrong(of_planes(bounds, [0]))
        return find_limits(self.planes if is_exact else self.loose, bounds)

    def _fit(
        self, kinds: list[GridKind], within: list[Limits], errors: int | None = None
    ) -> Inference | None:
        """A grid within some limits that gives their result, or their values but for `errors`."""
        trial = self.trial if errors is None else self.loose
        if not (matches := matches_within(trial, kinds, within, errors or 0)):
            return None
        fits, (_, bounds, us, chance, _) = tuple(match.fit for match in matches), matches[0]
        return Inference(self.trial.layer(bounds, us), fits, count_unsettled(within), chance)

    def _exact(self, kinds: list[GridKind], separately: bool) -> Inference | None:
        """A grid that gives their result exactly: for all planes, or `separately` for each."""
        limits, errors = self.limits, self.trial.theirs.values.size // 10
        if is_by_plane(self.windows) == separately and (found := self._fit(kinds, limits)):
            return found
        if self.trial.is_plain and self.errors == 0 and count_unsettled(limits) == 0:
            return None  # No other windows give their values.
        while not kinds[0].settings.rule.has_u:  # Search again from the nearest shuffled grid.
            guess = min((lowest_within(kind, limits) for kind in kinds), key=self.loose.count_wrong)
            errors, before = self.loose.count_wrong(guess), errors
            if errors >= before:
                break
            limits = self._limits(improved(self.loose, guess, errors)[1])
            if found := self._fit(kinds, limits):
                return found
        if self.planes.x[0].size > _LARGE_PLANE and self._is_varied():
            return None
        for kind in kinds:
            if bounds := self._eliminate(kind, separately):
                limits = self._limits(bounds)
                if found := self._fit(kinds, limits) or self._fit([kind], _only(bounds)):
                    return found._replace(unsettled=count_unsettled(limits))
        return None

    def _eliminate(self, kind: GridKind, separately: bool) -> Bounds | None:
        """Try all the grids of one kind. None if none fits, or if there are too many."""
        size = self.planes.x[0].size if separately else self.trial.x.size
        if size > _LARGEST_TRIED or (choices := all_choices(kind)) is None:
            return None
        if not separately:
            return eliminate(self.trial, choices)
        found = []
        for plane in range(len(self.planes.x)):
            if (bounds := eliminate(self.planes.take([plane]), choices)) is None:
                return None
            found.append(bounds)
        return joined(found)

    def _nearest(
        self, kinds: list[GridKind], separate: list[GridKind], even: list[Inference]
    ) -> Inference:
        """The grid with the fewest wrong values, so that only their mistakes are shown."""
        trial, limits = self.trial, self.limits
        if is_by_plane(self.windows) and separate:
            kinds = separate
        else:
            limits = [Limits(*(each[:1] for each in axis)) for axis in limits]
        if not (drawn := self._fit(kinds, limits, self.errors)):
            _, bounds = min((_closest(kind, limits) for kind in kinds), key=lambda each: each[0])
            drawn = self._fit(kinds, _only(bounds), trial.x.size)
        found = [(self.loose.count_wrong(bounds_of(drawn.grid)), drawn)] if drawn else []
        found += [(self.loose.count_wrong(each.grid), each) for each in even]
        if not found or (self.errors and trial.count_wrong(self.windows)):
            free = Inference(trial.layer(self.windows), (), count_unsettled(self.limits))
            found.append((2 * self.errors, free))  # Free windows always explain some by chance.
        return min(found, key=lambda each: each[0])[1]

    def _rules_out(self, kinds: list[GridKind]) -> bool:
        """Whether the data says enough that a search which finds no grid can be trusted."""
        trial = self.trial
        inputs, outputs = as_numbers(trial.x), as_numbers(trial.theirs.values).ravel()[:4096]
        if trial.settings.reduction.has_winner and trial.tolerance == EXACT:
            if not np.isin(outputs[abs(outputs) > 0], inputs).all():
                return True
            first = as_numbers(self.planes.x[0])
            if trial.is_plain and len(np.unique(first)) > first.size * 0.9:
                return True
        was_all_tried = trial.x.size <= _LARGEST_TRIED and all(map(all_choices, kinds[::-1]))
        return was_all_tried or self._is_varied()

    def _is_varied(self) -> bool:
        """True if a right result would settle nine windows in ten."""
        trial, bounds = self.trial, usual_windows(self.planes)
        right = plain_planes(replace(trial, theirs=trial.result(trial.layer(bounds)), ignored=None))
        unsettled = count_unsettled(find_limits(allowing_for_rounding(right), bounds))
        return unsettled * 10 <= sum(m for _, m in right.sizes)


def _only(bounds: Bounds) -> list[Limits]:
    """Limits that allow these windows and no others."""
    return [Limits(starts, starts, ends, ends) for starts, ends in bounds]


def _closest(kind: GridKind, limits: list[Limits]) -> tuple[int, Bounds]:
    """The windows of this kind of which the fewest lie outside the limits, and how many do."""
    steps = u_steps(kind)
    steps = steps[:: 1 + len(steps) * limits[-1].lowest_starts.size // _LARGEST_TRIED]
    outside = np.empty((len(steps), len(limits[0].lowest_starts), len(limits)), np.int64)
    for axis, each in enumerate(limits):
        starts, ends = (side[:, None] for side in kind.windows(axis, steps))
        outside[..., axis] = (each.too_low(starts, ends) | each.too_high(starts, ends)).sum(2)
    best = outside.sum(2, keepdims=True) if kind.needs_one_u else outside
    chosen = np.broadcast_to(steps[best.argmin(0)], outside.shape[1:])
    return int(best.min(0).sum()), kind.bounds(chosen)
