"""Weldon pooling of an image's bags: values and mask in one pass, strip by strip."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.weldon.pooling import Extremes, as_bags, at_instances, weldon_strips
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.buffers import Buffer, Spill
from fracpool_cli.operations.labels import has_colours
from fracpool_cli.operations.rules import with_nan_default
from fracpool_cli.settings.operators import COLOUR, WeldonSettings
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


def instances_of(
    image: Image,
    settings: WeldonSettings,
    alpha: int | None,
    channels: tuple[int, ...] | None = None,
) -> Instances:
    """A pixel whose `alpha` channel is 0 is no instance. `channels` are those to pool."""
    header, values, missing = image.header, image.whole(), image.missing()
    layout = header.layout
    if alpha is not None:
        missing = with_transparent(values, layout.index("C"), alpha, missing)
    if channels is not None and "C" in layout:
        chosen = (slice(None),) * layout.index("C") + (_as_index(channels),)
        values, missing = values[chosen], missing and missing.part(values.shape, chosen)
    settings = with_nan_default(settings, header)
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
    """With `earlier_mask`, of the pooling that made the instances, masks point into its input."""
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


def _traced(strip: Extremes, earlier: Array) -> Extremes:
    def traced(side: Ranked) -> Ranked:
        found = at_instances(earlier, np.maximum(side.mask, 0))
        return Ranked(side.values, np.where(side.mask < 0, -1, found))

    return replace(strip, high=traced(strip.high), low=traced(strip.low))


def _as_index(channels: tuple[int, ...]) -> slice | list[int]:
    """A slice where that will do, since it gives a view of a mapped file and no copy."""
    first, count = channels[0], len(channels)
    return (
        slice(first, first + count)
        if channels == tuple(range(first, first + count))
        else list(channels)
    )
