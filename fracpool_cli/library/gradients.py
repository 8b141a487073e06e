"""From a result back to the input: unpooling, and the gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size
from fracpool_cli.engine.fractional.unpooling import check_indices, scatter
from fracpool_cli.engine.grids.planes import from_planes, kept_shape
from fracpool_cli.engine.weldon.pooling import count_of_share, score_dtype
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.library.arrays import array_image, image_of, like_input, plain_array
from fracpool_cli.library.options import Size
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
    indices = plain_array("mask", mask, masked_as=-1)
    size = _pooled_sizes("output_size", output_size, image)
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
    indices = plain_array("mask", mask, masked_as=-1)
    size = _pooled_sizes("input_size", input_size, image)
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
    is_ragged = np.ndim(input_shape) > 1
    layout = data_format.removeprefix("N") if is_ragged else data_format
    shapes = [
        _checked_shape(each, layout) for each in (input_shape if is_ragged else [input_shape])
    ]
    sizes = [pooled_size(shape, layout) for shape in shapes]
    if is_ragged and ("N" in layout or len({kept_shape(shape, layout) for shape in shapes}) != 1):
        raise FracpoolError(
            f"input_shape lists {len(shapes)} bags, so data_format must start with N, and all bags "
            "need the same channels"
        )
    bags, channels = (shapes[0][layout.index(role)] if role in layout else 1 for role in "NC")
    bags *= len(shapes)
    _check_result_shapes(grads, indices, bags, channels, has_scores=alpha is not None)

    ranks = indices.shape[1] // channels
    # For the values of one channel the sides do not matter, as all its ranks go to one plane.
    sides_matter = channels > 1 or alpha is not None
    maxima = _count_maxima(k, k_low, ranks, max(map(math.prod, sizes)), sides_matter)

    def sides(rows: Array) -> list[Array]:
        """Split the result's rows into maxima and minima, each with a row for each plane."""
        halves = np.hsplit(rows, [channels * maxima])
        return [side.reshape(bags * channels, -1) for side in halves if side.size]

    if alpha is None:
        rank_grads = sides(grads)
    else:
        rank_grads = _spread_scores(grads, sides(indices), REAL.value_of("alpha", alpha))
    each_input = (np.split(np.hstack(each), len(shapes)) for each in (rank_grads, sides(indices)))
    results = []
    for shape, size, own_grads, own_indices in zip(shapes, sizes, *each_input, strict=True):
        check_indices(own_indices, size)
        planes = scatter(own_grads, own_indices, size, add=True)
        results.append(np.ascontiguousarray(from_planes(planes, kept_shape(shape, layout), layout)))
    return results if is_ragged else results[0]


def _checked_shape(given: Any, layout: str) -> tuple[int, ...]:
    """Parse an input's shape, and refuse one that no input of this layout could have."""
    shape: tuple[int, ...] = SHAPE.value_of("input_shape", given)
    if min(shape, default=0) < 0:
        raise FracpoolError(f"input_shape {shape} has a negative length; give the input's shape")
    check_shape(shape, layout)
    if math.prod(shape) >= 1 << 44:
        raise FracpoolError(f"input_shape {shape} is too large for memory; give the input's shape")
    return shape


def _check_result_shapes(
    grad: Array, mask: Array, bags: int, channels: int, has_scores: bool
) -> None:
    """Refuse a mask or a gradient that Weldon pooling of so many bags and channels cannot give."""
    if mask.ndim != 2 or len(mask) != bags or not mask.size or mask.shape[1] % channels:
        raise FracpoolError(
            f"the mask has shape {mask.shape}, but input_shape gives "
            f"({bags}, {channels} * (k + k_low)); check it and data_format"
        )
    if grad.shape != (wanted := (bags, channels) if has_scores else mask.shape):
        raise FracpoolError(
            f"the gradient has shape {grad.shape}, but it needs shape {wanted}; "
            "give alpha for a gradient of scores, and only then"
        )


def _count_maxima(
    k: float | None, k_low: float | None, ranks: int, instances: int, sides_matter: bool
) -> int:
    """How many of a channel's `ranks` are maxima. A share is one of `instances`."""
    if k is None:
        if sides_matter or ranks % 2:
            raise FracpoolError(
                f"the mask does not tell how many of a channel's {ranks} ranks are maxima; say "
                "that with k, which is 0 for a mask of k_min_pool"
            )
        return ranks

    def count(name: str, given: float) -> int:
        value = COUNT.value_of(name, given)
        if isinstance(value, float) and not 0 < value < 1:
            raise FracpoolError(f"{name} = {value} must be a whole count, or a share below 1")
        return value if isinstance(value, int) else count_of_share(value, instances)

    high = count("k", k)
    if k_low is not None:
        fits = ranks == high + count("k_low", k_low)
    else:  # A count may leave any number of minima, and a share none or as many.
        fits = high == k or ranks in (high, 2 * high)
    if not (fits and 0 <= high <= ranks):
        raise FracpoolError(
            f"k = {k} and k_low = {k_low} of {instances} instances do not give the mask's {ranks} "
            "ranks for each channel; give both as in the pooling, or k as the number of maxima"
        )
    return high


def _spread_scores(grad: Array, masks: list[Array], alpha: float) -> list[Array]:
    """Share each score's gradient among the ranks of each side that have an instance."""
    column = as_numbers(grad).astype(score_dtype(grad.dtype)).reshape(-1, 1)
    weights = (0.5, alpha / 2) if len(masks) == 2 else (1,)
    counts = [np.maximum((mask >= 0).sum(1, keepdims=True), 1) for mask in masks]
    return [
        np.broadcast_to(column * weight / count.astype(column.dtype), mask.shape)
        for weight, count, mask in zip(weights, counts, masks, strict=True)
    ]


def _pooled_sizes(name: str, given: Size, values: Image) -> Sizes:
    """Parse the sizes of the pooled axes, which may be given as part of a whole shape."""
    size = GridSettings(SIZES.value_of(name, given)).output_size or ()
    shape, layout = [n or 0 for n in size], values.header.layout
    planes = kept_shape(values.header.shape, layout)
    if len(shape) == len(layout) and planes and kept_shape(shape, layout) == planes:
        return tuple(n or None for n in pooled_size(shape, layout))
    return size
