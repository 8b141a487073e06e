"""JPEG, WebP, GIF and BMP, which hold at most 8 bits a sample, through Pillow."""

from __future__ import annotations

import io
from contextlib import closing
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image as Pillow
from PIL import ImageFile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.orientation import exif_orientation
from fracpool_cli.files.codecs.samples import Samples, frames_of
from fracpool_cli.files.faults import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_PLUGINS = {"jpeg": "Jpeg", "webp": "WebP", "gif": "Gif", "bmp": "Bmp", "avif": "Avif"}


def parse_header(file: BinaryIO, kind: str) -> ImageFile.ImageFile:
    """Parse the header with this format's plugin alone, which takes an MPO for its first JPEG."""
    plugin = import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    try:
        image: ImageFile.ImageFile = getattr(plugin, f"{_PLUGINS[kind]}ImageFile")(file)
    except SyntaxError as error:
        if "cannot handle" in str(error):
            raise FracpoolError(
                f"this kind of {kind} is not supported ({error}); convert it to TIFF"
            ) from error
        raise
    return image


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    count = _gif_frames(file.read()) if kind == "gif" else 0
    file.seek(0)
    source = parse_header(file, kind)
    count = count or getattr(source, "n_frames", 1)
    check_pixels(source.width * source.height * count, settings)
    icc, exif, mode = source.info.get("icc_profile"), source.info.get("exif"), source.mode
    if count > 1:
        indexed = kind == "gif" and settings.labels and _indices(file, count, settings)
        samples = indexed or _animation(source, count, kind, settings)
    else:

        def decode() -> Array:
            with closing(source):
                return _array(source)[None]

        shape = (1, source.height, source.width, len(source.getbands()))
        samples = Samples(kind, settings, shape, np.dtype(np.uint8), decode)
        if mode == "P" or "transparency" in source.info:
            samples.use_palette(_palette(source))
    if mode == "1":
        samples.apply(lambda data: data != 0)
        samples.scale_low_bits(1)
    elif mode == "CMYK":
        samples.cmyk_to_rgb()
    samples.orient(exif_orientation(exif))
    return samples.image(icc)


def _array(image: Pillow.Image) -> Array:
    """In bands, because `np.asarray` of the whole would hold the pixels three times over."""
    image.load()
    width, height = image.size
    data = np.empty((height, width, len(image.getbands())), np.uint8)
    rows = max(1, (1 << 16) // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        data[top : top + rows] = np.asarray(band).reshape(-1, *data.shape[1:])
    return data


def _palette(image: Pillow.Image) -> Array:
    colours = image.getpalette("RGB") or np.arange(256).repeat(3)
    palette = np.array(colours, np.uint8).reshape(-1, 3)
    if (clear := image.info.get("transparency")) is None:
        return palette
    palette = np.pad(palette, ((0, max(0, clear + 1 - len(palette))), (0, 1)))
    palette[:, 3] = 255 * (np.arange(len(palette)) != clear)
    return palette


def _animation(source: Pillow.Image, count: int, kind: str, settings: ReadSettings) -> Samples:
    # WebP encoders flag alpha in opaque animations too, as they use it between frames.
    has_alpha = kind == "gif" and source.has_transparency_data
    data = np.empty((count, source.height, source.width, 4), np.uint8)
    for index, frame in enumerate(data):
        source.seek(index)
        frame[...] = _array(source.convert("RGBA"))
    if not has_alpha and data[..., 3].min() == 255:
        data = data[..., :3].copy()
    samples = Samples.decoded(kind, settings, data)
    samples.conversions.append("animation frames composed")
    return samples


def _indices(file: BinaryIO, count: int, settings: ReadSettings) -> Samples | None:
    """An animated GIF as palette indices, unless its frames have palettes of their own."""
    from PIL import GifImagePlugin as gif

    usual, gif.LOADING_STRATEGY = (
        gif.LOADING_STRATEGY,
        gif.LoadingStrategy.RGB_AFTER_DIFFERENT_PALETTE_ONLY,
    )
    try:
        file.seek(0)
        source = gif.GifImageFile(io.BytesIO(file.read()))
        palette, frames = _palette(source), []
        for index in range(count):
            source.seek(index)
            if source.mode not in ("P", "L"):
                return None
            frames.append(_array(source))
    finally:
        gif.LOADING_STRATEGY = usual
    samples = Samples.decoded("gif", settings, np.stack(frames))
    samples.use_palette(palette)
    return samples


def _gif_frames(data: bytes) -> int:
    """Count the frames up to the end marker. Pillow takes a cut-off GIF for a shorter one."""

    def past_colours(flags_at: int, at: int) -> int:
        return at + (6 << (data[flags_at] & 7) if data[flags_at] & 0x80 else 0)

    try:
        at, count = past_colours(10, 13), 0
        while data[at] != ord(";"):
            if data[at] not in b",!":
                at += 1
                continue
            count += data[at] == ord(",")
            at = past_colours(at + 9, at + 10) + 1 if data[at] == ord(",") else at + 2
            while data[at]:
                at += data[at] + 1
            at += 1
    except IndexError:
        raise damaged("gif", f"it ends after {len(data)} bytes, before its end marker") from None
    return count


def write(file: BinaryIO, kind: str, image: Image) -> None:
    (frame,), colour = frames_of(image)
    icc = colour.icc
    target = Pillow.fromarray(np.ascontiguousarray(frame if frame.shape[2] > 1 else frame[..., 0]))
    # Through memory, because Pillow takes a short write to a real file for a whole one.
    buffer = io.BytesIO()
    if kind == "jpeg":
        target.save(buffer, "JPEG", quality=95, subsampling=0, icc_profile=icc)
    else:
        target.save(
            buffer, "WEBP", lossless=True, exact=True, quality=25, method=1, icc_profile=icc
        )
    encoded = bytearray(buffer.getvalue())
    if kind == "webp" and frame.shape[2] == 4:
        _flag_alpha(encoded)
    file.write(encoded)


def _flag_alpha(webp: bytearray) -> None:
    """libwebp clears the alpha flags of an opaque image, which would read back as RGB."""
    at = 12
    while webp[at : at + 4] != b"VP8L":
        if webp[at : at + 4] == b"VP8X":
            webp[at + 8] |= 0x10
        at += 8 + (int.from_bytes(webp[at + 4 : at + 8], "little") + 1) // 2 * 2
    webp[at + 12] |= 0x10
