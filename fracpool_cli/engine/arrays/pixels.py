"""One number for each pixel, to rank whole pixels by."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import COLOUR, LUMA, ONE_HOT, WHOLE_CLASSES

LUMA_WEIGHTS = (299, 587, 114)  # ITU-R BT.601, in thousandths so that integers stay exact


def check_rank_by(rank_by: int | str, channels: int) -> None:
    """Raise unless pixels with so many channels can be ranked that way."""
    if rank_by == LUMA and channels > 4:
        raise FracpoolError(
            f"luma needs grey or RGB pixels, but there are {channels} channels; "
            "rank by a channel's number"
        )
    if isinstance(rank_by, int) and not -channels <= rank_by < channels:
        raise FracpoolError(
            f"there is no channel {rank_by} to rank by; the channels are 0 to {channels - 1}"
        )


def ranking_plane(x: Array, axis: int, rank_by: int | str) -> Array:
    """The number that ranks each pixel: `x` with its channel `axis` reduced to length 1."""
    if isinstance(rank_by, int):
        return np.expand_dims(np.moveaxis(x, axis, 0)[rank_by, ...], axis)
    if rank_by == ONE_HOT:
        return _one_hot_classes(x, axis)
    channels = np.split(x, x.shape[axis], axis)
    if rank_by == COLOUR:
        return _colour_numbers(channels)
    return _luma(channels[:3]) if len(channels) >= 3 else channels[0]


def ranking_missing(x: Array, axis: int, rank_by: int | str, missing: Missing) -> Missing:
    """Which pixels of the ranking plane are missing, and so cannot win."""
    if missing.value is None and missing.where is None:
        return missing
    before = (slice(None),) * axis
    if isinstance(rank_by, int):
        channel = rank_by % x.shape[axis]
        return missing.part(x.shape, (*before, slice(channel, channel + 1)))
    if rank_by in WHOLE_CLASSES:
        return Missing(where=np.asarray(is_missing(x, missing).all(axis, keepdims=True)))
    ranking = (*before, slice(3 if x.shape[axis] >= 3 else 1))
    found = is_missing(x[ranking], missing.part(x.shape, ranking))
    return Missing(where=np.asarray(found.any(axis, keepdims=True)))


def in_scaled_order(
    x: Array, layout: str, negative_scale: tuple[bool, ...], missing: Missing
) -> tuple[Array, Missing]:
    """Flip the channels that have a negative scale, so that they rank as their real values do."""
    if missing.value is not None:
        missing = Missing(where=is_missing(x, missing))
    numbers = as_numbers(x)
    # Negating would overflow the lowest integer, and unsigned ones have no negatives.
    opposite = -numbers if numbers.dtype.kind == "f" else ~numbers
    if all(negative_scale):
        return opposite, missing
    channels = np.reshape(negative_scale, [-1 if letter == "C" else 1 for letter in layout])
    return np.where(channels, opposite, numbers), missing


def _one_hot_classes(x: Array, axis: int) -> Array:
    """The number of each pixel's channel that is not 0, or -1 if it has none."""
    hot = as_numbers(x) != 0
    classes: Array = hot.argmax(axis, keepdims=True).astype(np.int32)
    classes[~hot.any(axis, keepdims=True)] = -1
    return classes


def _luma(channels: list[Array]) -> Array:
    """The brightness of RGB pixels, times a constant."""
    dtype = channels[0].dtype
    wide = np.float64 if dtype.kind not in "biu" or dtype.itemsize > 4 else np.int64
    total: Array = np.zeros(
        channels[0].shape, np.int32 if dtype.kind in "biu" and dtype.itemsize < 4 else wide
    )
    with np.errstate(all="ignore"):
        for weight, channel in zip(LUMA_WEIGHTS, channels, strict=True):
            # For floats, a power of two keeps the sum in range without adding any rounding.
            scale = weight / 1024 if total.dtype.kind == "f" else weight
            total += np.multiply(as_numbers(channel), scale, dtype=total.dtype, casting="unsafe")
    return total


def _colour_numbers(channels: list[Array]) -> Array:
    """Numbers that order colours by their first channel, then their second, and so on."""
    dtype = native(channels[0].dtype)
    bits = 8 * dtype.itemsize
    if len(channels) == 1:
        return channels[0]
    if dtype.kind in "bu" and bits * len(channels) <= 64:
        packed: Array = np.zeros(
            channels[0].shape, np.uint32 if bits * len(channels) <= 32 else np.uint64
        )
        for channel in channels:
            packed <<= bits
            packed |= channel
        return packed
    columns = [as_numbers(channel).reshape(-1) for channel in channels]
    order = np.lexsort(columns[::-1])
    changes = np.any([column[order][1:] != column[order][:-1] for column in columns], axis=0)
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = np.cumsum(changes)
    return ranks.reshape(channels[0].shape)
