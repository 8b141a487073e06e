"""Means over one grid: no overflow, and integers rounded to nearest, halves to even."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, from_numbers, is_float, native
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Axes, Box, boxes, input_box, output_shape, tile_shape

_TILE_ELEMENTS = 1 << 17
_LARGEST_BLOCK = 1 << 21
_SHRINK = 2.0**-64


def pool_means(x: Array, axes: Axes, omit_nan: bool) -> Array:
    values = np.empty(output_shape(x.shape, axes), native(x.dtype))

    def work(box: Box) -> None:
        parts = [w and w.part(s.start, s.stop) for w, s in zip(axes, box, strict=True)]
        block = x[input_box(box, axes)]
        if is_float(x.dtype):
            with np.errstate(all="ignore"):
                values[box] = from_numbers(_float_means(block, parts, omit_nan), values.dtype)
        else:
            values[box] = _integer_means(block, parts)

    parallel_map(work, boxes(values.shape, tile_shape(x.shape, axes, _TILE_ELEMENTS)))
    return values


def _float_means(block: Array, axes: Axes, omit_nan: bool) -> Array:
    def widened(part: Array) -> Array:
        numbers = as_numbers(part)
        numbers = numbers.astype(np.promote_types(numbers.dtype, np.float64), copy=False)
        return np.where(np.isnan(numbers), 0, numbers) if omit_nan else numbers

    if omit_nan:
        counts = _sums(block, axes, lambda part: (~np.isnan(as_numbers(part))).astype(np.int64))
    else:
        counts = _window_sizes(axes)
    means: Array = _sums(block, axes, widened) / counts
    if block.itemsize >= 8 and not (finite := np.isfinite(means)).all():
        small = _sums(block, axes, lambda part: widened(part) * _SHRINK)
        means = np.where(finite, means, small / counts / _SHRINK)
    return means


def _integer_means(block: Array, axes: Axes) -> Array:
    counts = _window_sizes(axes)
    bits = 8 * block.itemsize
    if bits + int(counts.max()).bit_length() < 63:
        floor, rest = np.divmod(_sums(block, axes, lambda part: part.astype(np.int64)), counts)
    else:
        floor, rest = _long_division(block, axes, counts)
    rounded: Array = floor + (2 * rest + (floor & 1) > counts)
    return rounded.astype(native(block.dtype))


def _long_division(block: Array, axes: Axes, counts: Array) -> tuple[Array, Array]:
    """Quotient and remainder of sums that need more than 64 bits, in digits of 16 bits."""
    floor = rest = np.zeros((), np.int64)
    highest = max(0, 8 * block.itemsize - 16)
    for shift in range(highest, -1, -16):

        def digit(part: Array, shift: int = shift) -> Array:
            digits: Array = (part >> shift).astype(np.int64)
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


def _sums(block: Array, axes: Axes, convert: Callable[[Array], Array]) -> Array:
    """Each window's sum of `convert(block)`. A huge window is converted a half at a time."""
    lone = [axis for axis, w in enumerate(axes) if w and w.count == 1 and w.size > 1]
    if block.size > _LARGEST_BLOCK and lone:
        total: Array = np.zeros((), np.int64)
        for half in np.array_split(block, 2, lone[0]):
            size = half.shape[lone[0]]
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
