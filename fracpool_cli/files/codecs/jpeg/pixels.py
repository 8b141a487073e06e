"""An ordinary JPEG's pixels, straight to and from an array.

imagecodecs calls the same libjpeg-turbo as Pillow, and spares Pillow's copies, which take as long.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array

_END_OF_IMAGE = b"\xff\xd9"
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
    """`[H, W, 1 or 3]` at quality 95, with colour at full size. `dpi` is across, then down."""
    pixels = np.ascontiguousarray(frame if frame.shape[2] > 1 else frame[..., 0])
    data = memoryview(imagecodecs.jpeg8_encode(pixels, 95, subsampling="444"))
    head = bytearray(data[:_JFIF_END])
    if dpi:
        struct.pack_into(">BHH", head, _JFIF_UNIT, 1, *dpi)
    return b"".join([head, *_profile_segments(icc or b""), data[_JFIF_END:]])


def _profile_segments(icc: bytes) -> list[bytes]:
    parts = [icc[at : at + _PROFILE_PART] for at in range(0, len(icc), _PROFILE_PART)]
    return [
        struct.pack(">HH12sBB", 0xFFE2, 16 + len(part), b"ICC_PROFILE", number, len(parts)) + part
        for number, part in enumerate(parts, 1)
    ]
