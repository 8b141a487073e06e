"""Make a grid, and pool on it."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.layers import Layers, plane_layers
from fracpool_cli.engine.grids.planes import Layer, PlaneGrids
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Input, Kernel, Ratio, Reals, Size
from fracpool_cli.library.tensors import is_tensor
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.schemes import FRAMEWORKS
from fracpool_cli.settings.validation import check_choice


class _Options(TypedDict, total=False):
    reduce: str
    rank_by: int | str | None
    data_format: str
    nan_policy: str
    nodata: float | None
    priority: str | Sequence[int] | None
    like: str | None


def make_grid(
    input_size: int | Sequence[int],
    output_size: Size = None,
    *,
    ratio: Ratio = None,
    kernel_size: Kernel = None,
    overlap: bool = False,
    scheme: str | None = None,
    random_u: Reals = None,
    seed: int | None = None,
    fit: int | None = None,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
) -> Grid:
    """Cut each axis of `input_size` into windows.

    >>> grid = make_grid(7, 5, random_u=0.3)
    >>> grid.starts[0].tolist(), grid.ends[0].tolist()
    ([0, 1, 3, 4, 6], [1, 3, 4, 6, 7])

    Give `output_size`, `ratio`, or with `fit` the longest side; with none, the ratio is the square
    root of 2. Without `random_u` or `seed`, a seed is drawn, which the grid's `seed` tells. With
    `like` it is that framework's grid, and for PyTorch the first plane's of a float32 input.
    """
    size = arguments.several(arguments.integer, "input_size", input_size)
    if not 1 <= len(size) <= 4 or min(size) < 1:
        raise FracpoolError(f"input_size {size} must be one to four numbers, each at least 1")
    settings = grid_settings(
        output_size=output_size,
        ratio=ratio,
        kernel_size=kernel_size,
        overlap=overlap,
        scheme=scheme,
        random_u=random_u,
        seed=seed,
        fit=fit,
        like=like,
        skip=skip,
        global_seed=global_seed,
    )
    layering = plane_layers(size, settings)
    warn(layering.warnings)
    return layering.of_plane()[0]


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
    priority: str | Sequence[int] | None = None,
    like: str | None = None,
) -> Array | tuple[Array, Array]:
    """Take the max, min, mean or mode of each window of a grid, or of several grids in turn.

    >>> grid = Grid.from_boundaries([[0, 1, 3]])
    >>> [part.tolist() for part in pool([5, 2, 7], grid, data_format="L", return_mask=True)]
    [[5, 7], [0, 2]]

    The mask points into `x` however many grids there are. `rank_by`, a channel's number or
    "luma", picks one winner for all channels. `like` applies a framework's rule for NaN, its mask
    dtype and its way to average. With `priority`, "rare" or a list of classes, the rarest class
    of a plane or the first of the list wins.
    """
    settings = PoolSettings(
        reduce, nan_policy, arguments.channel(rank_by), arguments.classes(priority)
    )
    given, layout = arguments.taken("x", x, nodata), arguments.layout(data_format)
    return pool_given(
        given, layering_of(grid, given.data, layout, like), layout, settings, return_mask
    )


def layering_of(grid: Any, x: Array, layout: str, like: str | None) -> Layers:
    layers = tuple(grid) if isinstance(grid, Sequence) else (grid,)
    if not layers or not all(isinstance(layer, Grid | PlaneGrids) for layer in layers):
        raise FracpoolError(f"grid must be a Grid or a sequence of them, not {grid!r}")
    if like is not None:
        check_choice("framework", like, tuple(FRAMEWORKS))
    found = Layers(layers, like)
    found.check_planes(x.shape, layout)
    return found


def pool_given(
    given: Input, layering: Layers, layout: str, settings: PoolSettings, masks: bool
) -> Array | tuple[Array, Array]:
    heard = list(layering.warnings)
    pooler = Pooler(layering, layout, settings, masks, warn=heard.append)
    pooled = pooler.pool_whole(given.data, given.missing)
    warn(heard)
    values = given.in_kind(pooled.values, pooled.empty)
    return values if pooled.mask is None else (values, pooled.mask)


def warn(messages: Sequence[str]) -> None:
    """Warn at the line that called the library."""
    frame, level = sys._getframe(1), 2
    while messages and frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, stacklevel=level)


def split_samples(random_u: Any) -> tuple[Any, Array | None]:
    """`random_u` as what all planes share, or else as samples for each plane."""
    if random_u is None or isinstance(random_u, float | str):
        return random_u, None
    us = arguments.array("random_u", random_u)
    if us.ndim >= 2:
        return None, us
    return as_numbers(us) if is_bfloat16(us.dtype) or is_tensor(random_u) else random_u, None


def grid_settings(
    *,
    output_size: Any,
    kernel_size: Any,
    scheme: str | None,
    random_u: Any,
    seed: Any,
    ratio: Any = None,
    overlap: bool = False,
    like: str | None = None,
    skip: Any = 0,
    global_seed: Any = None,
    fit: Any = None,
    plane_u: Any = None,
) -> GridSettings:
    if isinstance(ratio, str) and ratio == "sqrt2":
        ratio = math.sqrt(2)
    return GridSettings(
        None if output_size is None else arguments.sizes("output_size", output_size),
        None if ratio is None else arguments.several(arguments.real, "ratio", ratio),
        None
        if kernel_size is None
        else arguments.several(arguments.integer, "kernel_size", kernel_size),
        bool(overlap),
        scheme,
        arguments.optional(arguments.integer, "seed", seed),
        None if random_u is None else arguments.several(arguments.real, "random_u", random_u),
        fit=arguments.optional(arguments.integer, "fit", fit),
        like=like,
        plane_u=plane_u,
        skip=arguments.integer("skip", skip),
        global_seed=arguments.optional(arguments.integer, "global_seed", global_seed),
    )
