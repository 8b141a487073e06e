"""From a result back to the input: unpooling, and the gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.engine.weldon.gradients import weldon_gradient
from fracpool_cli.engine.weldon.pooling import count_of_share
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.library.arrays import array_image, image_of, like_input
from fracpool_cli.library.options import Size
from fracpool_cli.library.tensors import plain_array
from fracpool_cli.operations.unpool import unpool_image
from fracpool_cli.settings.grids import GridSettings, Sizes
from fracpool_cli.settings.validation import check_layout
from fracpool_cli.settings.values import COUNT, NODATA, REAL, SHAPE, SIZES


def unpool(
    values: ArrayLike,
    mask: ArrayLike,
    output_size: Size,
    *,
    data_format: str = "NCHW",
    nodata: float | None = None,
) -> Array:
    """Put each value back at its mask position, with zeros elsewhere. A mask of -1 is passed over.

    >>> unpool([5, 7], [0, 2], 3, data_format="L").tolist()
    [5, 0, 7]

    This is not the gradient: where overlapping windows share a winner, the last value overwrites
    the others, which `pool_backward` adds up. With `nodata` or masked values, whatever gets no
    value is missing instead of 0.
    """
    marker = None if nodata is None else NODATA.value_of("nodata", nodata)
    image = array_image("values", values, data_format, marker)
    indices, size = (
        plain_array("mask", mask, masked_as=-1),
        _size("output_size", output_size, image),
    )
    result, empty = unpool_image(image, indices, size, add=False)
    return like_input(result, empty if image.invalid else None, values)


def pool_backward(
    grad: ArrayLike, mask: ArrayLike, input_size: Size, *, data_format: str = "NCHW"
) -> Array:
    """The gradient at the input of max or min pooling, from `grad`, the gradient at its output.

    >>> pool_backward([0.5, 2.0, 1.0], [1, 1, 3], 4, data_format="L").tolist()
    [0.0, 2.5, 0.0, 1.0]

    `mask` is the pooling's. `input_size` is the size of the input's pooled axes, or its shape.
    """
    image = image_of(plain_array("grad", grad, masked_as=0), None, data_format)
    indices, size = plain_array("mask", mask, masked_as=-1), _size("input_size", input_size, image)
    return unpool_image(image, indices, size, add=True)[0]


def weldon_backward(
    grad: ArrayLike,
    mask: ArrayLike,
    input_shape: Sequence[int] | Sequence[Sequence[int]],
    *,
    k: float | None = None,
    k_low: float | None = None,
    alpha: float | None = None,
    data_format: str = "NLC",
) -> Any:
    """The gradient at the input of `weldon_pool`, from `grad`, the gradient at its output.

    >>> weldon_backward([[1.0, 2.0]], [[2, 0]], (1, 3, 1))[0, :, 0].tolist()
    [2.0, 0.0, 1.0]

    `mask` and `k` are the pooling's, and `k` is 0 for `k_min_pool`. It may be left out only for one
    channel with as many minima as maxima. Beside a share, give `k_low` too if the pooling had one.
    With `alpha`, `grad` is `[N, C]`, the gradient at the output of `weldon_score`. For bags of
    different lengths, `input_shape` lists each one's shape, and the result is a list.
    """
    check_layout(data_format)
    grads, indices = plain_array("grad", grad, masked_as=0), plain_array("mask", mask, masked_as=-1)
    weight = None if alpha is None else REAL.value_of("alpha", alpha)
    if np.ndim(input_shape) < 2:
        shape = _shape(input_shape, data_format)
        maxima = _maxima(k, k_low, [shape], data_format, indices)
        return weldon_gradient(grads, indices, shape, data_format, maxima, weight)
    layout = data_format.removeprefix("N")
    shapes = [_shape(each, layout) for each in input_shape]
    if "N" in layout or {grads.shape[:1], indices.shape[:1]} != {(len(shapes),)}:
        raise FracpoolError(
            f"input_shape lists {len(shapes)} bags, so data_format must start with N, and grad and "
            "mask need a row for each"
        )
    maxima = _maxima(k, k_low, shapes, layout, indices)
    return [
        weldon_gradient(grads[at : at + 1], indices[at : at + 1], shape, layout, maxima, weight)
        for at, shape in enumerate(shapes)
    ]


def _shape(given: Any, layout: str) -> tuple[int, ...]:
    shape: tuple[int, ...] = SHAPE.value_of("input_shape", given)
    if min(shape, default=0) < 0:
        raise FracpoolError(f"input_shape {shape} has a negative length; give the input's shape")
    check_shape(shape, layout)
    return shape


def _maxima(
    k: float | None, k_low: float | None, shapes: list[tuple[int, ...]], layout: str, mask: Array
) -> int | None:
    """How many ranks of each channel are maxima. A share counts in the longest bag."""
    if k is None:
        return None
    instances = max(math.prod(pooled_size(shape, layout)) for shape in shapes)

    def count(name: str, given: float) -> int:
        value = COUNT.value_of(name, given)
        if isinstance(value, float) and not 0 < value < 1:
            raise FracpoolError(f"{name} = {value} must be a whole count, or a share below 1")
        return value if isinstance(value, int) else count_of_share(value, instances)

    high = count("k", k)
    if k_low is None and high == k:
        return high
    channels = shapes[0][layout.index("C")] if "C" in layout else 1
    lows = (0, high) if k_low is None else (count("k_low", k_low),)
    if mask.shape[-1:] not in [(channels * (high + low),) for low in lows]:
        raise FracpoolError(
            f"k = {k} and k_low = {k_low} of {instances} instances do not give a mask of shape "
            f"{mask.shape}; give both as in the pooling, or k as the number of maxima"
        )
    return high


def _size(name: str, given: Size, values: Image) -> Sizes:
    """The pooled axes' sizes, also out of a whole shape."""
    size = GridSettings(SIZES.value_of(name, given)).output_size or ()
    shape, layout = [n or 0 for n in size], values.header.layout
    planes = kept_shape(values.header.shape, layout)
    if len(shape) == len(layout) and planes and kept_shape(shape, layout) == planes:
        return tuple(n or None for n in pooled_size(shape, layout))
    return size
