"""A PNG's frames: where each lies, its samples, and how they add up to an animation."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.png.chunks import CHANNELS, GREY, PALETTE, SIGNATURE, Chunk, chunk
from fracpool_cli.files.refusals import damaged

CONTROL = struct.Struct(">IIIIIHHBB")
_CLEAR, _RESTORE = 1, 2
_LIBPNG_SIDE = 10**6
_END = chunk(b"IEND")


@dataclass
class Frame:
    """A still, or one step of an animation, with its chunks of pixels."""

    width: int
    height: int
    left: int = 0
    top: int = 0
    delay: int = 0
    delay_unit: int = 0
    dispose: int = 0
    blend: int = 0
    parts: list[Chunk] = field(default_factory=list)

    @property
    def duration(self) -> float:
        return 1000 * self.delay / (self.delay_unit or 100)


def animation(found: list[Chunk], claimed: int, width: int, height: int) -> list[Frame]:
    """The frames. Pixels before the first frame's header are a still for other viewers."""
    frames: list[Frame] = []
    for each in found:
        if each.name == b"fcTL":
            if each.size != CONTROL.size:
                raise damaged("png", f"frame {len(frames)} has a header of {each.size} bytes")
            frame = Frame(*CONTROL.unpack(each.body())[1:])
            fits = 0 < frame.width <= width - frame.left and 0 < frame.height <= height - frame.top
            if not fits:
                raise damaged("png", f"frame {len(frames)} lies outside the picture")
            frames.append(frame)
        elif frames and each.name in (b"IDAT", b"fdAT"):
            frames[-1].parts.append(each)
    count, claimed = sum(bool(frame.parts) for frame in frames), max(claimed, len(frames))
    if count < claimed:
        raise damaged("png", f"it has {count} of {claimed} frames")
    return frames


def decode(frame: Frame, header: bytes) -> Array:
    """A frame's stored numbers as `[1, H, W, C]`."""
    bits, colour = header[8:10]
    parts = [
        each.whole() if each.name == b"IDAT" else chunk(b"IDAT", each.body()[4:])
        for each in frame.parts
    ]
    if max(frame.width, frame.height) > _LIBPNG_SIDE:
        samples = _decode_long(frame, header, b"".join(part[8:-4] for part in parts))
    else:
        bare = GREY if colour == PALETTE else colour
        head = chunk(
            b"IHDR", struct.pack(">IIBB3s", frame.width, frame.height, bits, bare, header[10:])
        )
        samples = decode_bare(b"".join([SIGNATURE, head, *parts, _END]))
        if bits < 8:
            samples >>= 8 - bits
    return samples.reshape(1, frame.height, frame.width, CHANNELS[colour])


def decode_bare(data: bytes) -> Array:
    """The samples of a PNG that has no palette or colour key, through libpng.

    On an error libpng jumps out of imagecodecs, which then miscounts the references to its output.
    If that is left as None, enough failures abort Python 3.11. An array that is passed in is only
    never freed, so it is emptied here.
    """
    import imagecodecs

    width, height, bits, colour = struct.unpack_from(">16xIIBB", data)
    shape = (height, width, CHANNELS[colour]) if CHANNELS[colour] > 1 else (height, width)
    samples = np.empty(shape, np.uint16 if bits == 16 else np.uint8)
    try:
        imagecodecs.png_decode(data, out=samples)
    except imagecodecs.PngError:
        samples.resize(0, refcheck=False)
        raise
    return samples


def _decode_long(frame: Frame, header: bytes, packed: bytes) -> Array:
    """Pillow has no limit on a side, but gives only one byte of each 16-bit sample at a time."""
    from PIL import Image

    def unpacked(mode: str, stored: str) -> Array:
        size = frame.width, frame.height
        return np.array(Image.frombytes(mode, size, packed, "zip", stored, header[12]))

    bits, channels = header[8], CHANNELS[header[9]]
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1]
    if bits < 8:
        return unpacked("P", f"P;{bits}")
    if bits == 8:
        return unpacked(mode, mode)
    if channels < 3:
        wider = "LA" if channels == 1 else "RGBA"
        return unpacked(wider, wider).view(">u2")
    return np.stack([unpacked(mode, f"{mode};16{end}") for end in "BL"], axis=-1).view(">u2")


def compose(frames: list[Frame], pieces: Iterable[Array], result: Array) -> Array:
    """Fill `result` with what a viewer shows."""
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
