"""Make a grid, and pool on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grid import Grid, Layer
from fracpool_cli.engine.grids.layers import Layers, make_layers, plane_layers
from fracpool_cli.engine.grids.seeds import draw_plane_u
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.library.arrays import array_image, is_lazy, like_input
from fracpool_cli.library.options import Kernel, Ratio, Reals, Seed, Size, parse_keywords, warn
from fracpool_cli.library.small_calls import pool_if_small
from fracpool_cli.operations.fractional import PooledImage, make_pooler, pool_image
from fracpool_cli.operations.grids import grid_of, layers_for
from fracpool_cli.settings.building import pool_settings
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.options import OF_GRID, OF_POOL
from fracpool_cli.settings.values import SHAPE

_ARRAY_READING = ReadSettings(layout="NCHW")
"""An array's layout is always given."""
OwnImage = TypeVar("OwnImage", bound=Image)


class _Options(TypedDict, total=False):
    reduce: str
    rank_by: int | str | None
    data_format: str
    nan_policy: str | None
    labels: bool
    nodata: float | None
    priority: str | Sequence[int] | None
    like: str | None


class _GridOptions(TypedDict, total=False):
    ratio: Ratio
    kernel_size: Kernel
    overlap: bool
    scheme: str | None
    random_u: Reals
    seed: Seed
    fit: int | None
    pixel_size: float | Sequence[float] | None
    like: str | None
    skip: int
    global_seed: int | None


@overload
def make_grid(
    input_size: int | Sequence[int],
    output_size: Size = ...,
    *,
    planes: None = ...,
    **options: Unpack[_GridOptions],
) -> Grid: ...
@overload
def make_grid(
    input_size: int | Sequence[int],
    output_size: Size = ...,
    *,
    planes: Sequence[int],
    **options: Unpack[_GridOptions],
) -> Layer: ...
def make_grid(
    input_size: int | Sequence[int],
    output_size: Size = None,
    *,
    ratio: Ratio = None,
    kernel_size: Kernel = None,
    overlap: bool = False,
    scheme: str | None = None,
    random_u: Reals = None,
    seed: Seed = None,
    fit: int | None = None,
    pixel_size: float | Sequence[float] | None = None,
    planes: Sequence[int] | None = None,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
) -> Layer:
    """Cut each axis of `input_size` into windows.

    >>> grid = make_grid(7, 5, random_u=0.3)
    >>> grid.starts[0].tolist(), grid.ends[0].tolist()
    ([0, 1, 3, 4, 6], [1, 3, 4, 6, 7])

    Give `output_size`, `ratio`, `fit` for the longest side, or `pixel_size` for an even step; with
    none, the ratio is the square root of 2. Without `random_u` or `seed`, a seed is drawn, which
    the grid's `seed` tells. With `like` it is that framework's grid for float32. With `planes`,
    `(N, C)`, each plane has its own grid, as in PyTorch, and `grid[n, c]` is one of them.
    """
    keywords = dict(locals())
    size = SHAPE.value_of("input_size", keywords.pop("input_size"))
    if not 1 <= len(size) <= 4 or min(size) < 1:
        raise FracpoolError(f"input_size {size} must be one to four numbers, each at least 1")
    del keywords["planes"]
    settings = grid_of(parse_keywords(keywords, OF_GRID))
    assert isinstance(settings, GridSettings)
    if planes is None:
        layers = plane_layers(size, settings)
    else:
        layers = _for_each_plane(SHAPE.value_of("planes", planes), size, settings)
    warn(layers.warnings)
    return layers.grids[0]


def _for_each_plane(
    planes: tuple[int, ...], size: tuple[int, ...], settings: GridSettings
) -> Layers:
    """Make a grid for each plane, from a `u` of its own."""
    if len(planes) not in (1, 2) or min(planes) < 1:
        raise FracpoolError(f"planes {planes} must be (N, C) or (C,), each at least 1")
    layout = "NC"[-len(planes) :] + plane_layout(len(size))
    if settings.like is None and settings.rule.is_random and not settings.has_given_u:
        if not settings.rule.has_u:
            raise FracpoolError(
                f"scheme {settings.scheme} has no u to draw for each plane; use scheme pseudorandom"
            )
        seed = settings.seeded().seed or 0
        us = draw_plane_u(seed, (*planes, 1 if settings.rule.shares_u else len(size)))
        settings = replace(settings, seed=None, plane_u=np.broadcast_to(us, (*planes, len(size))))
    return make_layers((*planes, *size), layout, np.dtype(np.float32), settings)


@overload
def pool(
    x: ArrayLike,
    grid: Layer | Sequence[Layer],
    *,
    return_mask: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def pool(
    x: ArrayLike,
    grid: Layer | Sequence[Layer],
    *,
    return_mask: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def pool(
    x: ArrayLike, grid: Layer | Sequence[Layer], *, return_mask: bool, **options: Unpack[_Options]
) -> Any: ...
def pool(
    x: ArrayLike,
    grid: Layer | Sequence[Layer],
    *,
    reduce: str = "max",
    return_mask: bool = False,
    rank_by: int | str | None = None,
    data_format: str = "NCHW",
    nan_policy: str | None = None,
    nodata: float | None = None,
    labels: bool = False,
    priority: str | Sequence[int] | None = None,
    like: str | None = None,
) -> Array | tuple[Array, Array]:
    """Take the max, min, mean, sum or mode of each window of a grid, or of several grids in turn.

    >>> grid = Grid.from_boundaries([[0, 1, 3]])
    >>> [part.tolist() for part in pool([5, 2, 7], grid, data_format="L", return_mask=True)]
    [[5, 7], [0, 2]]

    The mask points into `x` however many grids there are. `rank_by`, a channel's number or
    "luma", picks one winner for all channels. `like` applies a framework's rule for NaN, its mask
    dtype and its way to average. With `labels` the values are classes, of which the rarest wins.
    A `priority`, "rare", "highest" or a list of classes, implies that and sets the order.
    """
    if grid is None:
        raise FracpoolError("grid must be a Grid or a sequence of them, not None")
    keywords = {
        "reduce": reduce,
        "rank_by": rank_by,
        "nan_policy": nan_policy,
        "nodata": nodata,
        "labels": labels,
        "priority": priority,
        "like": like,
    }
    return pool_array(x, grid, data_format, return_mask, keywords)


def pool_array(
    x: Any, grid: Any, layout: str, masks: bool, keywords: Mapping[str, Any]
) -> Array | tuple[Array, Array]:
    """Pool a small array, a Dask array or any other, each by its own path."""
    if (result := pool_if_small(x, grid, layout, masks, keywords)) is not None:
        return result
    if is_lazy(x):
        from fracpool_cli.library.dask_arrays import dask_image, pool_lazily

        return pool_lazily(*_planned(dask_image, x, grid, layout, masks, keywords))
    values, mask, empty = pooled_array(x, grid, layout, masks, keywords).arrays
    values = like_input(values, empty, x)
    return values if mask is None else (values, mask)


def pooled_array(
    x: Any, grid: Any, layout: str, masks: bool | None, keywords: Mapping[str, Any]
) -> PooledImage:
    """Pool an array as an image of one strip. `masks` of None makes a mask if there can be one."""
    pooled = pool_image(*_planned(array_image, x, grid, layout, masks, keywords))
    warn(pooled.warnings)
    return pooled


def _planned(
    as_image: Callable[..., OwnImage],
    x: Any,
    grid: Any,
    layout: str,
    masks: bool | None,
    keywords: Mapping[str, Any],
) -> tuple[OwnImage, Pooler]:
    """The array as an image, and the pooler that the call's keywords ask for."""
    given = parse_keywords(keywords, OF_POOL)
    is_labels = given["labels"] = bool(given.get("labels")) or "priority" in given
    grid = grid_of(given, grid)
    settings = pool_settings(given, grid.like)
    image = as_image("x", x, layout, given.get("nodata"), is_labels)
    layers = layers_for(image.header, grid)
    masks = settings.reduction.has_winner if masks is None else masks
    pooler = make_pooler(image, layers, settings, _ARRAY_READING, masks)
    warn(layers.warnings)
    return image, pooler
