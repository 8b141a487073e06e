"""The page of a Weldon pooling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures.evidence import EvidencePanels
from fracpool_cli.render.html.cards import (
    CARD_SIDE,
    card_pixels,
    picture_card,
    scores_card,
    tiles_card,
)
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.excerpts import Excerpt, fitted_page, whole_excerpt
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.html.ranks import differences_data, ranks_data
from fracpool_cli.render.html.source import (
    excerpt_notes,
    heading_data,
    scale_data,
    source_data,
    usual_scale,
)
from fracpool_cli.render.interest import ranked_plane
from fracpool_cli.render.photos import Photo
from fracpool_cli.render.planes import Choice, Patch, Planes, slices
from fracpool_cli.render.previews import fitted_size
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.rules import weldon_ranked_by
from fracpool_cli.render.scores import columns_by_score
from fracpool_cli.render.style import counted, printable
from fracpool_cli.render.tilemap import TileMap, score_scale
from fracpool_cli.render.views import Source, WeldonView
from fracpool_cli.settings.reductions import MAX

_MOST_ACROSS = 3000
_MOST_MAPS, _MOST_MAPS_ON_CARD = 200, 8
_BYTES_FOR_A_TILE = 24
_PHOTO_SIDE = 2000


def weldon_page(view: WeldonView) -> bytes:
    planes = Planes(view.source)
    choice, column = ranked_plane(view, planes)
    instances = counted(math.prod(planes.size), view.noun)
    # A page that cannot hold all channels keeps the first of these.
    columns = list(dict.fromkeys([column, *columns_by_score(view.ranking, choice.sample)]))
    card = _thumbnails(view, choice, columns) | {"summary": instances}
    card |= scores_card(view.ranking, planes, view.channels, view.noun)
    ranked_by = weldon_ranked_by(view)
    photo = None if view.photo is None else _photo_uri(view.photo)

    def build(excerpt: Excerpt) -> bytes:
        kept = sorted(columns[: len(excerpt.channels)], key=view.channels.__getitem__)
        held = Planes(_with_channels(planes, [view.channels[at] for at in kept]))
        shown = replace(choice, planes=held, channel=kept.index(column))
        notes = excerpt_notes(shown, excerpt, advise=not planes.flat)
        if len(kept) < len(columns):
            notes.append(
                f"This page holds the {len(kept):,} strongest of {len(columns):,} channels."
            )
        maps = _tile_maps(view, planes, excerpt)
        data = heading_data(view.source) | {
            "instances": instances,
            "rankedBy": ranked_by and printable(ranked_by),
            "notes": notes,
            "verdict": view.verdict,
            "source": _source_data(view, shown, excerpt),
            "ranks": ranks_data(view.ranking, excerpt, held, kept, view.theirs),
            "differences": differences_data(view, excerpt, held, kept),
            "listsChannels": len(kept) > 1 and not _is_picture(view, held),
            "maps": [_map_data(*pair) for pair in maps] or None,
            "photo": photo and {"uri": photo} | _photo_places(view, maps),
        }
        return document("weldon", data, card)

    high, low = view.ranking.extremes.high, view.ranking.extremes.low
    top = np.concatenate([side.mask[choice.sample, column, :1] for side in (high, low)])[0]
    centre = [int(at) for at in planes.places(top)]
    bytes_each: float = max(view.source.data.itemsize, 2)
    if planes.flat:
        bytes_each += _BYTES_FOR_A_TILE / len(columns)
    whole = replace(_ranked_bags(view, choice), channels=range(len(columns)))
    return fitted_page(build, whole, replace(choice, channel=0), centre, view.look, bytes_each)


def _ranked_bags(view: WeldonView, choice: Choice) -> Excerpt:
    """Only bags that the ranking holds, and not too many that each have a map."""
    whole, bags = whole_excerpt(choice), len(view.ranking.extremes.high.mask)
    most = bags if view.coords is None else min(bags, _MOST_MAPS)
    if most >= math.prod(map(len, whole.samples)):
        return whole
    *outer, inner = choice.sample_index
    start = max(0, inner + 1 - most)
    last = range(start, min(start + most, len(whole.samples[-1])))
    return replace(whole, samples=(*(range(at, at + 1) for at in outer), last))


def _with_channels(planes: Planes, numbers: list[int]) -> Source:
    """The source with only these of its channels, which are in rising order."""
    source = planes.source
    if numbers == list(range(planes.channel_count)):
        return source
    is_run = numbers == list(range(numbers[0], numbers[-1] + 1))
    before = (slice(None),) * source.layout.index("C")
    chosen = Patch(source.data, source.missing)[
        *before, slice(numbers[0], numbers[-1] + 1) if is_run else numbers
    ]
    return replace(
        source,
        data=chosen.values,
        missing=chosen.missing,
        channel_numbers=tuple(numbers),
        channel_names=tuple(map(planes.channel_name, numbers)),
    )


def _is_picture(view: WeldonView, planes: Planes) -> bool:
    """True for pixels that are shown as they are, and false for scores."""
    return view.photo is None and not planes.flat and planes.is_picture(0)


def _source_data(view: WeldonView, choice: Choice, excerpt: Excerpt) -> Data:
    planes, look = choice.planes, view.look
    if _is_picture(view, planes) or view.source.palette is not None:
        return source_data(choice, excerpt, look, usual_scale(planes, look), not planes.flat)

    def of_scores(scores: Patch, is_picture: bool) -> ColourScale:
        return score_scale(scores, look.value_range)

    data = source_data(choice, excerpt, look, of_scores, in_colour=False)
    if len(excerpt.channels) > 1:
        data["sharedScale"] = scale_data(of_scores(planes.input[slices(excerpt.box)], False))
    return data


def _tile_maps(
    view: WeldonView, planes: Planes, excerpt: Excerpt
) -> list[tuple[TileMap, Array | None]]:
    """A map and the coordinates of each bag that the page holds, or one map if they have none."""
    if not planes.flat:
        return []
    instances = excerpt.places[-1]
    if view.coords is None:
        return [(TileMap.in_rows(len(instances)), None)]
    by_bag = view.coords.reshape(*planes.sample_shape, -1, 2)
    maps: list[tuple[TileMap, Array | None]] = []
    for bag in itertools.product(*excerpt.samples):
        coords = as_numbers(by_bag[bag][instances.start : instances.stop])
        tiles = TileMap.of(coords, _MOST_ACROSS)
        if view.photo is not None:
            height, width = (length * view.photo.scale for length in view.photo.size)
            if max(height, width) <= _MOST_ACROSS * tiles.pitch:
                tiles = tiles.covering(height, width)
        maps.append((tiles, coords))
    return maps


def _map_data(tiles: TileMap, coords: Array | None) -> Data:
    data = {"size": tiles.size, "cells": packed(tiles.cells.T, smooth=coords is None)}
    if coords is None:
        return data
    return data | {"corner": tiles.corner, "pitch": tiles.pitch, "coords": packed(coords.T)}


def _photo_uri(photo: Photo) -> str:
    return data_uri(photo.resized(*fitted_size(photo.size, _PHOTO_SIDE)), "jpeg")


def _photo_places(view: WeldonView, maps: Sequence[tuple[TileMap, Array | None]]) -> Data:
    """The cells that the photo covers on each map, and the shape that it gives a cell."""
    assert view.photo is not None
    size, photo = Planes(view.source).size, view.photo
    extents = [photo.extent(size, tiles) for tiles, _ in maps] or [photo.extent(size, None)]
    pairs = zip(view.photo.size, extents[0], strict=True)
    sides = [pixels / (stop - start) for pixels, (start, stop) in pairs]
    return {"extents": extents, "cellShape": [side / max(sides) for side in sides]}


def _thumbnails(view: WeldonView, choice: Choice, columns: list[int]) -> Data:
    planes = choice.planes
    if view.photo is not None:
        panels = EvidencePanels(view, choice.sample, columns[:1], CARD_SIDE)
        return picture_card(panels.pixels(columns[0])) | {"pictureChannel": choice.channel}
    if not planes.flat:
        card = picture_card(card_pixels(choice.volume(planes.input), choice, view.look, MAX))
        return card if choice.is_picture else card | {"pictureChannel": choice.channel}
    if len(columns) > _MOST_MAPS_ON_CARD:
        columns = columns[:1]
    choices = [replace(choice, channel=view.channels[at]) for at in columns]
    coords = None if view.coords is None else view.coords[choice.sample]
    return tiles_card(choices, coords, view.look)
