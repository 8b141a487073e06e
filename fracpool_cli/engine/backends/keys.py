"""Integers that sort as floats do. NumPy compares 16-bit floats slowly and bfloat16 not at all."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_bfloat16, is_float

_INFINITY_BITS = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0_0000_0000_0000}


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and is_float(dtype)


def nan_key(itemsize: int, high: bool) -> int:
    """The key that puts NaN above or below every number."""
    largest = (1 << (8 * itemsize - 1)) - 1
    return largest if high else -largest


def flip_negatives(bits: Array, out: Array | None = None, spare: Array | None = None) -> Array:
    """Sign-and-magnitude integers to two's complement, and back. Both zeros become 0."""
    sign = np.bitwise_and(bits, -1 << (8 * bits.itemsize - 1), out=spare)
    keys: Array = np.abs(bits, out=out)
    keys ^= sign
    return keys


def float_keys(
    values: Array, nan_high: bool, out: Array | None = None, spare: Array | None = None
) -> tuple[Array, bool]:
    """Signed keys of the same width as native `values`, and whether any value is NaN."""
    keys = flip_negatives(values.view(f"i{values.itemsize}"), out, spare)
    infinity = 0x7F80 if is_bfloat16(values.dtype) else _INFINITY_BITS[values.itemsize]
    has_nan = bool(keys.max() > infinity or keys.min() < -infinity)
    if has_nan:
        np.copyto(
            keys, nan_key(values.itemsize, nan_high), where=np.abs(keys, out=spare) > infinity
        )
    return keys, has_nan


def half_extremes(values: Array) -> Array:
    """Along axis 1, three of these 16-bit floats that include both extremes, and NaN if any is.

    They are the largest positive one, the largest negative one and the one nearest to zero, all of
    which plain integer reductions find without making keys.
    """
    signed, unsigned = values.view(np.int16), values.view(np.uint16)
    found = [signed.max(1), unsigned.max(1).view(np.int16), signed.min(1)]
    return np.stack(found, 1).view(values.dtype)


def has_negative_zero(values: Array) -> bool:
    if values.itemsize not in _INFINITY_BITS:
        return bool(np.signbit(values[values == 0]).any())
    return bool(values.view(f"i{values.itemsize}").min() == -1 << (8 * values.itemsize - 1))


def comparison(highest: bool, omit_nan: bool) -> np.ufunc:
    if omit_nan:
        return np.fmax if highest else np.fmin
    return np.maximum if highest else np.minimum
