"""JPEG 2000 at full depth, through imagecodecs."""

from __future__ import annotations

import io
import math
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import thread_count
from fracpool_cli.files.codecs import check_pixels, damaged, refuse_lossy_labels
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_CMYK, _SRGB, _GREY = 12, 16, 17
_CODESTREAM, _CODING_STYLE, _IRREVERSIBLE = b"\xff\x4f\xff\x51", b"\xff\x52\0", 0
_GEO_BOXES = tuple(
    map(bytes.fromhex, ("b14bf8bd083d4b43a5ae8cd7d5a6ce03", "96a9f1f1dc98402da7aed68e34451809"))
)
"""The UUIDs of GeoJP2's box and of a world file's."""


def is_georeferenced(file: BinaryIO) -> bool:
    """True if one of a JP2's boxes says where it lies. Each starts with its length and type."""
    size, at = file.seek(0, io.SEEK_END), 0
    while at < size:
        file.seek(at)
        head = file.read(32)
        length, kind = int.from_bytes(head[:4]), head[4:8]
        if (kind == b"uuid" and head[8:24] in _GEO_BOXES) or b"lbl gml.data" in head:
            return True
        if length == 1:
            length = int.from_bytes(head[8:16])
        if length < 8:
            return False
        at += length
    return False


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data = bytearray(file.read())
    start = data.find(b"jp2c" + _CODESTREAM) + 4 if data[0] == 0 else 0
    start = data.find(_CODESTREAM, start)
    if start < 0 or data.rfind(b"\xff\xd9") < start:
        raise damaged(kind, f"it ends after {len(data)} bytes, before its end marker")
    right, bottom, left, top, channels, depth = struct.unpack_from(">8xIIII16xHB", data, start)
    width, height = right - left, bottom - top
    check_pixels(width * height * math.ceil(channels / 4), settings)
    if is_lossy(data):
        refuse_lossy_labels("JPEG 2000", settings)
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


def is_lossy(data: bytes | bytearray) -> bool:
    """True if the codestream in `data` uses the wavelet that cannot be undone exactly."""
    return data[data.find(_CODING_STYLE, data.find(_CODESTREAM)) + 13] == _IRREVERSIBLE


def _take_colour(data: bytearray, end: int, channels: int) -> tuple[bytes | None, int | None]:
    """Take the ICC profile or the colour space out of `data`, as the decoder would apply it."""
    at = data.find(b"colr", 0, end)
    if at < 4:
        return None, None
    body = bytes(data[at + 7 : at - 4 + int.from_bytes(data[at - 4 : at])])
    icc, space = (None, int.from_bytes(body[:4])) if data[at + 4] == 1 else (body, None)
    if icc or space == _CMYK:
        data[at + 4] = 1
        data[at + 7 : at + 11] = (_GREY if channels < 3 else _SRGB).to_bytes(4)
    return icc, space
