"""Integers that stand in for elements which NumPy would compare slowly, wrongly or not at all."""

from __future__ import annotations

import functools

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, infinity_bits, is_float
from fracpool_cli.engine.backends.seam import Block, Rule


def absent_in(block: Block, rule: Rule) -> Array | None:
    """Bools that mark the missing elements and omitted NaNs, or None if there are none."""
    marks = [] if block.where is None else [block.where]
    if rule.missing is not None:
        marks.append(as_numbers(block.x) == as_numbers(rule.missing))
    if rule.omit_nan:
        marks.append(np.isnan(as_numbers(block.x)))
    if not marks:
        return None
    absent: Array = functools.reduce(np.logical_or, marks)
    return absent if absent.any() else None


def is_comparable(dtype: DType) -> bool:
    """True if NumPy compares this dtype quickly, and as the numbers that it stands for."""
    return dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize in (4, 8))


def has_nan(x: Array) -> bool:
    return x.dtype.kind == "f" and bool(np.isnan(x.max()))


def has_negative_zero(x: Array) -> bool:
    bits = x.view(f"i{x.itemsize}")
    return x.dtype.kind == "f" and bool(bits.min() == np.iinfo(bits.dtype).min)


def keys_of(x: Array, highest: bool, absent: Array | None) -> Array:
    """Integers that are highest for the best element. NaN is above all, and `absent` below all."""
    keys, nans = _ordered(x)
    if not highest:
        np.invert(keys, out=keys)
    if nans is not None and nans.any():
        np.copyto(keys, np.iinfo(keys.dtype).max, where=nans)
    if absent is not None:
        np.copyto(keys, np.iinfo(keys.dtype).min, where=absent)
    return keys


def _ordered(x: Array) -> tuple[Array, Array | None]:
    """Signed integers in the order of `x`, and where `x` is NaN. None is its dtype's lowest."""
    if is_float(x.dtype) and x.itemsize <= 8:
        # From sign and magnitude to two's complement, where both zeros are 0.
        bits = x.view(f"i{x.itemsize}")
        keys: Array = bits & np.iinfo(bits.dtype).max
        nans = keys > infinity_bits(x.dtype)
        signs = bits >> (8 * x.itemsize - 1) | 1  # -1 or 1.
        keys *= signs
        return keys, nans
    if x.itemsize < 8:
        return x.astype(f"i{2 * x.itemsize}"), None
    if x.dtype.kind != "f" and max(-int(x.min()), int(x.max())) < 1 << 62:
        return x.astype(np.int64), None
    return np.unique(x, return_inverse=True)[1].reshape(x.shape), x != x
