"""TIFF through tifffile, which returns stored samples: it neither rotates nor inverts."""

from __future__ import annotations

import logging
import math
import re
import threading
from typing import Any, BinaryIO

import numpy as np
import tifffile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import thread_count
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.samples import Samples, frames_of
from fracpool_cli.files.faults import check_pixels, damaged
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
_FIRST_PRIVATE_TAG = 32768
_PREMULTIPLIED = 1


class _Complaints(logging.Handler):
    """tifffile logs a lost page or tag and goes on, which would be a silent misread."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self._local = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        tag = re.search(r"TiffTag (\d+)", record.getMessage())
        if not (tag and int(tag[1]) >= _FIRST_PRIVATE_TAG):
            self._local.message = re.sub(r"<[^<>]*>", "", record.getMessage()).strip()

    def take(self) -> str | None:
        message: str | None = vars(self._local).pop("message", None)
        return message


_complaints = _Complaints()
logging.getLogger("tifffile").addHandler(_complaints)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    _complaints.take()
    tiff = tifffile.TiffFile(file, name="input.tif", _useframes=False)
    everything = [page.aspage() for page in tiff.pages]
    if complaint := _complaints.take() or (not everything and "it has no pages"):
        raise damaged(kind, complaint)
    pages = _full_size(everything)
    samples = _samples(tiff, pages, settings)
    _note_other_pages(samples, [page for page in everything if page not in pages])
    _to_pixels(samples, pages[0])
    samples.orient(int(pages[0].tags.valueof("Orientation", 1)))
    return samples.image(pages[0].iccprofile)


def _full_size(pages: list[Any]) -> list[Any]:
    pictures = [page for page in pages if not page.is_mask] or pages
    largest = max(
        pictures, key=lambda page: (page.imagelength * page.imagewidth, not page.is_reduced)
    )
    size = (largest.imagelength, largest.imagewidth, largest.is_reduced)
    chosen = [p for p in pictures if (p.imagelength, p.imagewidth, p.is_reduced) == size]

    def meaning(page: Any) -> tuple[object, ...]:
        colours = None if page.colormap is None else page.colormap.tobytes()
        turn = page.tags.valueof("Orientation", 1)
        return page.samplesperpixel, page.dtype, page.bitspersample, page.photometric, colours, turn

    if len(set(map(meaning, chosen))) > 1:
        raise FracpoolError(
            "its pages differ in depth, channels, palette or orientation, so they are not frames "
            "of one image; split them into files"
        )
    return chosen


def _note_other_pages(image: Samples, others: list[Any]) -> None:
    if others:
        image.conversions.append(f"{len(others)} smaller or mask pages passed over")
    if any(not (page.is_reduced or page.is_mask) for page in others):
        image.warnings.append("its pages differ in size; only those of the largest size are read")


def _samples(tiff: Any, pages: list[Any], settings: ReadSettings) -> Samples:
    if pages[0].dtype is None:
        raise damaged("tiff", f"no dtype has {pages[0].bitspersample} bits of its sample format")
    planes, depth, height, width, samples = pages[0].shaped
    # ImageJ and tifffile can store a whole stack behind one page's header.
    stacked = len(tiff.pages) == 1 and (tiff.is_imagej or tiff.is_shaped or tiff.is_stk)
    if not stacked and any('"truncated": true' in page.description for page in pages):
        raise FracpoolError(
            "it holds several stacks, each behind one header; split them into files"
        )
    series = tiff.series[0] if stacked else None
    count = len(pages) if series is None else max(1, series.size // pages[0].size)
    if complaint := _complaints.take():
        raise damaged("tiff", complaint)
    pixels = count * depth * height * width
    check_pixels(pixels * math.ceil(planes * samples / 4), settings)
    for page in pages:
        ends = [at + size for at, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if max(ends) > tiff.filehandle.size:
            raise damaged("tiff", f"it has {tiff.filehandle.size} of {max(ends)} bytes")
    shape = (count * depth, height, width, planes * samples)
    found = Samples("tiff", settings, shape, pages[0].dtype, lambda: _decode(pages, series, count))
    if shape[0] > 1 and (tiff.is_imagej or tiff.is_ome):
        found.conversions.append("planes of every kind (Z, T, C) taken as frames, as stored")
    return found


def _decode(pages: list[Any], series: Any, count: int) -> Array:
    planes, depth, height, width, samples = pages[0].shaped
    try:
        if series is not None and count > 1:
            data = series.asarray()
        elif count == 1:
            data = pages[0].asarray(maxworkers=thread_count())
        else:
            data = np.empty((count, depth, height, width, planes * samples), pages[0].dtype)
            for page, out in zip(pages, data, strict=True):
                out[...] = _interleaved(page.asarray(maxworkers=thread_count()), page)
            return data.reshape(-1, *data.shape[2:])
    except (NotImplementedError, ValueError) as error:
        if "not supported" not in str(error):
            raise
        raise FracpoolError(
            f"this kind of TIFF is not supported ({error}); save it as plain TIFF"
        ) from error
    return _interleaved(data, pages[0])


def _interleaved(data: Array, page: Any) -> Array:
    """`[N, H, W, C]` from one page's samples, or from several of its shape."""
    planes, _, height, width, samples = page.shaped
    return np.moveaxis(data.reshape(-1, *page.shaped), 1, -1).reshape(
        -1, height, width, planes * samples
    )


def _to_pixels(image: Samples, page: Any) -> None:
    photometric = page.photometric if "PhotometricInterpretation" in page.tags else _MIN_IS_BLACK
    if image.pixel.dtype.kind == "b":
        image.apply(lambda data: data.astype(np.uint8))
    if photometric == _PALETTE:
        colours = page.colormap.T
        # Old writers put 8-bit values in the 16-bit entries, which would come out all black.
        image.use_palette((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))
        return
    if photometric == _MIN_IS_WHITE:
        image.invert(page.bitspersample)
    if image.pixel.dtype.kind == "u" and isinstance(page.bitspersample, int):
        image.scale_low_bits(page.bitspersample)
    decoded = page.compression in _JPEG_COMPRESSIONS and page.planarconfig == 1
    if photometric == _CMYK and image.pixel.size >= 4 and image.pixel.dtype.kind in "uf":
        image.cmyk_to_rgb()
    elif photometric == _YCBCR and decoded:
        image.conversions.append("YCbCr converted to RGB")
    elif photometric == _YCBCR and image.pixel.size == 3 and image.pixel.dtype == np.uint8:
        _ycbcr_to_rgb(image, page)
    elif photometric not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB):
        name = getattr(photometric, "name", photometric)
        image.warnings.append(f"its colour space is {name}; the samples are pooled as stored")
    if _PREMULTIPLIED in page.extrasamples:
        image.warnings.append("its colours are premultiplied by alpha, and are pooled as stored")


def _ycbcr_to_rgb(image: Samples, page: Any) -> None:
    def ratios(name: str, default: tuple[float, ...]) -> Array:
        pairs = page.tags.valueof(name)
        return np.divide(pairs[::2], pairs[1::2]) if pairs else np.array(default)

    red, green, blue = ratios("YCbCrCoefficients", (0.299, 0.587, 0.114)).tolist()
    black, white = ratios("ReferenceBlackWhite", (0, 255, 128, 255, 128, 255)).reshape(3, 2).T
    scale = (np.array([255, 127, 127]) / (white - black)).astype(np.float32)

    def to_rgb(data: Array) -> Array:
        y, cb, cr = np.moveaxis((data - black.astype(np.float32)) * scale, 3, 0)
        r, b = y + cr * (2 - 2 * red), y + cb * (2 - 2 * blue)
        rgb: Array = np.stack([r, (y - red * r - blue * b) / green, b], axis=3)
        return np.rint(rgb, out=rgb).clip(0, 255).astype(np.uint8)

    image.apply(to_rgb, "YCbCr converted to RGB")


def write(file: BinaryIO, kind: str, image: Image) -> None:
    frames, colour = frames_of(image)
    icc, palette = colour.icc, colour.palette
    channels = frames.shape[3]
    options: dict[str, Any] = {"photometric": "rgb" if channels in (3, 4) else "minisblack"}
    if channels > 1:
        extra = {2: ["unassalpha"], 3: [], 4: ["unassalpha"]}.get(channels, [0] * (channels - 1))
        options |= {"planarconfig": "contig", "extrasamples": extra}
    if palette is not None:
        colours = np.zeros((3, 1 << 8 * frames.itemsize), np.uint16)
        colours[:, : len(palette)] = palette[:, :3].T * np.uint16(257)
        options |= {"photometric": "palette", "colormap": colours}
    big = frames.nbytes > (1 << 32) - (1 << 26)
    handle = tifffile.FileHandle(file, "wb", name="output.tif")
    with tifffile.TiffWriter(handle, bigtiff=big, ome=False) as writer:
        for frame in frames:
            page = frame if channels > 1 else frame[..., 0]
            writer.write(page, iccprofile=icc, metadata=None, **options)
