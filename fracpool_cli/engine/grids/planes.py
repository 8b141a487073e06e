"""Planes: the parts of an array that are pooled apart, one for each sample and channel.

Users' pickles of release 0.3.0 and before name `PlaneGrids` in this module.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grid import PlaneGrids as PlaneGrids
from fracpool_cli.engine.grids.windows import Windows


def kept_axes(layout: str) -> tuple[int, ...]:
    """The axes that number the planes, as frameworks order them: the batch, then the channels."""
    return tuple(axis for role in "NC" for axis, letter in enumerate(layout) if letter == role)


def kept_shape(shape: Sequence[int], layout: str) -> tuple[int, ...]:
    """How many planes there are along each kept axis."""
    return tuple(shape[axis] for axis in kept_axes(layout))


def as_planes(x: Array, layout: str) -> Array:
    """`x` as `[planes, *size]`."""
    return x.transpose(*kept_axes(layout), *pooled_axes(layout)).reshape(
        -1, *pooled_size(x.shape, layout)
    )


def from_planes(planes: Array, kept: Sequence[int], layout: str) -> Array:
    """The reverse of `as_planes`, for kept axes of these lengths."""
    order = np.argsort([*kept_axes(layout), *pooled_axes(layout)])
    return planes.reshape(*kept, *planes.shape[1:]).transpose(order)


def enclosing_grid(grids: PlaneGrids) -> Grid:
    """The grid whose windows hold those of every plane: what a strip of the layer must read."""
    planes = tuple(range(len(grids.planes)))
    axes = zip(grids.input_size, grids.starts, grids.ends, strict=True)
    return Grid(Windows.listed(n, starts.min(planes), ends.max(planes)) for n, starts, ends in axes)
