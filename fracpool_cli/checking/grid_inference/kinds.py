"""The kinds of grid that inference considers, and how to try all the grids of one kind.

That is for data whose values fit many windows by chance. A grid that gives a wrong value rules out
every grid with the same window there, which is a large share of them all. So a few poolings either
find a grid that fits, or show that there is none.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.trial import Bounds, Trial
from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_axes
from fracpool_cli.engine.grids.families import arithmetic, family
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.sizes import plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import PADDLE, SCHEMES, TORCH

U_STEPS = 10**7
"""`u` is sought in steps of one in this many, which is about what float32 tells apart."""
_MOST_ORDERS = 2048
_MOST_ENTRIES = 1 << 23

Choices = tuple[Bounds, Array]
"""Each axis's windows, with a row for each way to cut it, and which rows make a grid together."""


class Expected(NamedTuple):
    """What is known of a grid that is to be inferred. A grid of another kind does not agree."""

    settings: GridSettings
    """With an output size, and without a seed or a `u`."""
    any_kernel: bool = True
    """True if settings without a kernel size or overlap leave that open."""
    by_plane: bool = True
    """True if each plane may have a grid of its own."""


class GridKind(NamedTuple):
    """A scheme with its kernel size or overlap: all about a grid but what was drawn."""

    settings: GridSettings
    cuts: list[AxisCut]
    real: DType
    """What the windows are computed in."""

    @property
    def needs_one_u(self) -> bool:
        """True if a framework draws one `u` for all axes and planes."""
        return self.settings.like is not None and self.settings.rule.shares_u

    @property
    def may_differ_by_plane(self) -> bool:
        return self.settings.rule.has_u and (not self.settings.like or self.settings.rule == TORCH)

    def windows(self, axis: int, steps: Array) -> tuple[Array, Array]:
        """One axis's windows for each `u`. Paddle's stand in for a scheme that has no `u`."""
        scheme = self.settings.rule if self.settings.rule.has_u else PADDLE
        cut = self.cuts[axis]
        return family(scheme, self.settings.like, cut, steps / U_STEPS, self.real)[:2]

    def bounds(self, steps: Array) -> Bounds:
        """All axes' windows, for `u` as steps of shape `[planes, axes]`."""
        return [self.windows(axis, steps[:, axis]) for axis in range(len(self.cuts))]


def grid_kinds(
    trial: Trial, expected: Expected, kernels: Sequence[Sequence[int]]
) -> Iterator[GridKind]:
    """Each kind of grid that may agree. `kernels` has each axis's sizes to try if none is given.

    A kernel of 1 picks one element, as a resize does, so it has to be given. Where a scheme was
    given, so has an overlap, which is the same as ends that are one too late.
    """
    given = expected.settings
    shapes: list[dict[str, Any]] = [{}]
    if expected.any_kernel and given.kernel_size is None and not given.overlap:
        axes = zip(trial.size, given.output_size or (), kernels, strict=True)
        sizes = [[1] if m == n else [k for k in each if k > 1] for n, m, each in axes]
        shapes += [{"kernel_size": each} for each in itertools.product(*sizes)]
        if given.scheme is None and given.like is None:
            shapes.append({"overlap": True})
    for name, shape in itertools.product([given.scheme] if given.scheme else SCHEMES, shapes):
        with suppress(FracpoolError):  # The settings refuse what a scheme or framework lacks.
            settings = replace(given, scheme=name, **shape)
            (cuts,) = plan_cuts(trial.size, settings, axis_names(trial.layout))
            yield GridKind(settings, cuts, arithmetic(settings.rule, given.like, trial.x.dtype))


def shuffled_steps(cut: AxisCut) -> tuple[int, int, int]:
    """How many steps an axis has, the length of a short one, and how many are one longer."""
    if cut.kernel is None or cut.m == cut.n:
        return cut.m, *divmod(cut.n, cut.m)
    if cut.m == 1:
        return 0, 0, 0
    return cut.m - 1, *divmod(cut.n - cut.kernel, cut.m - 1)


def count_orders(cut: AxisCut) -> int:
    """How many ways there are to shuffle the steps, or some very large number."""
    count, _, long = shuffled_steps(cut)
    return math.comb(count, min(long, count - long, 99))


def _all_orders(kind: GridKind, axis: int) -> tuple[Array, Array]:
    """The starts and ends for each way to shuffle the steps."""
    cut = as_pooled(kind, axis)
    count, short, long = shuffled_steps(cut)
    steps = np.full((count_orders(cut), count + 1), short)
    for row, places in zip(steps, itertools.combinations(range(1, count + 1), long), strict=True):
        row[list(places)] += 1
    steps[:, 0] = 0
    return windows_at(cut, steps.cumsum(1))


def as_pooled(kind: GridKind, axis: int) -> AxisCut:
    """An axis's cut as pooling takes it: one that keeps its size is copied, but under `like`."""
    cut = kind.cuts[axis]
    if cut.m < cut.n or kind.settings.like is not None:
        return cut
    return cut._replace(kernel=None, overlap=False)


def windows_at(cut: AxisCut, boundaries: Array) -> tuple[Array, Array]:
    """The starts and ends of the windows at rows of boundaries."""
    ends = boundaries[:, -cut.m :] + (cut.kernel or int(cut.overlap))
    return boundaries[:, : cut.m], np.minimum(ends, cut.n)


def u_steps(kind: GridKind) -> Array:
    """The values of `u` to try, as steps.

    Windows change about once in `1 / n` of `u`, and rounding gives round numbers their own.
    """
    spread = np.linspace(1, U_STEPS - 1, 3 * max(cut.n for cut in kind.cuts)).astype(np.int64)
    return np.union1d(spread, np.arange(1, 100) * (U_STEPS // 100))


def all_choices(kind: GridKind) -> Choices | None:
    """All the grids of one kind, or None if there are too many to try."""
    cuts = kind.cuts
    if not kind.settings.rule.has_u:
        counts = [count_orders(cut) for cut in cuts]
        if max(counts) > _MOST_ORDERS or math.prod(counts) > _MOST_ENTRIES:
            return None
        axes = [_all_orders(kind, axis) for axis in range(len(cuts))]
        return axes, np.ones(counts, bool)
    if 3 * max(cut.n for cut in cuts) * max(cut.m for cut in cuts) > _MOST_ENTRIES:
        return None
    axes, rows = [], []
    for axis in range(len(cuts)):
        starts, ends = kind.windows(axis, u_steps(kind))
        is_new = np.append(True, (np.diff(starts, axis=0) | np.diff(ends, axis=0)).any(1))
        axes.append((starts[is_new], ends[is_new]))
        rows.append(is_new.cumsum() - 1)
    if math.prod(counts := [len(starts) for starts, _ in axes]) > _MOST_ENTRIES:
        return None
    possible = np.full(counts, not kind.needs_one_u)
    possible[tuple(rows)] = True
    return axes, possible


def eliminate(trial: Trial, choices: Choices) -> Bounds | None:
    """One of the choices that gives their result in all planes, or None if none does."""
    rng, axes, possible = np.random.default_rng(0), choices[0], choices[1].copy()
    kept = tuple(set(range(trial.x.ndim)) - set(pooled_axes(trial.layout)))
    while possible.any():
        rows = np.unravel_index(rng.choice(np.flatnonzero(possible)), possible.shape)
        bounds = [(s[[row]], e[[row]]) for (s, e), row in zip(axes, rows, strict=True)]
        wrong = np.argwhere(trial.wrong(bounds).any(kept))
        if len(wrong) == 0:
            return bounds
        # For 64 wrong outputs, a bit says whether a row has the same window as the one just tried.
        bits = []
        for (starts, ends), row, at in zip(axes, rows, rng.choice(wrong, 64).T, strict=True):
            same = (starts[:, at] == starts[row, at]) & (ends[:, at] == ends[row, at])
            bits.append(np.packbits(same).view(np.int64))
        possible &= functools.reduce(np.bitwise_and, np.ix_(*bits)) == 0
    return None
