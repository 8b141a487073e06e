"""Means as a plain loop computes them, and TensorFlow too: summed in order, integers truncated."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.planes import as_planes, from_planes, kept_shape


def has_running_means(dtype: DType) -> bool:
    return dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize > 2)


def running_means(x: Array, grid: Grid, layout: str) -> Array:
    """Floats are summed in their own dtype. Integers get 64 bits, since wrapping is no mean."""
    axes = [_members(starts, ends) for starts, ends in zip(grid.starts, grid.ends, strict=True)]
    elements = np.ravel_multi_index(np.ix_(*(each for each, _ in axes)), grid.input_size).ravel()
    windows = np.ravel_multi_index(np.ix_(*(each for _, each in axes)), grid.output_size).ravel()
    planes = as_planes(x, layout)
    wide = native(x.dtype) if x.dtype.kind == "f" else np.dtype(f"{x.dtype.kind}8")
    sums = np.zeros((len(planes), math.prod(grid.output_size)), wide)
    counts = np.bincount(windows).astype(wide)
    with np.errstate(all="ignore"):
        for plane, total in zip(planes, sums, strict=True):
            np.add.at(total, windows, plane.take(elements).astype(wide))
        means = sums / counts if wide.kind == "f" else (sums - np.fmod(sums, counts)) // counts
    means = means.astype(native(x.dtype)).reshape(-1, *grid.output_size)
    return from_planes(means, kept_shape(x.shape, layout), layout)


def _members(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Every window's elements in turn, and the window that each belongs to."""
    widths = ends - starts
    windows = np.repeat(np.arange(len(starts)), widths)
    return np.arange(len(windows)) + (ends - np.cumsum(widths))[windows], windows
