"""An ordinary JPEG's pixels, straight to and from an array.

imagecodecs calls the same libjpeg-turbo as Pillow, and spares Pillow's copies, which take as long.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map

_END_OF_IMAGE = b"\xff\xd9"
_START_OF_FRAME, _START_OF_SCAN = 0xFFC0, 0xFFDA
_RESTART_INTERVAL, _FIRST_RESTART = 0xFFDD, 0xFFD0
_BLOCK = 8
_BAND_BLOCKS = 1 << 13
_JFIF_UNIT, _JFIF_END = 13, 20
_PROFILE_PART = 65519


def decode(data: bytes, scan: int) -> Array | None:
    """`[1, H, W, C]` of a grey or colour JPEG whose first scan is at `scan`.

    None for one without its end, which this decoder would fill with grey and no complaint.
    """
    if data.rfind(_END_OF_IMAGE, scan) < 0:
        return None
    pixels: Array = imagecodecs.jpeg8_decode(data)
    return pixels.reshape(1, *pixels.shape[:2], -1)


def encode(frame: Array, icc: bytes | None, dpi: Sequence[int] | None) -> bytes:
    """`[H, W, 1 or 3]` at quality 95, with colour at full size. `dpi` is across, then down.

    Threads encode bands of rows with the standard tables, and restart markers join them. The pixels
    are those of a single pass, and the bytes do not depend on the thread count.
    """
    height, width, channels = frame.shape
    across = -(-width // _BLOCK)
    rows = _BLOCK * max(1, _BAND_BLOCKS // across)

    def band(top: int) -> bytes:
        pixels = np.ascontiguousarray(
            frame[top : top + rows, :, slice(None) if channels > 1 else 0]
        )
        return bytes(imagecodecs.jpeg8_encode(pixels, 95, subsampling="444", optimize=False))

    bands = parallel_map(band, range(0, height, rows))
    scan = _segment(bands[0], _START_OF_SCAN)
    head = bytearray(bands[0][:scan])
    if dpi:
        struct.pack_into(">BHH", head, _JFIF_UNIT, 1, *dpi)
    struct.pack_into(">H", head, _segment(head, _START_OF_FRAME) + 5, height)
    if len(bands) > 1:
        head += struct.pack(">HHH", _RESTART_INTERVAL, 4, across * rows // _BLOCK)
    head[_JFIF_END:_JFIF_END] = b"".join(_profile_segments(icc or b""))
    parts = [bytes(head), bands[0][scan:-2]]
    coded = _after_segment(bands[0], scan)
    for number, data in enumerate(bands[1:]):
        parts += [(_FIRST_RESTART + number % 8).to_bytes(2), data[coded:-2]]
    return b"".join([*parts, _END_OF_IMAGE])


def _segment(data: bytes | bytearray, marker: int) -> int:
    """Where the first segment of that kind starts."""
    at = 2
    while int.from_bytes(data[at : at + 2]) != marker:
        at = _after_segment(data, at)
    return at


def _after_segment(data: bytes | bytearray, at: int) -> int:
    length: int = struct.unpack_from(">H", data, at + 2)[0]
    return at + 2 + length


def _profile_segments(icc: bytes) -> list[bytes]:
    parts = [icc[at : at + _PROFILE_PART] for at in range(0, len(icc), _PROFILE_PART)]
    return [
        struct.pack(">HH12sBB", 0xFFE2, 16 + len(part), b"ICC_PROFILE", number, len(parts)) + part
        for number, part in enumerate(parts, 1)
    ]
