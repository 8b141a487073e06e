"""The page of a fractional pooling, and of a grid by itself."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.arrays.pixels import LUMA_WEIGHTS
from fracpool_cli.render.colours import by_contrast
from fracpool_cli.render.figures.marks import drawn_axes
from fracpool_cli.render.html.cards import card_pixels, picture_card, scores_card
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.excerpts import Excerpt, fitted_page, whole_excerpt
from fracpool_cli.render.html.ranks import ranks_data
from fracpool_cli.render.html.results import result_data, windows_data
from fracpool_cli.render.html.source import (
    axes_data,
    excerpt_notes,
    heading_data,
    source_data,
    usual_scale,
)
from fracpool_cli.render.interest import point_of_interest
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.results import earlier_results
from fracpool_cli.render.rules import (
    omits_nan,
    operator_name,
    output_gain,
    preview_reduction,
    ranked_by,
    rule_sentences,
)
from fracpool_cli.render.style import CYAN, LEMON, hex_colour, printable
from fracpool_cli.render.views import GridView, PoolView, ResultView, Source
from fracpool_cli.settings.operators import LUMA, ONE_HOT, WHOLE_CLASSES
from fracpool_cli.settings.pictures import PictureSettings

_WINNERS = ((255, 176, 32), LEMON, CYAN)
_LONGEST_GRID_AXIS = 100_000
_BYTES_FOR_THEIRS = 16
_BYTES_FOR_A_GRID = 50_000
"""What a plane's own grid counts as, which bounds how many of them are worked out."""


def pool_page(view: PoolView) -> bytes:
    planes = Planes(view.source)
    choice, first_output = point_of_interest(view, planes)
    output = choice.volume(planes.patch(view.results[0].values, view.results[0].missing))
    pixels = card_pixels(output, choice, view.look, preview_reduction(view, choice.channel))
    fit, card = usual_scale(planes, view.look), _card(view, choice, pixels)
    variants = [[*earlier_results(view, result), result] for result in view.results]
    rule = _rule_data(view, planes)

    def build(excerpt: Excerpt) -> bytes:
        data = heading_data(view.source) | {
            "rule": rule,
            "winnerColour": hex_colour(by_contrast(pixels[::4, ::4], _WINNERS)[0]),
            "notes": excerpt_notes(choice, excerpt) + _layer_notes(view, variants[0]),
            "verdict": view.verdict,
            "firstOutput": first_output,
            "source": source_data(choice, excerpt, view.look, fit),
            "variants": [_variant(view, planes, excerpt, *pair) for pair in enumerate(variants)],
        }
        return document("pooling", data, card)

    centre = _centre(view.results[0], choice, first_output)
    bytes_each = _bytes_each(view, [stage for stages in variants for stage in stages])
    return fitted_page(build, whole_excerpt(choice), choice, centre, view.look, bytes_each)


def grid_page(view: GridView) -> bytes:
    size = view.stacks[0].layers[0].input_size
    layout = plane_layout(len(size))
    choice = Choice(Planes(Source("", np.broadcast_to(False, size), layout)))
    excerpt = Excerpt(
        (), range(1), tuple(range(min(n, _LONGEST_GRID_AXIS)) for n in choice.planes.size)
    )
    variants = [
        {
            "facts": stack.facts,
            "stages": [
                windows_data(choice.planes, [stack.layers[: last + 1]], excerpt)[0]
                for last in range(len(stack.layers))
            ],
        }
        for stack in view.stacks
    ]
    data = {
        "title": "Pooling grid",
        "notes": excerpt_notes(choice, excerpt, advise=False),
        "source": axes_data(choice, excerpt, PictureSettings()),
        "variants": variants,
    }
    return document("pooling", data)


def _variant(
    view: PoolView, planes: Planes, excerpt: Excerpt, number: int, results: list[ResultView]
) -> Data:
    """`results` are those after each layer."""
    weighted = not view.settings.reduction.has_winner
    stages = []
    for result in results:
        theirs = view.theirs if result is results[-1] else None
        stages.append(result_data(planes, result, excerpt, weighted, theirs))
        stages[-1]["gain"] = output_gain(view, result.layers.of_plane())
    if view.heads:
        stages[-1]["ranks"] = ranks_data(view.heads[number], excerpt, planes, excerpt.channels)
    return {"facts": results[-1].facts, "stages": stages}


def _rule_data(view: PoolView, planes: Planes) -> Data:
    """The reduction's row of traits, and all else that the page needs to explain an output."""
    settings, statistics, reduction = view.settings, view.statistics, view.settings.reduction
    rank_by, ranked = settings.rank_by, ranked_by(view)
    has_alpha = statistics.alpha is not None
    averages = not (reduction.has_winner or reduction.adds_up)
    skips_transparent = has_alpha and (reduction.has_winner or not statistics.premultiplied)
    left_out = {
        "missing values": view.source.missing is not None,
        "NaNs": omits_nan(view),
        "transparent pixels": skips_transparent,
    }
    return {
        "title": operator_name(view),
        "name": reduction.name,
        "noun": reduction.noun,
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
        "alphaWeights": skips_transparent and averages,
        "omitsNan": omits_nan(view),
        "leftOut": [kind for kind, applies in left_out.items() if applies],
        "sentences": rule_sentences(view),
    }


def _layer_notes(view: PoolView, results: list[ResultView]) -> list[str]:
    if len(results[-1].layers.grids) > len(results) and view.theirs is None:
        return ["The input is too large to show each layer, so only the last is here."]
    return []


def _centre(result: ResultView, choice: Choice, output: tuple[int, ...] | None) -> list[int]:
    """The input element to keep if not all fit."""
    if output is None:
        return [length // 2 for length in choice.planes.size]
    axes = drawn_axes(choice.planes.displayed_grids(choice.layers(result.layers)))
    return [axis.window(at).start for axis, at in zip(axes, output, strict=True)]


def _bytes_each(view: PoolView, stages: list[ResultView]) -> float:
    """Roughly the browser's memory for each element of the input."""
    data = view.source.data
    itemsize = as_numbers(np.zeros(1, data.dtype)).itemsize
    outputs = sum(stage.values.size for stage in stages) / data.size
    each = itemsize + outputs * (as_numbers(stages[-1].values[..., :0]).itemsize + 1)
    if view.theirs is not None:
        each += outputs * _BYTES_FOR_THEIRS
    if stages[-1].layers.by_plane:
        each += len(stages) * _BYTES_FOR_A_GRID / math.prod(stages[-1].layers.grids[0].input_size)
    return float(each)


def _card(view: PoolView, choice: Choice, pixels: Array) -> Data:
    planes, output = choice.planes, view.results[0].layers.of_plane()[-1].output_size
    sizes = (" × ".join(map(str, size)) for size in (planes.stored_size, output))
    card = picture_card(pixels) | {"summary": " → ".join(sizes)}
    if view.heads:
        card |= scores_card(view.heads[0], planes, range(planes.channel_count), "output")
    return card
