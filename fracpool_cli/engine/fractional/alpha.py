"""Pooling pixels that have an alpha channel: what cannot be seen does not count."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.grid import Grid


def with_transparent(x: Array, axis: int, alpha: int, missing: Missing | None) -> Missing | None:
    """`missing`, with the transparent pixels if there are any."""
    clear = _channel(x, axis, alpha) == 0
    if not clear.any():
        return missing
    value, where = missing or Missing()
    return Missing(value, clear if where is None else clear | where)


def visible_values(x: Array, axis: int, alpha: int, missing: Missing | None) -> Array:
    """`x` with 0 for each transparent pixel, which so adds nothing to a sum. Missing stays so."""
    clear = as_numbers(_channel(x, axis, alpha)) == 0
    if not clear.any():
        return x
    return np.where(clear & ~is_missing(x, missing), np.zeros((), x.dtype), x)


def visible_winners(
    pool: Callable[[Missing | None], Pooled],
    missing: Missing | None,
    missing_or_transparent: Missing | None,
) -> Pooled:
    """A transparent pixel wins only in a window that has no other."""
    seen = pool(missing_or_transparent)
    if missing_or_transparent is missing or seen.empty is None or not seen.empty.any():
        return seen if missing and missing.where is not None else seen._replace(empty=None)
    plain = pool(missing)
    np.copyto(plain.values, seen.values, where=~seen.empty)
    if plain.mask is not None and seen.mask is not None:
        np.copyto(plain.mask, seen.mask, where=~seen.empty)
    return plain


def weighted_means(
    x: Array,
    layers: Sequence[Grid],
    axis: int,
    alpha: int,
    missing: Missing | None,
    mean: Callable[[Array, Grid, Missing | None], Pooled],
) -> Pooled:
    """Each colour is weighted by alpha, unless all of its window is transparent."""
    pooled = Pooled(x, None, missing.where if missing else None)
    for grid in layers:
        x, marks = pooled.values, missing and Missing(missing.value, pooled.empty)
        pooled, cover = mean(x, grid, marks), _channel(x, axis, alpha)
        if cover.min() == cover.max():
            continue
        absent = marks and is_missing(x, marks)
        weights = cover.astype(np.float64)
        total = mean(weights, grid, None).values
        for channel in (each for each in range(x.shape[axis]) if each != alpha):
            counted = weights > 0
            if isinstance(absent, np.ndarray):
                counted &= ~_channel(absent, axis, channel)
                total = mean(weights * counted, grid, None).values
            product = np.zeros_like(weights)
            np.multiply(_channel(x, axis, channel), weights, product, where=counted)
            with np.errstate(all="ignore"):
                colour = _rounded(mean(product, grid, None).values / total, x)
            np.copyto(_channel(pooled.values, axis, channel), colour, "unsafe", where=total > 0)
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
    return x[(slice(None),) * axis + (slice(channel, channel + 1),)]


def _rounded(values: Array, like: Array) -> Array:
    """Halves go to even. A quotient of two rounded means can miss a half in its last bits."""
    return values if is_float(like.dtype) else np.rint(np.round(values, 9))
