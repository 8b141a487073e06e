"""The windows of a scheme that shuffles its long and short steps, and so has no `u`."""

from __future__ import annotations

import itertools
import math

import numpy as np

from fracpool_cli.checking.grid_inference.limits import Limits
from fracpool_cli.checking.grid_inference.variants import Variant
from fracpool_cli.checking.trial import Bounds
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.schemes import AxisCut


def _steps(cut: AxisCut) -> tuple[int, int, int]:
    """How many steps there are, the length of a short one, and how many are one longer."""
    if cut.kernel is None or cut.m == cut.n:
        return cut.m, *divmod(cut.n, cut.m)
    if cut.m == 1:
        return 0, 0, 0
    return cut.m - 1, *divmod(cut.n - cut.kernel, cut.m - 1)


def count_orders(cut: AxisCut) -> int:
    """How many ways there are to shuffle the steps, or some very large number."""
    count, _, long = _steps(cut)
    return math.comb(count, min(long, count - long, 99))


def all_orders(variant: Variant, axis: int) -> tuple[Array, Array]:
    """The starts and ends for each way to shuffle the steps."""
    cut = _as_pooled(variant, axis)
    count, short, long = _steps(cut)
    steps = np.full((count_orders(cut), count + 1), short)
    for row, places in zip(steps, itertools.combinations(range(1, count + 1), long), strict=True):
        row[list(places)] += 1
    steps[:, 0] = 0
    return _windows(cut, steps.cumsum(1))


def lowest_within(variant: Variant, limits: list[Limits]) -> Bounds:
    """The lowest such windows that are not below the limits, as far as any can be."""
    bounds = []
    for axis, (lowest_starts, _, lowest_ends, _) in enumerate(limits):
        cut = _as_pooled(variant, axis)
        count, short, long = _steps(cut)
        shortest, longest = np.arange(count + 1) * short, np.arange(count + 1) * (short + 1)
        # A window ends some way after a boundary: its own with a kernel, and else the next.
        low = np.append(lowest_starts[0], 0)[: count + 1]
        low[-cut.m :] = np.maximum(low[-cut.m :], lowest_ends[0] - (cut.kernel or int(cut.overlap)))
        low = np.minimum(low, np.minimum(longest, shortest + long))
        low[-1] = count * short + long
        # Raise each boundary until the step after it is not too long, nor that before too short.
        low = np.maximum.accumulate((low - longest)[::-1])[::-1] + longest
        bounds.append(_windows(cut, (np.maximum.accumulate(low - shortest) + shortest)[None]))
    return bounds


def _as_pooled(variant: Variant, axis: int) -> AxisCut:
    """An axis that keeps its size is copied, though a framework's windows still overlap there."""
    cut = variant.cuts[axis]
    if cut.m < cut.n or variant.settings.like is not None:
        return cut
    return cut._replace(kernel=None, overlap=False)


def _windows(cut: AxisCut, boundaries: Array) -> tuple[Array, Array]:
    ends = boundaries[:, -cut.m :] + (cut.kernel or int(cut.overlap))
    return boundaries[:, : cut.m], np.minimum(ends, cut.n)
