"""The page of a Weldon pooling."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import as_numbers
from fracpool_cli.render.html.cards import glimpse, picture_card, scores_card, tiles_card
from fracpool_cli.render.html.cuts import Excerpt, fitted_page, whole_cut
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.html.ranks import ranks_data
from fracpool_cli.render.html.source import Fit, cut_notes, source_data, usual_tones
from fracpool_cli.render.interest import ranked_series
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.style import printable
from fracpool_cli.render.tilemap import TileMap, score_tones
from fracpool_cli.render.views import WeldonView

_MOST_ACROSS = 3000
_MOST_MAPS = 200
_BYTES_FOR_A_TILE = 24


def weldon_page(view: WeldonView) -> bytes:
    planes = Planes(view.source)
    bag, column = ranked_series(view)
    choice = Choice(planes, bag, view.channels[column])
    channels = range(view.channels[0], view.channels[-1] + 1)
    whole = replace(whole_cut(choice), channels=channels)
    count = math.prod(planes.size)
    instances = f"{count:,} {view.noun}{'s' * (count != 1)}"
    card = _card(view, choice) | scores_card(view.ranking, planes, channels, column)
    card["summary"] = instances

    def build(cut: Excerpt) -> bytes:
        first = view.channels[0]
        data = {
            "title": printable(view.source.name),
            "instances": instances,
            "rankedBy": _ranked_by(view, planes),
            "notes": cut_notes(choice, cut, whole, advise=not planes.flat),
            "verdict": view.verdict,
            "source": source_data(choice, cut, view.look, _tones(view, planes), not planes.flat),
            "ranks": ranks_data(view.ranking, cut, planes, first, view.theirs),
            "maps": _maps(view, planes, cut) if planes.flat else None,
        }
        return document("weldon", data, card)

    high, low = view.ranking.extremes.high, view.ranking.extremes.low
    top = np.concatenate([side.mask[bag, column, :1] for side in (high, low)])[0]
    centre = [int(at) for at in planes.places(top)]
    bytes_each = max(view.source.data.itemsize, 2) + planes.flat * _BYTES_FOR_A_TILE / len(
        view.channels
    )
    return fitted_page(build, _ranked(whole, view, choice), choice, centre, view.look, bytes_each)


def _ranked(whole: Excerpt, view: WeldonView, choice: Choice) -> Excerpt:
    """Only bags that the ranking holds, and not too many that each have a map."""
    bags = len(view.ranking.extremes.high.mask)
    most = bags if view.coords is None else min(bags, _MOST_MAPS)
    if most >= math.prod(map(len, whole.samples)):
        return whole
    *outer, inner = choice.sample_index
    start = max(0, inner + 1 - most)
    last = range(start, min(start + most, len(whole.samples[-1])))
    return replace(whole, samples=(*(range(at, at + 1) for at in outer), last))


def _tones(view: WeldonView, planes: Planes) -> Fit:
    if planes.flat:
        return lambda scores, _: score_tones(scores, view.look.value_range)
    return usual_tones(planes, view.look)


def _ranked_by(view: WeldonView, planes: Planes) -> str | None:
    rank_by = view.ranking.rank_by
    if isinstance(rank_by, int):
        return f"channel {printable(planes.channel_name(view.channels[rank_by]))}"
    return rank_by


def _maps(view: WeldonView, planes: Planes, cut: Excerpt) -> list[Data]:
    """A map for each bag that the page holds, or one for all if they have no coordinates."""
    instances = cut.places[-1]
    if view.coords is None:
        tiles = TileMap.in_rows(len(instances))
        return [{"size": tiles.size, "cells": packed(tiles.cells.T, smooth=True)}]
    by_bag = view.coords.reshape(*planes.sample_shape, -1, 2)
    maps = []
    for bag in itertools.product(*cut.samples):
        coords = as_numbers(by_bag[bag][instances.start : instances.stop])
        tiles = TileMap.of(coords, _MOST_ACROSS)
        data = {"size": tiles.size, "corner": tiles.corner, "pitch": tiles.pitch}
        maps.append(data | {"cells": packed(tiles.cells.T), "coords": packed(coords.T)})
    return maps


def _card(view: WeldonView, choice: Choice) -> Data:
    if not choice.planes.flat:
        return picture_card(glimpse(choice.volume(choice.planes.input), choice, view.look, "max"))
    coords = None if view.coords is None else view.coords[choice.sample]
    return tiles_card(choice.bag(), coords, view.look)
