"""Integers that stand in for elements which NumPy would compare slowly, wrongly or not at all."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.backends.seam import Block, Rule


def absent_in(block: Block, rule: Rule) -> Array | None:
    """Which elements cannot win, or None if all can."""
    marks = [] if block.where is None else [block.where]
    if rule.missing is not None:
        marks.append(as_numbers(block.x) == as_numbers(rule.missing))
    if rule.omit_nan:
        marks.append(np.isnan(as_numbers(block.x)))
    absent: Array = np.logical_or.reduce(marks)
    return absent if absent.any() else None


def is_plain(x: Array) -> bool:
    """True if NumPy compares these elements quickly, and equal ones have equal bits."""
    if not is_float(x.dtype):
        return x.dtype.kind != "b"
    if x.itemsize not in (4, 8):
        return False
    bits = x.view(f"i{x.itemsize}")
    negative_zero = np.iinfo(bits.dtype).min
    return not (np.isnan(x.max()) or bits.min() == negative_zero)


def keys_of(x: Array, highest: bool, absent: Array | None) -> Array:
    """The best element has the highest key. NaN is above all, and what is absent below all."""
    numbers = as_numbers(x)
    keys = _ordered(numbers)
    if not highest:
        keys = ~keys
    if is_float(x.dtype):
        np.copyto(keys, np.iinfo(keys.dtype).max, where=np.isnan(numbers))
    if absent is not None:
        np.copyto(keys, np.iinfo(keys.dtype).min, where=absent)
    return keys


def _ordered(numbers: Array) -> Array:
    """New signed integers in the same order, which leave their dtype's lowest and highest free."""
    if numbers.dtype.kind != "f" and numbers.itemsize < 8:
        return numbers.astype(f"i{2 * numbers.itemsize}")
    if numbers.dtype.kind == "f" and numbers.itemsize <= 8:
        # From sign and magnitude to two's complement, where both zeros are 0.
        bits = numbers.view(f"i{numbers.itemsize}")
        magnitudes: Array = bits & np.iinfo(bits.dtype).max
        magnitudes *= np.sign(bits)
        return magnitudes
    if numbers.dtype.kind != "f" and max(-int(numbers.min()), int(numbers.max())) < 1 << 62:
        return numbers.astype(np.int64)
    return np.unique(numbers, return_inverse=True)[1].reshape(numbers.shape)
