"""One output plane of a pooling result, and the input that it came from."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures.lattice import region_text, span_text
from fracpool_cli.render.figures.marks import Marks, drawn_axes
from fracpool_cli.render.interest import point_of_interest
from fracpool_cli.render.planes import Patch, Planes, Region, projected, slices, zoomed
from fracpool_cli.render.rules import omits_nan, output_gain, preview_reduction, ranked_by
from fracpool_cli.render.views import PoolView
from fracpool_cli.settings.reductions import MAX


class Section:
    """The plane that a still picture shows: its input, output, mask and windows.

    Of a volume it is one output slice, and `plane` is the input's `slices` merged into one.
    """

    def __init__(self, view: PoolView) -> None:
        self.view, self.result, self.planes = view, view.results[0], Planes(view.source)
        self.choice, output = point_of_interest(view, self.planes)
        self.layers = self.choice.layers(self.result.layers)
        *depths, self.y, self.x = drawn_axes(
            self.planes.displayed_grids(self.layers),
            weighted=not view.settings.reduction.has_winner,
        )
        self.size = self.y.windows.size, self.x.windows.size
        self.depth = output[:-2] if output else tuple(axis.windows.count // 2 for axis in depths)
        self.focus = (output[-2], output[-1]) if output else None
        """The output that the picture should show, if any is special."""
        self.slices = [axis.window(at) for axis, at in zip(depths, self.depth, strict=True)]
        self.volume = self.choice.volume(self.planes.input)[slices(self.slices)]
        self.preview_reduction = preview_reduction(view, self.choice.channel)
        self.ranked_by = ranked_by(view)
        self.omits_nan = omits_nan(view)
        self.gain = output_gain(view, self.layers)
        self.plane = projected(self.volume, self.preview_reduction or MAX)
        self.values = self.output(self.result.values)
        self.mask = None if self.result.mask is None else self.chosen_channel(self.result.mask)

    def output(self, values: Array) -> Patch:
        return self.choice.volume(self.planes.patch(values, self.result.missing))[self.depth]

    def chosen_channel(self, array: Array) -> Array:
        """The chosen channel and slice of an array that has the result's shape."""
        return np.asarray(self.choice.chosen_channel(array)[self.depth])

    def winners(self, marks: Marks, depth: int | None) -> list[tuple[int, int, int, int]]:
        """Output row and column, then input y and x, of each winner on a panel."""
        if self.mask is None or not marks.legible:
            return []
        shown = self.mask[slices([marks.rows, marks.columns])]
        *zs, ys, xs = self.planes.places(shown)
        found = shown >= 0 if depth is None else (shown >= 0) & (zs[0] == depth)
        return [
            (marks.rows[row], marks.columns[column], int(ys[row, column]), int(xs[row, column]))
            for row, column in np.argwhere(found).tolist()
            if marks.lattice.holds(int(ys[row, column]), int(xs[row, column]))
        ]

    def colour_scale(self, shown: Patch) -> ColourScale:
        palette, ends = self.view.source.palette, self.view.look.value_range
        return ColourScale.fitted(shown, self.choice.is_picture, palette, ends)

    def asked_region(self) -> Region:
        """What `--zoom` chose, or else everything."""
        zoom = self.view.look.zoom
        return zoomed(zoom, self.size) if zoom else (range(self.size[0]), range(self.size[1]))

    @property
    def least_step(self) -> float:
        """How far apart the windows are, along the axis on which they are closest."""
        return min((axis.step for axis in (self.y, self.x) if axis.windows.size > 1), default=1)

    def input_planes(self, apart: bool) -> list[tuple[str, Patch, int | None]]:
        """A label, a plane and its depth for each slice, or for all of them merged."""
        if apart:
            return [(f", slice {z}", self.volume[at], z) for at, z in enumerate(self.slices[0])]
        reduction = self.preview_reduction or MAX
        merged = f"{reduction.name} over " if math.prod(map(len, self.slices)) > 1 else ""
        label = "".join(f", {merged}{span_text('slice', part)}" for part in self.slices)
        return [(label, self.plane, None)]

    @property
    def whose_winners(self) -> str:
        if self.plane.shape[2] == 1 or self.ranked_by:
            return ""
        name = self.planes.channel_name(self.choice.channel)
        return f" in the {name} channel (each channel has its own)"

    def origin_of(self, row: int, column: int) -> str:
        output = column if self.planes.flat else (*self.depth, row, column)
        window = "".join(f"{span_text('slice', part)}, " for part in self.slices)
        window += region_text((self.y.window(row), self.x.window(column)), self.planes.flat)
        if self.ranked_by:
            return f"output {output} comes from {window}"
        name = self.view.settings.reduction.noun
        if self.y.weighted or self.x.weighted:
            name = f"weighted {name}"
        return f"output {output} is the {name} of {window}"
