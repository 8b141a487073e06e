"""Decode a lone JPEG on a second core while the rest of the program is still being imported.

The imports take longer than the decoding, so this module has as few as it can.
"""

from __future__ import annotations

import os
import struct
import threading
from contextlib import suppress
from typing import Any

import imagecodecs

_FILE_SIZES = range(1 << 16, 1 << 26)
_MOST_PIXELS = 1 << 26
_ORDINARY_FRAMES = (0xFFC0, 0xFFC1, 0xFFC2)
_started: list[tuple[bytes, threading.Thread, list[Any]]] = []


def start_decoding(path: str) -> None:
    """Any problem with the file is left for its reader to find and to name."""
    with suppress(OSError, struct.error):
        if not os.path.isfile(path) or os.path.getsize(path) not in _FILE_SIZES:
            return
        with open(path, "rb") as file:
            data = file.read()
        if _pixel_count(data) > _MOST_PIXELS:
            return
        found: list[Any] = []
        thread = threading.Thread(target=_decode, args=(data, found), daemon=True)
        _started[:] = [(data, thread, found)]
        thread.start()


def decode_jpeg(data: bytes) -> Any:
    """The pixels, from the head start if that was on these very bytes."""
    if _started:
        started, thread, found = _started.pop()
        thread.join()
        if found and started == data:
            return found[0]
    return imagecodecs.jpeg8_decode(data)


def _decode(data: bytes, found: list[Any]) -> None:
    with suppress(Exception):
        found.append(imagecodecs.jpeg8_decode(data))


def _pixel_count(data: bytes) -> int:
    """From the frame header. Raises `struct.error` if there is none of an ordinary kind."""
    at = 2
    while True:
        marker, length, _, height, width = struct.unpack_from(">HHBHH", data, at)
        if marker in _ORDINARY_FRAMES:
            return int(height * width)
        if marker < 0xFFC4 or length < 2:
            raise struct.error("not an ordinary JPEG")
        at += 2 + length
