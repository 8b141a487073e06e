"""The page of a fractional pooling, and of a grid by itself: windows, winners and values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.arrays.pixels import LUMA_WEIGHTS
from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.layers import percent, total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.render import rules
from fracpool_cli.render.colours import by_contrast
from fracpool_cli.render.html.document import Data, document, packed
from fracpool_cli.render.html.excerpts import Excerpt, fitted_page
from fracpool_cli.render.html.index import card_pixels, picture_card, scores_card
from fracpool_cli.render.html.ranks import ranks_data
from fracpool_cli.render.html.source import (
    axes_data,
    colour_axis,
    heading_data,
    raster_data,
    size_data,
    source_data,
    spans,
    usual_scale,
)
from fracpool_cli.render.planes import Choice, Grids, Planes, slices
from fracpool_cli.render.style import CYAN, LEMON, hex_colour, printable
from fracpool_cli.render.views import GridView, PoolView
from fracpool_cli.render.windows import DrawnAxis, drawn_axes
from fracpool_cli.settings.operators import LUMA, ONE_HOT, WHOLE_CLASSES
from fracpool_cli.settings.outputs import PictureSettings

_WINNERS = ((255, 176, 32), LEMON, CYAN)
_LONGEST_GRID_AXIS = 100_000
_BYTES_FOR_THEIRS = 16
_BYTES_FOR_A_GRID = 50_000
"""What a plane's own grid counts as, which bounds how many of them are worked out."""
_MOST_COMPARED = 1 << 20


def pool_page(view: PoolView) -> bytes:
    planes, choice = view.planes, view.shown_plane()
    first_output = view.special_output(choice)
    reduction = rules.preview_reduction(view, choice.channel)
    pixels = card_pixels(choice.volume(view.output()), choice, view.look, reduction)
    results = [view, *view.other_variants]
    variants = [[*result.earlier_layers(len(results)), result] for result in results]
    rule, card = _rule_data(view), _card(view, pixels)
    notes = []
    if len(view.pooler.layers.grids) > len(variants[0]) and view.theirs is None:
        notes.append("The input is too large to show each layer, so only the last is here.")

    def build(excerpt: Excerpt) -> bytes:
        data = heading_data(view) | {
            "rule": rule,
            "winnerColour": hex_colour(by_contrast(pixels[::4, ::4], _WINNERS)[0]),
            "notes": excerpt.notes(planes) + notes,
            "firstOutput": first_output,
            "source": source_data(choice, excerpt, view.look, usual_scale(view)),
            "variants": [_variant_data(stages, excerpt) for stages in variants],
        }
        return document("pooling", data, card)

    centre = [length // 2 for length in planes.size]
    if first_output is not None:
        axes = drawn_axes(planes.displayed_grids(view.grids(choice)))
        centre = [axis.window(at).start for axis, at in zip(axes, first_output, strict=True)]
    bytes_each = _bytes_each(view, [stage for stages in variants for stage in stages])
    return fitted_page(build, Excerpt.whole(planes), choice, centre, view.look, bytes_each)


def grid_page(view: GridView) -> bytes:
    size = view.stacks[0].layers[0].input_size
    blank = np.broadcast_to(False, size)
    header = Header(axes_from(size, plane_layout(len(size))), blank.dtype, Origin(""))
    planes = Planes(Image(header, blank.__getitem__))
    excerpt = Excerpt((), range(1), tuple(range(min(n, _LONGEST_GRID_AXIS)) for n in planes.size))
    variants = [
        {
            "facts": stack.facts,
            "stages": [
                _windows_data(planes, [stack.layers[: last + 1]], excerpt)[0]
                for last in range(len(stack.layers))
            ],
        }
        for stack in view.stacks
    ]
    data = {
        "title": "Pooling grid",
        "notes": excerpt.notes(planes, advise=False),
        "source": axes_data(Choice(planes), excerpt, PictureSettings()),
        "variants": variants,
    }
    return document("pooling", data)


def _variant_data(stages: list[PoolView], excerpt: Excerpt) -> Data:
    """One variant's result after each layer, and any Weldon pooling of the last."""
    data, last = [_result_data(stage, excerpt) for stage in stages], stages[-1]
    if last.head is not None:
        data[-1]["ranks"] = ranks_data(last.head, excerpt, last.planes, excerpt.channels)
    return {"facts": last.facts, "stages": data}


def _rule_data(view: PoolView) -> Data:
    """The reduction's row of traits, and all else that the page needs to explain an output."""
    settings, statistics, reduction = view.pooler.settings, view.pooler.statistics, view.reduction
    planes, rank_by, ranked = view.planes, settings.rank_by, rules.ranked_by(view)
    has_alpha = statistics.alpha is not None
    skips_transparent = has_alpha and (reduction.has_winner or not statistics.premultiplied)
    left_out = {
        "missing values": planes.input.missing is not None,
        "NaNs": rules.omits_nan(view),
        "transparent pixels": skips_transparent,
    }
    return {
        "title": rules.operator_name(view),
        "name": reduction.name,
        "noun": rules.result_noun(view),
        "plainArithmetic": rules.is_plain_arithmetic(view),
        "hasWinner": reduction.has_winner,
        "keepsHighest": reduction.keeps_highest,
        "keepsLowest": reduction.keeps_lowest,
        "addsUp": reduction.adds_up,
        "rankedBy": ranked and printable(ranked),
        "rankChannel": rank_by % planes.channel_count if isinstance(rank_by, int) else None,
        "lumaWeights": LUMA_WEIGHTS if rank_by == LUMA else None,
        "byColour": rank_by in WHOLE_CLASSES,
        "oneHot": rank_by == ONE_HOT,
        "ranksClasses": settings.ranks_classes or rank_by in WHOLE_CLASSES,
        "negativeScale": statistics.negative_scale,
        "alphaChannel": statistics.alpha,
        "skipsTransparent": skips_transparent,
        "alphaWeights": skips_transparent and reduction.averages,
        "omitsNan": rules.omits_nan(view),
        "leftOut": [kind for kind, applies in left_out.items() if applies],
        "sentences": rules.rule_sentences(view),
    }


def _bytes_each(view: PoolView, stages: list[PoolView]) -> float:
    """Roughly the browser's memory for each element of the input."""
    inputs = view.planes.input.values
    outputs = sum(stage.pooled.values.size for stage in stages) / inputs.size
    each: float = as_numbers(inputs[..., :0]).itemsize
    each += outputs * (as_numbers(view.pooled.values[..., :0]).itemsize + 1)
    if view.theirs is not None:
        each += outputs * _BYTES_FOR_THEIRS
    if view.pooler.layers.by_plane:
        each += len(stages) * _BYTES_FOR_A_GRID / math.prod(view.planes.size)
    return float(each)


def _card(view: PoolView, pixels: Array) -> Data:
    """What a folder's index shows of this page."""
    planes = view.planes
    sizes = (" × ".join(map(str, size)) for size in (planes.stored_size, view.output_size))
    card = picture_card(pixels) | {"summary": " → ".join(sizes)}
    if view.head is not None:
        card |= scores_card(view.head, planes, planes.channel_numbers, "output")
    return card


def _windows_data(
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
        "grids": [_grid_data(layers, outputs, planes.flat, weighted) for layers in shown],
    }
    return data, replace(excerpt, places=outputs)


def _result_data(view: PoolView, excerpt: Excerpt) -> Data:
    """The outputs that an excerpt of the input reaches: windows, winners, values and theirs."""
    planes, layers = view.planes, view.pooler.layers
    stacks = [layers.of_plane()]
    if layers.by_plane:
        series = itertools.product(excerpt.sample_numbers(planes).tolist(), excerpt.channels)
        stacks = [planes.grids_of(layers, *plane) for plane in series]
    data, outputs = _windows_data(planes, stacks, excerpt, rules.uses_weights(view))
    data["gain"] = rules.output_gain(view, layers.of_plane())
    box = slices(outputs.box)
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


def _grid_data(
    layers: Grids, outputs: Sequence[range], flat: bool, weighted: bool
) -> list[list[Data]]:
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
