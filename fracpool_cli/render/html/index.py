"""The index of a folder's pages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from fracpool_cli.render.html.document import Data, document
from fracpool_cli.render.style import printable
from fracpool_cli.render.tones import VIRIDIS

_ALL_THUMBNAILS = 16_000_000


class Entry(NamedTuple):
    name: str
    page: bytes | None
    """The path from the index to the input's own page, with forward slashes."""
    card: Data
    warnings: Sequence[str] = ()
    error: str | None = None


def index_page(title: str, entries: Iterable[Entry], count: int) -> bytes:
    """`count` is how many entries there are, so that they need not all be held at once."""
    rows = [_row(entry, _ALL_THUMBNAILS // max(count, 1)) for entry in entries]
    return document("index", {"title": printable(title), "rows": rows, "ramp": VIRIDIS.tolist()})


def _row(entry: Entry, room: int) -> Data:
    card = dict(entry.card)
    thumbnails = card.pop("thumbnails", [None])
    return card | {
        "name": printable(entry.name),
        "href": entry.page and f"./{quote(entry.page)}",
        "thumbnail": next((uri for uri in thumbnails[:-1] if len(uri) <= room), thumbnails[-1]),
        "warnings": [printable(warning) for warning in entry.warnings],
        "error": entry.error and printable(entry.error),
    }
