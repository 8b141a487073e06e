"""The Netpbm family: PBM, PGM and PPM as text or binary, PAM, and PFM.

netpbmfile would silently misread a file of several images, one with bytes after its pixels, and one
whose header ends in CR LF.
"""

from __future__ import annotations

import io
import math
import re
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels, damaged
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_FIELD = rb"(?:\s|#[^\r\n]*+)++([-+.\deE]++)"
_NEXT_IMAGE = re.compile(rb"\s*+(?=P[1-7fF][\s#])")
_PLAIN = re.compile(rb"(?:[\s\d]++|#[^\r\n]*+)*+")
_USUAL_HEADER = 1 << 12


class _Header(NamedTuple):
    variant: str
    shape: tuple[int, int, int]
    maximum: float
    """The value of white. In PFM, a number whose sign gives the byte order."""
    meaning: bytes
    """PAM's tuple type."""

    @property
    def dtype(self) -> DType:
        if self.variant in "fF":
            return np.dtype("<f4" if self.maximum < 0 else ">f4")
        return np.dtype("u1" if self.maximum < 256 else ">u2")

    @property
    def nbytes(self) -> int:
        """The length of one binary image."""
        height, width, channels = self.shape
        row = (width + 7) // 8 if self.variant == "4" else width * channels
        return height * row * self.dtype.itemsize


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    def everything() -> bytes:
        file.seek(0)
        return file.read()

    found = _header(file.read(_USUAL_HEADER), 0) or _header(everything(), 0)
    if not found:
        raise damaged(kind, "its header is incomplete or out of range")
    header, start = found
    check_pixels(header.shape[0] * header.shape[1], settings)
    if header.variant not in "123" and start + header.nbytes == file.seek(0, io.SEEK_END):
        shape, dtype = (1, *header.shape), header.dtype
        samples = Samples(kind, settings, shape, dtype, lambda: _frames(everything(), settings)[0])
    else:
        stored, warnings = _frames(everything(), settings)
        samples = Samples.decoded(kind, settings, stored)
        samples.warnings += warnings
    if header.variant not in "fF":
        _add_conversions(samples, header)
    image = samples.image()
    if (colour := image.header.colour) and header.meaning and b"ALPHA" not in header.meaning:
        return replace(image, header=image.header._replace(colour=colour._replace(alpha=None)))
    return image


def _add_conversions(samples: Samples, header: _Header) -> None:
    """Add the steps for PBM's ink, CMYK and low bit depths."""
    maximum = int(header.maximum)
    if header.variant in "14":
        samples.invert(1)
    if (header.meaning, header.shape[2]) in ((b"CMYK", 4), (b"CMYK_ALPHA", 5)):
        if (most := np.iinfo(header.dtype).max) != maximum:
            samples.apply(
                lambda inks: np.rint(inks * (most / maximum)).astype(inks.dtype),
                f"inks scaled to 0..{most}",
            )
        samples.cmyk_to_rgb()
    elif maximum in (1, 3, 15):
        samples.scale_low_bits(maximum.bit_length())
    else:
        samples.note_maximum(maximum)


def _frames(data: bytes, settings: ReadSettings) -> tuple[Array, list[str]]:
    """The images, which must be alike, and a warning of any bytes after them."""
    frames: list[Array] = []
    first, at, start = None, 0, 0
    while (following := _NEXT_IMAGE.match(data, at)) and (found := _header(data, following.end())):
        header = found[0]
        first = first or header
        if header != first:
            raise FracpoolError(
                "it holds images of several sizes or depths; separate them with pamsplit"
            )
        check_pixels((len(frames) + 1) * header.shape[0] * header.shape[1], settings)
        start = found[1]
        frame, at = (_text if header.variant in "123" else _binary)(data, start, header)
        if header.variant not in "fF" and frame.max() > header.maximum:
            raise damaged("pnm", f"value {frame.max()} is above its maximum of {header.maximum}")
        frame = frame.astype(header.dtype, copy=False).reshape(header.shape)
        frames.append(frame[::-1] if header.variant in "fF" else frame)
    if first is None:
        raise damaged("pnm", "its header is incomplete or out of range")
    spare = len(data) - at
    if first.variant not in "123" and spare and _is_converted(data, start, at):
        raise damaged("pnm", f"{spare} bytes follow the pixels; was it copied as text?")
    warnings = ["further bytes follow, and are not read"] if data[at:].strip() else []
    return np.stack(frames), warnings


def _is_converted(data: bytes, start: int, end: int) -> bool:
    """True if a transfer as text has put a CR before every LF, among the pixels too."""
    return data.find(b"\n", start + 1, end + 1) >= 0 and data.count(b"\n") == data.count(b"\r\n")


def _header(data: bytes, at: int) -> tuple[_Header, int] | None:
    """The header at byte `at`, and where its pixels start. None if it is incomplete."""
    variant, named = chr(data[at + 1]), {}
    if variant == "7":
        match = re.compile(rb"(?s).*?\nENDHDR\r?\n").match(data, at)
        named = dict(re.findall(rb"(?m)^[ \t]*+([A-Z]++)[ \t]++(\S+)", match[0] if match else b""))
        fields = [named.get(name, b"") for name in (b"WIDTH", b"HEIGHT", b"MAXVAL", b"DEPTH")]
    else:
        count = 2 if variant in "14" else 3
        match = re.compile(_FIELD * count + rb"(?:#[^\r\n]*+)?\s").match(data, at + 2)
        fields = [*(match.groups() if match else [b""] * count), b"1"][:3]
        fields.append(b"3" if variant in "36F" else b"1")
    try:
        width, height, channels = int(fields[0]), int(fields[1]), int(fields[3])
        maximum = float(fields[2]) if variant in "fF" else int(fields[2])
    except ValueError:
        return None
    if not match or min(width, height, channels) < 1 or channels >= 1 << 16:
        return None
    header = _Header(variant, (height, width, channels), maximum, named.get(b"TUPLTYPE", b""))
    return (header, match.end()) if variant in "fF" or 0 < maximum < 65536 else None


def _binary(data: bytes, at: int, header: _Header) -> tuple[Array, int]:
    """The binary samples at byte `at`, and where they end."""
    (height, width, _), size = header.shape, header.nbytes
    # Windows programs end the header with CR LF; otherwise that LF would be the first sample.
    if data[at - 1 : at + 1] == b"\r\n" and len(data) - at > size:
        at += 1
    if at + size > len(data):
        raise damaged("pnm", f"it has {len(data)} of {at + size} bytes")
    samples = np.frombuffer(data, header.dtype, size // header.dtype.itemsize, at)
    if header.variant == "4":
        samples = np.unpackbits(samples.reshape(height, -1), axis=1, count=width)
    return samples, at + size


def _text(data: bytes, at: int, header: _Header) -> tuple[Array, int]:
    """The samples that are written as text at byte `at`, and where they end."""
    match, count = _PLAIN.match(data, at), math.prod(header.shape)
    end = match.end() if match else at
    text = re.sub(rb"#[^\r\n]*", b"", data[at:end]).strip()
    if header.variant == "1" or not text:
        values: Array = np.frombuffer(text.translate(None, b" \t\n\v\f\r"), np.uint8) - ord("0")
    else:
        values = np.fromstring(text, np.int64, sep=" ")
        if data[end - 1 : end].isdigit() and end < len(data) and len(values) <= count:
            raise damaged("pnm", "its pixels are not all whole numbers")
    # PBM's specification allows anything after the pixels, digits too.
    if len(values) < count or (len(values) > count and header.variant != "1"):
        raise damaged("pnm", f"it has {len(values)} values for {count}")
    return values[:count], end if len(values) == count else at + len(data[at:end].rstrip()) - 1
