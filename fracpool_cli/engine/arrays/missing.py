"""Missing elements: those that equal a stated value, and those that a mask marks."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    from_numbers,
    is_float,
    native,
    neighbours,
)


class Missing(NamedTuple):
    """Which elements of an array are missing."""

    value: int | float | None = None
    """Compared exactly in the array's dtype, to which a float is first rounded. NaN matches NaN."""
    where: Array | None = None
    """Bools that broadcast to the array. True is missing."""

    def part(self, shape: tuple[int, ...], index: Any) -> Missing:
        """The same for `x[index]`, where `x` has `shape`."""
        if self.where is None:
            return self
        return Missing(self.value, np.broadcast_to(self.where, shape)[index])


def is_missing(x: Array, missing: Missing | None) -> Array:
    """Which elements of `x` are missing, as a new bool array of its shape.

    >>> is_missing(np.array([7, 255, 9], np.uint8), Missing(255)).tolist()
    [False, True, False]
    """
    value, where = missing or Missing()
    held = held_value(value, x.dtype)
    if held is None:
        found = np.zeros(x.shape, bool)
    elif value != value:
        found = np.isnan(as_numbers(x))
    else:
        found = as_numbers(x) == as_numbers(held)[0]
    if where is not None:
        found |= where
    return np.asarray(found)


def held_value(value: int | float | None, dtype: DType) -> Array | None:
    """`[value]` as an array of `dtype`, or None if no element of that dtype can equal it."""
    if value is None:
        return None
    dtype = native(dtype)
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return from_numbers(np.array([value], np.longdouble), dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not (low <= value <= high and value == int(value)):
        return None
    return np.array([int(value)], dtype)


def fill_value(value: int | float | None, dtype: DType) -> Array:
    """The result of a window that has no element: `[value]`, or else NaN, or else 0."""
    if value is not None and (held := held_value(value, dtype)) is not None:
        return held
    dtype = native(dtype)
    return from_numbers(np.array([math.nan]), dtype) if is_float(dtype) else np.zeros(1, dtype)


def move_off(results: Array, fill: Array, rounded_up: Array) -> None:
    """Move each result that would read as missing to the next value on its true side."""
    hit = as_numbers(results) == as_numbers(fill)
    if hit.any():
        below, above = neighbours(fill)
        results[hit] = np.where(rounded_up[hit], below, above)


def clear_of_nodata(values: Array, nodata: float | None) -> Array:
    """`values`, with floats that are nearly `nodata` moved to where GDAL tells them from it.

    GDAL masks a float of either width within 4.8e-7 of nodata's size. This moves them to 6e-7.

    >>> clear_of_nodata(np.float32([-9999, -9998.999, 5]), -9999)
    array([-9.999000e+03, -9.998994e+03,  5.000000e+00], dtype=float32)
    """
    if values.dtype.kind != "f" or values.itemsize < 4 or not nodata or not math.isfinite(nodata):
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        held = values.dtype.type(nodata)
        below, above = held - abs(held) * 6e-7, held + abs(held) * 6e-7
    near = (values > below) & (values < above)
    near &= values != held
    return np.where(near, np.where(values < held, below, above), values) if near.any() else values
