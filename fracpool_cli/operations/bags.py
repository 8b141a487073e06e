"""Weldon pooling of an image's bags: values and mask in one pass, strip by strip."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.weldon.pooling import (
    Extremes,
    as_bags,
    at_instances,
    padding_value,
    weldon_strips,
)
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.spilling import Buffer, Spill, spooling
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.labels import has_colours
from fracpool_cli.settings.operators import COLOUR, WeldonSettings, with_nan_default
from fracpool_cli.settings.outputs import WELDON, WELDON_MASK


class Instances(NamedTuple):
    """What Weldon pooling ranks, and by which rules."""

    values: Array
    layout: str
    settings: WeldonSettings
    """The user's, with the image's own defaults filled in."""
    missing: Missing


class RankedBags(NamedTuple):
    """A Weldon result. Large arrays are maps of files."""

    values: Array
    """`[N, C * (k + k_low)]`, or scores `[N, C]`."""
    mask: Array | None
    """`[N, C * (k + k_low)]`. For scores, it has the instances behind them."""
    first: Extremes
    """Both sides for the first few bags, which pictures show."""
    settings: WeldonSettings
    channel_count: int
    ranks: tuple[int, int]
    """How many ranks each channel has on the high and on the low side."""


def for_ranking(image: Image, stack: ExitStack) -> Image:
    """The image with its real values, since a Weldon result has no place for a scale."""
    if not image.header.is_scaled:
        return image
    return spooling(image.with_real_values(), stack)


def instances_of(
    image: Image,
    settings: WeldonSettings,
    alpha: int | None,
    channels: tuple[int, ...] | None = None,
) -> Instances:
    """What to rank in these `channels` of an image. A pixel whose `alpha` is 0 is no instance."""
    header, values, missing = image.header, image.whole(), image.missing()
    layout = header.layout
    if alpha is not None:
        missing = with_transparent(values, layout.index("C"), alpha, missing)
    if channels is not None and "C" in layout:
        chosen = (slice(None),) * layout.index("C") + (_as_index(channels),)
        values, missing = values[chosen], missing and missing.part(values.shape, chosen)
    settings = with_nan_default(settings, header.nan_is_missing)
    if header.is_labels and settings.rank_by is None and has_colours(header):
        settings = replace(settings, rank_by=COLOUR)
    return Instances(values, layout, settings, missing or Missing())


def rank_bags(
    instances: Instances,
    source: Header,
    masks: bool,
    spill: Spill | None = None,
    earlier_mask: Array | None = None,
) -> RankedBags:
    """Rank the bags strip by strip.

    With `earlier_mask`, of the pooling that made the instances, masks point into its input.
    """
    x, layout, settings, missing = instances
    bags = math.prod(n for n, letter in zip(x.shape, layout, strict=True) if letter == "N")
    first = values = mask = None
    for rows, strip in weldon_strips(x, layout, settings, missing, masks):
        first = first or strip
        result = strip.result(settings.alpha)
        values = values or Buffer((bags, result.shape[1]), source, spill, WELDON, fortran=False)
        values[rows,] = result
        if masks:
            if earlier_mask is not None:
                strip = _traced(strip, as_bags(earlier_mask, layout)[rows])
            indices = strip.mask
            mask = mask or Buffer((bags, indices.shape[1]), source, spill, WELDON_MASK, False)
            mask[rows,] = indices
    assert first is not None and values is not None
    _, channels, high = first.high.mask.shape
    ranks = high + first.unstored[0], first.low.mask.shape[2] + first.unstored[1]
    return RankedBags(
        values.array(), mask.array() if mask else None, first, settings, channels, ranks
    )


def check_same_channels(counts: Sequence[int], names: Sequence[str]) -> None:
    """Raise unless the bags with these names all have as many channels."""
    for name, count in zip(names, counts, strict=True):
        if count != counts[0]:
            raise FracpoolError(
                f"{name}: it has {count} channels, but {names[0]} has {counts[0]}; "
                "bags may differ only in length"
            )


def join_bags(
    results: Sequence[RankedBags], names: Sequence[str], missing: Missing | None
) -> RankedBags:
    """Join the results of bags that differ in length. Where a share gives unlike k, pad rows."""
    first, settings = results[0], results[0].settings
    if len(results) == 1:
        return first
    check_same_channels([result.channel_count for result in results], names)
    values = [result.values for result in results]
    high, low = map(max, zip(*(result.ranks for result in results), strict=True))
    if settings.alpha is None and any(result.ranks != (high, low) for result in results):
        problem = "the bags differ in length, so a share gives rows of different lengths"
        if not settings.pad_short:
            raise FracpoolError(f"{problem}; give k as a count, ask for scores, or use pad_short")
        if (fill := padding_value(first.values.dtype, missing or Missing())) is None:
            raise FracpoolError(
                f"{problem}, and {first.values.dtype} has no NaN to pad with; use floats, or nodata"
            )
        values = [_widened(each.values, each, high, low, fill) for each in results]
    masks = [_widened(each.mask, each, high, low, -1) for each in results if each.mask is not None]
    mask = np.concatenate(masks) if masks else None
    return first._replace(values=np.concatenate(values), mask=mask, ranks=(high, low))


def without_instance(ranked: RankedBags) -> Array:
    """Which values have no instance behind them, or for a score none on one of its sides."""
    assert ranked.mask is not None
    if ranked.settings.alpha is None:
        return ranked.mask < 0
    sides = np.hsplit(ranked.mask < 0, [ranked.channel_count * ranked.ranks[0]])
    lacking = [side.reshape(*ranked.values.shape, -1).all(2) for side in sides if side.size]
    return np.asarray(np.any(lacking, axis=0))


def _widened(rows: Array, result: RankedBags, high: int, low: int, fill: Any) -> Array:
    """Pad both sides of a result's rows with `fill`, to `high` and `low` ranks a channel."""
    bags, channels = len(rows), result.channel_count
    sides = np.hsplit(rows, [channels * result.ranks[0]])
    wide = [np.full((bags, channels, count), fill, rows.dtype) for count in (high, low)]
    for side, room, count in zip(sides, wide, result.ranks, strict=True):
        room[..., :count] = side.reshape(bags, channels, count)
    return np.hstack([room.reshape(bags, channels * room.shape[2]) for room in wide])


def _traced(strip: Extremes, earlier: Array) -> Extremes:
    """Make the masks point into the input of the pooling whose mask is `earlier`."""

    def traced(side: Ranked) -> Ranked:
        found = at_instances(earlier, np.maximum(side.mask, 0))
        return Ranked(side.values, np.where(side.mask < 0, -1, found))

    return replace(strip, high=traced(strip.high), low=traced(strip.low))


def _as_index(channels: tuple[int, ...]) -> slice | list[int]:
    """The channels as an index: a slice if they are in a row, since that copies nothing."""
    first, count = channels[0], len(channels)
    return (
        slice(first, first + count)
        if channels == tuple(range(first, first + count))
        else list(channels)
    )
