"""A folder's index, and the cards that it is made of.

A card has a page's thumbnails, sizes and scores. Since each page carries its own in its head, an
index is right also for inputs that a resumed run passed over.
"""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import (
    RAMPS,
    ColourScale,
    downsampled,
    fitted_size,
    preview,
    score_scale,
)
from fracpool_cli.render.html.document import Data, document, packed
from fracpool_cli.render.planes import Choice, Patch, Planes
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import printable
from fracpool_cli.render.tilemap import TileMap
from fracpool_cli.render.views import Ranking
from fracpool_cli.settings.outputs import PictureSettings
from fracpool_cli.settings.reductions import Reduction

_SIDES = (224, 96, 40)
"""The thumbnails' sizes. The more inputs an index has, the smaller it takes them."""
CARD_SIDE = 2 * _SIDES[0]
"""The side of a picture that is large enough to make smooth thumbnails of."""
_MOST_IN_ROWS = 1 << 16
"""A bag without coordinates is shrunk to this many instances, which then stand in rows."""
_OPENING = b'<script id="card" type="application/json">'
_BYTES_FOR_THUMBNAILS = 16_000_000
_MOST_SCORES = 3_000_000


def card_pixels(
    volume: Patch, choice: Choice, look: PictureSettings, reduction: Reduction | None
) -> Array:
    """Shrink a volume's middle slice to RGB pixels, of which thumbnails are then made."""
    plane = volume[*(length // 2 for length in volume.shape[:-3]), ...]
    scale = ColourScale.of_choice(choice, plane, look.value_range)
    return preview(plane, CARD_SIDE, scale, reduction)


def picture_card(pixels: Array) -> Data:
    """Make the thumbnails of a picture."""
    large = Image.fromarray(pixels)
    sizes = [fitted_size(large.size, side) for side in _SIDES]
    kind = "png" if max(large.size) <= _SIDES[-1] else "jpeg"
    smaller = (np.asarray(large.resize(size, Image.Resampling.BOX)) for size in sizes)
    return {"thumbnails": [data_uri(each, kind) for each in smaller]}


def tiles_card(choices: Sequence[Choice], coords: Array | None, look: PictureSettings) -> Data:
    """Make the thumbnails of one bag's tile map, for each of the chosen channels."""
    tiles = None if coords is None else TileMap.of(coords)
    return {"tileMaps": [_tile_map(choice, tiles, look) for choice in choices]}


def _tile_map(choice: Choice, tiles: TileMap | None, look: PictureSettings) -> Data:
    """Draw a channel in grey on the slide's own scale, for the index to colour. 0 is no tile."""
    scores = choice.bag()
    own = score_scale(scores, look.value_range)
    scale = ColourScale(own.low, own.high, stretched=True)
    if tiles is None:
        count = min(len(scores.values), _MOST_IN_ROWS)
        scores = downsampled(scores[None, :, None], 1, count, scale)[0, :, 0]
        tiles = TileMap.in_rows(count)
    numbers = as_numbers(scores.values)
    has_no_score = scores.is_missing() | np.isnan(numbers)
    levels = np.where(has_no_score, 0, np.maximum(scale.levels(numbers), 1))
    grey = Patch(np.append(levels, 0).astype(np.uint8)[tiles.instances(scores)][..., None])
    smaller = (downsampled(grey, *fitted_size(tiles.size, side), scale) for side in _SIDES)
    return {
        "channel": choice.channel,
        "thumbnails": [data_uri(patch.values[..., 0]) for patch in smaller],
        "scale": (scale.low, scale.high),
    }


def scores_card(ranking: Ranking, planes: Planes, channels: Sequence[int], noun: str) -> Data:
    """List the first bag's score in each channel, how it is made, and why any is not finite."""
    scores = [float(str(score)) for score in ranking.scores[0]]
    rank_by = ranking.rank_by
    return {
        "channels": [(number, printable(planes.channel_name(number))) for number in channels],
        "channelScores": [score if math.isfinite(score) else str(score) for score in scores],
        "reasons": {
            column: _why_not_finite(ranking, column, noun)
            for column, score in enumerate(scores)
            if not math.isfinite(score)
        },
        "formula": {
            "sides": list(ranking.sides),
            "k": [int((side.mask[0, 0] >= 0).sum()) for side in ranking.sides.values()],
            "alpha": ranking.alpha,
            "noun": noun,
        },
        "rankChannel": channels[rank_by] if isinstance(rank_by, int) else None,
    }


def _why_not_finite(ranking: Ranking, column: int, noun: str) -> str:
    for values, mask in ranking.sides.values():
        numbers, instances = as_numbers(values[0, column]), mask[0, column]
        (found,) = np.nonzero(~np.isfinite(numbers) & (instances >= 0))
        if len(found):
            what = "NaN" if np.isnan(numbers[found[0]]) else "infinite"
            return f"{noun} {instances[found[0]]} is {what}"
    return f"no finite {noun} was kept"


def read_card(page: Iterable[bytes]) -> Data:
    """Read the card from the first few of a page's lines. It is empty if the page has none."""
    head = b"".join(itertools.takewhile(lambda line: b"<style>" not in bytes(line), page))
    text = head.partition(_OPENING)[2].partition(b"</script>")[0]
    return json.loads(text or "null") or {}


class Entry(NamedTuple):
    """One input in the index."""

    name: str
    page: bytes | None
    """The path from the index to the input's own page, with forward slashes."""
    card: Data
    warnings: Sequence[str] = ()
    error: str | None = None
    settings: Mapping[str, object] = {}
    """Those that decide its scores. It is ranked only with entries that have the same."""


def index_page(title: str, entries: Iterable[Entry], count: int) -> bytes:
    """Make the index of `count` entries, which come newest first and are read one at a time."""
    rows: list[Data] = []
    # Most inputs have the same channels and settings, so each of those is kept once, by number.
    channel_lists: dict[str, int] = {}
    groups: dict[str, int] = {}
    for entry in entries:
        row = _row(entry, _BYTES_FOR_THUMBNAILS // count)
        if "channelScores" in entry.card:
            row |= _scores(entry.card, max(1, _MOST_SCORES // count))
            row["channels"] = _number_in(channel_lists, row["channels"])
            row["group"] = _number_in(groups, entry.settings)
        rows.append(row)
    settings = [json.loads(key) for key in groups]
    data = {
        "title": printable(title),
        "rows": rows,
        "channelLists": [json.loads(key) for key in channel_lists],
        "groups": [_differences(each, latest=settings[0]) for each in settings],
        "ramps": {name: packed(colours) for name, colours in RAMPS.items()},
    }
    return document("index", data)


def _number_in(numbers: dict[str, int], value: object) -> int:
    """Look up a value's number by its JSON. A new value gets the next number."""
    return numbers.setdefault(json.dumps(value, sort_keys=True), len(numbers))


def _differences(settings: Data, latest: Data) -> str:
    """Say how settings differ from the latest, as in "k 5 (now 3)"."""

    def text(value: object) -> str:
        # A setting may be a path, of which a page holds no folders.
        return "not given" if value is None else printable(os.path.basename(str(value)))

    return ", ".join(
        f"{name.replace('_', ' ')} {text(settings.get(name))} (now {text(latest.get(name))})"
        for name in sorted(settings | latest)
        if settings.get(name) != latest.get(name)
    )


def _row(entry: Entry, room: int) -> Data:
    """Describe an entry for the page, with thumbnails of at most `room` bytes if it has such."""
    card = entry.card
    maps = card.get("tileMaps", [])
    if sum(len(each["thumbnails"][-1]) for each in maps) > room:
        maps = maps[:1]
    return {
        "name": printable(entry.name),
        "href": entry.page and f"./{quote(entry.page)}",
        "group": 0,
        "summary": card.get("summary"),
        "thumbnail": _largest_within(card.get("thumbnails", [None]), room),
        "pictureChannel": card.get("pictureChannel"),
        "tileMaps": [
            {
                "channel": each["channel"],
                "scale": each["scale"],
                "thumbnail": _largest_within(each["thumbnails"], room // len(maps)),
            }
            for each in maps
        ],
        "warnings": [printable(warning) for warning in entry.warnings],
        "error": entry.error and printable(entry.error),
    }


def _largest_within(thumbnails: list[str], room: int) -> str:
    return next((uri for uri in thumbnails[:-1] if len(uri) <= room), thumbnails[-1])


def _scores(card: Data, most: int) -> Data:
    """Take the scores of the first `most` channels from a card."""
    return {
        "channels": card["channels"][:most],
        "channelCount": len(card["channels"]),
        "scores": card["channelScores"][:most],
        "reasons": card["reasons"],
        "formula": card["formula"],
        "rankChannel": card["rankChannel"],
    }
