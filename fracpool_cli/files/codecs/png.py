"""PNG and APNG at full depth.

libpng gets only the bare samples. Palettes, colour keys, metadata of any size and animation are
handled here, so that they work alike at every depth and with `--labels`.
"""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.orientation import exif_orientation
from fracpool_cli.files.codecs.png_bands import write_png
from fracpool_cli.files.codecs.png_chunks import CHANNELS, GREY, PALETTE, SIGNATURE, chunk, chunks
from fracpool_cli.files.codecs.samples import Samples, frames_of
from fracpool_cli.files.faults import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_LARGEST_PROFILE = 1 << 26
_CLEAR, _RESTORE = 1, 2


@dataclass
class _Frame:
    width: int
    height: int
    left: int = 0
    top: int = 0
    dispose: int = 0
    blend: int = 0
    parts: list[memoryview] = field(default_factory=list)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    found = list(chunks(file.read()))
    first = dict(reversed(found))
    if not found or found[0][0] != b"IHDR" or b"IDAT" not in first:
        raise damaged(kind, "it has no header or no pixels")
    width, height, bits, colour = struct.unpack_from(">IIBB", first[b"IHDR"])
    frames = _animation(found, width, height) if b"acTL" in first else []
    frames = frames or [_Frame(width, height, parts=[body for n, body in found if n == b"IDAT"])]
    check_pixels(width * height * len(frames), settings)
    header, dtype = first[b"IHDR"], np.dtype(np.uint16 if bits == 16 else np.uint8)
    shape = (1, height, width, CHANNELS[colour])
    samples = Samples(kind, settings, shape, dtype, lambda: _decode(frames[0], header))
    _to_pixels(samples, first, settings)
    if len(frames) > 1 or (frames[0].height, frames[0].width) != (height, width):
        pieces = [samples.convert(_decode(frame, header))[0] for frame in frames]
        still, samples = samples, Samples.decoded(kind, settings, _compose(frames, pieces, shape))
        samples.colour = still.colour
        samples.conversions = [*still.conversions, "animation frames composed"]
    samples.orient(exif_orientation(bytes(first.get(b"eXIf", b""))))
    unpacker = zlib.decompressobj()
    packed = bytes(first.get(b"iCCP", b"")).partition(b"\0")[2][1:]
    profile = unpacker.decompress(packed, _LARGEST_PROFILE)
    return samples.image(profile if unpacker.eof else None)


def write(file: BinaryIO, kind: str, image: Image) -> None:
    (frame,), colour = frames_of(image)
    write_png(file, frame, colour.icc, colour.palette)


def _decode(frame: _Frame, header: memoryview) -> Array:
    """A frame's stored numbers as `[1, H, W, C]`."""
    import imagecodecs

    bits, colour = header[8:10]
    plain = struct.pack(
        ">IIBB", frame.width, frame.height, bits, GREY if colour == PALETTE else colour
    )
    parts = [chunk(b"IHDR", plain + header[10:]), *(chunk(b"IDAT", part) for part in frame.parts)]
    samples: Array = imagecodecs.png_decode(b"".join([SIGNATURE, *parts, chunk(b"IEND")]))
    if bits < 8:
        samples >>= 8 - bits
    return samples.reshape(1, frame.height, frame.width, CHANNELS[colour])


def _to_pixels(samples: Samples, first: dict[bytes, memoryview], settings: ReadSettings) -> None:
    (bits, colour), transparency = first[b"IHDR"][8:10], first.get(b"tRNS")
    if colour == PALETTE:
        if b"PLTE" not in first:
            raise damaged("png", "its palette is missing")
        palette = np.frombuffer(first[b"PLTE"], np.uint8).reshape(-1, 3)
        if transparency:
            alpha = bytes(transparency).ljust(len(palette), b"\xff")[: len(palette)]
            palette = np.column_stack([palette, np.frombuffer(alpha, np.uint8)])
        samples.use_palette(palette.copy())
        return
    samples.scale_low_bits(bits)
    if transparency and CHANNELS[colour] in (1, 3) and not settings.labels:
        most = np.iinfo(samples.pixel.dtype).max
        key = np.frombuffer(transparency, ">u2", CHANNELS[colour]) & (2**bits - 1)
        key *= most // (2**bits - 1)

        def with_alpha(data: Array) -> Array:
            opaque = (data != key).any(3, keepdims=True)
            return np.concatenate([data, opaque * data.dtype.type(most)], axis=3)

        samples.apply(with_alpha, "colour key turned into alpha")


def _animation(found: list[tuple[bytes, memoryview]], width: int, height: int) -> list[_Frame]:
    """The frames. Pixels before the first frame's header are a still for other viewers."""
    frames: list[_Frame] = []
    claimed = 0
    for name, body in found:
        if name == b"acTL":
            claimed = int.from_bytes(body[:4])
        elif name == b"fcTL":
            frame = _Frame(*struct.unpack(">4xIIII4xBB", body))
            if frame.left + frame.width > width or frame.top + frame.height > height:
                raise damaged("png", f"frame {len(frames)} lies outside the picture")
            frames.append(frame)
        elif frames and name in (b"IDAT", b"fdAT"):
            frames[-1].parts.append(body[4:] if name == b"fdAT" else body)
    if len(frames) != claimed:
        raise damaged("png", f"it has {len(frames)} of {claimed} frames")
    return frames


def _compose(frames: list[_Frame], pieces: list[Array], shape: tuple[int, ...]) -> Array:
    result = np.empty((len(frames), *shape[1:3], pieces[0].shape[2]), pieces[0].dtype)
    canvas = np.zeros_like(result[0])
    for frame, piece, shown in zip(frames, pieces, result, strict=True):
        box = np.s_[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]
        shown[...] = canvas
        shown[box] = (
            _over(piece, canvas[box]) if frame.blend and piece.shape[2] in (2, 4) else piece
        )
        if frame.dispose != _RESTORE:
            canvas[box] = 0 if frame.dispose == _CLEAR else shown[box]
    return result


def _over(front: Array, back: Array) -> Array:
    most = np.iinfo(front.dtype).max
    cover = front[..., -1:] / most
    rest = back[..., -1:] / most * (1 - cover)
    colour = (front[..., :-1] * cover + back[..., :-1] * rest) / np.maximum(cover + rest, 1e-30)
    blended = np.rint(np.concatenate([colour, (cover + rest) * most], axis=2)).astype(front.dtype)
    return np.where(cover == 0, back, blended)
