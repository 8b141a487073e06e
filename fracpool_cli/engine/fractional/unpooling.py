"""Put pooled values back where they came from."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    as_numbers,
    check_dtype,
    from_numbers,
    is_float,
    native,
)
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    check_shape,
    pooled_axes,
    pooled_size,
    size_text,
)
from fracpool_cli.engine.arrays.missing import Missing, held_value, is_missing
from fracpool_cli.engine.grids.planes import as_planes, from_planes, kept_shape
from fracpool_cli.engine.grids.sizes import for_each_axis
from fracpool_cli.errors import FracpoolError

_ADVICE = "give the size of the input that was pooled"


def unpool_array(
    values: Array, mask: Array, size: Sequence[int | None], layout: str, add: bool = False
) -> Array:
    """Zeros of `size` with each value at its mask position. None keeps an axis's size.

    Where windows overlap, an element can win several times. With `add` it gets the sum of those
    values, which makes this the gradient of pooling; otherwise it gets the last.
    """
    check_dtype(values.dtype)
    check_shape(values.shape, layout)
    small = pooled_size(values.shape, layout)
    sizes = for_each_axis(size, axis_names(layout), "sizes")
    large = tuple(n or m for n, m in zip(sizes, small, strict=True))
    _check_mask(values, mask, small, large)
    planes = scatter(as_planes(values, layout), as_planes(mask, layout), large, add)
    return np.ascontiguousarray(from_planes(planes, kept_shape(values.shape, layout), layout))


def unpool_missing(
    values: Array, mask: Array, size: Sequence[int | None], layout: str, add: bool, missing: Missing
) -> tuple[Array, Array]:
    """`unpool_array` where 0 may be data: what gets no value is missing, and is marked too."""
    if mask.shape == values.shape and mask.dtype.kind in "iu":
        mask = np.where(is_missing(values, missing), -1, mask.astype(np.int64))
    result = unpool_array(values, mask, size, layout, add)
    empty = ~unpool_array(np.ones(values.shape, bool), mask, size, layout)
    if (fill := held_value(missing.value, result.dtype)) is not None:
        result[empty] = fill
    return result, empty


def scatter(values: Array, mask: Array, size: Sequence[int], add: bool) -> Array:
    """Put `[planes, ...]` values at their mask positions in zeros of `[planes, *size]`.

    A mask of -1 is passed over.
    """
    count, area = len(values), math.prod(size)
    won = mask.reshape(count, -1) >= 0
    places = (mask.reshape(count, -1).astype(np.intp) + np.arange(count)[:, None] * area)[won]
    winners = values.reshape(count, -1)[won]
    if add:
        return _sums(winners, places, count * area).reshape(count, *size)
    result = np.zeros(count * area, native(values.dtype))
    result[places] = winners
    return result.reshape(count, *size)


def _sums(values: Array, places: Array, length: int) -> Array:
    """Add up the values that share a place.

    Floats add up in order, as in the frameworks, though 16-bit ones are rounded only once.
    """
    numbers = as_numbers(values)
    sums = np.zeros(length, numbers.dtype)
    with np.errstate(all="ignore"):
        np.add.at(sums, places, numbers)
        if is_float(values.dtype):
            return sums if values.itemsize > 2 else from_numbers(sums, native(values.dtype))
    # A sum that wrapped round is off by a whole multiple of the dtype's range.
    if (abs(np.bincount(places, numbers, length) - sums) > 2.0 ** (8 * values.itemsize - 9)).any():
        raise FracpoolError(f"a sum does not fit {values.dtype}; give the values as floats")
    return sums


def check_width(mask: Array, width: int, layout: str) -> None:
    """Raise if, at this width, a row's first window won further right than some row's last.

    At the right width that takes a kernel of over half of it. Such a kernel leaves a column for
    each other window to start at, and windows that lie half a row apart then share winners.
    """
    rows = np.moveaxis(mask, pooled_axes(layout)[-1], -1)
    count, first, last = rows.shape[-1], rows[..., 0], rows[..., -1]
    first_column = (first[first >= 0].astype(np.int64) % width).max(initial=0)
    last_column = (last[last >= 0].astype(np.int64) % width).min(initial=width)
    if count < 2 or first_column <= last_column:
        return
    left, right = rows[..., : -(count // 2)], rows[..., count // 2 :]
    if last_column < count - 1 or not ((left == right) & (left >= 0)).any():
        raise FracpoolError(
            f"the mask's positions are out of order at width {width}; {_ADVICE}, height first"
        )


def _check_mask(values: Array, mask: Array, small: tuple[int, ...], large: tuple[int, ...]) -> None:
    """Raise unless the mask fits the values, of size `small`, and the result, of size `large`."""
    if mask.shape != values.shape:
        raise FracpoolError(
            f"the mask has shape {mask.shape} and the values {values.shape}; they must be equal, "
            "so if an array was pooled to an image, pool it to .npy instead"
        )
    if any(n < m for n, m in zip(large, small, strict=True)):
        raise FracpoolError(
            f"size {size_text(large)} is smaller than the pooled {size_text(small)}; {_ADVICE}"
        )
    if math.prod(large) * values.nbytes // math.prod(small) >= 1 << 48:
        raise FracpoolError(f"size {size_text(large)} is too large for memory; {_ADVICE}")
    check_indices(mask, large)


def check_indices(mask: Array, size: Sequence[int]) -> None:
    """Raise unless the mask holds indices into a plane of this size, or -1."""
    if mask.dtype.kind not in "iu":
        raise FracpoolError(f"the mask has dtype {mask.dtype}, but a mask holds integer indices")
    for index in (int(mask.min()), int(mask.max())):
        if not -1 <= index < math.prod(size):
            raise FracpoolError(
                f"the mask holds index {index}, which does not fit size {size_text(size)} "
                f"(0 to {math.prod(size) - 1}, or -1); {_ADVICE}"
            )
