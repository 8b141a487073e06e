"""Join the Weldon results of bags that differ in length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.weldon.pooling import padding_value
from fracpool_cli.errors import FracpoolError
from fracpool_cli.operations.weldon import RankedBags


def join_bags(
    results: Sequence[RankedBags], names: Sequence[str], missing: Missing | None
) -> RankedBags:
    """All as one result. Where a share gives them different k, rows are padded."""
    first, settings = results[0], results[0].settings
    if len(results) == 1:
        return first
    for name, result in zip(names, results, strict=True):
        if result.channel_count != first.channel_count:
            raise FracpoolError(
                f"{name}: it has {result.channel_count} channels, but {names[0]} has "
                f"{first.channel_count}; bags may differ only in length"
            )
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
    bags, channels = len(rows), result.channel_count
    sides = np.hsplit(rows, [channels * result.ranks[0]])
    wide = [np.full((bags, channels, count), fill, rows.dtype) for count in (high, low)]
    for side, room, count in zip(sides, wide, result.ranks, strict=True):
        room[..., :count] = side.reshape(bags, channels, count)
    return np.hstack([room.reshape(bags, channels * room.shape[2]) for room in wide])
