"""Fractional max pooling with Paddle's signature."""

from __future__ import annotations

from typing import Any, Literal, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library.grids import pool_array
from fracpool_cli.library.options import Kernel, Ratio, Reals, Seed, Size
from fracpool_cli.settings.validation import check_layout


class _Options(TypedDict, total=False):
    seed: Seed
    scheme: str | None
    data_format: str
    nan_policy: str | None
    nodata: float | None
    ratio: Ratio
    overlap: bool
    like: str | None
    skip: int
    global_seed: int | None


@overload
def fractional_max_pool1d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: Literal[False] = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def fractional_max_pool1d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    *,
    return_mask: Literal[True],
    name: str | None = ...,
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def fractional_max_pool1d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: bool = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Any: ...
def fractional_max_pool1d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = None,
    random_u: Reals = None,
    return_mask: bool = False,
    name: str | None = None,
    *,
    seed: Seed = None,
    scheme: str | None = None,
    data_format: str = "NCL",
    nan_policy: str | None = None,
    nodata: float | None = None,
    ratio: Ratio = None,
    overlap: bool = False,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
) -> Array | tuple[Array, Array]:
    """`fractional_max_pool2d` for one pooled axis.

    >>> fractional_max_pool1d([[[2, 4, 3, 1, 5, 2, 3]]], 5, random_u=0.3).tolist()
    [[[2, 4, 1, 5, 3]]]
    """
    return _pool(1, **locals())


@overload
def fractional_max_pool2d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: Literal[False] = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def fractional_max_pool2d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    *,
    return_mask: Literal[True],
    name: str | None = ...,
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def fractional_max_pool2d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: bool = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Any: ...
def fractional_max_pool2d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = None,
    random_u: Reals = None,
    return_mask: bool = False,
    name: str | None = None,
    *,
    seed: Seed = None,
    scheme: str | None = None,
    data_format: str = "NCHW",
    nan_policy: str | None = None,
    nodata: float | None = None,
    ratio: Ratio = None,
    overlap: bool = False,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
) -> Array | tuple[Array, Array]:
    """Pool the height and width of `x` down to `output_size`, on a pseudorandom grid.

    >>> import numpy as np
    >>> x = np.arange(49).reshape(1, 1, 7, 7)
    >>> fractional_max_pool2d(x, (2, 3), random_u=0.3)[0, 0].tolist()
    [[15, 18, 20], [43, 46, 48]]

    `output_size` and `kernel_size` are one number or (height, width); None in the output size
    keeps that axis. Without a kernel size the windows are disjoint. `random_u` is one number
    between 0 and 1, one for each axis, or `[N, C, axes]` for a grid in each plane; without it,
    `u` comes from `seed`. With `return_mask` the result is `(values, mask)`, where the mask holds
    each winner's `y * W + x`. `name` has no effect: it is there so that Paddle calls port.

    With `like` ("paddle", "torch" or "tensorflow"), `seed` is that framework's, after `skip` of its
    draws, and its grids, sizes, rule for NaN and mask dtype apply.
    """
    return _pool(2, **locals())


@overload
def fractional_max_pool3d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: Literal[False] = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def fractional_max_pool3d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    *,
    return_mask: Literal[True],
    name: str | None = ...,
    **options: Unpack[_Options],
) -> tuple[Array, Array]: ...
@overload
def fractional_max_pool3d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = ...,
    random_u: Reals = ...,
    return_mask: bool = ...,
    name: str | None = ...,
    **options: Unpack[_Options],
) -> Any: ...
def fractional_max_pool3d(
    x: ArrayLike,
    output_size: Size,
    kernel_size: Kernel = None,
    random_u: Reals = None,
    return_mask: bool = False,
    name: str | None = None,
    *,
    seed: Seed = None,
    scheme: str | None = None,
    data_format: str = "NCDHW",
    nan_policy: str | None = None,
    nodata: float | None = None,
    ratio: Ratio = None,
    overlap: bool = False,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
) -> Array | tuple[Array, Array]:
    """`fractional_max_pool2d` for depth, height and width.

    >>> import numpy as np
    >>> fractional_max_pool3d(np.ones((2, 3, 8, 8, 8)), (None, 5, 3), seed=1).shape
    (2, 3, 8, 5, 3)
    """
    return _pool(3, **locals())


def _pool(
    axes: int, x: ArrayLike, return_mask: bool, name: str | None, data_format: str, **keywords: Any
) -> Array | tuple[Array, Array]:
    check_layout(data_format)
    if len(pooled_axes(data_format)) != axes:
        raise FracpoolError(
            f"data_format {data_format} pools {len(pooled_axes(data_format))} axes, but "
            f"fractional_max_pool{axes}d pools {axes}"
        )
    if keywords["output_size"] is None and keywords["ratio"] is None:
        raise FracpoolError("output_size is None; give one number, one for each axis, or a ratio")
    return pool_array(x, None, data_format, return_mask, keywords)
