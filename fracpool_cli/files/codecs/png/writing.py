"""Write PNG and APNG, compressed in independent bands so that all cores share the work.

imagecodecs' APNG writer has one delay for all frames, no count of plays, and no palette.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.files.codecs.png.chunks import (
    END,
    FRAME_CONTROL,
    PALETTE,
    SIGNATURE,
    chunk,
    chunks_for,
)
from fracpool_cli.files.codecs.shared.samples import durations_for, frames_of
from fracpool_cli.image import Image

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_BAND_BYTES = 1 << 19
_BANDS_AT_ONCE = 16
_SAMPLE_BYTES = 1 << 13
_UP, _AVERAGE = 2, 3
_SHORTEST_WINDOW = 9  # Bits.
_BLOCK_OF_ONE_BYTE = b"\0\x01\0\xfe\xff"
_MOST_DELAY = 65535


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """Write a still, or an animation of whole frames that each replace the one before."""
    frames, colour = frames_of(image)
    ancillary = chunks_for(image.header)
    if len(frames) == 1:
        write_png(file, frames[0], colour.icc, colour.palette, ancillary)
        return
    ancillary += chunk(b"acTL", struct.pack(">II", len(frames), colour.loops))
    file.write(_head(frames[0], colour.icc, colour.palette, ancillary))
    number, (height, width) = 0, frames.shape[1:3]
    for frame, duration in zip(frames, durations_for(colour, len(frames)), strict=True):
        control = FRAME_CONTROL.pack(number, width, height, 0, 0, *_delay(duration), 0, 0)
        file.write(chunk(b"fcTL", control))
        packed = b"".join(_compressed(frame))
        if number == 0:
            file.write(chunk(b"IDAT", packed))
        else:
            number += 1
            file.write(chunk(b"fdAT", number.to_bytes(4) + packed))
        number += 1
    file.write(END)


def write_png(
    file: BinaryIO,
    image: Array,
    icc: bytes | None = None,
    palette: Array | None = None,
    ancillary: bytes = b"",
) -> None:
    """Write `[H, W, C]` of uint8 or uint16. `ancillary` holds further whole chunks."""
    file.write(_head(image, icc, palette, ancillary))
    for part in _compressed(image):
        file.write(chunk(b"IDAT", part))
    file.write(END)


def _head(image: Array, icc: bytes | None, palette: Array | None, ancillary: bytes) -> bytes:
    """All that comes before the pixels."""
    height, width, channels = image.shape
    colour = _COLOUR_TYPES[channels] if palette is None else PALETTE
    header = struct.pack(">IIBB3x", width, height, 8 * image.itemsize, colour)
    head = SIGNATURE + chunk(b"IHDR", header) + ancillary
    if icc:
        head += chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc))
    if palette is not None:
        head += chunk(b"PLTE", palette[:, :3].tobytes())
        if palette.shape[1] == 4:
            head += chunk(b"tRNS", palette[:, 3].tobytes())
    return head


def _compressed(image: Array) -> Iterator[bytes]:
    """The pixels' zlib stream, band by band. Its bytes do not depend on the thread count."""
    rows = max(1, _BAND_BYTES // image[0].nbytes)
    tops, checksum, opening = range(0, len(image), rows), 1, b"\x78\x01"
    for first in range(0, len(tops), _BANDS_AT_ONCE):
        some = tops[first : first + _BANDS_AT_ONCE]
        for filtered, packed in parallel_map(lambda top: _band(image, top, rows), some):
            checksum = isal_zlib.adler32(filtered.data, checksum)
            yield opening + packed
            opening = b""
    yield b"\x03\0" + checksum.to_bytes(4)


def _band(image: Array, top: int, count: int) -> tuple[Array, bytes]:
    """The filtered rows from `top` on, and their share of the deflate stream."""
    part = image[max(top - 1, 0) : top + count]
    big_endian = np.ascontiguousarray(part, part.dtype.newbyteorder(">"))
    rows = big_endian.reshape(len(part), -1).view(np.uint8)
    if top == 0:
        rows = np.concatenate([np.zeros((1, rows.shape[1]), np.uint8), rows])
    pixel = image.shape[2] * image.itemsize
    kind = _UP
    if rows.size > 2 * _SAMPLE_BYTES:
        sample = rows[(len(rows) - 1) // 2 :][: 2 + _SAMPLE_BYTES // rows.shape[1], :_SAMPLE_BYTES]
        as_drawing = _deflate(_filtered(sample, pixel, _UP), search=True)
        as_photo = _deflate(_filtered(sample, pixel, _AVERAGE), search=False)
        kind = _AVERAGE if len(as_photo) < 1.2 * len(as_drawing) else _UP
    filtered = _filtered(rows, pixel, kind)
    return filtered, _deflate(filtered, search=kind == _UP and filtered.size > _SAMPLE_BYTES)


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


def _deflate(filtered: Array, search: bool) -> bytes:
    """Compress a band. Only a drawing of some size repays a `search` for repeats."""
    if not search:
        # Started with no history, ISA-L gives other bytes for the same data once in some thousand
        # calls. So the first byte is stored as it is, and serves as its history.
        data = filtered.data.cast("B")
        first = bytes(data[:1])
        quick = isal_zlib.compressobj(1, zlib.DEFLATED, -_SHORTEST_WINDOW, zdict=first)
        packed = quick.compress(data[1:]) + quick.flush(isal_zlib.Z_SYNC_FLUSH)
        return _BLOCK_OF_ONE_BYTE + first + packed
    packer = zlib.compressobj(3, zlib.DEFLATED, -zlib.MAX_WBITS)
    return packer.compress(filtered.data) + packer.flush(zlib.Z_SYNC_FLUSH)


def _delay(duration: float) -> tuple[int, int]:
    """Milliseconds as a fraction of seconds, in two 16-bit numbers.

    >>> _delay(40), _delay(1000 / 30), _delay(90_500)
    ((1, 25), (1, 30), (181, 2))
    """
    seconds = Fraction(min(duration / 1000, _MOST_DELAY))
    finest = int(_MOST_DELAY / max(seconds, Fraction(1)))
    return seconds.limit_denominator(finest).as_integer_ratio()
