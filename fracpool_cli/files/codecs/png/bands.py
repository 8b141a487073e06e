"""Writing PNG, compressed in independent bands so that all cores share the work."""

from __future__ import annotations

import struct
import zlib
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.files.codecs.png.chunks import PALETTE, SIGNATURE, chunk

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_BAND_BYTES = 1 << 19
_BANDS_AT_ONCE = 16
_SAMPLE_BYTES = 1 << 13
_UP, _AVERAGE = 2, 3
_SHORTEST_WINDOW = 9  # Bits.


def write_png(
    file: BinaryIO,
    image: Array,
    icc: bytes | None = None,
    palette: Array | None = None,
    ancillary: bytes = b"",
) -> None:
    """`image` is `[H, W, C]` of uint8 or uint16, and `ancillary` holds further whole chunks.

    The bytes do not depend on the thread count.
    """
    height, width, channels = image.shape
    colour = _COLOUR_TYPES[channels] if palette is None else PALETTE
    header = struct.pack(">IIBB3x", width, height, 8 * image.itemsize, colour)
    file.write(SIGNATURE + chunk(b"IHDR", header) + ancillary)
    if icc:
        file.write(chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc)))
    if palette is not None:
        file.write(chunk(b"PLTE", palette[:, :3].tobytes()))
        if palette.shape[1] == 4:
            file.write(chunk(b"tRNS", palette[:, 3].tobytes()))
    rows = max(1, _BAND_BYTES // (width * channels * image.itemsize))
    tops, checksum, opening = range(0, height, rows), 1, b"\x78\x01"
    for first in range(0, len(tops), _BANDS_AT_ONCE):
        some = tops[first : first + _BANDS_AT_ONCE]
        for filtered, packed in parallel_map(lambda top: _band(image, top, rows), some):
            checksum = isal_zlib.adler32(filtered.data, checksum)
            file.write(chunk(b"IDAT", opening + packed))
            opening = b""
    file.write(chunk(b"IDAT", b"\x03\0" + checksum.to_bytes(4)) + chunk(b"IEND"))


def _band(image: Array, top: int, count: int) -> tuple[Array, bytes]:
    """The filtered rows from `top` on, and their share of the deflate stream."""
    part = image[max(top - 1, 0) : top + count]
    rows = (
        np.ascontiguousarray(part, part.dtype.newbyteorder(">"))
        .reshape(len(part), -1)
        .view(np.uint8)
    )
    if top == 0:
        rows = np.concatenate([np.zeros((1, rows.shape[1]), np.uint8), rows])
    pixel = image.shape[2] * image.itemsize
    kind = _UP
    if rows.size > 2 * _SAMPLE_BYTES:
        sample = rows[(len(rows) - 1) // 2 :][: 2 + _SAMPLE_BYTES // rows.shape[1], :_SAMPLE_BYTES]
        sizes = {
            each: len(_deflate(_filtered(sample, pixel, each), each)) for each in (_UP, _AVERAGE)
        }
        kind = _AVERAGE if sizes[_AVERAGE] < 1.2 * sizes[_UP] else _UP
    filtered = _filtered(rows, pixel, kind)
    return filtered, _deflate(filtered, kind)


def _filtered(rows: Array, pixel: int, kind: int) -> Array:
    """Filter all of `rows` but the first, which is the row above them."""
    above, current = rows[:-1], rows[1:]
    guess = above
    if kind == _AVERAGE:
        left = np.zeros_like(current)
        left[:, pixel:] = current[:, :-pixel]
        guess = (left & above) + ((left ^ above) >> 1)
    filtered = np.empty((len(current), rows.shape[1] + 1), np.uint8)
    filtered[:, 0] = kind
    np.subtract(current, guess, out=filtered[:, 1:])
    return filtered


def _deflate(filtered: Array, kind: int) -> bytes:
    """Photos, after the average filter, have few repeats to look for. Drawings repay a search."""
    if kind == _AVERAGE:
        quick = isal_zlib.compressobj(1, zlib.DEFLATED, -_SHORTEST_WINDOW)
        return quick.compress(filtered.data) + quick.flush(isal_zlib.Z_SYNC_FLUSH)
    # A small image would spend longer on clearing a full window's tables than on itself.
    bits = min(max(filtered.size.bit_length() + 1, _SHORTEST_WINDOW), zlib.MAX_WBITS)
    packer = zlib.compressobj(3, zlib.DEFLATED, -bits, bits - 7)
    return packer.compress(filtered.data) + packer.flush(zlib.Z_SYNC_FLUSH)
