"""Facts about a full image that each of its strips needs."""

from __future__ import annotations

from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.fractional.classes import ClassCounts


class ImageStatistics(NamedTuple):
    """Class counts and the channels' meaning, taken from the full image before its strips."""

    class_counts: ClassCounts | None = None
    alpha: int | None = None
    """The channel that is alpha."""
    premultiplied: bool = False
    negative_scale: tuple[bool, ...] = ()
    """For all values or for each channel: true where a higher stored value is a lower real one."""
    class_ranks: Array | None = None
    """Each pixel's rank under the priority, which several grids can share. For one strip only."""
