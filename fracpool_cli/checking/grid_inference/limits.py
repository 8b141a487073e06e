"""How far each window's start and end could move before the data would show it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.planes import Planes
from fracpool_cli.checking.trial import Bounds, is_by_plane, moved, with_axis
from fracpool_cli.engine.arrays.dtypes import Array


class Limits(NamedTuple):
    """The inclusive limits of one axis's windows, each of the shape of its `Bounds`."""

    lowest_starts: Array
    highest_starts: Array
    lowest_ends: Array
    highest_ends: Array

    def too_low(self, starts: Array, ends: Array) -> Array:
        return np.asarray((starts < self.lowest_starts) | (ends < self.lowest_ends))

    def too_high(self, starts: Array, ends: Array) -> Array:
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


def find_limits(planes: Planes, bounds: Bounds) -> list[Limits]:
    """Each axis is tried with the others as they are, on a sample of planes if that settles all."""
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


def _limit(planes: Planes, bounds: Bounds, wrong: Array, axis: int, by: tuple[int, int]) -> Array:
    """Long moves are tried in growing steps, so the limit may lie a little too far out."""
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
