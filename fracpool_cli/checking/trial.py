"""An input and their result, on which to try out grids."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask, differs, last_bits
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, as_numbers, from_numbers, is_float
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_letters, pooled_size
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.ranks import ranks_of
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled, Region
from fracpool_cli.engine.grid import Layer, make_layer
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.planes import as_planes, kept_shape
from fracpool_cli.settings.operators import PoolSettings, Tolerance

Bounds = list[tuple[Array, Array]]
"""For each axis, starts and ends of shape `[planes, m]`, or `[1, m]` if all planes share them."""
_SAMPLE_ELEMENTS = 1 << 18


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
        """The input's pooled size."""
        return pooled_size(self.x.shape, self.layout)

    @property
    def is_plain(self) -> bool:
        """True if each plane is pooled by itself, and by its own numbers."""
        ranks = self.settings.rank_by is not None or self.settings.ranks_classes
        return not (ranks or any(self.statistics.negative_scale)) and self.statistics.alpha is None

    def pool(self, *layers: Layer) -> Pooled:
        """Pool the input on these layers, with a mask if they gave one."""
        masks = self.theirs.mask is not None and self.settings.reduction.has_winner
        grids = Layers(layers, self.like)
        pooler = Pooler(grids, self.layout, self.settings, masks, self.statistics)
        return pooler.pool_whole(self.x, self.missing)

    def result(self, *layers: Layer) -> ValuesAndMask:
        """The values and the mask of `pool`."""
        return ValuesAndMask(*self.pool(*layers)[:2])

    def layer(self, bounds: Bounds, us: Array | None = None) -> Layer:
        """The grid, or the grid for each plane, that has these windows."""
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
        """How many of their outputs this grid does not give."""
        return int(np.count_nonzero(self.wrong(grid)))


def bounds_of(layer: Layer) -> Bounds:
    """A layer's windows as `Bounds`."""
    pairs = zip(layer.starts, layer.ends, strict=True)
    return [(s.reshape(-1, s.shape[-1]), e.reshape(-1, e.shape[-1])) for s, e in pairs]


def is_by_plane(bounds: Bounds) -> bool:
    """True if the planes have windows of their own."""
    return len(bounds[0][0]) > 1


def of_planes(bounds: Bounds, planes: list[int]) -> Bounds:
    """The windows of some of the planes."""
    return [(starts[planes], ends[planes]) for starts, ends in bounds]


def moved(starts: Array, ends: Array, n: int, by: tuple[int, int]) -> tuple[Array, Array]:
    """Windows whose starts and ends moved `by` so much, but stay non-empty and in range."""
    starts = np.clip(starts + by[0], 0, n - 1 if by[1] else ends - 1)
    return starts, np.clip(ends + by[1], starts + 1, n)


def with_axis(bounds: Bounds, axis: int, windows: tuple[Array, Array]) -> Bounds:
    """The bounds with other windows on one axis."""
    return [*bounds[:axis], windows, *bounds[axis + 1 :]]


class PlaneTrial(Trial):
    """A trial whose arrays are `[planes, *size]` of plain numbers, which searches work on."""

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """Each axis's length, and its number of windows."""
        return list(zip(self.size, self.theirs.values.shape[1:], strict=True))

    def take(self, index: Any) -> PlaneTrial:
        """The trial of some of the planes."""
        values, mask = self.theirs
        return replace(
            self,
            x=self.x[index],
            theirs=ValuesAndMask(values[index], None if mask is None else mask[index]),
            missing=self.missing.part(self.x.shape, index),
            ignored=None if self.ignored is None else self.ignored[index],
        )

    def sample(self) -> Array:
        """The numbers of a few planes from all over, which for most data say as much as all."""
        count = min(len(self.x), max(2, _SAMPLE_ELEMENTS // self.x[0].size))
        return np.linspace(0, len(self.x) - 1, count).astype(np.intp)

    def errors(self, bounds: Bounds) -> Array:
        """How many outputs of each plane are wrong."""
        wrong = self.wrong(bounds)
        return np.asarray(np.count_nonzero(wrong.reshape(len(wrong), -1), axis=1))


def plain_planes(trial: Trial) -> PlaneTrial:
    """A trial as a stack of planes. Their result must have the input's layout.

    Where classes, one channel or a scale pick the winners, the planes hold their ranks.
    """
    x, layout, missing, (theirs, mask) = trial.x, trial.layout, trial.missing, trial.theirs
    ignored = [] if trial.ignored is None else [trial.ignored]
    if (alpha := trial.statistics.alpha) is not None:
        axis = layout.index("C")
        their_alpha = theirs.take([alpha], axis)
        if trial.settings.reduction.has_winner:
            missing = with_transparent(x, axis, alpha, missing) or missing
            ignored.append(their_alpha == 0)
        else:  # Only in an opaque window do all pixels' colours weigh the same.
            is_colour: Array = np.indices(x.shape, sparse=True)[axis] != alpha
            ignored.append(is_colour & (their_alpha < x.take([alpha], axis).max()))
    if (ranks := _ranks(trial, x, missing)) is not None:
        with np.errstate(all="ignore"):
            their_ranks = _ranks(trial, theirs.astype(x.dtype), Missing(missing.value))
        assert their_ranks is not None
        x, missing, theirs = ranks.values, ranks.missing, their_ranks.values
        ignored.append(is_missing(theirs, their_ranks.missing))

    def stacked(array: Array, shape: tuple[int, ...]) -> Array:
        """Where the ranks have one channel for all, the array's first channel stands for it."""
        return as_planes(np.broadcast_to(array[tuple(map(slice, shape))], shape), layout)

    where = None if missing.where is None else stacked(missing.where, x.shape)
    return PlaneTrial(
        as_planes(x, layout),
        "N" + pooled_letters(layout),
        ValuesAndMask(
            as_planes(theirs, layout), None if mask is None else stacked(mask, theirs.shape)
        ),
        PoolSettings(trial.settings.reduce, trial.settings.nan_policy),
        trial.like,
        trial.tolerance,
        Missing(missing.value, where),
        ignored=np.any([stacked(each, theirs.shape) for each in ignored], 0) if ignored else None,
    )


def _ranks(trial: Trial, values: Array, missing: Missing) -> Region | None:
    """The numbers that the trial picks winners of `values` by, or None if those are the values."""
    cutout = Cutout.around(pooled_size(values.shape, trial.layout))
    region = Region(values, trial.layout, cutout, missing)
    return ranks_of(region, [0] * values.ndim, trial.settings, trial.statistics)


def allowing_for_rounding(planes: PlaneTrial) -> PlaneTrial:
    """The trial without their mask, loosened so that their rounding does not hide their windows."""
    planes = replace(planes, theirs=ValuesAndMask(planes.theirs.values, None))
    x, theirs = planes.x, planes.theirs.values
    near = last_bits(theirs, x, planes.tolerance)
    if not planes.settings.reduction.has_winner:
        if not is_float(theirs.dtype):
            near = replace(near, atol=max(near.atol, 0.999))
        return replace(planes, x=as_numbers(x).astype(np.float64), tolerance=near, like=None)
    if not is_float(x.dtype):
        return planes
    inputs, outputs = (as_numbers(each[0].ravel()[:4096]) for each in (x, theirs))
    for dtype in (BFLOAT16, np.dtype(np.float16), np.dtype(np.float32)):
        with np.errstate(over="ignore"):
            inputs_fit, outputs_fit = (
                not differs(from_numbers(each, dtype), each).any() for each in (inputs, outputs)
            )
            if outputs_fit and not inputs_fit and len(np.unique(outputs)) > 4:
                return replace(planes, x=as_numbers(from_numbers(as_numbers(x), dtype)))
    if not np.isin(outputs[:64], as_numbers(x[0]), kind="sort").all():
        return replace(planes, tolerance=near)
    return planes
