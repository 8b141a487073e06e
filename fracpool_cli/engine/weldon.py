"""Weldon pooling: the k highest and the k lowest activations of each channel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.dtypes import (
    Array,
    DType,
    as_numbers,
    check_dtype,
    dtype_name,
    is_float,
    native,
)
from fracpool_cli.engine.indices import index_dtype
from fracpool_cli.engine.layouts import check_shape, pooled_axes
from fracpool_cli.engine.nans import nan_of, refuse_nan
from fracpool_cli.engine.pixels import check_rank_by, ranking_plane
from fracpool_cli.engine.ranking import Ranked, rank_instances
from fracpool_cli.engine.search import Side
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import WeldonSettings

_STRIP_RESULTS = 1 << 20


@dataclass(frozen=True)
class Extremes:
    """Both sides of a Weldon result."""

    high: Ranked
    low: Ranked

    @property
    def values(self) -> Array:
        """All maxima channel by channel, then all minima: the order of the common Keras layer."""
        return _rows(self.high.values, self.low.values)

    @property
    def mask(self) -> Array:
        return _rows(self.high.mask, self.low.mask)

    def score(self, alpha: float) -> Array:
        """`(mean of top + alpha * mean of bottom) / 2`, or the mean of the only side."""
        with np.errstate(all="ignore"):
            means = [_mean(side) for side in (self.high, self.low) if side.mask.shape[2]]
            score: Array = means[0] if len(means) == 1 else means[0] / 2 + alpha * (means[1] / 2)
            return score.astype(score_dtype(self.high.values.dtype))


def score_dtype(dtype: DType) -> DType:
    """Floats keep their precision, but at least float32's. Integers give float64."""
    if not is_float(dtype):
        return np.dtype(np.float64)
    return np.dtype(np.float32) if dtype.itemsize < 4 else native(dtype)


def as_bags(x: Array, layout: str) -> Array:
    """A view of `x` as `[N, C, *positions]`."""
    check_dtype(x.dtype)
    check_shape(x.shape, layout)
    missing = "".join(letter for letter in "NC" if letter not in layout)
    full = layout + missing
    return x[(..., *[None] * len(missing))].transpose(
        full.index("N"), full.index("C"), *pooled_axes(full)
    )


def side_counts(settings: WeldonSettings, instances: int) -> tuple[int, int]:
    """How many ranks each side has. A share is rounded half up, to at least 1."""

    def count(k: float) -> int:
        if isinstance(k, int):
            return k
        from decimal import ROUND_HALF_UP, Decimal

        return max(1, int((Decimal(repr(k)) * instances).to_integral_value(ROUND_HALF_UP)))

    return count(settings.k), count(settings.k if settings.k_low is None else settings.k_low)


def weldon_strips(
    x: Array, layout: str, settings: WeldonSettings
) -> Iterator[tuple[slice, Extremes]]:
    """The result for each run of bags in turn, so that memory stays bounded."""
    bags = as_bags(x, layout)
    counts = side_counts(settings, math.prod(bags.shape[2:]))
    _check(bags, max(counts), settings)
    if settings.nan_policy == "raise":
        refuse_nan(x)
    step = max(1, _STRIP_RESULTS // (bags.shape[1] * sum(counts)))
    for first in range(0, len(bags), step):
        rows = slice(first, min(first + step, len(bags)))
        yield rows, _extremes(bags[rows], counts, settings, first)


def _check(bags: Array, k: int, settings: WeldonSettings) -> None:
    instances = math.prod(bags.shape[2:])
    if settings.rank_by is not None:
        check_rank_by(settings.rank_by, bags.shape[1])
    if k <= instances:
        return
    if not settings.pad_short:
        raise FracpoolError(
            f"k = {k} is more than the {instances} instances; use k of at most {instances}, "
            "or pad short bags with NaN (--pad-short, pad_short=True)"
        )
    if not is_float(bags.dtype):
        raise FracpoolError(
            f"k = {k} is more than the {instances} instances, and padding needs NaN, which "
            f"{dtype_name(bags.dtype)} lacks; use floats, or k of at most {instances}"
        )


def _extremes(
    bags: Array, counts: tuple[int, int], settings: WeldonSettings, first: int
) -> Extremes:
    size = bags.shape[2:]
    omit_nan = settings.nan_policy == "omit" and is_float(bags.dtype)
    ranks = bags if settings.rank_by is None else ranking_plane(bags, 1, settings.rank_by)
    sides = [Side(min(k, math.prod(size)), not low) for low, k in enumerate(counts) if k]
    found = iter(rank_instances(ranks, sides, omit_nan))
    results = []
    for k in counts:
        shape = (*bags.shape[:2], k)
        result = Ranked(np.empty(shape, native(bags.dtype)), np.full(shape, -1, index_dtype(size)))
        if k:
            values, index = next(found)
            filled = np.s_[..., : index.shape[2]]
            result.values[filled] = values if ranks is bags else at_instances(bags, index)
            result.mask[filled] = (
                np.where(np.isnan(as_numbers(values)), -1, index) if omit_nan else index
            )
            if (missing := result.mask < 0).any():
                _check_short(missing, settings, first)
                np.copyto(result.values, nan_of(result.values.dtype), where=missing)
        results.append(result)
    return Extremes(*results)


def at_instances(bags: Array, index: Array) -> Array:
    """The elements of `[N, C, *positions]` at flat indices `[N, C or 1, k]`."""
    bag, channel = np.ogrid[: bags.shape[0], : bags.shape[1]]
    places = np.unravel_index(index, bags.shape[2:])
    return np.asarray(bags[bag[..., None], channel[..., None], *places])


def _check_short(missing: Array, settings: WeldonSettings, first: int) -> None:
    if not settings.pad_short:
        bag, channel, left = np.argwhere(missing)[0]
        raise FracpoolError(
            f"bag {first + bag}, channel {channel} has {left} instances that are not NaN, fewer "
            f"than k = {missing.shape[2]}; lower k, or pad short bags (--pad-short, pad_short=True)"
        )


def _rows(high: Array, low: Array) -> Array:
    return np.concatenate([side.reshape(len(side), side[0].size) for side in (high, low)], axis=1)


def _mean(side: Ranked) -> Array:
    present = side.mask >= 0
    values = as_numbers(side.values)
    values = np.where(present, values, 0).astype(np.promote_types(values.dtype, np.float64))
    counts = present.sum(2)
    means: Array = values.sum(2) / counts
    # Dividing first costs a rounding, so it is only for sums that overflowed.
    return np.where(np.isfinite(means), means, (values / counts[..., None]).sum(2))
