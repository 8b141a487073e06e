"""The Netpbm family: PBM, PGM and PPM as text or binary, PAM, and PFM."""

from __future__ import annotations

import math
import re
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.files.codecs.samples import Samples
from fracpool_cli.files.faults import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_FIELD = rb"(?:\s|#[^\r\n]*+)++([-+.\deE]++)"
_NEXT_IMAGE = re.compile(rb"\s*+(?=P[1-7fF]\s)")


class _Header(NamedTuple):
    variant: str
    shape: tuple[int, int, int]
    maximum: float
    """The value of white. In PFM, a number whose sign gives the byte order."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data, at = file.read(), 0
    first, _ = _header(data, 0)
    frames: list[Array] = []
    while following := _NEXT_IMAGE.match(data, at):
        header, at = _header(data, following.end())
        if header != first:
            raise damaged(kind, f"image {len(frames) + 1} differs from the first in size or depth")
        check_pixels((len(frames) + 1) * header.shape[0] * header.shape[1], settings)
        frame, at = (
            _text(data, at, header) if header.variant in "123" else _binary(data, at, header)
        )
        frames.append(frame.reshape(header.shape))
    if data[at:].strip() or not frames:
        raise damaged(kind, f"{len(data) - at} bytes follow the pixels; was it copied as text?")
    stored = np.stack(frames)
    if first.variant in "fF":
        return Samples.decoded(kind, settings, stored[:, ::-1]).image()
    if stored.max() > first.maximum:
        raise damaged(kind, f"value {stored.max()} is above its maximum of {first.maximum}")
    stored = stored.astype(np.uint8 if first.maximum < 256 else np.uint16, copy=False)
    samples = Samples.decoded(kind, settings, stored)
    if first.variant in "14":
        samples.invert(1)
    if first.maximum in (1, 3, 15):
        samples.scale_low_bits(int(first.maximum).bit_length())
    else:
        samples.note_maximum(int(first.maximum))
    return samples.image()


def _header(data: bytes, at: int) -> tuple[_Header, int]:
    variant = chr(data[at + 1])
    if variant == "7":
        match = re.compile(rb"(?s).*?\nENDHDR\r?\n").match(data, at)
        named = dict(re.findall(rb"(?m)^[ \t]*([A-Z]+)[ \t]+(\S+)", match[0] if match else b""))
        fields = [named.get(name, b"0") for name in (b"WIDTH", b"HEIGHT", b"MAXVAL", b"DEPTH")]
    else:
        count = 2 if variant in "14" else 3
        match = re.compile(_FIELD * count + rb"(?:#[^\r\n]*+)?\s").match(data, at + 2)
        fields = [*(match.groups() if match else [b"0"] * count), b"1"][:3]
        fields.append(b"3" if variant in "36F" else b"1")
    width, height, channels = int(fields[0]), int(fields[1]), int(fields[3])
    maximum = float(fields[2]) if variant in "fF" else int(fields[2])
    if (
        not match
        or min(width, height, channels) < 1
        or not (variant in "fF" or 0 < maximum < 65536)
    ):
        raise damaged("pnm", "its header is incomplete or out of range")
    return _Header(variant, (height, width, channels), maximum), match.end()


def _binary(data: bytes, at: int, header: _Header) -> tuple[Array, int]:
    height, width, _ = header.shape
    count = height * ((width + 7) // 8) if header.variant == "4" else math.prod(header.shape)
    if header.variant in "fF":
        dtype: DType = np.dtype("<f4" if header.maximum < 0 else ">f4")
    else:
        dtype = np.dtype("u1" if header.maximum < 256 else ">u2")
    size = count * dtype.itemsize
    # Windows programs end the header with CR LF; otherwise that LF would be the first sample.
    if data[at - 1 : at + 1] == b"\r\n" and len(data) - at > size:
        at += 1
    if at + size > len(data):
        raise damaged("pnm", f"it has {len(data)} of {at + size} bytes")
    samples = np.frombuffer(data, dtype, count, at)
    if header.variant == "4":
        samples = np.unpackbits(samples.reshape(height, -1), axis=1, count=width)
    return samples, at + size


def _text(data: bytes, at: int, header: _Header) -> tuple[Array, int]:
    text = re.sub(rb"#[^\r\n]*", b"", data[at:])
    if re.search(rb"[^\s\d]", text):
        raise damaged("pnm", "its pixels are not all whole numbers")
    words = re.findall(rb"\d", text) if header.variant == "1" else text.split()
    if len(words) != math.prod(header.shape):
        raise damaged("pnm", f"it has {len(words)} of {math.prod(header.shape)} values")
    return np.fromiter(map(int, words), np.int64, len(words)), len(data)
