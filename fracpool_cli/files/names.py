"""Text files that list one name a line: inputs, or channels."""

from __future__ import annotations

import json
import os
import sys
import unicodedata

from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.settings.files import STDIO


def read_paths(path: str) -> list[str]:
    """Read a list of paths: one a line, or if there is any NUL, between those."""
    where = f"--files-from {path}"
    text = _content(path, where).decode("utf-8-sig", "surrogateescape")
    if text[:2] in ("\udcff\udcfe", "\udcfe\udcff"):
        raise FracpoolError(f"{where}: it is UTF-16; save it as UTF-8")
    names = text.split("\0") if "\0" in text else text.replace("\r", "\n").split("\n")
    found = [os.path.join(".", name) if name == STDIO else name for name in names if name.strip()]
    if not found:
        raise FracpoolError(f"{where}: it lists no file")
    return found


def read_channel_names(path: str) -> tuple[str, ...]:
    """Read the channels' names, one a line. Empty lines are passed over."""
    where = f"--names {path}"
    data = _content(path, where)
    try:
        lines = data.decode(json.detect_encoding(data)).replace("\r", "\n").split("\n")
    except UnicodeError as error:
        raise FracpoolError(f"{where}: it is not UTF-8 text; save it as that") from error
    if not (names := tuple(filter(None, map(one_spelling, lines)))):
        raise FracpoolError(f"{where}: it has no names; give one a line")
    return names


def one_spelling(name: str) -> str:
    """Spell alike the names that look alike: any spaces become one, and accents are composed."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\0", " ").split()))


def _content(path: str, where: str) -> bytes:
    try:
        if path == STDIO:
            return sys.stdin.buffer.read()
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FracpoolError(f"{where}: cannot open it: {describe(error)}") from error
