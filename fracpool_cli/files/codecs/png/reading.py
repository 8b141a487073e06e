"""From a PNG's chunks to an image."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.png import ancillary
from fracpool_cli.files.codecs.png.chunks import CHANNELS, GREY, PALETTE, chunks
from fracpool_cli.files.codecs.png.frames import Frame, animation, compose, decode
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.timing import set_timing
from fracpool_cli.files.refusals import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8), **dict.fromkeys((2, 4, 6), (8, 16))}
_READ = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"iCCP", b"pHYs")


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    found, warnings = chunks(file)
    if found and found[0].name == b"CgBI":
        raise FracpoolError(
            "it is Apple's variant of PNG (CgBI), which is not supported; "
            "`pngcrush -revert-iphone-optimizations` converts it"
        )
    still = [each for each in found if each.name == b"IDAT"]
    if not still or found[0].name != b"IHDR":
        raise damaged(kind, "it has no header or no pixels")
    first = {each.name: each.body() for each in reversed(found) if each.name in _READ}
    width, height = _size(first[b"IHDR"])
    claimed, loops = divmod(int.from_bytes(first.get(b"acTL", b"")[:8]), 1 << 32)
    frames = animation(found, claimed, width, height) if claimed else []
    if len(frames) > claimed:
        warnings.append(f"it counts {claimed} frames, but has {len(frames)}")
    check_pixels(width * height * max(1, len(frames)), settings)
    samples = _samples(frames or [Frame(width, height, parts=still)], first, settings)
    set_timing(samples, [frame.duration for frame in frames], loops)
    samples.dpi = ancillary.dpi(first.get(b"pHYs", b""))
    if description := ancillary.colour_description(found):
        samples.colour = samples.colour._replace(description=description)
    samples.use_tags(ancillary.tags(found))
    icc = ancillary.profile(first[b"iCCP"]) if b"iCCP" in first else None
    if b"iCCP" in first and not icc:
        warnings.append("its ICC profile is broken, and is ignored")
    samples.warnings += warnings
    return samples.image(icc)


def _size(header: bytes) -> tuple[int, int]:
    width, height = int.from_bytes(header[:4]), int.from_bytes(header[4:8])
    is_known = header[10:] in (b"\0\0\0", b"\0\0\1") and header[8] in _DEPTHS.get(header[9], ())
    if not (is_known and width and height):
        raise damaged("png", "its header is out of range")
    return width, height


def _samples(frames: list[Frame], first: dict[bytes, bytes], settings: ReadSettings) -> Samples:
    header = first[b"IHDR"]
    (width, height), dtype = _size(header), np.dtype(np.uint16 if header[8] == 16 else np.uint8)
    shape = (1, height, width, CHANNELS[header[9]])
    still = Samples("png", settings, shape, dtype, lambda: decode(frames[0], header))
    _to_pixels(still, first, settings)
    if len(frames) == 1 and (frames[0].height, frames[0].width) == (height, width):
        return still

    def composed() -> Array:
        pieces = (still.convert(decode(frame, header))[0] for frame in frames)
        return compose(frames, pieces, np.empty(shape, dtype))

    shape = (len(frames), height, width, still.pixel.size)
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


def _to_pixels(samples: Samples, first: dict[bytes, bytes], settings: ReadSettings) -> None:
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
