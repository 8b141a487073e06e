"""What goes into one step of pooling, and what comes out."""

from __future__ import annotations

from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.tiles import Axes


class Region(NamedTuple):
    """Values to pool: all of an input, or one strip of it."""

    values: Array
    layout: str
    cutout: Cutout
    """Where the values lie in the plane that masks count in."""
    missing: Missing


class Pooled(NamedTuple):
    values: Array
    mask: Array | None
    empty: Array | None = None
    """Which results are missing. Given whenever the input's `Missing.where` was."""


def by_axis(grid: Grid, layout: str) -> Axes:
    """The windows of each axis of a layout, and None for each kept axis."""
    windows = dict(zip(pooled_axes(layout), axes_of(grid), strict=True))
    return [windows.get(axis) for axis in range(len(layout))]
