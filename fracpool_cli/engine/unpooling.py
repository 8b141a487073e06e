"""Put pooled values back where they came from."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype, native
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    check_shape,
    pooled_axes,
    pooled_size,
    resized,
    size_text,
)
from fracpool_cli.engine.grids.sizes import for_each_axis
from fracpool_cli.errors import FracpoolError


def unpool_array(values: Array, mask: Array, size: Sequence[int | None], layout: str) -> Array:
    """Zeros of `size` with each value at its mask position. None keeps an axis's size."""
    check_dtype(values.dtype)
    check_shape(values.shape, layout)
    axes, small = pooled_axes(layout), pooled_size(values.shape, layout)
    sizes = for_each_axis(size, axis_names(layout), "sizes")
    large = tuple(n or m for n, m in zip(sizes, small, strict=True))
    _check_mask(values, mask, small, large)
    result = np.zeros(resized(values.shape, layout, large), native(values.dtype))
    index = list(np.nonzero(mask >= 0))
    winners, places = (
        values[tuple(index)],
        np.unravel_index(mask[tuple(index)].astype(np.intp), large),
    )
    for axis, place in zip(axes, places, strict=True):
        index[axis] = place
    result[tuple(index)] = winners
    return result


def looks_scrambled(mask: Array, width: int, layout: str) -> bool:
    """True if, at this width, the first window of a row won further right than the last.

    That takes a kernel of over half the width, or else a wrong width.
    """
    first, last = (mask.take([end], pooled_axes(layout)[-1]) for end in (0, -1))
    if mask.shape[pooled_axes(layout)[-1]] < 2:
        return False
    return bool(
        (first[first >= 0] % width).max(initial=0) > (last[last >= 0] % width).min(initial=width)
    )


def _check_mask(values: Array, mask: Array, small: tuple[int, ...], large: tuple[int, ...]) -> None:
    if mask.dtype.kind not in "iu":
        raise FracpoolError(f"the mask has dtype {mask.dtype}, but a mask holds integer indices")
    if mask.shape != values.shape:
        raise FracpoolError(
            f"the mask has shape {mask.shape} and the values {values.shape}; they must be equal, "
            "so if an array was pooled to an image, pool it to .npy instead"
        )
    advice = "give the size of the input that was pooled"
    if any(n < m for n, m in zip(large, small, strict=True)):
        raise FracpoolError(
            f"size {size_text(large)} is smaller than the pooled {size_text(small)}; {advice}"
        )
    if math.prod(large) * values.nbytes // math.prod(small) >= 1 << 48:
        raise FracpoolError(f"size {size_text(large)} is too large for memory; {advice}")
    for index in (int(mask.min()), int(mask.max())):
        if not -1 <= index < math.prod(large):
            raise FracpoolError(
                f"the mask holds index {index}, which does not fit size {size_text(large)} "
                f"(0 to {math.prod(large) - 1}, or -1); {advice}"
            )
