"""What goes into one step of pooling, and what comes out."""

from __future__ import annotations

from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.classes import ClassCounts


class Region(NamedTuple):
    """Values to pool: all of an input, or one strip of it."""

    values: Array
    layout: str
    cutout: Cutout
    """Where the values lie in the plane that masks count in."""
    missing: Missing


class Pooled(NamedTuple):
    """The result of pooling: the values, and each winner's index if that was asked for."""

    values: Array
    mask: Array | None
    empty: Array | None = None
    """Which results are missing. Given whenever the input's `Missing.where` was."""


class ImageStatistics(NamedTuple):
    """Class counts and the channels' meaning, taken from the full image before its strips."""

    class_counts: ClassCounts | None = None
    alpha: int | None = None
    """The channel that is alpha."""
    premultiplied: bool = False
    """True if the colours are already multiplied by alpha."""
    negative_scale: tuple[bool, ...] = ()
    """For all values or for each channel: true where a higher stored value is a lower real one."""
    class_ranks: Array | None = None
    """Each pixel's rank under the priority, which several grids can share. For one strip only."""
