"""Make a grid, pool on it, and undo the pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.sizes import make_layers
from fracpool_cli.engine.pooling import Pooled, pool_array
from fracpool_cli.engine.unpooling import unpool_array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Kernel, Reals, Size
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings


class _Options(TypedDict, total=False):
    reduce: str
    rank_by: int | str | None
    data_format: str
    nan_policy: str


def make_grid(
    input_size: int | Sequence[int],
    output_size: Size = None,
    *,
    ratio: float | Sequence[float] | str | None = None,
    kernel_size: Kernel = None,
    overlap: bool = False,
    scheme: str = "paddle",
    random_u: Reals = None,
    seed: int | None = None,
) -> Grid:
    """Cut each axis of `input_size` into windows.

    >>> grid = make_grid(7, 5, random_u=0.3)
    >>> grid.starts[0].tolist(), grid.ends[0].tolist()
    ([0, 1, 3, 4, 6], [1, 3, 4, 6, 7])

    Give `output_size` or `ratio`; with neither, the ratio is the square root of 2. Without
    `random_u` or `seed`, a seed is drawn, which the grid's `seed` tells.
    """
    size = arguments.several(arguments.integer, "input_size", input_size)
    if not 1 <= len(size) <= 4 or min(size) < 1:
        raise FracpoolError(f"input_size {size} must be one to four numbers, each at least 1")
    settings = grid_settings(output_size, kernel_size, scheme, random_u, seed, ratio, overlap)
    return make_layers(size, settings)[0]


@overload
def pool(
    x: ArrayLike,
    grid: Grid | Sequence[Grid],
    *,
    return_mask: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def pool(
    x: ArrayLike,
    grid: Grid | Sequence[Grid],
    *,
    return_mask: Literal[True],
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def pool(
    x: ArrayLike, grid: Grid | Sequence[Grid], *, return_mask: bool, **options: Unpack[_Options]
) -> Any: ...
def pool(
    x: ArrayLike,
    grid: Grid | Sequence[Grid],
    *,
    reduce: str = "max",
    return_mask: bool = False,
    rank_by: int | str | None = None,
    data_format: str = "NCHW",
    nan_policy: str = "propagate",
) -> Array | tuple[Array, Array]:
    """Take the max, min or mean of each window of a grid, or of several grids in turn.

    >>> grid = Grid.from_boundaries([[0, 1, 3]])
    >>> [part.tolist() for part in pool([5, 2, 7], grid, data_format="L", return_mask=True)]
    [[5, 7], [0, 2]]

    The mask points into `x` however many grids there are. `rank_by`, a channel's number or
    "luma", picks one winner for all channels.
    """
    layers = list(grid) if isinstance(grid, Sequence) else [grid]
    if not layers or not all(isinstance(layer, Grid) for layer in layers):
        raise FracpoolError(f"grid must be a Grid or a sequence of them, not {grid!r}")
    settings = PoolSettings(reduce, nan_policy, arguments.channel(rank_by))
    data, layout = arguments.array("x", x), arguments.layout(data_format)
    return returned(pool_array(data, layers, layout, settings, return_mask))


def unpool(
    values: ArrayLike, mask: ArrayLike, output_size: Size, *, data_format: str = "NCHW"
) -> Array:
    """Put each value back at its mask position, with zeros elsewhere. A mask of -1 is passed over.

    >>> unpool([5, 7], [0, 2], 3, data_format="L").tolist()
    [5, 0, 7]
    """
    size = GridSettings(arguments.sizes("output_size", output_size)).output_size or ()
    pooled, indices = arguments.array("values", values), arguments.array("mask", mask)
    return unpool_array(pooled, indices, size, arguments.layout(data_format))


def grid_settings(
    output_size: Any,
    kernel_size: Any,
    scheme: str,
    random_u: Any,
    seed: Any,
    ratio: Any = None,
    overlap: bool = False,
) -> GridSettings:
    if isinstance(ratio, str) and ratio == "sqrt2":
        ratio = float(np.sqrt(2))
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
    )


def returned(pooled: Pooled) -> Array | tuple[Array, Array]:
    return pooled.values if pooled.mask is None else (pooled.values, pooled.mask)
