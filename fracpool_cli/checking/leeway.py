"""How far each window's start and end could move before the data would show it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.trial import Bounds, Planes, moved, with_axis
from fracpool_cli.engine.arrays.dtypes import Array


class Leeway(NamedTuple):
    """One axis's inclusive limits, each of the shape of its `Bounds`."""

    first_starts: Array
    last_starts: Array
    first_ends: Array
    last_ends: Array

    def rows(self, index: Any) -> Leeway:
        return Leeway(*(limit[index] for limit in self))

    def kernels(self) -> range:
        """The sizes that a fixed window could have."""
        least = max(1, int((self.first_ends - self.last_starts).max()))
        return range(least, max(least, int((self.last_ends - self.first_starts)[:, 0].min())) + 1)

    @property
    def unsettled(self) -> int:
        """How many windows the data leaves open."""
        return int(
            ((self.first_starts < self.last_starts) | (self.first_ends < self.last_ends)).sum()
        )


def find_leeway(planes: Planes, bounds: Bounds) -> list[Leeway]:
    """Each axis is tried with the others as they are."""
    wrong = planes.wrong(bounds)
    directions = ((-1, 0), (1, 0), (0, -1), (0, 1))
    return [
        Leeway(*(_limit(planes, bounds, wrong, axis, by) for by in directions))
        for axis in range(len(bounds))
    ]


def _limit(planes: Planes, bounds: Bounds, wrong: Array, axis: int, by: tuple[int, int]) -> Array:
    """Long moves are tried in growing steps, so the limit may lie a little too far out."""
    (starts, ends), n, side = bounds[axis], planes.size[axis], abs(by[1])
    shared = len(starts) == 1
    others = tuple(a for a in range(0 if shared else 1, wrong.ndim) if a != axis + 1)

    def at(distance: int) -> tuple[Array, Array]:
        return moved(starts, ends, n, (by[0] * distance, by[1] * distance))

    limit = furthest = at(n)[side]
    free, distance = furthest != bounds[axis][side], 1
    while free.any() and distance <= 4 + 4 * max(n // starts.shape[1], int((ends - starts).max())):
        spoilt = planes.wrong(with_axis(bounds, axis, at(distance))) & ~wrong
        stopped = free & spoilt.any(others).reshape(starts.shape)
        limit = np.where(stopped, at(distance)[side] - sum(by), limit)
        free &= ~stopped & (at(distance)[side] != furthest)
        distance += 1 + distance // 8
    return limit
