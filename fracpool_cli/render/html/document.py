"""Put a page's data, scripts and styles into one HTML file."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.render.style import printable

Data = dict[str, Any]

_IMPORT = re.compile(r'^import [^;]*? from "\./([\w-]+\.js)";\n', re.MULTILINE)

_PART_BYTES = 1 << 22
_BAND_BYTES = 1 << 16


def document(name: str, data: Data, card: Data | None = None) -> bytes:
    """Make the page whose script is `name`.js. `card` is what a folder's index shows of it."""
    script = _bundle(f"{name}.js")
    style = _asset("page.css") + _asset("index.css" if name == "index" else "viewer.css")
    page = Template(_asset("page.html")).substitute(
        title=escape(printable(data["title"])),
        card=_json(card),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=f"<style>\n{style}</style>",
        data=_json(data),
        script=f'<script type="module">{script}</script>',
    )
    return page.encode()


def _json(value: Any) -> str:
    """Write JSON that is safe inside a script element: it has no "<"."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


@cache
def _bundle(entry: str) -> str:
    """Join a script and all that it imports into one, as a page on disk may not load others.

    The top-level names of one page's scripts must therefore differ.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        for imported in _IMPORT.findall(_asset(name)):
            add(imported)
        sources.setdefault(name, _IMPORT.sub("", _asset(name)))

    add(entry)
    return "\n".join(sources.values())


def packed(
    array: Array, origin: Sequence[int] = (), smooth: bool = False, colour_axis: int | None = None
) -> Data:
    """Compress an array for a page's data.

    `origin` is the index of its first element in the array that it was cut from. Two hints make it
    smaller: `smooth`, that neighbours are alike, and `colour_axis`, an axis that begins with RGB.
    """
    numbers = as_numbers(array)
    if numbers.dtype == bool or numbers.itemsize > 8:
        numbers = numbers.astype(np.uint8 if numbers.dtype == bool else np.float64)
    numbers = numbers.astype(numbers.dtype.newbyteorder("<"), copy=False)
    # All first bytes, then all second bytes: those of one rank have most in common.
    planes = np.moveaxis(numbers[..., None].view(np.uint8), -1, 0).copy()
    if colour_axis is not None:
        channels = np.moveaxis(planes, colour_axis + 1, 0)
        channels[0:3:2] -= channels[1]
        channels[0:3:2] += 128
    if smooth:
        _subtract_guesses(planes)
    flat = planes.reshape(-1)
    parts = [flat[at : at + _PART_BYTES] for at in range(0, len(flat), _PART_BYTES)]
    return {
        "dtype": numbers.dtype.name,
        "shape": array.shape,
        "origin": [*origin, *[0] * (array.ndim - len(origin))],
        "smooth": smooth,
        "colourAxis": colour_axis,
        "packed": list(parallel_map(_deflate, parts)),
    }


def _subtract_guesses(planes: Array) -> None:
    """Subtract from each byte JPEG-LS's guess from its left, upper and upper left neighbours.

    All planes are taken as one tall one, which costs a poor guess for one row of each.
    """
    rows = planes.reshape(-1, planes.shape[-1])
    height = max(1, _BAND_BYTES // rows.shape[1])
    for top in reversed(range(0, len(rows) - 1, height)):
        band = rows[top : top + height + 1]
        left, above, corner = band[1:, :-1], band[:-1, 1:], band[:-1, :-1]
        low, high = np.minimum(left, above), np.maximum(left, above)
        band[1:, 1:] += np.minimum(np.maximum(corner, low), high) - low - high
    rows[0, 1:] -= rows[0, :-1].copy()


def _deflate(part: Array) -> str:
    # What prediction leaves has runs but no other repeats, so searching for them is lost time.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(deflater.compress(part.data) + deflater.flush()).decode()
