"""GIF, through Pillow."""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin
from PIL import Image as Pillow

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import check_pixels, damaged, pillow
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_IMAGE, _EXTENSION, _TRAILER = b",!;"
_REPEATS = (b"\xff\x0bNETSCAPE2.0\3\1", b"\xff\x0bANIMEXTS1.0\3\1")


@dataclass
class _Outline:
    """What a GIF's blocks say, without their pixels."""

    width: int
    height: int
    """Enough for every frame, as some reach past the stated size."""
    durations: list[float] = field(default_factory=list)
    colour_tables: set[bytes] = field(default_factory=set)
    loops: int = 1
    has_trailer: bool = False


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data = file.read()
    try:
        outline = _outline(data)
    except (IndexError, struct.error):
        raise damaged(kind, f"it ends after {len(data)} bytes, within a frame") from None
    count = len(outline.durations)
    check_pixels(outline.width * outline.height * count, settings)
    if not count:
        raise damaged(kind, "it has no frame")
    source = pillow.parse_header(file, kind)
    if count == 1:
        samples = pillow.still_samples(source, kind, settings)
    else:
        indexed = _indices(data, count, settings) if settings.labels else None
        samples = indexed or _composed(source, outline, settings)
    samples.set_timing(outline.durations, outline.loops)
    if not outline.has_trailer:
        samples.warnings.append(f"its end marker is missing, so any frame after {count} is lost")
    return pillow.make_image(samples, source)


def _composed(source: Pillow.Image, outline: _Outline, settings: ReadSettings) -> Samples:
    channels = 4 if source.has_transparency_data else 3
    shape = (len(outline.durations), outline.height, outline.width, channels)
    samples = pillow.animated_samples(source, "gif", settings, shape)
    if not settings.labels and any(outline.colour_tables):
        samples.note_palette(_joint_palette(outline, channels))
    return samples


def _joint_palette(outline: _Outline, channels: int) -> Array:
    """Every colour that an animation can show. Its frames may have tables of their own."""
    colours = np.frombuffer(b"".join(sorted(outline.colour_tables)), np.uint8).reshape(-1, 3)
    if len(outline.colour_tables - {b""}) > 1:
        colours = np.unique(colours, axis=0)
    if channels == 3:
        return colours
    opaque = np.pad(colours, ((0, 0), (0, 1)), constant_values=255)
    return np.pad(opaque, ((0, 1), (0, 0)))


def _outline(data: bytes) -> _Outline:
    """Walk the blocks ourselves, since Pillow takes a cut-off GIF for a shorter one."""
    found = _Outline(*struct.unpack_from("<6xHH", data))

    def past_colours(flags_at: int, at: int) -> int:
        size = 6 << (data[flags_at] & 7) if data[flags_at] & 0x80 else 0
        found.colour_tables.add(data[at : at + size])
        return at + size

    at, delay = past_colours(10, 13), 0
    while at < len(data) and data[at] != _TRAILER:
        if data[at] == _IMAGE:
            left, top, width, height = struct.unpack_from("<x4H", data, at)
            found.width = max(found.width, left + width)
            found.height = max(found.height, top + height)
            found.durations.append(10.0 * delay)
            at, delay = past_colours(at + 9, at + 10) + 1, 0
        elif data[at] == _EXTENSION:
            if data[at + 1] == 0xF9:
                (delay,) = struct.unpack_from("<4xH", data, at)
            elif data.startswith(_REPEATS, at + 1):
                (repeats,) = struct.unpack_from("<16xH", data, at)
                found.loops = repeats + 1 if repeats else 0
            at += 2
        else:
            at += 1
            continue
        while at != len(data) and data[at]:
            at += data[at] + 1
        at += 1
    found.has_trailer = at < len(data)
    return found


def _indices(data: bytes, count: int, settings: ReadSettings) -> Samples | None:
    """An animation as palette indices, unless its frames have palettes of their own."""
    strategy = GifImagePlugin.LoadingStrategy.RGB_AFTER_DIFFERENT_PALETTE_ONLY
    with pillow.with_option(GifImagePlugin, "LOADING_STRATEGY", strategy), pillow.any_size():
        source = GifImagePlugin.GifImageFile(io.BytesIO(data))
        palette, frames = pillow.palette_of(source), []
        for index in range(count):
            source.seek(index)
            if source.mode not in ("P", "L"):
                return None
            frames.append(pillow.array_of(source))
    samples = Samples.decoded("gif", settings, np.stack(frames))
    samples.use_palette(palette)
    return samples
