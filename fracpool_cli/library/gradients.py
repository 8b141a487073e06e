"""From a result back to the input: unpooling, and the gradients."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.fractional.unpooling import unpool_array, unpool_missing
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.engine.weldon.gradients import weldon_gradient
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Size
from fracpool_cli.settings.grids import GridSettings, Sizes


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
    given, layout = arguments.taken("values", values, nodata), arguments.layout(data_format)
    indices = arguments.array("mask", mask, masked_as=-1)
    size = _size("output_size", output_size, given.data, layout)
    if given.missing is None:
        return unpool_array(given.data, indices, size, layout)
    return given.in_kind(*unpool_missing(given.data, indices, size, layout, False, given.missing))


def pool_backward(
    grad: ArrayLike, mask: ArrayLike, input_size: Size, *, data_format: str = "NCHW"
) -> Array:
    """The gradient at the input of max or min pooling, from `grad`, the gradient at its output.

    >>> pool_backward([0.5, 2.0, 1.0], [1, 1, 3], 4, data_format="L").tolist()
    [0.0, 2.5, 0.0, 1.0]

    `mask` is the pooling's. `input_size` is the size of the input's pooled axes, or its shape.
    """
    values, layout = arguments.array("grad", grad, masked_as=0), arguments.layout(data_format)
    indices = arguments.array("mask", mask, masked_as=-1)
    size = _size("input_size", input_size, values, layout)
    return unpool_array(values, indices, size, layout, add=True)


def weldon_backward(
    grad: ArrayLike,
    mask: ArrayLike,
    input_shape: Sequence[int],
    *,
    k: int | None = None,
    alpha: float | None = None,
    data_format: str = "NLC",
) -> Array:
    """The gradient at the input of `weldon_pool`, from `grad`, the gradient at its output.

    >>> weldon_backward([[1.0, 2.0]], [[2, 0]], (1, 3, 1))[0, :, 0].tolist()
    [2.0, 0.0, 1.0]

    `mask` is `weldon_pool`'s. Unless there are as many minima as maxima, `k` counts the maxima of
    a channel. With `alpha`, `grad` is `[N, C]`, the gradient at the output of `weldon_score`.
    """
    shape = arguments.several(arguments.integer, "input_shape", input_shape)
    if min(shape, default=0) < 0:
        raise FracpoolError(f"input_shape {shape} has a negative length; give the input's shape")
    return weldon_gradient(
        arguments.array("grad", grad, masked_as=0),
        arguments.array("mask", mask, masked_as=-1),
        shape,
        arguments.layout(data_format),
        arguments.optional(arguments.integer, "k", k),
        arguments.optional(arguments.real, "alpha", alpha),
    )


def _size(name: str, given: Size, values: Array, layout: str) -> Sizes:
    """The pooled axes' sizes, also out of a whole shape."""
    size = GridSettings(arguments.sizes(name, given)).output_size or ()
    shape = [n or 0 for n in size]
    if len(shape) == len(layout) == values.ndim and kept_shape(values.shape, layout):
        same_planes = kept_shape(shape, layout) == kept_shape(values.shape, layout)
        return tuple(n or None for n in pooled_size(shape, layout)) if same_planes else size
    return size
