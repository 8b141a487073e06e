"""Put pooled values back where they came from."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.dtypes import Array, check_dtype, native
from fracpool_cli.engine.layouts import check_shape, pooled_axes, pooled_size, resized, size_text
from fracpool_cli.errors import FracpoolError


def unpool_array(values: Array, mask: Array, size: Sequence[int | None], layout: str) -> Array:
    """Zeros of `size` with each value at its mask position. None keeps an axis's size."""
    check_dtype(values.dtype)
    check_shape(values.shape, layout)
    axes, small = pooled_axes(layout), pooled_size(values.shape, layout)
    if len(size) not in (1, len(axes)):
        raise FracpoolError(
            f"{len(size)} sizes were given for the {len(axes)} pooled axes of layout {layout}; "
            "give one for all, or one for each"
        )
    large = tuple(size[axis % len(size)] or m for axis, m in enumerate(small))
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


def _check_mask(values: Array, mask: Array, small: tuple[int, ...], large: tuple[int, ...]) -> None:
    if mask.dtype.kind not in "iu":
        raise FracpoolError(f"the mask has dtype {mask.dtype}, but a mask holds integer indices")
    if mask.shape != values.shape:
        raise FracpoolError(
            f"the mask has shape {mask.shape} and the values {values.shape}; they must be equal"
        )
    advice = "give the size of the input that was pooled"
    if any(n < m for n, m in zip(large, small, strict=True)):
        raise FracpoolError(
            f"size {size_text(large)} is smaller than the pooled {size_text(small)}; {advice}"
        )
    for index in (int(mask.min()), int(mask.max())):
        if not -1 <= index < math.prod(large):
            raise FracpoolError(
                f"the mask holds index {index}, which does not fit size {size_text(large)} "
                f"(0 to {math.prod(large) - 1}, or -1); {advice}"
            )
