"""Read PNG and APNG at full depth.

libpng gets only the bare samples. Palettes, colour keys, metadata of any size and animation are
handled here, so that they work alike at every depth and with `--labels`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import check_pixels, damaged, unsupported
from fracpool_cli.files.codecs.png.chunks import (
    CHANNELS,
    END,
    FRAME_CONTROL,
    GREY,
    PALETTE,
    SIGNATURE,
    Chunk,
    apply_metadata,
    chunk,
    list_chunks,
)
from fracpool_cli.files.codecs.png.writing import write as write
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8), **dict.fromkeys((2, 4, 6), (8, 16))}
_READ = (b"IHDR", b"PLTE", b"tRNS", b"acTL")
_CLEAR, _RESTORE = 1, 2
_LIBPNG_SIDE = 10**6


@dataclass
class _Frame:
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


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    found, warnings = list_chunks(file)
    if found and found[0].name == b"CgBI":
        advice = "`pngcrush -revert-iphone-optimizations` converts it"
        raise unsupported("Apple's variant of PNG (CgBI)", advice)
    still = [each for each in found if each.name == b"IDAT"]
    if not still or found[0].name != b"IHDR":
        raise damaged(kind, "it has no header or no pixels")
    first = {each.name: each.body() for each in reversed(found) if each.name in _READ}
    width, height = _size(first[b"IHDR"])
    claimed, loops = divmod(int.from_bytes(first.get(b"acTL", b"")[:8]), 1 << 32)
    frames = _animation(found, claimed, width, height) if claimed else []
    if len(frames) > claimed:
        warnings.append(f"it counts {claimed} frames, but has {len(frames)}")
    check_pixels(width * height * max(1, len(frames)), settings)
    frames, header = frames or [_Frame(width, height, parts=still)], first[b"IHDR"]
    bits, colour = header[8:10]
    shape, dtype = (1, height, width, CHANNELS[colour]), np.dtype("u2" if bits == 16 else "u1")
    samples = Samples(kind, settings, shape, dtype, lambda: _decode(frames[0], header))
    _add_conversions(samples, first, settings)
    if len(frames) > 1 or (frames[0].width, frames[0].height) != (width, height):
        samples = _animated(samples, frames, header, settings)
        samples.set_timing([frame.duration for frame in frames], loops)
    samples.warnings += warnings
    has_metadata = len(found) > 1 + len(still)
    return samples.image(apply_metadata(samples, found) if has_metadata else None)


def _size(header: bytes) -> tuple[int, int]:
    """The width and the height in an IHDR chunk, which is checked too."""
    width, height = int.from_bytes(header[:4]), int.from_bytes(header[4:8])
    is_known = header[10:] in (b"\0\0\0", b"\0\0\1") and header[8] in _DEPTHS.get(header[9], ())
    if not (is_known and width and height):
        raise damaged("png", "its header is out of range")
    return width, height


def _animated(
    still: Samples, frames: list[_Frame], header: bytes, settings: ReadSettings
) -> Samples:
    """The samples of an animation as a viewer shows it. Each frame takes the steps of `still`."""
    width, height = _size(header)
    shape, dtype = (len(frames), height, width, still.pixel.size), still.pixel.dtype

    def composed() -> Array:
        pieces = (still.convert(_decode(frame, header))[0] for frame in frames)
        return _compose(frames, pieces, np.empty(shape, dtype))

    samples = Samples("png", settings, shape, dtype, composed)
    samples.colour, samples.warnings = still.colour, still.warnings
    if (palette := still.colour.expanded_from) is not None:
        is_translucent = palette.shape[1] == 4 and not np.isin(palette[:, 3], (0, 255)).all()
        if is_translucent and any(frame.blend for frame in frames[1:]):
            samples.colour = samples.colour._replace(expanded_from=None)  # Blending mixes entries.
        else:
            samples.note_palette(palette)
    samples.conversions = [*still.conversions, "animation frames composed"]
    return samples


def _add_conversions(samples: Samples, first: dict[bytes, bytes], settings: ReadSettings) -> None:
    """Add the steps for a palette, low bit depths and a colour key."""
    (bits, colour), transparency = first[b"IHDR"][8:10], first.get(b"tRNS")
    if colour == PALETTE:
        if len(first.get(b"PLTE", b"")) not in range(3, 769, 3):
            raise damaged("png", "it has no whole palette")
        palette = np.frombuffer(first[b"PLTE"], np.uint8).reshape(-1, 3)
        if transparency:
            alpha = transparency.ljust(len(palette), b"\xff")[: len(palette)]
            palette = np.column_stack([palette, np.frombuffer(alpha, np.uint8)])
        samples.use_palette(palette.copy())
        return
    if bits < 8:
        samples.scale_low_bits(bits)
    if not transparency or CHANNELS[colour] not in (1, 3) or settings.labels:
        return
    if len(transparency) < 2 * CHANNELS[colour]:
        samples.warnings.append("its colour key is broken, and is ignored")
    else:
        most = np.iinfo(samples.pixel.dtype).max
        key = np.frombuffer(transparency, ">u2", CHANNELS[colour]) & (2**bits - 1)
        key *= most // (2**bits - 1)

        def with_alpha(data: Array) -> Array:
            opaque = (data != key).any(3, keepdims=True)
            alpha = np.where(opaque, data.dtype.type(most), data.dtype.type(0))
            return np.concatenate([data, alpha], axis=3)

        samples.apply(with_alpha, "colour key turned into alpha")


def _animation(found: list[Chunk], claimed: int, width: int, height: int) -> list[_Frame]:
    """List an animation's frames. Pixels before the first one are a still for other viewers."""
    frames: list[_Frame] = []
    for each in found:
        if each.name == b"fcTL":
            if each.size != FRAME_CONTROL.size:
                raise damaged("png", f"frame {len(frames)} has a header of {each.size} bytes")
            frame = _Frame(*FRAME_CONTROL.unpack(each.body())[1:])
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


def _decode(frame: _Frame, header: bytes) -> Array:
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
        samples = decode_bare(b"".join([SIGNATURE, head, *parts, END]))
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


def _decode_long(frame: _Frame, header: bytes, packed: bytes) -> Array:
    """Decode a frame too long for libpng. Pillow gives one byte of each sample at a time."""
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


def _compose(frames: list[_Frame], pieces: Iterable[Array], result: Array) -> Array:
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
    """Blend `front` over `back`, by their alpha."""
    most = np.iinfo(front.dtype).max
    cover = front[..., -1:] / most
    rest = back[..., -1:] / most * (1 - cover)
    colour = (front[..., :-1] * cover + back[..., :-1] * rest) / np.maximum(cover + rest, 1e-30)
    blended = np.rint(np.concatenate([colour, (cover + rest) * most], axis=2)).astype(front.dtype)
    return np.where(cover == 0, back, blended)
