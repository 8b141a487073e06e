"""An input and their result, on which to try out grids."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import Result, differs
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_letters, pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.fractional.statistics import ImageStatistics
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.planes import Layer, as_planes, kept_shape, make_layer
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.operators import PoolSettings

Bounds = list[tuple[Array, Array]]
"""For each axis, starts and ends of shape `[planes, m]`, or `[1, m]` if all planes share them."""
_PLAIN = ImageStatistics()


@dataclass(frozen=True)
class Trial:
    x: Array
    layout: str
    theirs: Result
    settings: PoolSettings
    like: str | None
    tolerance: Tolerance
    missing: Missing
    statistics: ImageStatistics = _PLAIN

    def pool(self, *layers: Layer) -> Pooled:
        """With a mask if they gave one."""
        masks = self.theirs.mask is not None
        pooler = Pooler(
            Layers(layers, self.like), self.layout, self.settings, masks, self.statistics
        )
        return pooler.pool_whole(self.x, self.missing)

    def result(self, *layers: Layer) -> Result:
        return Result(*self.pool(*layers)[:2])

    def layer(self, bounds: Bounds, us: Array | None = None) -> Layer:
        kept = kept_shape(self.x.shape, self.layout) if len(bounds[0][0]) > 1 else ()
        starts, ends = ([pair[side].reshape(*kept, -1) for pair in bounds] for side in (0, 1))
        size = pooled_size(self.x.shape, self.layout)
        return make_layer(size, starts, ends, None if us is None else us.reshape(*kept, -1))

    def by_planes(self) -> Planes:
        """Their result must have the input's layout."""
        values, mask = (None if a is None else as_planes(a, self.layout) for a in self.theirs)
        value, where = self.missing
        if where is not None:
            where = as_planes(np.broadcast_to(where, self.x.shape), self.layout)
        assert values is not None
        return Planes(
            as_planes(self.x, self.layout),
            "N" + pooled_letters(self.layout),
            Result(values, mask),
            self.settings,
            self.like,
            self.tolerance,
            Missing(value, where),
        )


class Planes(Trial):
    """A trial whose arrays are `[planes, *size]`."""

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self.x.shape[1:])

    def some(self, index: Any) -> Planes:
        values, mask = self.theirs
        theirs = Result(values[index], None if mask is None else mask[index])
        missing = self.missing.part(self.x.shape, index)
        return replace(self, x=self.x[index], theirs=theirs, missing=missing)

    def without_mask(self) -> Planes:
        return replace(self, theirs=Result(self.theirs.values, None))

    def wrong(self, bounds: Bounds) -> Array:
        """Where pooling with these windows does not give their result."""
        values, mask = self.result(self.layer(bounds))
        wrong = differs(values, self.theirs.values, self.tolerance)
        return wrong if mask is None else wrong | (mask != self.theirs.mask)

    def errors(self, bounds: Bounds) -> Array:
        """How many outputs of each plane are wrong."""
        wrong = self.wrong(bounds)
        if not wrong.any():
            return np.zeros(len(wrong), np.int64)
        return np.asarray(np.count_nonzero(wrong.reshape(len(wrong), -1), axis=1))


def bounds_of(layer: Layer) -> Bounds:
    pairs = zip(layer.starts, layer.ends, strict=True)
    return [(s.reshape(-1, s.shape[-1]), e.reshape(-1, e.shape[-1])) for s, e in pairs]


def moved(starts: Array, ends: Array, n: int, by: tuple[int, int]) -> tuple[Array, Array]:
    """Windows whose starts and ends moved `by` so much, as far as they stay sound."""
    starts = np.clip(starts + by[0], 0, n - 1 if by[1] else ends - 1)
    return starts, np.clip(ends + by[1], starts + 1, n)


def with_axis(bounds: Bounds, axis: int, windows: tuple[Array, Array]) -> Bounds:
    return [*bounds[:axis], windows, *bounds[axis + 1 :]]
