"""The index of a folder's pages."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from fracpool_cli.render.colours import RAMPS
from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.style import printable

_ALL_THUMBNAILS = 16_000_000
"""In bytes."""
_ALL_SCORES = 3_000_000


class Entry(NamedTuple):
    name: str
    page: bytes | None
    """The path from the index to the input's own page, with forward slashes."""
    card: Data
    warnings: Sequence[str] = ()
    error: str | None = None


def index_page(title: str, entries: Iterable[Entry], count: int) -> bytes:
    """`count` is how many entries there are, so that they need not all be held at once."""
    rows: list[Data] = []
    # Most inputs have the same channels, so each list of them is kept once.
    channel_lists: dict[str, int] = {}
    for entry in entries:
        row = _row(entry, _ALL_THUMBNAILS // max(count, 1))
        if "channelScores" in entry.card:
            row |= _scores(entry.card, max(1, _ALL_SCORES // max(count, 1)))
            key = json.dumps(row["channels"])
            row["channels"] = channel_lists.setdefault(key, len(channel_lists))
        rows.append(row)
    data = {
        "title": printable(title),
        "rows": rows,
        "channelLists": [json.loads(key) for key in channel_lists],
        "ramps": {name: packed(colours) for name, colours in RAMPS.items()},
    }
    return document("index", data)


def _row(entry: Entry, room: int) -> Data:
    """`room` is the bytes that its thumbnails may take."""
    card = entry.card
    maps = card.get("tileMaps", [])
    if sum(len(each["thumbnails"][-1]) for each in maps) > room:
        maps = maps[:1]
    return {
        "name": printable(entry.name),
        "href": entry.page and f"./{quote(entry.page)}",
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
    return {
        "channels": card["channels"][:most],
        "channelCount": len(card["channels"]),
        "scores": card["channelScores"][:most],
        "reasons": card["reasons"],
        "formula": card["formula"],
        "rankChannel": card["rankChannel"],
    }
