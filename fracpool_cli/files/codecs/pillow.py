"""What the formats that go through Pillow share, and BMP. They hold at most 8 bits a sample."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image as Pillow
from PIL import ImageFile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import check_pixels, unsupported
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.tags import PictureTags, picture_tags
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_PLUGINS = {"jpeg": "Jpeg", "webp": "WebP", "gif": "Gif", "bmp": "Bmp", "avif": "Avif"}
_settings_lock = threading.RLock()


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    source = parse_header(file, kind)
    samples = still_samples(source, kind, settings)
    across, down = source.info.get("dpi", (0, 0))
    samples.dpi = down, across
    return make_image(samples, source)


@contextmanager
def with_option(module: object, name: str, value: object) -> Iterator[None]:
    """Set one of Pillow's options, which hold for the whole process, and put it back after use."""
    with _settings_lock:
        usual = getattr(module, name)
        setattr(module, name, value)
        try:
            yield
        finally:
            setattr(module, name, usual)


@contextmanager
def any_size(pixels: int | None = None) -> Iterator[None]:
    """Lift Pillow's own limit, if so many pixels need that. `--max-pixels` takes its place."""
    if pixels is not None and pixels <= (Pillow.MAX_IMAGE_PIXELS or 0):
        yield
        return
    with with_option(Pillow, "MAX_IMAGE_PIXELS", None):
        yield


def parse_header(file: BinaryIO, kind: str) -> ImageFile.ImageFile:
    """Parse the header with this format's plugin alone, which takes an MPO for its first JPEG."""
    plugin = import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    file.seek(0)
    try:
        with any_size():
            image: ImageFile.ImageFile = getattr(plugin, f"{_PLUGINS[kind]}ImageFile")(file)
    except (SyntaxError, OSError) as error:
        if str(error).startswith(("cannot handle", "Unsupported")):
            raise unsupported(f"this kind of {kind} ({error})") from error
        raise
    return image


def still_samples(source: Pillow.Image, kind: str, settings: ReadSettings) -> Samples:
    """The samples of a picture of one frame."""
    check_pixels(source.width * source.height, settings)

    def decode() -> Array:
        with closing(source), any_size(source.width * source.height):
            return array_of(source)[None]

    shape = (1, source.height, source.width, len(source.getbands()))
    samples = Samples(kind, settings, shape, np.dtype(np.uint8), decode)
    if source.mode == "P" or "transparency" in source.info:
        samples.use_palette(palette_of(source))
    elif source.mode == "1":
        samples.apply(lambda data: (data != 0).view(np.uint8))
        samples.scale_low_bits(1)
    elif source.mode == "CMYK":
        samples.cmyk_to_rgb()
    return samples


def animated_samples(
    source: Pillow.Image, kind: str, settings: ReadSettings, shape: tuple[int, int, int, int]
) -> Samples:
    """The samples of an animation as a viewer shows it, in RGB or RGBA."""

    def decode() -> Array:
        data = np.zeros(shape, np.uint8)
        with closing(source), any_size(shape[1] * shape[2]):
            for index, frame in enumerate(data):
                source.seek(index)
                shown = source.convert("RGBA"[: shape[3]])
                frame[: shown.height, : shown.width] = array_of(shown)
        return data

    check_pixels(shape[0] * shape[1] * shape[2], settings)
    samples = Samples(kind, settings, shape, np.dtype(np.uint8), decode)
    samples.conversions.append("animation frames composed")
    return samples


def tags_of(source: Pillow.Image) -> PictureTags:
    """What a picture's EXIF and XMP data say."""
    return picture_tags(source.info.get("exif"), source.info.get("xmp"))


def make_image(samples: Samples, source: Pillow.Image) -> Image:
    """Make the image, with the orientation, credits and ICC profile of `source`."""
    samples.use_tags(tags_of(source))
    return samples.image(source.info.get("icc_profile"))


def array_of(image: Pillow.Image) -> Array:
    """Copy the pixels to `[H, W, C]` in bands, as `np.asarray` would hold them three times."""
    image.load()
    width, height = image.size
    data = np.empty((height, width, len(image.getbands())), np.uint8)
    rows = max(1, (1 << 16) // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        data[top : top + rows] = np.asarray(band).reshape(-1, *data.shape[1:])
    return data


def palette_of(image: Pillow.Image) -> Array:
    """A picture's palette, with alpha if one entry is transparent."""
    stored, colours = image.palette.getdata() if image.palette else ("RGB", b"")
    holder = Pillow.new("P", (1, 1))  # The image's own `getpalette` would decode its pixels.
    holder.putpalette(colours, stored)
    listed = holder.getpalette("RGB") if colours else np.arange(256).repeat(3)
    palette = np.array(listed, np.uint8).reshape(-1, 3)
    if (clear := image.info.get("transparency")) is None:
        return palette
    palette = np.pad(palette, ((0, max(0, clear + 1 - len(palette))), (0, 1)))
    palette[:, 3] = 255
    palette[clear, 3] = 0
    return palette
