"""Pooling pixels that have an alpha channel: what cannot be seen does not count."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, from_numbers, is_float, native
from fracpool_cli.engine.arrays.missing import Missing, held_value, is_missing, move_off
from fracpool_cli.engine.fractional.reductions import reduce_region
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import MAX, MIN

_MAX, _MIN = PoolSettings(MAX.name), PoolSettings(MIN.name)


def with_transparent(x: Array, axis: int, alpha: int, missing: Missing | None) -> Missing | None:
    """`missing`, extended to the transparent pixels if there are any."""
    clear = _channel(x, axis, alpha) == 0
    if not clear.any():
        return missing
    value, where = missing or Missing()
    return Missing(value, clear if where is None else clear | where)


def with_transparent_as_zero(region: Region, alpha: int) -> Region:
    """Set transparent pixels to 0, so that they add nothing to a sum. Missing ones stay so."""
    x, layout, _, missing = region
    clear = as_numbers(_channel(x, layout.index("C"), alpha)) == 0
    if not clear.any():
        return region
    zeroed = np.where(clear & ~is_missing(x, missing), np.zeros((), x.dtype), x)
    return region._replace(values=zeroed)


def visible_winners(region: Region, alpha: int, pool: Callable[[Region], Pooled]) -> Pooled:
    """`pool(region)`, where a transparent pixel wins only in a window that has no other."""
    x, layout, _, missing = region
    hidden = with_transparent(x, layout.index("C"), alpha, missing)
    if hidden is None or hidden is missing:
        return pool(region)
    visible = pool(region._replace(missing=hidden))
    assert visible.empty is not None
    if not visible.empty.any():
        return visible._replace(empty=None) if missing.where is None else visible
    pooled = pool(region)
    np.copyto(pooled.values, visible.values, where=~visible.empty)
    if pooled.mask is not None and visible.mask is not None:
        np.copyto(pooled.mask, visible.mask, where=~visible.empty)
    return pooled


def weighted_means(region: Region, grid: Grid, alpha: int, settings: PoolSettings) -> Pooled:
    """Means in which each colour is weighted by alpha, wherever that varies within a window."""
    x, layout, _, missing = region
    axis = layout.index("C")
    pooled, opacity = reduce_region(region, grid, settings, False), _channel(x, axis, alpha)

    def pool(plane: Array, how: PoolSettings = settings) -> Array:
        part = region._replace(values=plane, missing=Missing())
        return reduce_region(part, grid, how, False).values

    varies = pool(opacity, _MAX) != pool(opacity, _MIN)
    if not varies.any():
        return pooled
    has_missing = missing.value is not None or missing.where is not None
    absent = is_missing(x, missing) if has_missing else None
    nodata = held_value(missing.value, x.dtype)
    weights = opacity.astype(np.float64)
    total = pool(weights)
    for channel in range(x.shape[axis]):
        if channel == alpha:
            continue
        counted = weights > 0
        if absent is not None:
            counted &= ~_channel(absent, axis, channel)
            total = pool(np.where(counted, weights, 0))
        product = np.zeros_like(weights)
        np.multiply(_channel(x, axis, channel), weights, product, where=counted)
        with np.errstate(all="ignore"):
            means = pool(product) / total
            colour = from_numbers(_rounded(means, x), pooled.values.dtype)
        if nodata is not None:
            move_off(colour, nodata, colour > means)
        np.copyto(_channel(pooled.values, axis, channel), colour, where=varies & (total > 0))
    return pooled


def straightened(x: Array, axis: int, alpha: int) -> Array:
    """Premultiplied colours divided by their alpha."""
    most = 1 if is_float(x.dtype) else np.iinfo(x.dtype).max
    result, cover = x.astype(native(x.dtype)), _channel(x, axis, alpha) / most
    for channel in range(alpha):
        with np.errstate(all="ignore"):
            colour = _rounded(_channel(x, axis, channel) / cover, x)
            colour = colour if is_float(x.dtype) else np.minimum(colour, most)
            np.copyto(_channel(result, axis, channel), colour, "unsafe", where=cover > 0)
    return result


def _channel(x: Array, axis: int, channel: int) -> Array:
    """A view of one channel, whose axis keeps a length of 1."""
    return x[(slice(None),) * axis + (slice(channel, channel + 1),)]


def _rounded(values: Array, like: Array) -> Array:
    """Round to whole numbers if `like` has those, with halves to even.

    A quotient of two rounded means can miss a half in its last bits, so those are dropped first.
    """
    return values if is_float(like.dtype) else np.rint(np.round(values, 9))
