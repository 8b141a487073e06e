"""JPEG, WebP, GIF and BMP, which hold at most 8 bits a sample, through Pillow."""

from __future__ import annotations

import io
import warnings
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.loaded import Loaded, check_pixels, damaged
from fracpool_cli.files.readers.frames import Frames, exif_orientation
from fracpool_cli.settings.runs import ReadSettings

_PLUGINS = {"jpeg": "Jpeg", "webp": "WebP", "gif": "Gif", "bmp": "Bmp", "avif": "Avif"}

Image.MAX_IMAGE_PIXELS = None  # --max-pixels is the limit.
warnings.filterwarnings("ignore", module=r"PIL\.")


def open_image(file: BinaryIO, kind: str) -> ImageFile.ImageFile:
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


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Loaded:
    count = _gif_frames(file.read()) if kind == "gif" else 0
    file.seek(0)
    with open_image(file, kind) as source:
        count = count or getattr(source, "n_frames", 1)
        check_pixels(source.width * source.height * count, settings)
        icc, exif, mode = source.info.get("icc_profile"), source.info.get("exif"), source.mode
        if count > 1:
            indexed = kind == "gif" and settings.labels and _indices(file, count, settings)
            image = indexed or _animation(source, count, kind, settings)
        else:
            image = Frames(kind, _array(source)[None], settings)
            if mode == "P" or "transparency" in source.info:
                image.use_palette(_palette(source))
    if mode == "1":
        image.data = image.data != 0
        image.scale_low_bits(1)
    elif mode == "CMYK":
        image.cmyk_to_rgb()
    image.icc = icc
    image.orient(exif_orientation(exif))
    return image.loaded()


def _array(image: Image.Image) -> Array:
    """In bands, because `np.asarray` of the whole would hold the pixels three times over."""
    image.load()
    width, height = image.size
    data = np.empty((height, width, len(image.getbands())), np.uint8)
    rows = max(1, (1 << 16) // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        data[top : top + rows] = np.asarray(band).reshape(-1, *data.shape[1:])
    return data


def _palette(image: Image.Image) -> Array:
    colours = image.getpalette("RGB") or np.arange(256).repeat(3)
    palette = np.array(colours, np.uint8).reshape(-1, 3)
    if (clear := image.info.get("transparency")) is None:
        return palette
    palette = np.pad(palette, ((0, max(0, clear + 1 - len(palette))), (0, 1)))
    palette[:, 3] = 255 * (np.arange(len(palette)) != clear)
    return palette


def _animation(source: Image.Image, count: int, kind: str, settings: ReadSettings) -> Frames:
    # WebP encoders flag alpha in opaque animations too, as they use it between frames.
    has_alpha = kind == "gif" and source.has_transparency_data
    data = np.empty((count, source.height, source.width, 4), np.uint8)
    for index, frame in enumerate(data):
        source.seek(index)
        frame[...] = _array(source.convert("RGBA"))
    if not has_alpha and data[..., 3].min() == 255:
        data = data[..., :3].copy()
    return Frames(kind, data, settings, conversions=["animation frames composed"])


def _indices(file: BinaryIO, count: int, settings: ReadSettings) -> Frames | None:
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
    image = Frames("gif", np.stack(frames), settings)
    image.use_palette(palette)
    return image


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
