"""Where a framework's values follow other rules than ours."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, is_float
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.regions import Pooled, Region
from fracpool_cli.engine.fractional.running_means import has_running_means
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.schemes import FRAMEWORKS


def nan_policy_like(like: str | None, settings: PoolSettings) -> str:
    """The policy that was given, or else the framework's own."""
    if settings.nan_policy is not None:
        return settings.nan_policy
    if like is not None and FRAMEWORKS[like].omits_nan and settings.reduction.has_winner:
        return "omit"
    return "propagate"


def sums_in_order(like: str | None, settings: PoolSettings, dtype: DType, missing: Missing) -> bool:
    """True for TensorFlow's mean, which knows no missing values."""
    if like != "tensorflow" or not settings.reduction.averages or settings.nan_policy == "omit":
        return False
    return missing.value is None and missing.where is None and has_running_means(dtype)


def point_at_last_nan(pooled: Pooled, region: Region, highest: Callable[[Region], Pooled]) -> None:
    """Change the mask as PyTorch has it. `highest` gives the maxima of a region's windows."""
    x, values = region.values, pooled.values
    if pooled.mask is None or not is_float(x.dtype) or not np.isnan(as_numbers(values).max()):
        return
    nans = np.isnan(as_numbers(x)) & ~is_missing(x, region.missing)
    order = np.where(nans, np.arange(x.size).reshape(x.shape), -1)
    latest, places, _ = highest(region._replace(values=order, missing=Missing()))
    assert places is not None
    np.copyto(pooled.mask, places, where=latest >= 0)


def fault_warning(like: str, maxima: Array, missing: Missing) -> str | None:
    """Paddle and TensorFlow start from a finite number, which a window may never beat."""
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
