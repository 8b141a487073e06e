"""The page of a fractional pooling, and of a grid by itself."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.arrays.pixels import LUMA_WEIGHTS
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.render import rules
from fracpool_cli.render.colours import by_contrast
from fracpool_cli.render.html.cards import card_pixels, picture_card, scores_card
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.excerpts import Excerpt, fitted_page
from fracpool_cli.render.html.ranks import ranks_data
from fracpool_cli.render.html.results import result_data, windows_data
from fracpool_cli.render.html.source import axes_data, heading_data, source_data, usual_scale
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.style import CYAN, LEMON, hex_colour, printable
from fracpool_cli.render.views import GridView, PoolView
from fracpool_cli.render.windows import drawn_axes
from fracpool_cli.settings.operators import LUMA, ONE_HOT, WHOLE_CLASSES
from fracpool_cli.settings.pictures import PictureSettings

_WINNERS = ((255, 176, 32), LEMON, CYAN)
_LONGEST_GRID_AXIS = 100_000
_BYTES_FOR_THEIRS = 16
_BYTES_FOR_A_GRID = 50_000
"""What a plane's own grid counts as, which bounds how many of them are worked out."""


def pool_page(view: PoolView) -> bytes:
    planes, choice = view.planes, view.shown_plane()
    first_output, reduction = (
        view.special_output(choice),
        rules.preview_reduction(view, choice.channel),
    )
    pixels = card_pixels(choice.volume(view.output()), choice, view.look, reduction)
    results = [view, *view.other_variants]
    variants = [[*result.earlier_layers(len(results)), result] for result in results]
    rule, card, notes = _rule_data(view), _card(view, pixels), []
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
                windows_data(planes, [stack.layers[: last + 1]], excerpt)[0]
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
    data, last = [result_data(stage, excerpt) for stage in stages], stages[-1]
    if last.head is not None:
        data[-1]["ranks"] = ranks_data(last.head, excerpt, last.planes, excerpt.channels)
    return {"facts": last.facts, "stages": data}


def _rule_data(view: PoolView) -> Data:
    """The reduction's row of traits, and all else that the page needs to explain an output."""
    settings, statistics, reduction = (
        view.pooler.settings,
        view.pooler.statistics,
        view.pooler.settings.reduction,
    )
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
