"""Means over one grid: no overflow, and integers rounded to nearest, halves to even."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    as_numbers,
    from_numbers,
    is_float,
    native,
    neighbours,
)
from fracpool_cli.engine.arrays.missing import Missing, fill_value, held_value, is_missing
from fracpool_cli.engine.fractional.regions import Pooled, Region, by_axis
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Axes, Box, boxes, input_box, output_shape, tile_shape
from fracpool_cli.settings.operators import PoolSettings

_TILE_ELEMENTS = 1 << 17
_LARGEST_BLOCK = 1 << 21
_SHRINK = 2.0**-64


def reduce_windows(region: Region, grid: Grid, settings: PoolSettings, masks: bool) -> Pooled:
    x, layout, _, missing = region
    omit_nan = settings.nan_policy == "omit" and is_float(x.dtype)
    values, empty = _means(x, by_axis(grid, layout), omit_nan, missing)
    return Pooled(values, None, empty)


def _means(x: Array, axes: Axes, omit_nan: bool, missing: Missing) -> tuple[Array, Array | None]:
    """The means, and if `missing.where` is given, which windows had nothing to average."""
    values = np.empty(output_shape(x.shape, axes), native(x.dtype))
    empty = None if missing.where is None else np.empty(values.shape, bool)
    held, fill = held_value(missing.value, x.dtype), fill_value(missing.value, x.dtype)
    skips = omit_nan or held is not None or missing.where is not None

    def work(box: Box) -> None:
        parts = [w and w.part(s.start, s.stop) for w, s in zip(axes, box, strict=True)]
        source = input_box(box, axes)
        block = _Block(x[source], missing.part(x.shape, source) if skips else None, omit_nan)
        counts = _sums(block, parts, _Block.counts) if skips else _window_sizes(parts)
        average = _float_means if is_float(x.dtype) else _integer_means
        with np.errstate(all="ignore"):
            means, rounded_up = average(block, parts, np.maximum(counts, 1))
        if held is not None:
            _nudge(means, held, rounded_up)
        if skips:
            np.copyto(means, fill, where=counts == 0)
        values[box] = means
        if empty is not None:
            empty[box] = counts == 0

    parallel_map(work, boxes(values.shape, tile_shape(x.shape, axes, _TILE_ELEMENTS)))
    return values, empty


class _Block(NamedTuple):
    """Elements to average. `missing` is None if all of them count."""

    x: Array
    missing: Missing | None
    omit_nan: bool

    def part(self, box: Box) -> _Block:
        missing = self.missing and self.missing.part(self.x.shape, box)
        return _Block(self.x[box], missing, self.omit_nan)

    def counted(self) -> Array:
        absent = is_missing(self.x, self.missing)
        return ~(absent | np.isnan(as_numbers(self.x)) if self.omit_nan else absent)

    def counts(self) -> Array:
        return self.counted().astype(np.int64)

    def terms(self) -> Array:
        """The numbers, with 0 for those that do not count."""
        numbers = as_numbers(self.x)
        if self.missing is None:
            return numbers
        return np.where(self.counted(), numbers, numbers.dtype.type(0))


def _float_means(block: _Block, axes: Axes, counts: Array) -> tuple[Array, Callable[[], Array]]:
    """The rounded means, and a way to ask which of them were rounded up."""

    def widened(part: _Block) -> Array:
        terms = part.terms()
        return terms.astype(np.promote_types(terms.dtype, np.float64), copy=False)

    means: Array = _sums(block, axes, widened) / counts
    if block.x.itemsize >= 8 and not (finite := np.isfinite(means)).all():
        small = _sums(block, axes, lambda part: widened(part) * _SHRINK)
        means = np.where(finite, means, small / counts / _SHRINK)
    rounded = from_numbers(means, native(block.x.dtype))
    return rounded, lambda: as_numbers(rounded) > means


def _integer_means(block: _Block, axes: Axes, counts: Array) -> tuple[Array, Callable[[], Array]]:
    bits = 8 * block.x.itemsize + int(counts.max()).bit_length()
    if bits < 63:
        dtype = np.int16 if bits < 15 else np.int32 if bits < 31 else np.int64
        sums, counts = (
            _sums(block, axes, lambda part: part.terms().astype(dtype)),
            counts.astype(dtype),
        )
        floor, rest = np.divmod(sums, counts)
    else:
        floor, rest = _long_division(block, axes, counts)
    up: Array = 2 * rest + (floor & 1) > counts
    return (floor + up).astype(native(block.x.dtype)), lambda: up


def _nudge(means: Array, held: Array, rounded_up: Callable[[], Array]) -> None:
    """Move each mean that would read as missing to the next value on the true mean's side."""
    hit = as_numbers(means) == as_numbers(held)
    if hit.any():
        below, above = neighbours(held)
        means[hit] = np.where(rounded_up()[hit], below, above)


def _long_division(block: _Block, axes: Axes, counts: Array) -> tuple[Array, Array]:
    """Quotient and remainder of sums that need more than 64 bits, in digits of 16 bits."""
    floor = rest = np.zeros((), np.int64)
    highest = max(0, 8 * block.x.itemsize - 16)
    for shift in range(highest, -1, -16):

        def digit(part: _Block, shift: int = shift) -> Array:
            digits: Array = (part.terms() >> shift).astype(np.int64)
            return digits if shift == highest else digits & 0xFFFF

        quotient, rest = np.divmod((rest << 16) + _sums(block, axes, digit), counts)
        floor = (floor << 16) + quotient
    return floor, rest


def _window_sizes(axes: Axes) -> Array:
    sizes: Array = np.ones([1] * len(axes), np.int64)
    for axis, windows in enumerate(axes):
        if windows:
            starts, ends = windows.whole
            sizes = sizes * (ends - starts).reshape([-1] + [1] * (len(axes) - axis - 1))
    return sizes


def _sums(block: _Block, axes: Axes, convert: Callable[[_Block], Array]) -> Array:
    """Each window's sum of `convert(block)`. A huge window is converted a half at a time."""
    lone = [axis for axis, w in enumerate(axes) if w and w.count == 1 and w.size > 1]
    if block.x.size > _LARGEST_BLOCK and lone:
        total: Array = np.zeros((), np.int64)
        middle = block.x.shape[lone[0]] // 2
        for side in (slice(middle), slice(middle, None)):
            half = block.part((*[slice(None)] * lone[0], side))
            size = half.x.shape[lone[0]]
            whole = Windows.listed(size, np.array([0]), np.array([size]))
            total = total + _sums(half, [*axes[: lone[0]], whole, *axes[lone[0] + 1 :]], convert)
        return total
    sums = convert(block)
    for axis, windows in enumerate(axes):
        if windows and not windows.copies:
            shape = sums.shape
            rows = sums.reshape(math.prod(shape[:axis]), shape[axis], -1)
            sums = _sum_rows(rows, windows).reshape(*shape[:axis], -1, *shape[axis + 1 :])
    return sums


def _sum_rows(rows: Array, windows: Windows) -> Array:
    """Sum the middle axis from running sums of 1, 2, 4, ... rows, one for each bit of a width."""
    starts, ends = windows.whole
    widths, at = ends - starts, starts.copy()
    total = np.zeros((len(rows), windows.count, rows.shape[2]), rows.dtype)
    for bit in range(windows.widths[1].bit_length()):
        if bit:
            reach = 1 << (bit - 1)
            rows = rows[:, :-reach] + rows[:, reach:]
        wanted = (widths >> bit & 1).astype(bool)
        if wanted.any():
            piece = rows.take(at, 1, mode="clip")
            piece[:, ~wanted] = 0
            total += piece
            at += wanted << bit
    return total
