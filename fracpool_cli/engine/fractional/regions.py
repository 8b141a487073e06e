"""The parts that an input is pooled in.

A `Strip` is planned from shapes alone, to fit in memory. With its values it is a `Region`, which
each step of pooling turns into a `Pooled`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.classes import ClassCounts
from fracpool_cli.engine.grid import Grid, Layer, PlaneGrids, axes_of
from fracpool_cli.engine.grids.layers import Layers, receptive_fields
from fracpool_cli.engine.grids.planes import kept_axes
from fracpool_cli.engine.tiles import Box, boxes, limit_windows, output_shape, tile_shape

_STRIP_WINDOWS = 1 << 21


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


class Strip(NamedTuple):
    """A part of a job that fits in memory: from the input's `source` to the result's `box`."""

    box: Box
    source: Box
    layers: Sequence[Grid]
    """Each layer's windows for this part, counted from where it begins."""
    cutout: Cutout

    @classmethod
    def everything(cls, ndim: int, layers: Sequence[Grid]) -> Strip:
        """The whole job as one strip."""
        box = (slice(None),) * ndim
        return cls(box, box, layers, Cutout.around(layers[0].input_size))


def plan_strips(
    shape: Sequence[int],
    order: Sequence[int],
    layers: Sequence[Grid],
    layout: str,
    whole_pixels: bool,
    budget: int,
) -> Iterator[Strip]:
    """Strips that each read about `budget` elements.

    `order` lists the axes from outermost to innermost.
    """
    fields = dict(zip(pooled_axes(layout), axes_of(receptive_fields(layers)), strict=True))
    lengths, axes = [shape[a] for a in order], [fields.get(a) for a in order]
    whole = order.index(layout.index("C")) if whole_pixels and "C" in layout else None
    counts = limit_windows(tile_shape(lengths, axes, budget, whole), axes, _STRIP_WINDOWS)
    for tile in boxes(output_shape(lengths, axes), counts):
        box = tuple(tile[order.index(axis)] for axis in range(len(shape)))
        yield strip_for(box, layers, layout)


def strip_for(box: Box, layers: Sequence[Grid], layout: str) -> Strip:
    """The strip that gives this box of the result."""
    pooled, source, parts = pooled_axes(layout), list(box), []
    for grid in reversed(layers):
        pairs = list(zip(pooled, axes_of(grid), strict=True))
        parts.append(Grid(w.part(source[a].start, source[a].stop) for a, w in pairs))
        for axis, windows in pairs:
            source[axis] = windows.span(source[axis].start, source[axis].stop)
    cutout = Cutout(layers[0].input_size, tuple(source[axis].start for axis in pooled))
    return Strip(box, tuple(source), parts[::-1], cutout)


def layers_in(strip: Strip, layers: Layers, layout: str) -> Sequence[Layer]:
    """Each layer's windows for a strip, counted from where that layer's part begins."""
    if not layers.by_plane:
        return strip.layers
    if strip.box[0] == slice(None):
        return layers.grids
    planes = tuple(strip.box[axis] for axis in kept_axes(layout))
    made = [strip.box[axis] for axis in pooled_axes(layout)]
    parts: list[Layer] = list(strip.layers)
    for at, layer in reversed(list(enumerate(layers.grids))):
        spans = zip(axes_of(layers.spans()[at]), made, strict=True)
        read = [windows.span(part.start, part.stop) for windows, part in spans]
        if isinstance(layer, PlaneGrids):
            starts, ends = (
                tuple(a[*planes, m] - r.start for a, m, r in zip(side, made, read, strict=True))
                for side in (layer.starts, layer.ends)
            )
            parts[at] = PlaneGrids(parts[at].input_size, starts, ends)
        made = read
    return parts
