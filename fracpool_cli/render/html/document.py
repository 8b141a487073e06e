"""Make one HTML file of a page's data and the scripts and styles in `assets`."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from fracpool_cli.render.style import printable

Data = dict[str, Any]

_IMPORT = re.compile(r'^import [^;]*? from "\./([\w-]+\.js)";\n', re.MULTILINE)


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
