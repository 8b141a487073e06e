"""Fractional max pooling with Paddle's signature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.layouts import (
    check_shape,
    pooled_axes,
    pooled_letters,
    pooled_size,
    resized,
)
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.grids.sizes import make_layers
from fracpool_cli.engine.pooling import Pooled, pool_array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Kernel, Reals, Size
from fracpool_cli.library.grids import grid_settings, returned
from fracpool_cli.settings.operators import PoolSettings


class _Options(TypedDict, total=False):
    seed: int | None
    scheme: str
    data_format: str
    nan_policy: str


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
    seed: int | None = None,
    scheme: str = "paddle",
    data_format: str = "NCL",
    nan_policy: str = "propagate",
) -> Array | tuple[Array, Array]:
    """`fractional_max_pool2d` for one pooled axis.

    >>> fractional_max_pool1d([[[2, 4, 3, 1, 5, 2, 3]]], 5, random_u=0.3).tolist()
    [[[2, 4, 1, 5, 3]]]
    """
    cut = {"output_size": output_size, "kernel_size": kernel_size, "scheme": scheme, "seed": seed}
    return _pool(1, x, cut, random_u, data_format, PoolSettings("max", nan_policy), return_mask)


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
    seed: int | None = None,
    scheme: str = "paddle",
    data_format: str = "NCHW",
    nan_policy: str = "propagate",
) -> Array | tuple[Array, Array]:
    """Pool the height and width of `x` down to `output_size`, on a pseudorandom grid.

    >>> x = np.arange(49).reshape(1, 1, 7, 7)
    >>> fractional_max_pool2d(x, (2, 3), random_u=0.3)[0, 0].tolist()
    [[15, 18, 20], [43, 46, 48]]

    `output_size` and `kernel_size` are one number or (height, width); None in the output size
    keeps that axis. Without a kernel size the windows are disjoint. `random_u` is one number
    between 0 and 1, one for each axis, or `[N, C, axes]` for a grid in each plane; without it,
    `u` comes from `seed`. With `return_mask` the result is `(values, mask)`, where the mask holds
    each winner's `y * W + x`. `name` has no effect: it is there so that Paddle calls port.
    """
    cut = {"output_size": output_size, "kernel_size": kernel_size, "scheme": scheme, "seed": seed}
    return _pool(2, x, cut, random_u, data_format, PoolSettings("max", nan_policy), return_mask)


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
    seed: int | None = None,
    scheme: str = "paddle",
    data_format: str = "NCDHW",
    nan_policy: str = "propagate",
) -> Array | tuple[Array, Array]:
    """`fractional_max_pool2d` for depth, height and width.

    >>> fractional_max_pool3d(np.ones((2, 3, 8, 8, 8)), (None, 5, 3), seed=1).shape
    (2, 3, 8, 5, 3)
    """
    cut = {"output_size": output_size, "kernel_size": kernel_size, "scheme": scheme, "seed": seed}
    return _pool(3, x, cut, random_u, data_format, PoolSettings("max", nan_policy), return_mask)


def _pool(
    axes: int,
    x: ArrayLike,
    cut: dict[str, Any],
    random_u: Any,
    layout: str,
    settings: PoolSettings,
    masks: bool,
) -> Array | tuple[Array, Array]:
    data = arguments.array("x", x)
    check_shape(data.shape, arguments.layout(layout))
    if len(pooled_axes(layout)) != axes:
        raise FracpoolError(
            f"data_format {layout} pools {len(pooled_axes(layout))} axes, but "
            f"fractional_max_pool{axes}d pools {axes}"
        )
    if cut["output_size"] is None:
        raise FracpoolError("output_size is None; give one number, or one for each axis")

    def pool(part: Array, u: Any) -> Pooled:
        layers = make_layers(
            pooled_size(data.shape, layout),
            grid_settings(random_u=u, **cut),
            letters=pooled_letters(layout),
            double=native(data.dtype) == np.float64,
        )
        return pool_array(part, layers, layout, settings, masks)

    if (
        random_u is None
        or isinstance(random_u, str)
        or (us := arguments.array("random_u", random_u)).ndim < 2
    ):
        return returned(pool(data, random_u))
    if settings.nan_policy == "raise":
        refuse_nan(data)
    return returned(_by_plane(data, us, layout, pool))


def _by_plane(x: Array, us: Array, layout: str, pool: Callable[[Array, Any], Pooled]) -> Pooled:
    kept = [layout.index(letter) for letter in "NC" if letter in layout]
    planes, axes = tuple(x.shape[axis] for axis in kept), x.ndim - len(kept)
    if us.shape != (*planes, axes) and us.shape != (*[1] * (2 - len(planes)), *planes, axes):
        raise FracpoolError(
            f"random_u has shape {us.shape}, but a u for each plane needs shape {(*planes, axes)}"
        )
    # Samples come from a framework, so float32 ones count at their exact value.
    samples = us.astype(np.float64).reshape(*planes, axes)
    whole: list[Array] = []
    for plane in np.ndindex(*planes):
        box = [slice(None)] * x.ndim
        for axis, index in zip(kept, plane, strict=True):
            box[axis] = slice(index, index + 1)
        parts = [part for part in pool(x[tuple(box)], samples[plane].tolist()) if part is not None]
        shape = resized(x.shape, layout, pooled_size(parts[0].shape, layout))
        whole = whole or [np.empty(shape, part.dtype) for part in parts]
        for array, part in zip(whole, parts, strict=True):
            array[tuple(box)] = part
    return Pooled(whole[0], whole[1] if len(whole) > 1 else None)
