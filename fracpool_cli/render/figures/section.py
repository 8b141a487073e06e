"""Choose the part of a fractional pooling that a still picture shows: a plane, and its region."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render import rules
from fracpool_cli.render.colours import ColourScale, by_contrast
from fracpool_cli.render.figures.marks import LEAST_STEP, WindowMarks
from fracpool_cli.render.figures.panels import LARGEST_CELL, Viewport
from fracpool_cli.render.planes import Patch, Region, slices, whole_region, zoomed
from fracpool_cli.render.style import EXAMPLES, WINNERS, Colour, region_text, span_text
from fracpool_cli.render.views import PoolView
from fracpool_cli.render.windows import DrawnAxis, drawn_axes
from fracpool_cli.settings.reductions import MAX

_MOST_SLICES, _LARGEST_SLICE = 3, 28
_CLEAR_STEP = 20
"""Pixels between windows at which a whole plane is clear enough as it is."""
_CANDIDATES, _SAMPLES = 24, 6
_BARE_SIDE = 1200
_MOST_MAGNIFIED = 16_000_000
"""A bare picture is magnified to at most so many pixels, which take about 16 bytes each to draw."""
_MOST_ELEMENTS, _LONGEST_SIDE = 64_000_000, 32_000


class Section:
    """One output plane of a result, with its input, mask, windows and colour scale.

    Of a volume it is one output slice, and `plane` is the `input_slices` merged into one.
    `output` is the one to show, by default the first difference or the top Weldon instance, if any.
    """

    def __init__(self, view: PoolView, output: tuple[int, ...] | None = None) -> None:
        self.view, self.planes, self.choice = view, view.planes, view.shown_plane()
        self.grids = view.grids(self.choice)
        *depths, self.y, self.x = drawn_axes(
            self.planes.displayed_grids(self.grids), rules.uses_weights(view)
        )
        self.size = self.y.windows.size, self.x.windows.size
        self.whole = whole_region(self.size)
        self.special_output = output = output or view.special_output(self.choice)
        self.depth = output[:-2] if output else tuple(axis.windows.count // 2 for axis in depths)
        self.focus = (output[-2], output[-1]) if output else None
        self.input_slices = [axis.window(at) for axis, at in zip(depths, self.depth, strict=True)]
        self.volume = self.choice.volume(self.planes.input)[slices(self.input_slices)]
        self.preview_reduction = rules.preview_reduction(view, self.choice.channel)
        """How its planes are shrunk for display."""
        self.plane = self.volume.projected(self.preview_reduction or MAX)
        self.mask = None if view.pooled.mask is None else self.chosen_channel(view.pooled.mask)
        has_room = not (view.look.zoom or view.look.bare or view.theirs)
        are_few = len(self.input_slices) == 1 and 1 < len(self.input_slices[0]) <= _MOST_SLICES
        self.slices_apart = has_room and are_few and max(self.size) <= _LARGEST_SLICE
        """True if the input's slices are so few and small that each gets a panel."""
        shown = self.volume.stacked() if self.slices_apart else self.plane
        self.scale = ColourScale.of_choice(self.choice, shown, view.look.value_range)
        self.gain = rules.output_gain(view, self.grids)

    def output(self, values: Array | None = None) -> Patch:
        """The shown plane of the result, or else of other `values` of its shape."""
        return self.choice.volume(self.view.output(values))[self.depth]

    def chosen_channel(self, array: Array) -> Array:
        """The chosen channel and slice of an array that has the result's shape."""
        return np.asarray(self.choice.chosen_channel(array)[self.depth])

    def input_planes(self) -> list[tuple[str, Patch, int | None]]:
        """A label, a plane and its depth for each slice, or for all of them merged."""
        if self.slices_apart:
            depths = self.input_slices[0]
            return [(f", slice {z}", self.volume[at], z) for at, z in enumerate(depths)]
        reduction = self.preview_reduction or MAX
        merged = f"{reduction.name} over " if math.prod(map(len, self.input_slices)) > 1 else ""
        label = "".join(f", {merged}{span_text('slice', part)}" for part in self.input_slices)
        return [(label, self.plane, None)]

    def winners(self, marks: WindowMarks, depth: int | None) -> list[tuple[int, int, int, int]]:
        """Output row and column, then input y and x, of each winner on a panel."""
        if self.mask is None or not marks.legible:
            return []
        shown = self.mask[slices([marks.rows, marks.columns])]
        *zs, ys, xs = self.planes.places(shown)
        found = shown >= 0 if depth is None else (shown >= 0) & (zs[0] == depth)
        return [
            (marks.rows[row], marks.columns[column], int(ys[row, column]), int(xs[row, column]))
            for row, column in np.argwhere(found).tolist()
            if marks.viewport.holds(int(ys[row, column]), int(xs[row, column]))
        ]

    def mark_colours(self, region: Region) -> tuple[Colour, list[Colour]]:
        """Colours that a region lacks: one for its winners, and some for frames."""
        rows, columns = (slice(None, None, len(span) // 64 + 1) for span in region)
        rgba = self._sampled_colours(self.plane[slices(region)][rows, columns])
        winner = by_contrast(rgba, WINNERS)[0]
        return winner, by_contrast(rgba, [colour for colour in EXAMPLES if colour != winner])

    @property
    def whose_winners(self) -> str:
        """For the legend: the channel whose winners are marked, if each has its own."""
        if self.plane.shape[2] == 1 or rules.ranked_by(self.view):
            return ""
        name = self.planes.channel_name(self.choice.channel)
        return f" in the {name} channel (each channel has its own)"

    def origin_of(self, row: int, column: int) -> str:
        """For the legend: which inputs an output comes from."""
        output = column if self.planes.flat else (*self.depth, row, column)
        window = "".join(f"{span_text('slice', part)}, " for part in self.input_slices)
        window += region_text((self.y.window(row), self.x.window(column)), self.planes.flat)
        if rules.ranked_by(self.view) or len(self.grids) > 1:  # A mean of means is no plain mean.
            return f"output {output} comes from {window}"
        noun = rules.result_noun(self.view, self.y.weighted or self.x.weighted)
        return f"output {output} is the {noun} of {window}"

    def asked_region(self) -> Region:
        """What `--zoom` chose, or else everything."""
        zoom = self.view.look.zoom
        return zoomed(zoom, self.size) if zoom else self.whole

    def region_for(self, width: int, height: int) -> Region:
        """What a panel of this size shows: `--zoom`, or all if that is clear, or a busy part."""
        axes = self.y, self.x
        sides = zip(axes, Viewport.fitted(self.whole, width, height), strict=True)
        is_clear = all(axis.windows.count * _CLEAR_STEP <= side.pixels for axis, side in sides)
        if is_clear or self.view.look.zoom:
            return self.asked_region()
        steps = [axis.step for axis in axes if axis.windows.size > 1]
        widest = max(axis.windows.widths[1] for axis in axes)
        # A comparison is about numbers, which need larger cells.
        least = 20 if self.view.theirs is None else 8
        across = min(max(least, 0.35 * least * max(steps), 2.5 * widest), 50 * min(steps))
        across *= 1.3 if width > 2 * height else 1
        down = across * min(0.75, height / width)
        if self.focus is None:
            y, x = self._busiest((down, across))
        else:
            y, x = (span[len(span) // 2] for span in map(DrawnAxis.window, axes, self.focus))
        return _windows_around(self.y, y, down), _windows_around(self.x, x, across)

    def _busiest(self, lengths: tuple[float, float]) -> list[int]:
        """The centre of the candidate region whose brightness varies most, favouring the middle."""
        places = []
        for n, length in zip(self.size, lengths, strict=True):
            corners = np.linspace(0, max(0, n - length), _CANDIDATES).astype(int)
            offsets = (np.arange(_SAMPLES) * length / _SAMPLES).astype(int)
            places.append(np.minimum(corners[:, None] + offsets, n - 1))
        rgba = self._sampled_colours(self.plane[np.ix_(*(axis.reshape(-1) for axis in places))])
        brightness = rgba[..., :3].sum(2) * (rgba[..., 3] / 255)
        detail = brightness.reshape((_CANDIDATES, _SAMPLES) * 2).std((1, 3))
        nearness = 1 - np.abs(np.linspace(-0.3, 0.3, _CANDIDATES))
        best = divmod(((detail + 1) * np.outer(nearness, nearness)).argmax(), _CANDIDATES)
        return [int(axis[at, _SAMPLES // 2]) for axis, at in zip(places, best, strict=True)]

    def _sampled_colours(self, sample: Patch) -> Array:
        """Paint with a copy of the scale, so that what is only sampled stays out of the legend."""
        return replace(self.scale).paint(sample)


def _windows_around(axis: DrawnAxis, centre: int, length: float) -> range:
    """About `length` elements around `centre`, widened to whole windows unless those are large."""
    start = int(max(0, min(centre - length / 2, axis.windows.size - length)))
    span = range(start, min(start + math.ceil(length), axis.windows.size))
    seen = axis.meeting(span)
    if seen and axis.windows.widths[1] <= length / 3:
        return range(axis.window(seen[0]).start, axis.window(seen[-1]).stop)
    return span


def bare_viewport(region: Region, step: float = LEAST_STEP) -> Viewport:
    """Magnify a region by a whole number, enough to show windows that are `step` elements apart."""
    height, width = map(len, region)
    most = max(1, math.isqrt(_MOST_MAGNIFIED // (height * width)))
    wanted = max(_BARE_SIDE // max(height, width), math.ceil(LEAST_STEP / step))
    magnification = min(wanted, LARGEST_CELL, most, _LONGEST_SIDE // max(height, width))
    if magnification * step < 2 or height * width > _MOST_ELEMENTS:
        raise FracpoolError(
            f"a bare picture of {height}x{width} elements would be too large to show each "
            "window; choose a part of it with --zoom Y,X,H,W"
        )
    return Viewport.of(region, magnification)
