"""A trial as a stack of planes of plain numbers, which is what searches work on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask, differs, last_bits
from fracpool_cli.checking.trial import Bounds, Trial
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, as_numbers, from_numbers, is_float
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_letters, pooled_size
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.fractional.ranks import ranks_of
from fracpool_cli.engine.fractional.regions import Region
from fracpool_cli.engine.grids.planes import as_planes
from fracpool_cli.settings.operators import PoolSettings

_SAMPLE_ELEMENTS = 1 << 18


class Planes(Trial):
    """A plain trial whose arrays are `[planes, *size]`."""

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """Each axis's length, and its number of windows."""
        return list(zip(self.size, self.theirs.values.shape[1:], strict=True))

    def take(self, index: Any) -> Planes:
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


def plain_planes(trial: Trial) -> Planes:
    """Where classes, one channel or a scale pick the winners, the planes hold their ranks.

    Their result must have the input's layout.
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
    return Planes(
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
    cutout = Cutout.around(pooled_size(values.shape, trial.layout))
    region = Region(values, trial.layout, cutout, missing)
    return ranks_of(region, [0] * values.ndim, trial.settings, trial.statistics)


def allowing_for_rounding(planes: Planes) -> Planes:
    """Planes in which their rounding does not hide their windows, and their mask is left out."""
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
