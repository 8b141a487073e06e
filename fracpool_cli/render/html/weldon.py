"""The page of a Weldon pooling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import ColourScale, fitted_size, score_scale
from fracpool_cli.render.figures.evidence import HeatMaps
from fracpool_cli.render.html import index
from fracpool_cli.render.html.document import Data, document, packed
from fracpool_cli.render.html.excerpts import Excerpt, fitted_page
from fracpool_cli.render.html.ranks import differences_data, ranks_data
from fracpool_cli.render.html.source import heading_data, scale_data, source_data, usual_scale
from fracpool_cli.render.planes import Choice, Patch, Planes, slices
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import counted, printable
from fracpool_cli.render.tilemap import Photo, TileMap
from fracpool_cli.render.views import WeldonView
from fracpool_cli.settings.reductions import MAX

_MOST_ACROSS = 3000
_MOST_MAPS, _MOST_MAPS_ON_CARD = 200, 8
_BYTES_FOR_A_TILE = 24
_PHOTO_SIDE = 2000


def weldon_page(view: WeldonView) -> bytes:
    planes = view.planes
    choice, column = view.shown_plane()
    instances = counted(math.prod(planes.size), view.noun)
    # A page that cannot hold all channels keeps the first of these.
    columns = list(dict.fromkeys([column, *view.ranking.columns_by_score(choice.sample)]))
    card = _thumbnails(view, choice, columns) | {"summary": instances}
    card |= index.scores_card(view.ranking, planes, view.channels, view.noun)
    photo, uri = view.photo, None
    if photo is not None:
        uri = data_uri(photo.resized(*fitted_size(photo.size, _PHOTO_SIDE)), "jpeg")

    def build(excerpt: Excerpt) -> bytes:
        kept = sorted(columns[: len(excerpt.channels)], key=view.channels.__getitem__)
        held = planes.with_channels([view.channels[at] for at in kept])
        shown = replace(choice, planes=held, channel=kept.index(column))
        notes = excerpt.notes(held, advise=not planes.flat)
        if len(kept) < len(columns):
            notes.append(
                f"This page holds the {len(kept):,} strongest of {len(columns):,} channels."
            )
        maps = _tile_maps(view, excerpt)
        data = heading_data(view) | {
            "instances": instances,
            "rankedBy": view.ranked_by and printable(view.ranked_by),
            "notes": notes,
            "source": _source_data(view, shown, excerpt),
            "ranks": ranks_data(view.ranking, excerpt, held, kept, view.theirs),
            "differences": differences_data(view, excerpt, held, kept),
            "listsChannels": len(kept) > 1 and not _is_picture(view, held),
            "maps": [_map_data(*pair) for pair in maps] or None,
            "photo": photo and {"uri": uri} | _photo_places(photo, planes, maps),
        }
        return document("weldon", data, card)

    centre = planes.place(view.ranking.first_instance(choice.sample, column))
    bytes_each: float = max(planes.header.dtype.itemsize, 2)
    if planes.flat:
        bytes_each += _BYTES_FOR_A_TILE / len(columns)
    whole = replace(_ranked_bags(view, choice), channels=range(len(columns)))
    return fitted_page(build, whole, replace(choice, channel=0), centre, view.look, bytes_each)


def _ranked_bags(view: WeldonView, choice: Choice) -> Excerpt:
    """The bags that a page can hold: only ranked ones, and not too many that each have a map."""
    whole, bags = Excerpt.whole(view.planes), view.ranking.bag_count
    most = bags if view.coords is None else min(bags, _MOST_MAPS)
    if most >= math.prod(map(len, whole.samples)):
        return whole
    *outer, inner = choice.sample_index
    start = max(0, inner + 1 - most)
    last = range(start, min(start + most, len(whole.samples[-1])))
    return replace(whole, samples=(*(range(at, at + 1) for at in outer), last))


def _is_picture(view: WeldonView, planes: Planes) -> bool:
    """True for pixels that are shown as they are, and false for scores."""
    return view.photo is None and not planes.flat and planes.is_picture(0)


def _source_data(view: WeldonView, choice: Choice, excerpt: Excerpt) -> Data:
    """The input as data: a picture in its own colours, and scores on a scale of scores."""
    planes, look = choice.planes, view.look
    if _is_picture(view, planes) or planes.palette is not None:
        return source_data(choice, excerpt, look, usual_scale(view), not planes.flat)

    def of_scores(scores: Patch, is_picture: bool) -> ColourScale:
        return score_scale(scores, look.value_range)

    data = source_data(choice, excerpt, look, of_scores, in_colour=False)
    if len(excerpt.channels) > 1:
        data["sharedScale"] = scale_data(of_scores(planes.input[slices(excerpt.box)], False))
    return data


def _tile_maps(view: WeldonView, excerpt: Excerpt) -> list[tuple[TileMap, Array | None]]:
    """A map and the coordinates of each bag that the page holds, or one map if they have none."""
    if not view.planes.flat:
        return []
    instances = excerpt.places[-1]
    if view.coords is None:
        return [(TileMap.in_rows(len(instances)), None)]
    by_bag = view.coords.reshape(*view.planes.sample_shape, -1, 2)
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
    """A tile map as data: each instance's cell, and any coordinates."""
    data = {"size": tiles.size, "cells": packed(tiles.cells.T, smooth=coords is None)}
    if coords is None:
        return data
    return data | {"corner": tiles.corner, "pitch": tiles.pitch, "coords": packed(coords.T)}


def _photo_places(
    photo: Photo, planes: Planes, maps: Sequence[tuple[TileMap, Array | None]]
) -> Data:
    """The cells that the photo spans on each map, and the shape that it gives a cell."""
    size = planes.size
    extents = [photo.extent(size, tiles) for tiles, _ in maps] or [photo.extent(size, None)]
    pairs = zip(photo.size, extents[0], strict=True)
    sides = [pixels / (stop - start) for pixels, (start, stop) in pairs]
    return {"extents": extents, "cellShape": [side / max(sides) for side in sides]}


def _thumbnails(view: WeldonView, choice: Choice, columns: list[int]) -> Data:
    """The pictures that a folder's index shows of this page."""
    planes = choice.planes
    if view.photo is not None:
        panels = HeatMaps(view, choice.sample, columns[:1], index.CARD_SIDE)
        return index.picture_card(panels.pixels(columns[0])) | {"pictureChannel": choice.channel}
    if not planes.flat:
        pixels = index.card_pixels(choice.volume(planes.input), choice, view.look, MAX)
        card = index.picture_card(pixels)
        return card if choice.is_picture else card | {"pictureChannel": choice.channel}
    if len(columns) > _MOST_MAPS_ON_CARD:
        columns = columns[:1]
    choices = [replace(choice, channel=view.channels[at]) for at in columns]
    coords = None if view.coords is None else view.coords[choice.sample]
    return index.tiles_card(choices, coords, view.look)
