"""Which dtypes can be pooled, and bfloat16, which NumPy does not know."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from fracpool_cli.errors import FracpoolError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
DType: TypeAlias = "np.dtype[Any]"

BFLOAT16: DType = np.dtype("V2")
_INFINITY_BITS = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0_0000_0000_0000}


def is_bfloat16(dtype: DType) -> bool:
    """True for ml_dtypes' bfloat16, and for the plain two-byte void that it is saved as."""
    return dtype == BFLOAT16 or dtype.type.__name__ == "bfloat16"


@lru_cache
def is_float(dtype: DType) -> bool:
    """True for every float dtype, bfloat16 included."""
    return issubclass(dtype.type, np.floating) or is_bfloat16(dtype)


@lru_cache
def infinity_bits(dtype: DType) -> int:
    """The bits of infinity in a float dtype of at most 8 bytes. Any higher magnitude is NaN."""
    return 0x7F80 if is_bfloat16(dtype) else _INFINITY_BITS[dtype.itemsize]


@lru_cache
def dtype_name(dtype: DType) -> str:
    """The dtype's name in messages and files."""
    return "bfloat16" if is_bfloat16(dtype) else dtype.name


def check_dtype(dtype: DType) -> None:
    """Raise unless values of this dtype can be pooled."""
    if not (dtype.kind in "biu" or is_float(dtype)):
        kinds = {"O": "Python objects", "U": "strings", "S": "strings", "c": "complex numbers"}
        what = "structured records" if dtype.names else kinds.get(dtype.kind, "values")
        raise FracpoolError(
            f"{what} of dtype {dtype} cannot be pooled; use a bool, integer or float dtype"
        )


def native(dtype: DType) -> DType:
    """The same dtype in this machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def packed(array: Array) -> Array:
    """`array` itself if it is contiguous and in native byte order, or such a copy."""
    if array.flags.c_contiguous and array.dtype.isnative:
        return array
    return array.astype(native(array.dtype), order="C")


def as_numbers(array: Array) -> Array:
    """The same values in a dtype that NumPy computes with quickly: 16-bit floats as float32."""
    if is_bfloat16(array.dtype):
        return np.left_shift(array.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    return array.astype(number_dtype(array.dtype), copy=False)


def number_dtype(dtype: DType) -> DType:
    """The dtype that `as_numbers` gives."""
    return np.dtype(np.float32) if dtype.itemsize == 2 and is_float(dtype) else native(dtype)


def from_numbers(values: Array, dtype: DType) -> Array:
    """Round floats to the nearest value of a dtype. For integers, halves go to even."""
    if not is_float(dtype):
        return _nearest_integers(values, dtype)
    if not is_bfloat16(dtype):
        return values.astype(dtype)
    single = values.astype(np.float32)
    bits = single.view(np.uint32)
    # Rounding to odd on the way keeps the second rounding from undoing the first.
    bits = (bits - (np.abs(single) > np.abs(values))) | (single != values)
    rounded = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) >> 16
    result: Array = np.where(np.isnan(single), 0x7FC0, rounded).astype(np.uint16).view(dtype)
    return result


def _nearest_integers(values: Array, dtype: DType) -> Array:
    nearest: Array = np.rint(values)
    if dtype.itemsize < 8:
        return nearest.astype(dtype)
    # As a float, the highest integer of 64 bits rounds up and out of its range.
    limits = np.iinfo(dtype)
    inside = np.clip(nearest, limits.min, np.nextafter(float(limits.max), 0)).astype(dtype)
    return np.where(nearest >= float(limits.max), dtype.type(limits.max), inside)


def neighbours(value: Array) -> tuple[Array, Array]:
    """The next value below and the next above `[value]`, in its dtype.

    At an end of the dtype's finite range, both are the one neighbour that it has.
    """
    if value.dtype.kind == "b":
        return ~value, ~value
    with np.errstate(all="ignore"):
        if value.dtype.kind in "iu":
            below, above = value - 1, value + 1
        elif is_bfloat16(value.dtype):
            bits = int(value.view(np.uint16)[0])
            steps = [bits + 1, bits - 1] if bits & 0x8000 else [bits - 1, bits + 1]
            both = np.array(steps if bits & 0x7FFF else [0x8001, 1], np.uint16).view(value.dtype)
            below, above = both[:1], both[1:]
        else:
            below, above = np.nextafter(value, -np.inf), np.nextafter(value, np.inf)
    low, middle, high = (as_numbers(each)[0] for each in (below, value, above))
    return below if -np.inf < low < middle else above, above if middle < high < np.inf else below
