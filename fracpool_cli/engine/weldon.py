"""Weldon pooling: the k highest and the k lowest activations of each channel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    check_dtype,
    dtype_name,
    is_float,
    native,
)
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_axes
from fracpool_cli.engine.arrays.nans import nan_of, numeric_blocks, refuse_nan
from fracpool_cli.engine.arrays.pixels import check_rank_by, ranking_plane
from fracpool_cli.engine.backends.ranking import Ranked, rank_instances
from fracpool_cli.engine.backends.search import Side
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import WeldonSettings

_STRIP_RESULTS = 1 << 20
_LARGEST_K = 1 << 40
_PAD = "pad short bags with NaN (--pad-short; in Python, pad_short)"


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

    def result(self, alpha: float | None) -> Array:
        return self.values if alpha is None else self.score(alpha)

    def score(self, alpha: float) -> Array:
        """`(mean of top + alpha * mean of bottom) / 2`, or the mean of the only side."""
        with np.errstate(all="ignore"):
            means = [_mean(side) for side in (self.high, self.low) if side.mask.shape[2]]
            score: Array = (
                means[0] if len(means) == 1 else means[0] / 2 + (alpha and alpha * (means[1] / 2))
            )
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


def _counts(bags: Array, settings: WeldonSettings) -> tuple[Array, Array]:
    """Each side's k for each series. A share is rounded half up, to at least 1."""
    ks = settings.k, settings.k if settings.k_low is None else settings.k_low
    instances = np.full((1, 1), math.prod(bags.shape[2:]))
    if settings.nan_policy == "omit" and is_float(bags.dtype) and float in map(type, ks):
        ranks = bags if settings.rank_by is None else ranking_plane(bags, 1, settings.rank_by)
        instances = np.zeros(ranks.shape[:2], np.int64)
        for box, block in numeric_blocks(ranks):
            instances[box[:2]] += np.count_nonzero(block == block, tuple(range(2, block.ndim)))

    def count(k: float) -> Array:
        if isinstance(k, int):
            return np.full((1, 1), min(k, _LARGEST_K + 1))
        from fractions import Fraction

        sizes, which = np.unique(instances, return_inverse=True)
        shares = [max(1, int(Fraction(repr(k)) * n + Fraction(1, 2))) for n in sizes.tolist()]
        return np.take(shares, which).reshape(instances.shape)

    return count(ks[0]), count(ks[1])


def weldon_strips(
    x: Array, layout: str, settings: WeldonSettings
) -> Iterator[tuple[slice, Extremes]]:
    """The result for each run of bags in turn, so that memory stays bounded."""
    bags = as_bags(x, layout)
    if settings.rank_by is not None:
        check_rank_by(settings.rank_by, bags.shape[1])
    wanted = _counts(bags, settings)
    high, low = (int(each.max()) for each in wanted)
    _check_counts(bags, layout, wanted, settings)
    if settings.nan_policy == "raise":
        refuse_nan(x)
    step = max(1, _STRIP_RESULTS // (bags.shape[1] * (high + low)))
    for first in range(0, len(bags), step):
        rows = slice(first, min(first + step, len(bags)))
        sides = _sides(bags[rows], (high, low), settings)
        for side, counts in zip(sides, wanted, strict=True):
            _pad(side, counts[rows] if len(counts) > 1 else counts, settings, first)
        yield rows, Extremes(*sides)


def _check_counts(
    bags: Array, layout: str, wanted: tuple[Array, Array], settings: WeldonSettings
) -> None:
    instances, k = math.prod(bags.shape[2:]), max(int(each.max()) for each in wanted)
    if any(np.ptp(each) for each in wanted) and not settings.pad_short and settings.alpha is None:
        raise FracpoolError(
            "without their NaN the bags differ in length, so a share gives rows of different "
            f"lengths; give k as a count, ask for scores, or {_PAD}"
        )
    if k <= instances:
        return
    problem = f"k = {k} is more than the {instances} instances (layout {layout})"
    if k > _LARGEST_K:
        raise FracpoolError(f"k is too large to pad to; use k of at most {instances}")
    if not settings.pad_short:
        raise FracpoolError(f"{problem}; use k of at most {instances}, or {_PAD}")
    if not is_float(bags.dtype):
        raise FracpoolError(
            f"{problem}, and padding needs NaN, which {dtype_name(bags.dtype)} lacks; "
            f"use floats, or k of at most {instances}"
        )


def _sides(bags: Array, counts: tuple[int, int], settings: WeldonSettings) -> list[Ranked]:
    """Both sides, with mask -1 for each rank that has no instance."""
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
        results.append(result)
    return results


def at_instances(bags: Array, index: Array) -> Array:
    """The elements of `[N, C, *positions]` at flat indices `[N, C or 1, k]`."""
    bag, channel = np.ogrid[: bags.shape[0], : bags.shape[1]]
    places = np.unravel_index(index, bags.shape[2:])
    return np.asarray(bags[bag[..., None], channel[..., None], *places])


def _pad(side: Ranked, counts: Array, settings: WeldonSettings, first: int) -> None:
    """Put NaN where a rank has no instance or lies beyond its series' own k."""
    if side.mask.min(initial=0) >= 0 and counts.min() == side.mask.shape[2]:
        return
    wanted = np.arange(side.mask.shape[2]) < counts[..., None]
    if not settings.pad_short and (short := wanted & (side.mask < 0)).any():
        bag, channel, left = np.argwhere(short)[0]
        raise FracpoolError(
            f"bag {first + bag}, channel {channel} has {left} instances that are not NaN, which "
            f"is fewer than k; lower k, or {_PAD}"
        )
    np.copyto(side.mask, -1, where=~wanted)
    np.copyto(side.values, nan_of(side.values.dtype), where=side.mask < 0)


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
