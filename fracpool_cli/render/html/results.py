"""Give a page one pooling result as data: its windows, its winners and its values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.excerpts import Excerpt
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.html.source import colour_axis, raster_data, size_data, spans
from fracpool_cli.render.planes import Grids, Planes, slices
from fracpool_cli.render.rules import output_gain, uses_weights
from fracpool_cli.render.views import PoolView
from fracpool_cli.render.windows import DrawnAxis, drawn_axes

_MOST_COMPARED = 1 << 20


def windows_data(
    planes: Planes, stacks: Sequence[Grids], excerpt: Excerpt, weighted: bool = True
) -> tuple[Data, Excerpt]:
    """The windows of one stack of grids or of each plane's, and the outputs within `excerpt`."""
    shown = [planes.displayed_grids(layers) for layers in stacks]
    fields = list(zip(*map(drawn_axes, shown), strict=True))
    windows = [axis.windows for axes in (fields[1:] if planes.flat else fields) for axis in axes]
    overlap = max(map(_overlap, windows))
    weighted = weighted and any(each.splits_elements for each in windows)
    outputs = tuple(_reached(axes, span) for axes, span in zip(fields, excerpt.places, strict=True))
    data = size_data(planes, stacks[0][-1].output_size) | {
        "box": spans(outputs),
        "sides": (min(w.widths[0] for w in windows), max(w.widths[1] for w in windows)),
        "overlap": overlap > 0,
        "sharesEdges": overlap == 1,
        "weighted": weighted,
        "coverage": percent(total_coverage(stacks[0])),
        "grids": [_grid(layers, outputs, planes.flat, weighted) for layers in shown],
    }
    return data, replace(excerpt, places=outputs)


def result_data(view: PoolView, excerpt: Excerpt) -> Data:
    """The outputs that an excerpt of the input reaches: windows, winners, values and theirs."""
    planes, layers = view.planes, view.pooler.layers
    stacks = [layers.of_plane()]
    if layers.by_plane:
        series = itertools.product(excerpt.sample_numbers(planes).tolist(), excerpt.channels)
        stacks = [planes.grids_of(layers, *plane) for plane in series]
    data, outputs = windows_data(planes, stacks, excerpt, uses_weights(view))
    data["gain"], box = output_gain(view, layers.of_plane()), slices(outputs.box)
    if view.theirs is not None:
        data["theirs"] = {
            name: packed(planes.arranged(array)[box], outputs.origin, name != "differs")
            for name, array in view.theirs._asdict().items()
            if array is not None
        }
    values = view.output()[box]
    if view.pooled.mask is not None:
        mask = np.ascontiguousarray(
            planes.arranged(view.pooled.mask)[box], index_dtype(planes.size)
        )
        codes, data["widths"] = _winner_codes(planes, stacks, mask, outputs.places)
        data["winners"] = packed(codes, outputs.origin, False, colour_axis(planes, excerpt))
        # A page that holds every winner can look the values up, which saves a third of its size.
        if not values.is_missing().any() and _are_winners(values.values, mask, planes, excerpt):
            return data
    return data | {"raster": raster_data(values, planes, outputs)}


def _overlap(windows: Windows) -> int:
    """The most elements that two neighbours share."""
    starts, ends = windows.between(0, min(windows.count, _MOST_COMPARED))
    return int((ends[:-1] - starts[1:]).max(initial=0))


def _reached(axes: Sequence[DrawnAxis], elements: range) -> range:
    """The windows that hold any of `elements` in any plane, and at least one."""
    met = [axis.meeting(elements) for axis in axes]
    start = min(*(span.start for span in met), axes[0].windows.count - 1)
    return range(start, max(*(span.stop for span in met), start + 1))


def _grid(layers: Grids, outputs: Sequence[range], flat: bool, weighted: bool) -> list[list[Data]]:
    """By axis and then by layer, the windows that lead to `outputs`."""
    row = [Windows.identity(1)] if flat else []
    by_layer = [[*row, *axes_of(grid)] for grid in layers]
    axes = []
    for span, stack in zip(outputs, zip(*by_layer, strict=True), strict=True):
        first, last, chain = span.start, span.stop, []
        for windows in reversed(stack):
            starts, ends = windows.between(first, last)
            chain.append({"first": first, "starts": starts.tolist(), "ends": ends.tolist()})
            if weighted:
                extents = map(DrawnAxis(windows).extent, range(first, last))
                chain[-1]["exactStarts"], chain[-1]["exactEnds"] = zip(*extents, strict=True)
            first, last = int(starts[0]), int(ends[-1])
        axes.append(chain[::-1])
    return axes


def _winner_codes(
    planes: Planes, stacks: Sequence[Grids], mask: Array, outputs: Sequence[range]
) -> tuple[Array, list[int]]:
    """Each winner's place in its window, counted from 1 in a box of the widths also returned.

    These few small numbers pack far better than the mask itself. 0 is for no winner.
    """
    fields = [
        [axis.windows for axis in drawn_axes(planes.displayed_grids(layers))] for layers in stacks
    ]
    widths = [max(windows.widths[1] for windows in axis) for axis in zip(*fields, strict=True)]
    by_plane = mask.reshape(-1, *mask.shape[-len(outputs) :])
    codes = np.empty(by_plane.shape, np.min_scalar_type(math.prod(widths)))
    for at, indices in enumerate(by_plane):
        axes = zip(fields[at % len(fields)], outputs, strict=True)
        starts = np.ix_(*(w.between(s.start, s.stop)[0].astype(mask.dtype) for w, s in axes))
        code = np.zeros_like(indices)
        for place, start, width in zip(planes.places(indices), starts, widths, strict=True):
            code = code * width + place - start
        codes[at] = np.where(indices < 0, 0, code + 1)
    return codes.reshape(mask.shape), widths


def _are_winners(values: Array, mask: Array, planes: Planes, excerpt: Excerpt) -> bool:
    """Whether the values are, bit for bit, those that the mask points to within `excerpt`."""
    if tuple(map(len, excerpt.places)) != planes.size or mask.min() < 0:
        return False
    held, kept = planes.input.values[slices(excerpt.box)], len(excerpt.samples) + 1
    return all(
        as_numbers(planes.flattened(held[plane]).take(mask[plane])).tobytes()
        == as_numbers(values[plane]).tobytes()
        for plane in np.ndindex(mask.shape[:kept])
    )
