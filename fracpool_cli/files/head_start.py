"""Decode a lone JPEG on a second core while the rest of the program is still being imported.

The imports take longer than the decoding, so this module has as few as it can.
"""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs

_FILE_SIZES = range(1 << 16, 1 << 26)
_MOST_PIXELS = 1 << 26
ORDINARY_FRAMES, START_OF_SCAN = (0xC0, 0xC1, 0xC2), 0xDA
FRAME = struct.Struct(">BHHB")
"""The start of a frame header: bits, height, width and channels."""
_started: list[tuple[bytes, threading.Thread, list[Any]]] = []


def start_decoding(path: str) -> None:
    """Start to decode an ordinary JPEG on a thread. Any problem is left for its reader to name."""
    with suppress(OSError, struct.error):
        if not os.path.isfile(path) or os.path.getsize(path) not in _FILE_SIZES:
            return
        with open(path, "rb") as file:
            if not any(marker in ORDINARY_FRAMES for marker, _ in segments(file)):
                return
            _, height, width, _ = FRAME.unpack(file.read(FRAME.size))
            if height * width > _MOST_PIXELS:
                return
            file.seek(0)
            data = file.read()
        found: list[Any] = []
        thread = threading.Thread(target=_decode, args=(data, found), daemon=True)
        _started[:] = [(data, thread, found)]
        thread.start()


def decode_jpeg(data: bytes) -> Any:
    """Decode a JPEG, or take its pixels from the head start if that was on these very bytes."""
    if _started:
        started, thread, found = _started.pop()
        thread.join()
        if found and started == data:
            return found[0]
    return imagecodecs.jpeg8_decode(data)


def _decode(data: bytes, found: list[Any]) -> None:
    with suppress(Exception):
        found.append(imagecodecs.jpeg8_decode(data))


def segments(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The marker and the start of each segment of a JPEG, up to its first scan.

    The file is left at each one's body. The walk ends early where the header is irregular.
    """
    start, marker = 2, 0
    while marker != START_OF_SCAN:
        file.seek(start)
        if len(head := file.read(4)) < 4 or head[0] != 0xFF or (marker := head[1]) == 0xFF:
            return
        yield marker, start
        start += 2 + int.from_bytes(head[2:])
