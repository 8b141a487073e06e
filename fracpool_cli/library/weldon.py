"""Weldon pooling, k-max and k-min pooling, and Weldon scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.library.arrays import (
    from_xarray,
    image_of,
    is_dask_array,
    like_input,
    plain_array,
    split_masked,
)
from fracpool_cli.library.options import parse_keywords
from fracpool_cli.operations.bags import (
    Instances,
    instances_of,
    join_bags,
    rank_bags,
    without_instance,
)
from fracpool_cli.operations.channels import select
from fracpool_cli.settings.building import build
from fracpool_cli.settings.operators import WeldonSettings
from fracpool_cli.settings.options import OF_WELDON
from fracpool_cli.settings.validation import check_layout

Bags: TypeAlias = ArrayLike | Sequence[ArrayLike]
RankBy: TypeAlias = "int | str | Bags | None"


class _Options(TypedDict, total=False):
    rank_by: RankBy
    pad_short: bool
    data_format: str
    nan_policy: str | None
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
    rank_by: RankBy = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str | None = None,
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` highest and `k_low` lowest values of each channel, as `[N, C * (k + k_low)]`.

    >>> weldon_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[3, 2, 30, 20, 1, 2, 10, 20]]

    All maxima come first, channel by channel and descending; then all minima, ascending. `k` is a
    count, or between 0 and 1 a share of the instances; `k_low` defaults to it. With `return_mask`
    the result is `(values, mask)`, where the mask holds each instance's flat index. `rank_by`
    is a channel or an array to rank by, and keeps whole rows. `pad_short` fills missing ranks with
    NaN and -1. `x` may be a list of bags of different lengths.
    """
    return _rank(**locals())


@overload
def k_max_pool(
    x: Bags, k: float = ..., *, return_mask: Literal[False] = ..., **options: Unpack[_Options]
) -> Array: ...
@overload
def k_max_pool(
    x: Bags, k: float = ..., *, return_mask: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Array]: ...
@overload
def k_max_pool(
    x: Bags, k: float = ..., *, return_mask: bool, **options: Unpack[_Options]
) -> Any: ...
def k_max_pool(
    x: Bags,
    k: float = 1,
    *,
    return_mask: bool = False,
    rank_by: RankBy = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str | None = None,
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` highest values of each channel, descending, as `[N, C * k]`. See `weldon_pool`.

    >>> k_max_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[3, 2, 30, 20]]
    """
    return _rank(**locals(), k_low=0)


@overload
def k_min_pool(
    x: Bags, k: float = ..., *, return_mask: Literal[False] = ..., **options: Unpack[_Options]
) -> Array: ...
@overload
def k_min_pool(
    x: Bags, k: float = ..., *, return_mask: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Array]: ...
@overload
def k_min_pool(
    x: Bags, k: float = ..., *, return_mask: bool, **options: Unpack[_Options]
) -> Any: ...
def k_min_pool(
    x: Bags,
    k: float = 1,
    *,
    return_mask: bool = False,
    rank_by: RankBy = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str | None = None,
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """The `k` lowest values of each channel, ascending, as `[N, C * k]`. See `weldon_pool`.

    >>> k_min_pool([[[1, 10], [3, 30], [2, 20]]], 2).tolist()
    [[1, 2, 10, 20]]
    """
    return _rank(**{**locals(), "k": 0, "k_low": k})


@overload
def weldon_score(
    x: Bags,
    k: float,
    *,
    alpha: float = ...,
    k_low: float | None = ...,
    return_mask: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def weldon_score(
    x: Bags,
    k: float,
    *,
    alpha: float = ...,
    k_low: float | None = ...,
    return_mask: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def weldon_score(
    x: Bags,
    k: float,
    *,
    alpha: float = ...,
    k_low: float | None = ...,
    return_mask: bool,
    **options: Unpack[_Options],
) -> Any: ...
def weldon_score(
    x: Bags,
    k: float,
    *,
    alpha: float = 1.0,
    k_low: float | None = None,
    return_mask: bool = False,
    rank_by: RankBy = None,
    pad_short: bool = False,
    data_format: str = "NLC",
    nan_policy: str | None = None,
    nodata: float | None = None,
) -> Array | tuple[Array, Array]:
    """`(mean of the highest + alpha * mean of the lowest) / 2` for each channel, as `[N, C]`.

    >>> weldon_score([[[1, 10], [3, 30], [2, 20]]], 1, alpha=0.5).tolist()
    [[1.75, 17.5]]

    `alpha` is 1 for WELDON and lower for WILDCAT. Where one side's k is 0, the score is the other
    side's mean. The other arguments are `weldon_pool`'s, and so is the mask.
    """
    if alpha is None:
        raise FracpoolError("alpha must be a number, not None")
    return _rank(**locals())


def is_array_of_ranks(rank_by: Any) -> bool:
    """Whether `rank_by` holds a number for each instance, and does not name a channel."""
    return not (rank_by is None or np.isscalar(rank_by))


def ranking_settings(keywords: Mapping[str, Any]) -> tuple[WeldonSettings, Any]:
    """The settings of an array function, and the array that its `rank_by` is, if it is one."""
    rank_by, ranks = keywords["rank_by"], None
    if is_array_of_ranks(rank_by):
        rank_by, ranks = "rank_by", rank_by
    given = parse_keywords({**keywords, "rank_by": rank_by}, OF_WELDON)
    if "k" not in given:
        raise FracpoolError("k must be a number, not None")
    return build(WeldonSettings, given), ranks


def array_instances(image: Image, settings: WeldonSettings, ranks: Any) -> Instances:
    """What to rank in an array's image, where `ranks` may be an array to rank it by."""
    if isinstance(settings.rank_by, str):
        ranked = image if ranks is None else replace(image, ranks=plain_array("rank_by", ranks))
        settings = select(ranked, settings, None, None).settings
    return instances_of(image, settings, alpha=None)


def _rank(
    x: Bags, k: float, return_mask: bool, data_format: str, nodata: float | None, **keywords: Any
) -> Array | tuple[Array, Array]:
    """Rank an array, a list of bags or a Dask array, for all four public functions."""
    settings, ranks = ranking_settings({"weldon_k": k, **keywords})
    marker = parse_keywords({"nodata": nodata}, OF_WELDON).get("nodata")
    check_layout(data_format)
    x, marker = from_xarray(x, marker)
    if is_dask_array(x):
        from fracpool_cli.library.dask_arrays import dask_image, rank_lazily

        return rank_lazily(dask_image("x", x, data_format, marker), settings, ranks, return_mask)
    bags = ragged_bags(x, data_format, ranks)
    layout = data_format if bags is None else data_format[1:]
    bags = bags or [(*split_masked("x", x), ranks)]
    is_masked, names, results = bags[0][1] is not None, [], []
    for number, (values, masked, own_ranks) in enumerate(bags):
        names.append(f"bag {number}")
        try:
            image = image_of(values, masked, layout, marker)
            instances = array_instances(image, settings, own_ranks)
            results.append(rank_bags(instances, image.header, return_mask or is_masked))
        except FracpoolError as error:
            if len(bags) == 1:
                raise
            raise FracpoolError(f"{names[-1]}: {str(error).removeprefix('bag 0, ')}") from error
    joined = join_bags(results, names, instances.missing)
    values = like_input(joined.values, without_instance(joined) if is_masked else None, x)
    return (values, joined.mask) if return_mask and joined.mask is not None else values


def ragged_bags(x: Bags, layout: str, ranks: Any) -> list[tuple[Array, Array | None, Any]] | None:
    """Each bag's values, masked elements and `ranks`, if `x` is a list of bags of unlike length.

    They get one dtype, and are all masked if one is. They are ranked one by one, since
    padding them to the longest could take far more memory.
    """
    if not isinstance(x, list | tuple) or layout[0] != "N":
        return None
    bags = [split_masked(f"bag {number}", bag) for number, bag in enumerate(x)]
    if len({values.shape for values, _ in bags}) < 2:
        return None
    try:
        dtype = np.result_type(*{v.dtype for v, _ in bags if v.size} or {bags[0][0].dtype})
    except TypeError as error:
        raise FracpoolError(f"the bags' dtypes have nothing in common: {error}") from error
    if ranks is None:
        ranks = [None] * len(bags)
    is_list = isinstance(ranks, Sized) and getattr(ranks, "ndim", 1) > 0
    if not is_list or len(ranks) != len(bags):
        raise FracpoolError(
            f"x has {len(bags)} bags, so rank_by must be a channel or as many arrays"
        )
    is_masked = any(masked is not None for _, masked in bags)
    return [
        (
            values.astype(dtype, copy=False),
            np.zeros(values.shape, bool) if is_masked and masked is None else masked,
            own_ranks,
        )
        for (values, masked), own_ranks in zip(bags, ranks, strict=True)
    ]
