"""Encode a JPEG in bands of rows, on all cores.

Pillow's writer calls the same libjpeg-turbo, but on one core and after a copy, which makes the
command a sixth slower on a large photo.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.errors import FracpoolError

END_OF_IMAGE = b"\xff\xd9"
_START_OF_FRAME, _START_OF_SCAN = 0xFFC0, 0xFFDA
_RESTART_INTERVAL, _FIRST_RESTART = 0xFFDD, 0xFFD0
_EXIF, _PROFILE = 0xFFE1, 0xFFE2
_BLOCK = 8
_BAND_BLOCKS = 1 << 13
_JFIF_UNIT, _JFIF_END = 13, 20
_LONGEST_SEGMENT, _PROFILE_PART = 65533, 65519


def encode(frame: Array, icc: bytes, exif: bytes, dpi: Sequence[int]) -> bytes:
    """`[H, W, 1 or 3]` at quality 95, with colour at full size. `dpi` is across, then down.

    Each band has the standard tables, and restart markers join them. The pixels are those of a
    single pass, and the bytes do not depend on the thread count.
    """
    height, width, channels = frame.shape
    across = -(-width // _BLOCK)
    rows = _BLOCK * max(1, _BAND_BLOCKS // across)

    def band(top: int) -> bytes:
        pixels = frame[top : top + rows] if channels > 1 else frame[top : top + rows, :, 0]
        packed = np.ascontiguousarray(pixels)
        return bytes(imagecodecs.jpeg8_encode(packed, 95, subsampling="444", optimize=False))

    bands = parallel_map(band, range(0, height, rows))
    scan = _find(bands[0], _START_OF_SCAN)
    head = bytearray(bands[0][:scan])
    if dpi:
        struct.pack_into(">BHH", head, _JFIF_UNIT, 1, *dpi)
    struct.pack_into(">H", head, _find(head, _START_OF_FRAME) + 5, height)
    if len(bands) > 1:
        head += _segment(_RESTART_INTERVAL, (across * rows // _BLOCK).to_bytes(2))
    head[_JFIF_END:_JFIF_END] = _metadata(icc, exif)
    parts = [bytes(head), bands[0][scan:-2]]
    coded = _after_segment(bands[0], scan)
    for number, data in enumerate(bands[1:]):
        parts += [(_FIRST_RESTART + number % 8).to_bytes(2), data[coded:-2]]
    return b"".join([*parts, END_OF_IMAGE])


def _metadata(icc: bytes, exif: bytes) -> bytes:
    parts = [icc[at : at + _PROFILE_PART] for at in range(0, len(icc), _PROFILE_PART)]
    if len(exif) > _LONGEST_SEGMENT or len(parts) > 255:
        raise FracpoolError(
            "its author, copyright or ICC profile is too long for jpg; png holds it"
        )
    segments = [_segment(_EXIF, exif)] if exif else []
    for number, part in enumerate(parts, 1):
        segments.append(_segment(_PROFILE, b"ICC_PROFILE\0" + bytes([number, len(parts)]) + part))
    return b"".join(segments)


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">HH", marker, 2 + len(body)) + body


def _find(data: bytes | bytearray, marker: int) -> int:
    """Where the first segment of that kind starts."""
    at = 2
    while int.from_bytes(data[at : at + 2]) != marker:
        at = _after_segment(data, at)
    return at


def _after_segment(data: bytes | bytearray, at: int) -> int:
    return at + 2 + int.from_bytes(data[at + 2 : at + 4])
