"""JPEG 2000 at full depth, through imagecodecs."""

from __future__ import annotations

import math
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import thread_count
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.refusals import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_CMYK, _SRGB, _GREY = 12, 16, 17


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data = bytearray(file.read())
    start = data.find(b"jp2c\xff\x4f\xff\x51") + 4 if data[0] == 0 else 0
    start = data.find(b"\xff\x4f\xff\x51", start)
    if start < 0 or data.rfind(b"\xff\xd9") < start:
        raise damaged(kind, f"it ends after {len(data)} bytes, before its end marker")
    right, bottom, left, top, channels, depth = struct.unpack_from(">8xIIII16xHB", data, start)
    width, height = right - left, bottom - top
    check_pixels(width * height * math.ceil(channels / 4), settings)
    icc, space = _take_colour(data, start, channels)

    def decode() -> Array:
        stored: Array = imagecodecs.jpeg2k_decode(data, planar=False, numthreads=thread_count())
        return stored.reshape(1, height, width, -1)

    if (at := data.find(b"pclr", 0, start)) >= 0:
        samples = Samples.decoded(kind, settings, decode())
        samples.conversions.append("palette expanded")
        entries, columns = struct.unpack_from(">4xHB", data, at)
        if columns == samples.pixel.size >= 3 and samples.pixel.dtype == np.uint8:
            palette = np.frombuffer(bytes(data), np.uint8, entries * columns, at + 7 + columns)
            samples.note_palette(palette.reshape(entries, columns).copy())
    else:
        is_signed, bits = depth >> 7, (depth & 0x7F) + 1
        dtype = np.dtype(f"{'ui'[is_signed]}{1 if bits <= 8 else 2 if bits <= 16 else 4}")
        samples = Samples(kind, settings, (1, height, width, channels), dtype, decode)
        if not is_signed:
            samples.scale_low_bits(bits)
    if space == _CMYK and channels >= 4:
        samples.cmyk_to_rgb()
    return samples.image(icc)


def _take_colour(data: bytearray, end: int, channels: int) -> tuple[bytes | None, int | None]:
    """The ICC profile or the colour space, hidden from the decoder, which would apply either."""
    at = data.find(b"colr", 0, end)
    if at < 4:
        return None, None
    body = bytes(data[at + 7 : at - 4 + int.from_bytes(data[at - 4 : at])])
    icc, space = (None, int.from_bytes(body[:4])) if data[at + 4] == 1 else (body, None)
    if icc or space == _CMYK:
        data[at + 4] = 1
        data[at + 7 : at + 11] = (_GREY if channels < 3 else _SRGB).to_bytes(4)
    return icc, space
