"""The data of a folder's index, made of its pages' cards."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from fracpool_cli.render.colours import RAMPS
from fracpool_cli.render.html.document import Data, document, packed
from fracpool_cli.render.style import printable

_BYTES_FOR_THUMBNAILS = 16_000_000
_MOST_SCORES = 3_000_000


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
