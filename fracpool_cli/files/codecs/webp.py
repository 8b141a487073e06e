"""WebP, through Pillow, and written losslessly.

Pillow encodes each frame, and the container is put together here. Its own would drop an opaque
alpha channel, merge equal frames, and change the colours of an animation's clear pixels.
"""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import Image as Pillow

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import check_pixels, damaged, pillow, refuse_lossy_labels
from fracpool_cli.files.codecs.shared.samples import durations_for, frames_of
from fracpool_cli.files.codecs.shared.tags import exif_for
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_ANIMATED, _EXIF, _ALPHA, _PROFILE = 0x02, 0x08, 0x10, 0x20
_LOSSY, _LOSSLESS = b"VP8 ", b"VP8L"
_NO_BLENDING = b"\2"
_FRAME_HEADER = 16
_SPARE = 16
"""More bytes than an encoder leaves after the last pixel."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data = file.read()
    found = list(_chunks(data[12 : 8 + _number(data[4:8])]))
    frames = [body for name, body in found if name == b"ANMF"]
    flags = found[0][1] if found and found[0][0] == b"VP8X" else bytes(10)
    check_pixels((_number(flags[4:7]) + 1) * (_number(flags[7:10]) + 1), settings)
    source = pillow.parse_header(file, kind)
    if len(frames) > 1:
        shape = (len(frames), source.height, source.width, 4 if flags[0] & _ALPHA else 3)
        samples = pillow.animated_samples(source, kind, settings, shape)
        samples.set_timing([_number(frame[12:15]) for frame in frames], source.info["loop"])
    else:
        samples = pillow.still_samples(source, kind, settings)
    streams = [chunk for frame in frames for chunk in _chunks(frame[_FRAME_HEADER:])] or found
    if any(name == _LOSSY for name, _ in streams):
        refuse_lossy_labels("WebP", settings)
    _check_end(*streams[-1])
    return pillow.make_image(samples, source)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and the body of each RIFF chunk."""
    at = 0
    while at + 8 <= len(data):
        name, end = data[at : at + 4], at + 8 + _number(data[at + 4 : at + 8])
        if end > len(data) or not any(name):
            raise damaged("webp", "it ends early, or in zeros")
        yield name, data[at + 8 : end]
        at = end + end % 2


def _check_end(name: bytes, body: bytes) -> None:
    """Refuse a stream whose end was lost to zeros, which decode as pixels too.

    A sound stream needs all its bytes, so it fails to decode with fewer.
    """
    if name not in (_LOSSY, _LOSSLESS) or any(body[-2 * _SPARE :]):
        return
    import imagecodecs

    try:
        imagecodecs.webp_decode(_riff(_chunk(name, body[:-_SPARE])))
    except imagecodecs.WebpError:
        return
    zeros = len(body) - len(body.rstrip(b"\0"))
    raise damaged("webp", f"its last {zeros:,} bytes are zeros")


def write(file: BinaryIO, kind: str, image: Image) -> None:
    frames, colour = frames_of(image)
    count, height, width, channels = frames.shape
    size = _bytes(width - 1) + _bytes(height - 1)
    parts = [_encoded(frame) for frame in frames]
    flags = _ALPHA if channels == 4 else 0
    if count > 1:
        flags |= _ANIMATED
        # Rounding the ends rather than the durations keeps the total.
        ends = np.rint(np.cumsum([0, *durations_for(colour, count)])).astype(int).tolist()
        durations = (min(end - start, (1 << 24) - 1) for start, end in itertools.pairwise(ends))
        parts = [
            _chunk(b"ANMF", bytes(6) + size + _bytes(duration) + _NO_BLENDING + part)
            for part, duration in zip(parts, durations, strict=True)
        ]
        parts.insert(0, _chunk(b"ANIM", bytes(4) + _bytes(min(colour.loops, 65535), 2)))
    if colour.icc:
        flags |= _PROFILE
        parts.insert(0, _chunk(b"ICCP", colour.icc))
    if exif := exif_for(image.header):
        flags |= _EXIF
        parts.append(_chunk(b"EXIF", exif.removeprefix(b"Exif\0\0")))
    if len(parts) > 1:
        parts.insert(0, _chunk(b"VP8X", _bytes(flags, 4) + size))
    file.write(_riff(b"".join(parts)))


def _encoded(frame: Array) -> bytes:
    """One frame as a lossless chunk."""
    buffer = io.BytesIO()
    picture = Pillow.fromarray(np.ascontiguousarray(frame))
    picture.save(buffer, "WEBP", lossless=True, exact=True, quality=25, method=1)
    body = bytearray(dict(_chunks(buffer.getvalue()[12:]))[_LOSSLESS])
    if frame.shape[2] == 4:
        body[4] |= _ALPHA  # libwebp clears it in an opaque image, which would read back as RGB.
    return _chunk(_LOSSLESS, bytes(body))


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + _bytes(len(body), 4) + body + bytes(len(body) % 2)


def _riff(chunks: bytes) -> bytes:
    return _chunk(b"RIFF", b"WEBP" + chunks)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _bytes(number: int, count: int = 3) -> bytes:
    return number.to_bytes(count, "little")
