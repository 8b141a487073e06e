"""Follow a stack of grids back to the original input."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.windows import Windows


def receptive_fields(layers: Sequence[Grid]) -> Grid:
    """For each final output, the span of original elements that can reach it."""
    if len(layers) == 1:
        return layers[0]
    axes = []
    for axis, size in enumerate(layers[0].input_size):
        starts, ends = layers[-1].starts[axis], layers[-1].ends[axis]
        for grid in reversed(layers[:-1]):
            starts, ends = grid.starts[axis][starts], grid.ends[axis][ends - 1]
        axes.append(Windows.listed(size, starts, ends))
    return Grid(axes)


def covered_elements(layers: Sequence[Grid], axis: int) -> Array:
    """A bool for each original element of one axis: can it reach the final output?"""
    used: Array = np.ones(layers[-1].output_size[axis], bool)
    for grid in reversed(layers):
        size = grid.input_size[axis]
        opened = np.bincount(grid.starts[axis][used], minlength=size + 1)
        closed = np.bincount(grid.ends[axis][used], minlength=size + 1)
        used = np.cumsum(opened - closed)[:size] > 0
    return used


def total_coverage(layers: Sequence[Grid]) -> float:
    """The share of original elements that can reach the final output."""
    first, *later = layers
    if all(grid.coverage == 1 for grid in later):
        return first.coverage
    counts = []
    for axis, windows in enumerate(axes_of(first)):
        (starts, ends), used = windows.whole, covered_elements(later, axis)
        counts.append(Windows.listed(windows.size, starts[used], ends[used]).covered)
    return math.prod(counts) / math.prod(first.input_size)


def percent(share: float) -> str:
    """A share that never reads as all or nothing unless it is.

    >>> percent(0.6), percent(0.99999), percent(0.00001234)
    ('60%', '99.9%', '0.00123%')
    """
    return "100%" if share == 1 else f"{min(100 * share, 99.9):.3g}%"
