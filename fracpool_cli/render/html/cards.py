"""A page's card: the thumbnails, sizes and scores in its head, of which an index is made.

Since each page carries its own, an index is right also for inputs that a resumed run passed over.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.planes import Choice, Patch, Planes
from fracpool_cli.render.previews import preview, reduced, within
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import printable
from fracpool_cli.render.tilemap import TileMap, score_tones
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import Ranking
from fracpool_cli.settings.pictures import PictureSettings

_SIDES = (224, 96, 40)
"""The thumbnails' sizes. The more inputs an index has, the smaller it takes them."""
_MOST_SCORES = 32
_MOST_IN_ROWS = 1 << 16
_OPENING = b'<script id="card" type="application/json">'


def glimpse(volume: Patch, choice: Choice, look: PictureSettings, reduce: str) -> Array:
    """The middle slice in RGB, large enough to make smooth thumbnails of."""
    plane = volume[*(length // 2 for length in volume.shape[:-3]), ...]
    tones = Tones.fitted(plane, choice.is_picture, choice.planes.source.palette, look.value_range)
    return preview(plane, 2 * _SIDES[0], tones, reduce)


def picture_card(pixels: Array) -> Data:
    large = Image.fromarray(pixels)
    sizes = [within(large.size, side) for side in _SIDES]
    kind = "png" if max(large.size) <= _SIDES[-1] else "jpeg"
    smaller = (np.asarray(large.resize(size, Image.Resampling.BOX)) for size in sizes)
    return {"thumbnails": [data_uri(each, kind) for each in smaller]}


def tiles_card(scores: Patch, coords: Array | None, look: PictureSettings) -> Data:
    """Grey levels on the slide's own scale, for the index to colour. 0 is no tile."""
    tones = score_tones(scores, look.value_range)
    if coords is None:
        count = min(len(scores.values), _MOST_IN_ROWS)
        scores = reduced(scores[None, :, None], 1, count, tones, "max")[0, :, 0]
    tiles = TileMap.in_rows(len(scores.values)) if coords is None else TileMap.of(coords)
    numbers = as_numbers(scores.values)
    levels = np.maximum(tones.levels(numbers), 1) * ~(scores.absent() | np.isnan(numbers))
    grey = Patch(np.append(levels, 0).astype(np.uint8)[tiles.instances(scores)][..., None])
    smaller = (reduced(grey, *within(tiles.size, side), tones, "max") for side in _SIDES)
    return {
        "thumbnails": [data_uri(patch.values[..., 0]) for patch in smaller],
        "scale": (tones.low, tones.high),
    }


def scores_card(ranking: Ranking, planes: Planes, channels: range, shown: int) -> Data:
    """The first bag's scores. Where none were asked for, WELDON's own."""
    scores = ranking.extremes.score(1 if ranking.alpha is None else ranking.alpha)[0]
    columns = dict.fromkeys([shown, *range(min(len(channels), _MOST_SCORES))])
    named = ((planes.channel_name(channels[at]), float(str(scores[at]))) for at in columns)
    return {
        "scores": [(printable(name), n if math.isfinite(n) else None) for name, n in named],
    }


def read_card(page: Iterable[bytes]) -> Data:
    """From a page's lines, of which only the first few are taken. Empty if it has none."""
    head = b"".join(itertools.takewhile(lambda line: b"<style>" not in bytes(line), page))
    text = head.partition(_OPENING)[2].partition(b"</script>")[0]
    return json.loads(text or "null") or {}
