"""An input and their result, on which to try out grids."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask, differs
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled
from fracpool_cli.engine.grid import Layer, make_layer
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.operators import PoolSettings

Bounds = list[tuple[Array, Array]]
"""For each axis, starts and ends of shape `[planes, m]`, or `[1, m]` if all planes share them."""


@dataclass(frozen=True)
class Trial:
    """Their result, and all that decides ours but the grid."""

    x: Array
    layout: str
    theirs: ValuesAndMask
    settings: PoolSettings
    like: str | None
    tolerance: Tolerance
    missing: Missing
    statistics: ImageStatistics = field(default_factory=ImageStatistics)
    ignored: Array | None = None
    """True for each of their values that is to say nothing about the grid."""

    @property
    def size(self) -> tuple[int, ...]:
        return pooled_size(self.x.shape, self.layout)

    @property
    def is_plain(self) -> bool:
        """True if each plane is pooled by itself, and by its own numbers."""
        ranks = self.settings.rank_by is not None or self.settings.ranks_classes
        return not (ranks or any(self.statistics.negative_scale)) and self.statistics.alpha is None

    def pool(self, *layers: Layer) -> Pooled:
        """With a mask if they gave one."""
        masks = self.theirs.mask is not None and self.settings.reduction.has_winner
        grids = Layers(layers, self.like)
        pooler = Pooler(grids, self.layout, self.settings, masks, self.statistics)
        return pooler.pool_whole(self.x, self.missing)

    def result(self, *layers: Layer) -> ValuesAndMask:
        return ValuesAndMask(*self.pool(*layers)[:2])

    def layer(self, bounds: Bounds, us: Array | None = None) -> Layer:
        kept = kept_shape(self.x.shape, self.layout) if is_by_plane(bounds) else ()
        starts, ends = ([pair[side].reshape(*kept, -1) for pair in bounds] for side in (0, 1))
        return make_layer(self.size, starts, ends, None if us is None else us.reshape(*kept, -1))

    def wrong(self, grid: Bounds | Layer) -> Array:
        """Where pooling on this grid does not give their result."""
        values, mask = self.result(self.layer(grid) if isinstance(grid, list) else grid)
        wrong = differs(values, self.theirs.values, self.tolerance)
        if mask is not None:
            wrong |= mask != self.theirs.mask
        return wrong if self.ignored is None else wrong & ~self.ignored

    def count_wrong(self, grid: Bounds | Layer) -> int:
        return int(np.count_nonzero(self.wrong(grid)))


def bounds_of(layer: Layer) -> Bounds:
    pairs = zip(layer.starts, layer.ends, strict=True)
    return [(s.reshape(-1, s.shape[-1]), e.reshape(-1, e.shape[-1])) for s, e in pairs]


def is_by_plane(bounds: Bounds) -> bool:
    return len(bounds[0][0]) > 1


def of_planes(bounds: Bounds, planes: list[int]) -> Bounds:
    return [(starts[planes], ends[planes]) for starts, ends in bounds]


def moved(starts: Array, ends: Array, n: int, by: tuple[int, int]) -> tuple[Array, Array]:
    """Windows whose starts and ends moved `by` so much, but stay non-empty and in range."""
    starts = np.clip(starts + by[0], 0, n - 1 if by[1] else ends - 1)
    return starts, np.clip(ends + by[1], starts + 1, n)


def with_axis(bounds: Bounds, axis: int, windows: tuple[Array, Array]) -> Bounds:
    return [*bounds[:axis], windows, *bounds[axis + 1 :]]
