"""Weldon pooling: the k highest and the k lowest instances of each channel.

A series is one channel of one bag, and a side is its highest or its lowest instances. This module
settles each side's k and what stands for a rank without an instance; `ranking` finds the instances.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    check_dtype,
    dtype_name,
    is_float,
    native,
    packed,
)
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_axes
from fracpool_cli.engine.arrays.missing import Missing, fill_value, held_value, is_missing
from fracpool_cli.engine.arrays.pixels import (
    check_rank_by,
    ranking_missing,
    ranking_plane,
)
from fracpool_cli.engine.arrays.scanning import numeric_blocks, refuse_nan
from fracpool_cli.engine.backends.seam import Rule
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.weldon.ranking import Ranked, rank_instances
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings import memory
from fracpool_cli.settings.operators import COLOUR, WeldonSettings

_LARGEST_K = 1 << 40
_MOST_AVERAGED_ALONE = 1 << 17
_PAD = "pad short bags with NaN (--pad-short; in Python, pad_short)"
_Count: TypeAlias = "int | Array"
"""A side's k: one for all series, or `[N, C]` where a share of each comes to different numbers."""


@dataclass(frozen=True)
class Extremes:
    """Both sides of a Weldon result."""

    high: Ranked
    low: Ranked
    unstored: tuple[int, int] = field(default=(0, 0), kw_only=True)
    """How many more ranks each side has past the last instance. A score does not store those."""

    @property
    def values(self) -> Array:
        """All maxima channel by channel, then all minima: the order of the common Keras layer."""
        return _join_sides(self.high.values, self.low.values)

    @property
    def mask(self) -> Array:
        """The instances' flat indices, in the order of `values`. A rank without one has -1."""
        high, low = (
            _widened(side.mask, side.mask.shape[2] + more, -1)
            for side, more in zip((self.high, self.low), self.unstored, strict=True)
        )
        return _join_sides(high, low)

    def result(self, alpha: float | None) -> Array:
        """The scores if there is an `alpha`, and otherwise the values."""
        return self.values if alpha is None else self.score(alpha)

    def score(self, alpha: float) -> Array:
        """`(mean of top + alpha * mean of bottom) / 2`, or the mean of the only side."""
        sides = [side for side in (self.high, self.low) if side.mask.shape[2]]
        is_large = sum(side.values.size for side in sides) > _MOST_AVERAGED_ALONE
        means = parallel_map(_mean, sides) if is_large else [_mean(side) for side in sides]
        with np.errstate(all="ignore"):
            score: Array = (
                means[0] if len(means) == 1 else means[0] / 2 + (alpha and alpha * (means[1] / 2))
            )
            return score.astype(score_dtype(self.high.values.dtype))


def score_dtype(dtype: DType) -> DType:
    """The dtype of a score: float64 for integers, and else the input's but at least float32."""
    if not is_float(dtype):
        return np.dtype(np.float64)
    return np.dtype(np.float32) if dtype.itemsize < 4 else native(dtype)


def as_bags(x: Array, layout: str) -> Array:
    """`x` as `[N, C, *positions]`. It is a view, unless several N axes cannot be joined."""
    bags = _by_role(x, layout)
    return bags.reshape(-1, *bags.shape[max(1, layout.count("N")) :])


def _by_role(x: Array, layout: str) -> Array:
    """A view of `x` as `[*N, C, *positions]`."""
    check_dtype(x.dtype)
    check_shape(x.shape, layout)
    order = _role_order(layout)
    return x[(..., *[None] * (len(order) - x.ndim))].transpose(order)


@lru_cache
def _role_order(layout: str) -> tuple[int, ...]:
    """The N axes, C and the pooled axes. An N or C that the layout lacks is added at its end."""
    complete = layout + "".join(letter for letter in "NC" if letter not in layout)
    batches = [axis for axis, letter in enumerate(complete) if letter == "N"]
    return *batches, complete.index("C"), *pooled_axes(complete)


class Bags(NamedTuple):
    """`[N, C, *positions]`, and which of its elements are missing."""

    x: Array
    missing: Missing
    rank_values: Array | None = None
    """`[N, 1, *positions]`, if other numbers than its own rank the instances."""

    def part(self, rows: slice) -> Bags:
        """Some of the bags."""
        rank_values = None if self.rank_values is None else self.rank_values[rows]
        return Bags(self.x[rows], self.missing.part(self.x.shape, rows), rank_values)

    def ranks(self, rank_by: int | str | None) -> Bags:
        """The numbers that order the instances: these themselves, a channel, or `rank_values`."""
        if rank_by is None:
            return self
        if self.rank_values is not None:
            value, where = self.missing
            absent = None if where is None else np.asarray(where.all(1, keepdims=True))
            is_nan = value is not None and math.isnan(value)
            return Bags(self.rank_values, Missing(value if is_nan else None, absent))
        missing = ranking_missing(self.x, 1, rank_by, self.missing)
        return Bags(ranking_plane(self.x, 1, rank_by), missing)


def _as_bag_views(x: Array, layout: str, missing: Missing) -> list[Bags]:
    """All bags in order, as one view, or as several where N axes cannot be joined."""
    if missing.where is None and layout.count("N") < 2:
        return [Bags(_by_role(x, layout), missing)]
    given = [x] if missing.where is None else [x, np.broadcast_to(missing.where, x.shape)]
    arrays, batches = [_by_role(each, layout) for each in given], max(1, layout.count("N"))
    with suppress(ValueError):
        arrays = [np.reshape(each, (-1, *each.shape[batches:]), copy=False) for each in arrays]
        batches = 1
    return [
        Bags(arrays[0][at], Missing(missing.value, arrays[1][at] if arrays[1:] else None))
        for at in np.ndindex(arrays[0].shape[: batches - 1])
    ]


def weldon_strips(
    x: Array,
    layout: str,
    settings: WeldonSettings,
    missing: Missing | None = None,
    masks: bool = True,
) -> Iterator[tuple[slice, Extremes]]:
    """Rank the bags a few at a time, and yield their rows' numbers and their result.

    Without `masks`, and where every rank has an instance, a mask may be a read-only 0.
    """
    groups = _as_bag_views(x, layout, missing or Missing())
    if settings.rank_values is not None:
        parts = np.split(as_bags(settings.rank_values, layout), len(groups))
        groups = [g._replace(rank_values=part) for g, part in zip(groups, parts, strict=True)]
        if settings.nan_policy == "raise":
            refuse_nan(settings.rank_values)
    count, channels, *size = groups[0].x.shape
    if settings.rank_by is not None:
        check_rank_by(settings.rank_by, channels)
    wanted = [_resolve_k(settings.k, groups, settings)] * 2
    if settings.k_low is not None:
        wanted[1] = _resolve_k(settings.k_low, groups, settings)
    asked = [k if isinstance(k, int) else int(k.max()) for k in wanted]
    check_counts(groups[0], layout, wanted, max(asked), settings)
    if settings.nan_policy == "raise":
        refuse_nan(x, missing)
    # Only values need room for the ranks past the last instance.
    high, low = asked if settings.alpha is None else (min(k, math.prod(size)) for k in asked)
    may_pad = max(asked) > math.prod(size) or _may_have_absent(groups[0], settings)
    needs_masks = masks or may_pad or settings.rank_by is not None
    # Values alone need far less working memory than values with masks.
    step = max(1, memory.strip_results() * (1 if needs_masks else 4) // (channels * (high + low)))
    for number, group in enumerate(groups):
        for first in range(0, count, step):
            bags = group if step >= count else group.part(slice(first, first + step))
            rows = slice(number * count + first, number * count + first + len(bags.x))
            sides = _rank_sides(bags, (high, low), settings, needs_masks)
            if may_pad:
                for side, k in zip(sides, wanted, strict=True):
                    counts = np.asarray(k if isinstance(k, int) else k[rows])
                    _pad_short_series(side, counts, bags, settings, rows.start)
                    if settings.rank_by not in (None, COLOUR):
                        _drop_missing_channels(side, bags)
            yield rows, Extremes(sides[0], sides[1], unstored=(asked[0] - high, asked[1] - low))


def _may_have_absent(bags: Bags, settings: WeldonSettings) -> bool:
    """Whether some instances may be missing, or NaN that is omitted."""
    value, where = bags.missing
    return value is not None or where is not None or _omits_nan(bags, settings)


def _omits_nan(bags: Bags, settings: WeldonSettings) -> bool:
    """Whether the instances are ranked by floats whose NaN is passed over."""
    return settings.nan_policy == "omit" and is_float(
        (bags.x if bags.rank_values is None else bags.rank_values).dtype
    )


def count_of_share(share: float, instances: int) -> int:
    """The k that a share of the instances comes to: rounded half up, and at least 1."""
    from fractions import Fraction

    return max(1, int(Fraction(repr(share)) * instances + Fraction(1, 2)))


def _resolve_k(k: float, groups: list[Bags], settings: WeldonSettings) -> _Count:
    """A side's k as a count. A share is taken of the instances that each series has."""
    if isinstance(k, int):
        return min(k, _LARGEST_K + 1)
    instances = np.array([[math.prod(groups[0].x.shape[2:])]])
    if settings.instance_counts is not None:
        instances = settings.instance_counts
    elif _may_have_absent(groups[0], settings):
        omit_nan = _omits_nan(groups[0], settings)
        instances = np.concatenate(
            [count_present(g.ranks(settings.rank_by), omit_nan) for g in groups]
        )
    sizes, which = np.unique(instances, return_inverse=True)
    shares = [count_of_share(k, n) for n in sizes.tolist()]
    return shares[0] if len(set(shares)) == 1 else np.take(shares, which).reshape(instances.shape)


def count_present(bags: Bags, omit_nan: bool) -> Array:
    """How many instances of each series are not missing, as `[N, C]`."""
    x, missing, _ = bags
    instances = np.zeros(x.shape[:2], np.int64)
    for box, block in numeric_blocks(x):
        absent = is_missing(x[box], missing.part(x.shape, box))
        if omit_nan:
            absent |= block != block
        instances[box[:2]] += np.count_nonzero(~absent, tuple(range(2, block.ndim)))
    return instances


def check_counts(
    bags: Bags, layout: str, wanted: list[_Count], k: int, settings: WeldonSettings
) -> None:
    """Refuse counts that need padding which was not asked for, or cannot be shown.

    `wanted` has each side's counts, and `k` is the largest of all.
    """
    x = bags.x
    instances = math.prod(x.shape[2:])
    uneven = np.ndarray in map(type, wanted)
    if uneven and not settings.pad_short and settings.alpha is None:
        raise FracpoolError(
            f"without their {_name_of_absent(bags)} the bags differ in length, so a share gives "
            f"rows of different lengths; give k as a count, ask for scores, or {_PAD}"
        )
    if k <= instances:
        return
    problem = f"k = {k} is more than the {instances} instances (layout {layout})"
    if k > _LARGEST_K:
        raise FracpoolError(f"k is too large to pad to; use k of at most {instances}")
    if not settings.pad_short:
        raise FracpoolError(f"{problem}; use k of at most {instances}, or {_PAD}")
    if padding_value(x.dtype, bags.missing) is None:
        raise FracpoolError(
            f"{problem}, and padding needs NaN, which {dtype_name(x.dtype)} lacks; "
            f"use floats, a missing value, or k of at most {instances}"
        )


def padding_value(dtype: DType, missing: Missing) -> Array | None:
    """The value for a rank that has no instance, or None if nothing could mark it."""
    can_show = is_float(dtype) or missing.where is not None
    if can_show or held_value(missing.value, dtype) is not None:
        return _padding(dtype, missing.value)
    return None


def _padding(dtype: DType, nodata: float | None) -> Array:
    """The value that pads a short series: NaN for floats, and for integers `nodata`."""
    return fill_value(None if is_float(dtype) else nodata, dtype)


def _name_of_absent(bags: Bags) -> str:
    """What an error calls the instances that do not count."""
    return "NaN" if bags.missing.value is None and bags.missing.where is None else "missing values"


def _rank_sides(
    bags: Bags, counts: tuple[int, int], settings: WeldonSettings, needs_masks: bool
) -> list[Ranked]:
    """Rank both sides of some bags. A rank that has no instance gets mask -1."""
    size, ranks = bags.x.shape[2:], bags.ranks(settings.rank_by)
    rule = Rule.of(ranks.x.dtype, settings.nan_policy, ranks.missing.value)
    fitted = min(counts[0], math.prod(size)), min(counts[1], math.prod(size))
    found = rank_instances(ranks.x, ranks.missing.where, fitted, rule, needs_masks)
    keeps_own = settings.rank_by is None
    if fitted == counts and keeps_own:
        return found
    sides = []
    for k, (values, index) in zip(counts, found, strict=True):
        if not keeps_own:
            values = packed(at_instances(bags.x, np.maximum(index, 0)))
            index = np.broadcast_to(index, values.shape).copy()
        sides.append(Ranked(_widened(values, k, np.zeros(1, values.dtype)), _widened(index, k, -1)))
    return sides


def _widened(ranks: Array, k: int, fill: Array | int) -> Array:
    """Pad `[N, C, ranks]` with `fill` up to k ranks."""
    if ranks.shape[2] == k:
        return ranks
    wide = np.full((*ranks.shape[:2], k), fill, ranks.dtype)
    wide[..., : ranks.shape[2]] = ranks
    return wide


def at_instances(bags: Array, index: Array) -> Array:
    """The elements of `[N, C, *positions]` at flat indices `[N, C or 1, k]`."""
    bag, channel = np.ogrid[: bags.shape[0], : bags.shape[1]]
    places = np.unravel_index(index, bags.shape[2:])
    return np.asarray(bags[bag[..., None], channel[..., None], *places])


def _pad_short_series(
    side: Ranked, counts: Array, bags: Bags, settings: WeldonSettings, first: int
) -> None:
    """Pad each rank that has no instance, or lies beyond its series' own count, in place.

    Without `pad_short` a short series is an error, which numbers the bags from `first`.
    """
    if side.mask.min(initial=0) >= 0 and counts.min() >= side.mask.shape[2]:
        return
    wanted = np.arange(side.mask.shape[2]) < counts[..., None]
    if not settings.pad_short and (short := wanted & (side.mask < 0)).any():
        bag, channel, left = np.argwhere(short)[0]
        raise FracpoolError(
            f"bag {first + bag}, channel {channel} has {left} instances that are not "
            f"{_name_of_absent(bags)}, which is fewer than k; lower k, or {_PAD}"
        )
    np.copyto(side.mask, -1, where=~wanted)
    np.copyto(side.values, _padding(bags.x.dtype, bags.missing.value), where=side.mask < 0)


def _drop_missing_channels(side: Ranked, bags: Bags) -> None:
    """Pad each rank whose instance was chosen by another channel and is missing in this one."""
    value, where = bags.missing
    marks = None if where is None else at_instances(where, np.maximum(side.mask, 0))
    lacking = is_missing(side.values, Missing(value, marks))
    side.values[lacking], side.mask[lacking] = _padding(bags.x.dtype, value), -1


def _join_sides(high: Array, low: Array) -> Array:
    """Two `[N, C, k]` as one row for each bag."""
    return np.concatenate([side.reshape(len(side), side[0].size) for side in (high, low)], axis=1)


def _mean(side: Ranked) -> Array:
    """Each series' mean over the ranks that have an instance, in at least float64."""
    values = as_numbers(side.values)
    values = values.astype(np.promote_types(values.dtype, np.float64))
    counts = np.array([[side.mask.shape[2]]])
    if any(side.mask.strides) and side.mask.min(initial=0) < 0:
        values[side.mask < 0], counts = 0, (side.mask >= 0).sum(2)
    with np.errstate(all="ignore"):
        means: Array = values.sum(2) / counts
        if np.isfinite(means).all():
            return means
        # Dividing first costs a rounding, so it is only for sums that overflowed.
        divided = np.clip((values / counts[..., None]).sum(2), values.min(2), values.max(2))
    return np.where(np.isfinite(means) | (counts == 0), means, divided)
