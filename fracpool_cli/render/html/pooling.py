"""The page of a fractional pooling, and of a grid by itself."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.fractional.frameworks import nan_policy_like
from fracpool_cli.render.figures.marks import drawn_axes
from fracpool_cli.render.html.cards import glimpse, picture_card, scores_card
from fracpool_cli.render.html.cuts import Excerpt, fitted_page, whole_cut
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.ranks import ranks_data
from fracpool_cli.render.html.results import result_data, windows_data
from fracpool_cli.render.html.source import axes_data, cut_notes, source_data, usual_tones
from fracpool_cli.render.interest import point_of_interest
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.results import earlier_results
from fracpool_cli.render.style import CYAN, LEMON, hex_colour, printable
from fracpool_cli.render.tones import unlike
from fracpool_cli.render.views import GridView, PoolView, Result, Source
from fracpool_cli.settings.pictures import PictureSettings

_WINNERS = ((255, 176, 32), LEMON, CYAN)
_LONGEST_GRID_AXIS = 100_000
_BYTES_FOR_A_GRID = 50_000
"""What a plane's own grid counts as, which bounds how many of them are worked out."""


def pool_page(view: PoolView) -> bytes:
    planes = Planes(view.source)
    choice, spot = point_of_interest(view, planes)
    output = choice.volume(planes.patch(view.results[0].values, view.results[0].missing))
    pixels = glimpse(output, choice, view.look, view.reduce)
    fit, card = usual_tones(planes, view.look), _card(view, choice, pixels)
    variants = [[*earlier_results(view, result), result] for result in view.results]

    def build(cut: Excerpt) -> bytes:
        data = {
            "title": printable(view.source.name),
            "reduce": view.reduce,
            "rankedBy": view.ranked_by,
            "winnerColour": hex_colour(unlike(pixels[::4, ::4], _WINNERS)[0]),
            "leftOut": _left_out(view),
            "notes": cut_notes(choice, cut) + _layer_notes(view, variants[0]),
            "verdict": view.verdict,
            "spot": spot,
            "source": source_data(choice, cut, view.look, fit),
            "variants": [_variant(view, planes, cut, *pair) for pair in enumerate(variants)],
        }
        return document("pooling", data, card)

    centre = _centre(view.results[0], choice, spot)
    bytes_each = _bytes_each(view, [stage for stages in variants for stage in stages])
    return fitted_page(build, whole_cut(choice), choice, centre, view.look, bytes_each)


def grid_page(view: GridView) -> bytes:
    size = view.stacks[0].layers[0].input_size
    layout = plane_layout(len(size))
    choice = Choice(Planes(Source("", np.broadcast_to(False, size), layout)))
    cut = Excerpt(
        (), range(1), tuple(range(min(n, _LONGEST_GRID_AXIS)) for n in choice.planes.size)
    )
    variants = [
        {
            "facts": stack.facts,
            "stages": [
                windows_data(choice.planes, [stack.layers[: last + 1]], cut)[0]
                for last in range(len(stack.layers))
            ],
        }
        for stack in view.stacks
    ]
    data = {
        "title": "Fractional pooling grid",
        "notes": cut_notes(choice, cut, advise=False),
        "source": axes_data(choice, cut, PictureSettings()),
        "variants": variants,
    }
    return document("pooling", data)


def _variant(
    view: PoolView, planes: Planes, cut: Excerpt, number: int, results: list[Result]
) -> Data:
    """`results` are those after each layer."""
    stages = [result_data(planes, earlier, cut) for earlier in results[:-1]]
    stages.append(result_data(planes, results[-1], cut, view.theirs))
    if view.heads:
        stages[-1]["ranks"] = ranks_data(view.heads[number], cut, planes)
    return {"facts": results[-1].facts, "stages": stages}


def _left_out(view: PoolView) -> list[str]:
    policy = nan_policy_like(view.results[0].layers.like, view.settings)
    kinds = {
        "missing values": view.source.missing is not None,
        "NaNs": policy == "omit" and is_float(view.source.data.dtype),
        "transparent pixels": view.statistics.alpha is not None,
    }
    return [kind for kind, applies in kinds.items() if applies]


def _layer_notes(view: PoolView, results: list[Result]) -> list[str]:
    hidden = len(results[-1].layers.grids) > len(results) and view.theirs is None
    return ["The input is too large to show each layer, so only the last is here."] * hidden


def _centre(result: Result, choice: Choice, spot: tuple[int, ...] | None) -> list[int]:
    """The input element to keep if not all fit."""
    if spot is None:
        return [length // 2 for length in choice.planes.size]
    axes = drawn_axes(choice.planes.upright(choice.layers(result.layers)))
    return [axis.window(at).start for axis, at in zip(axes, spot, strict=True)]


def _bytes_each(view: PoolView, stages: list[Result]) -> float:
    """Roughly the browser's memory for each element of the input."""
    data = view.source.data
    itemsize = as_numbers(np.zeros(1, data.dtype)).itemsize
    outputs = sum(stage.values.size for stage in stages) / data.size
    each = itemsize + outputs * (itemsize + 1 + 16 * (view.theirs is not None))
    if stages[-1].layers.by_plane:
        each += len(stages) * _BYTES_FOR_A_GRID / math.prod(stages[-1].layers.grids[0].input_size)
    return float(each)


def _card(view: PoolView, choice: Choice, pixels: Array) -> Data:
    planes, output = choice.planes, view.results[0].layers.of_plane()[-1].output_size
    sizes = (" × ".join(map(str, size)) for size in (planes.stored_size, output))
    card = picture_card(pixels) | {"summary": " → ".join(sizes)}
    if view.heads:
        card |= scores_card(view.heads[0], planes, range(planes.channel_count), choice.channel)
    return card
