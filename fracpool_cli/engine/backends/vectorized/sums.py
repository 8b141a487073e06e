"""The weighted mean or sum of each window. Integers are exact where no element is shared."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    dtype_name,
    from_numbers,
    is_float,
)
from fracpool_cli.engine.arrays.missing import move_off
from fracpool_cli.engine.backends.seam import Block, Cut, Rule, Summing
from fracpool_cli.engine.backends.vectorized.keys import absent_in
from fracpool_cli.engine.grids.windows import Weights

_SHRINK = 2.0**-64
_LARGEST_CONVERTED = 1 << 21


def sum_windows(
    block: Block,
    cuts: Sequence[Cut],
    rule: Rule,
    summing: Summing,
    values: Array,
    empty: Array | None,
) -> None:
    """Write each window's mean or sum, and whether it had no element.

    Raises `OverflowError` if a sum does not fit the dtype of `values`.
    """
    cuts = [cut.with_float_weights() for cut in cuts]
    terms = _Terms(block, cuts, rule)
    weights = terms.weights()
    is_empty = weights == 0
    is_exact = not is_float(values.dtype) and all(cut.weights is None for cut in cuts)
    if summing.mean:
        divisors = np.where(is_empty, 1, weights)
    else:
        divisors = np.array(math.prod(cut.weights.whole for cut in cuts if cut.weights))
    with np.errstate(all="ignore"):
        if not is_exact:
            results, rounded_up = _float_quotients(terms, divisors, values.dtype)
        elif summing.mean:
            results, rounded_up = _integer_means(terms, divisors, values.dtype)
        else:
            results, rounded_up = _integer_sums(terms, summing, values.dtype), None
    if summing.avoids_fill and rounded_up is not None:
        move_off(results, summing.fill, rounded_up)
    if is_empty.any():
        np.copyto(results, summing.fill, where=is_empty)
    values[...] = results
    if empty is not None:
        empty[...] = is_empty


class _Terms(NamedTuple):
    """A block's windows, and which of their elements count."""

    block: Block
    cuts: Sequence[Cut]
    rule: Rule

    def sums(self, convert: Callable[[Array], Array]) -> Array:
        """Each window's sum of `convert(numbers)`, where what is missing is 0."""

        def converted(part: Block) -> Array:
            numbers, absent = as_numbers(part.x), absent_in(part, self.rule)
            if absent is not None:
                numbers = np.where(absent, numbers.dtype.type(0), numbers)
            return convert(numbers)

        return _add_windows(self.block, self.cuts, converted)

    def weights(self) -> Array:
        """The weight of each window's elements that are present."""

        def present(part: Block) -> Array:
            absent = absent_in(part, self.rule)
            return np.ones(part.x.shape, np.int64) if absent is None else (~absent).astype(np.int64)

        if self.block.where is None and self.rule.missing is None and not self.rule.omit_nan:
            return _window_weights(self.cuts, self.block.x.ndim)
        return _add_windows(self.block, self.cuts, present)


def _float_quotients(terms: _Terms, divisors: Array, dtype: DType) -> tuple[Array, Array]:
    """Sums of at least float64 over the divisors, as `dtype`, and which of them were rounded up."""

    def widened(numbers: Array) -> Array:
        return numbers.astype(np.promote_types(numbers.dtype, np.float64), copy=False)

    quotients: Array = terms.sums(widened) / divisors
    is_finite = np.isfinite(quotients)
    if terms.block.x.itemsize >= 8 and not is_finite.all():
        # The sum of finite floats can overflow where their mean does not.
        shrunk = terms.sums(lambda numbers: widened(numbers) * _SHRINK) / divisors
        quotients = np.where(is_finite, quotients, shrunk / _SHRINK)
        is_finite = np.isfinite(shrunk)
    rounded = from_numbers(quotients, dtype)
    if is_float(dtype) and (is_finite & np.isinf(as_numbers(rounded))).any():
        raise _overflow(dtype)
    return rounded, as_numbers(rounded) > quotients


def _integer_means(terms: _Terms, counts: Array, dtype: DType) -> tuple[Array, Array]:
    """The exact means, with halves to even, and which of them were rounded up."""
    bits = 8 * dtype.itemsize + int(counts.max()).bit_length()
    if bits < 63:
        wide = next(np.dtype(f"i{size}") for size in (2, 4, 8) if bits < 8 * size - 1)
        counts = counts.astype(wide)
        floor, rest = np.divmod(terms.sums(lambda numbers: numbers.astype(wide)), counts)
    else:
        floor, rest = _long_division(terms, counts)
    rounded_up: Array = 2 * rest + (floor & 1) > counts
    return (floor + rounded_up).astype(dtype), rounded_up


def _long_division(terms: _Terms, counts: Array) -> tuple[Array, Array]:
    """Quotient and remainder of sums that need more than 64 bits, in digits of 16 bits."""
    floor = rest = np.zeros((), np.int64)
    highest = max(0, 8 * terms.block.x.itemsize - 16)
    for shift in range(highest, -1, -16):

        def digit(numbers: Array, shift: int = shift) -> Array:
            digits: Array = (numbers >> shift).astype(np.int64)
            return digits if shift == highest else digits & 0xFFFF

        quotient, rest = np.divmod((rest << 16) + terms.sums(digit), counts)
        floor = (floor << 16) + quotient
    return floor, rest


def _integer_sums(terms: _Terms, summing: Summing, dtype: DType) -> Array:
    """The exact sums. Raises `OverflowError` if one does not fit, or would read as missing."""
    sums = terms.sums(lambda numbers: numbers.astype(dtype))
    if 8 * terms.block.x.itemsize + math.prod(summing.widest).bit_length() < 63:
        return sums
    # A sum that wrapped round is off by a multiple of 2 to the 64th, which floats can tell.
    estimates = terms.sums(lambda numbers: numbers.astype(np.float64))
    reads_as_missing = summing.avoids_fill and (sums == summing.fill).any()
    if reads_as_missing or (abs(estimates - sums) > 2.0**63).any():
        raise _overflow(dtype)
    return sums


def _overflow(dtype: DType) -> OverflowError:
    return OverflowError(f"a window's sum is beyond the range of {dtype_name(dtype)}")


def _add_windows(block: Block, cuts: Sequence[Cut], convert: Callable[[Block], Array]) -> Array:
    """Each window's weighted sum of `convert(block)`. A huge one is converted a half at a time."""
    lone = [cut for cut in cuts if len(cut.starts) == 1 and block.x.shape[cut.axis] >= 4]
    if block.x.size > _LARGEST_CONVERTED and lone:
        first, second = (
            _add_windows(half, [own if cut is lone[0] else cut for cut in cuts], convert)
            for half, own in _halves(block, lone[0])
        )
        total: Array = first + second
        return total
    sums = convert(block)
    for cut in sorted(cuts, key=lambda cut: cut.axis):
        before, (length, *after) = sums.shape[: cut.axis], sums.shape[cut.axis :]
        rows = sums.reshape(math.prod(before), length, -1)
        rows = _add_weighted(rows, cut, cut.weights) if cut.weights else _add_rows(rows, cut)
        sums = rows.reshape(*before, -1, *after)
    return sums


def _window_weights(cuts: Sequence[Cut], ndim: int) -> Array:
    """The weight of all elements of each window, shaped to broadcast against the results."""
    product: Array = np.ones([1] * ndim, np.int64)
    for cut in cuts:
        weights = widths = cut.ends - cut.starts
        if cut.weights is not None:
            first, last, whole = cut.weights
            weights = np.where(widths == 1, first, first + (widths - 2) * whole + last)
        product = product * weights.reshape([-1] + [1] * (ndim - cut.axis - 1))
    return product


def _halves(block: Block, cut: Cut) -> list[tuple[Block, Cut]]:
    """Halve a block along a cut that has one window. Each half gets its part of that window."""
    length = block.x.shape[cut.axis]
    parts = slice(0, length // 2), slice(length // 2, length)
    weights: list[Weights | None] = [None, None]
    if cut.weights is not None:
        inside = np.array([cut.weights.whole])
        weights = [cut.weights._replace(last=inside), cut.weights._replace(first=inside)]
    halves = []
    for part, own in zip(parts, weights, strict=True):
        index = (*[slice(None)] * cut.axis, part)
        half = Block(block.x[index], None if block.where is None else block.where[index])
        halves.append((half, cut._replace(ends=np.array([part.stop - part.start]), weights=own)))
    return halves


def _add_weighted(rows: Array, cut: Cut, weights: Weights) -> Array:
    """Sum the middle axis, as the product of a sparse matrix that has a row for each window."""
    from scipy.sparse import csr_array

    outer, length, inner = rows.shape
    widths = cut.ends - cut.starts
    bounds = np.concatenate([[0], np.cumsum(widths)])
    entries = np.full(bounds[-1], weights.whole)
    entries[bounds[:-1]], entries[bounds[1:] - 1] = weights.first, weights.last
    columns = np.arange(bounds[-1]) + np.repeat(cut.starts - bounds[:-1], widths)
    matrix = csr_array((entries, columns, bounds), shape=(len(widths), length))
    sums: Array = matrix @ rows.swapaxes(0, 1).reshape(length, -1)
    return sums.reshape(-1, outer, inner).swapaxes(0, 1)


def _add_rows(rows: Array, cut: Cut) -> Array:
    """Sum the middle axis from running sums of 1, 2, 4, ... rows, one for each bit of a width."""
    widths, at = cut.ends - cut.starts, cut.starts.copy()
    total = np.zeros((len(rows), len(widths), rows.shape[2]), rows.dtype)
    for bit in range(int(widths.max()).bit_length()):
        length = 1 << bit
        if bit > 0:
            rows = rows[:, : -length // 2] + rows[:, length // 2 :]
        wanted = widths & length != 0
        if wanted.any():
            piece = rows.take(at, 1, mode="clip")
            piece[:, ~wanted] = 0
            total += piece
            at[wanted] += length
    return total
