"""Where a framework's values follow other rules than ours."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, is_float, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.planes import as_planes, from_planes, kept_shape
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.schemes import FRAMEWORKS


def nan_policy_like(like: str | None, settings: PoolSettings) -> str:
    """The NaN policy that was given, or else the framework's own."""
    if settings.nan_policy is not None:
        return settings.nan_policy
    if like is not None and FRAMEWORKS[like].omits_nan and settings.reduction.has_winner:
        return "omit"
    return "propagate"


def sums_in_order(like: str | None, settings: PoolSettings, dtype: DType, missing: Missing) -> bool:
    """True where a mean is TensorFlow's, which knows no missing values, bools or 16-bit floats."""
    if like != "tensorflow" or settings.nan_policy == "omit":
        return False
    is_ordinary = dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize > 2)
    return is_ordinary and missing.value is None and missing.where is None


def point_at_last_nan(pooled: Pooled, region: Region, highest: Callable[[Region], Pooled]) -> None:
    """Point the mask at each window's last NaN, as PyTorch does. `highest` pools by max."""
    x, values = region.values, pooled.values
    if pooled.mask is None or not is_float(x.dtype) or not np.isnan(as_numbers(values).max()):
        return
    nans = np.isnan(as_numbers(x)) & ~is_missing(x, region.missing)
    order = np.where(nans, np.arange(x.size).reshape(x.shape), -1)
    latest, places, _ = highest(region._replace(values=order, missing=Missing()))
    assert places is not None
    np.copyto(pooled.mask, places, where=latest >= 0)


def fault_warning(like: str, maxima: Array, missing: Missing) -> str | None:
    """A warning if the framework would give a wrong maximum here, or None.

    Paddle and TensorFlow start from a finite number, which a window may never beat.
    """
    if not (FRAMEWORKS[like].omits_nan and is_float(maxima.dtype)):
        return None
    numbers = as_numbers(maxima)
    start = np.finfo(np.float32 if like == "paddle" else numbers.dtype).min
    if numbers.min() > start or ((numbers > start) | is_missing(maxima, missing)).all():
        return None
    return (
        f"{FRAMEWORKS[like].title} gives {start:.2g} where a window has only NaN or nothing "
        "above that, which is a fault; fracpool gives NaN or the true maximum"
    )


def running_means(x: Array, grid: Grid, layout: str) -> Array:
    """Means as a plain loop and TensorFlow compute them: summed in order, integers truncated.

    Floats are summed in their own dtype. Integers get 64 bits, since wrapping is no mean.
    """
    axes = [_members(starts, ends) for starts, ends in zip(grid.starts, grid.ends, strict=True)]
    elements = np.ravel_multi_index(np.ix_(*(each for each, _ in axes)), grid.input_size).ravel()
    windows = np.ravel_multi_index(np.ix_(*(each for _, each in axes)), grid.output_size).ravel()
    planes = as_planes(x, layout)
    wide = native(x.dtype) if x.dtype.kind == "f" else np.dtype(f"{x.dtype.kind}8")
    sums = np.zeros((len(planes), math.prod(grid.output_size)), wide)
    counts = np.bincount(windows).astype(wide)
    with np.errstate(all="ignore"):
        for plane, total in zip(planes, sums, strict=True):
            np.add.at(total, windows, plane.take(elements).astype(wide))
        means = sums / counts if wide.kind == "f" else (sums - np.fmod(sums, counts)) // counts
    means = means.astype(native(x.dtype)).reshape(-1, *grid.output_size)
    return from_planes(means, kept_shape(x.shape, layout), layout)


def _members(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Every window's elements in turn, and the window that each belongs to."""
    widths = ends - starts
    windows = np.repeat(np.arange(len(starts)), widths)
    return np.arange(len(windows)) + (ends - np.cumsum(widths))[windows], windows
