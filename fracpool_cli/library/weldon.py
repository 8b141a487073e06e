"""Weldon pooling, k-max and k-min pooling, and Weldon scores."""

from __future__ import annotations

from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.library import arguments
from fracpool_cli.library.bags import Bags, rank_bags
from fracpool_cli.settings.operators import WeldonSettings


class _Options(TypedDict, total=False):
    rank_by: int | str | None
    pad_short: bool
    data_format: str
    nan_policy: str
    nodata: float | None


@overload
def weldon_pool(
    x: Bags,
    k: float,
    *,
    k_low: float | None = ...,
    return_mask: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def weldon_pool(
    x: Bags,
    k: float,
    *,
    k_low: float | None = ...,
    return_mask: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def weldon_pool(
    x: Bags,
    k: float,
    *,
    k_low: float | None = ...,
    return_mask: bool,
    **options: Unpack[_Options],
) -> Any: ...
def weldon_pool(
    x: Bags,
    k: float,
    *,
    k_low: float | None = None,
    return_mask: bool = False,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str = "propagate",
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` highest and `k_low` lowest values of each channel, as `[N, C * (k + k_low)]`.

    >>> weldon_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[3, 2, 30, 20, 1, 2, 10, 20]]

    All maxima come first, channel by channel and descending; then all minima, ascending. `k` is a
    count, or between 0 and 1 a share of the instances; `k_low` defaults to it. With `return_mask`
    the result is `(values, mask)`, where the mask holds each instance's flat index. `rank_by`
    ranks by one channel and keeps whole rows. `pad_short` fills missing ranks with NaN and -1.
    `x` may be a list of bags of different lengths.
    """
    settings = weldon_settings(k, k_low, rank_by, pad_short, nan_policy)
    return _result(x, data_format, nodata, settings, return_mask)


@overload
def k_max_pool(
    x: Bags, k: float, *, return_mask: Literal[False] = ..., **options: Unpack[_Options]
) -> Array: ...
@overload
def k_max_pool(
    x: Bags, k: float, *, return_mask: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Array]: ...
@overload
def k_max_pool(x: Bags, k: float, *, return_mask: bool, **options: Unpack[_Options]) -> Any: ...
def k_max_pool(
    x: Bags,
    k: float,
    *,
    return_mask: bool = False,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str = "propagate",
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` highest values of each channel, descending, as `[N, C * k]`. See `weldon_pool`.

    >>> k_max_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[3, 2, 30, 20]]
    """
    settings = weldon_settings(k, 0, rank_by, pad_short, nan_policy)
    return _result(x, data_format, nodata, settings, return_mask)


@overload
def k_min_pool(
    x: Bags, k: float, *, return_mask: Literal[False] = ..., **options: Unpack[_Options]
) -> Array: ...
@overload
def k_min_pool(
    x: Bags, k: float, *, return_mask: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Array]: ...
@overload
def k_min_pool(x: Bags, k: float, *, return_mask: bool, **options: Unpack[_Options]) -> Any: ...
def k_min_pool(
    x: Bags,
    k: float,
    *,
    return_mask: bool = False,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str = "propagate",
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` lowest values of each channel, ascending, as `[N, C * k]`. See `weldon_pool`.

    >>> k_min_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[1, 2, 10, 20]]
    """
    settings = weldon_settings(0, arguments.count_or_share("k", k), rank_by, pad_short, nan_policy)
    return _result(x, data_format, nodata, settings, return_mask)


def weldon_score(
    x: Bags,
    k: float,
    *,
    alpha: float = 1.0,
    k_low: float | None = None,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str = "propagate",
    nodata: float | None = None,
) -> Array:
    """`(mean of the highest + alpha * mean of the lowest) / 2` for each channel, as `[N, C]`.

    >>> weldon_score([[[1, 10], [3, 30], [2, 20]]], 1, alpha=0.5).tolist()
    [[1.75, 17.5]]

    `alpha` is 1 for WELDON and lower for WILDCAT. Where one side's k is 0, the score is the other
    side's mean. The other arguments are `weldon_pool`'s.
    """
    alpha = arguments.real("alpha", alpha)
    settings = weldon_settings(k, k_low, rank_by, pad_short, nan_policy, alpha)
    given, strips = rank_bags(x, data_format, nodata, settings, masks=False)
    scores = np.concatenate([strip.score(alpha) for strip in strips])
    empty = np.concatenate([_unscored(strip) for strip in strips]) if given.masked else None
    return given.in_kind(scores, empty)


def weldon_settings(
    k: Any,
    k_low: Any,
    rank_by: Any,
    pad_short: bool,
    nan_policy: str | None,
    alpha: float | None = None,
) -> WeldonSettings:
    return WeldonSettings(
        arguments.count_or_share("k", k),
        arguments.optional(arguments.count_or_share, "k_low", k_low),
        arguments.channel(rank_by),
        pad_short,
        nan_policy,
        alpha,
    )


def _result(
    x: Bags, layout: str, nodata: float | None, settings: WeldonSettings, masks: bool
) -> Array | tuple[Array, Array]:
    given, strips = rank_bags(x, layout, nodata, settings, masks)
    values = _joined([strip.values for strip in strips])
    if not masks and not given.masked:
        return values
    mask = _joined([strip.mask for strip in strips])
    values = given.in_kind(values, mask < 0)
    return (values, mask) if masks else values


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _unscored(strip: Extremes) -> Array:
    sides = [side.mask for side in (strip.high, strip.low) if side.mask.shape[2]]
    return np.asarray(np.any([(mask < 0).all(2) for mask in sides], axis=0))
