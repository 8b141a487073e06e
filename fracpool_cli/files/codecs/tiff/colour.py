"""Turn a page's stored samples into values, by its photometric interpretation."""

from __future__ import annotations

from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.files.codecs import damaged
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.files.codecs.tiff.segments import ANY_JPEG, JPEG_2000, first_segment
from fracpool_cli.image import Header

MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, _MASK, _INKS, _YCBCR = range(7)
_CIE_LAB, _ICC_LAB, _ITU_LAB, COLOUR_FILTER_ARRAY = 8, 9, 10, 32803
LAB = (_ICC_LAB, _ITU_LAB)
UNSPECIFIED, PREMULTIPLIED, STRAIGHT = range(3)
_FAX = (2, 3, 4)
_APERIO_YCBCR, _APERIO_RGB = 33003, 33005
_LARGEST = float(np.finfo(np.float32).max)
_YCBCR_DONE = "YCbCr converted to RGB"


def to_values(samples: Samples, page: Page, is_display: bool, labels: bool) -> int:
    """Add a page's steps to `samples`, and return the photometric interpretation of the values."""
    ifd = page.ifd
    photometric = int(ifd.photometric) if "PhotometricInterpretation" in ifd.tags else MIN_IS_BLACK
    if samples.pixel.dtype.kind == "b":
        samples.apply(lambda data: data.astype(np.uint8))
    if photometric == PALETTE and (labels or not is_display):
        samples.use_palette(_palette(ifd))
        photometric = MIN_IS_BLACK if samples.pixel.size == 1 else RGB
    else:
        if photometric == MIN_IS_WHITE and not is_display:
            photometric = _invert(samples, ifd)
        is_shade = photometric != PALETTE and isinstance(ifd.bitspersample, int)
        if samples.pixel.dtype.kind == "u" and is_shade:
            samples.scale_low_bits(ifd.bitspersample)
        photometric = _to_rgb(samples, page, photometric)
    _note_alpha(samples, [int(kind) for kind in ifd.extrasamples])
    return photometric


def _palette(ifd: Any) -> Array:
    if ifd.colormap is None or ifd.colormap.ndim != 2:
        raise damaged("tiff", "it has palette indices but no palette")
    colours: Array = ifd.colormap.T
    # Old writers put 8-bit values in the 16-bit entries, which would come out all black.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _invert(samples: Samples, ifd: Any) -> int:
    """Invert min-is-white where it means shades. Returns the new photometric interpretation."""
    if samples.pixel.dtype.kind == "f":
        return MIN_IS_WHITE  # Floats have no white to count from, so it is only for display.
    # tifffile marks every bool array as min-is-white.
    by_tifffile = ifd.is_shaped or ifd.software.startswith("tifffile")
    if not (ifd.bitspersample == 1 and by_tifffile and ifd.compression not in _FAX):
        samples.invert(ifd.bitspersample)
    return MIN_IS_BLACK


def _to_rgb(samples: Samples, page: Page, photometric: int) -> int:
    """Convert CMYK and YCbCr to RGB. Returns the new photometric interpretation."""
    ifd, pixel = page.ifd, samples.pixel
    is_bytes = pixel.size == 3 and pixel.dtype == np.uint8
    if ifd.compression == _APERIO_YCBCR and is_bytes:
        photometric = _YCBCR  # Whatever the tag says.
    if photometric == _INKS and _is_cmyk(ifd) and pixel.dtype.kind in "uf":
        samples.cmyk_to_rgb()
    elif photometric == _YCBCR and _decoder_gives_rgb(page):
        samples.conversions.append(_YCBCR_DONE)
    elif photometric == _YCBCR and is_bytes:
        _ycbcr_to_rgb(samples, ifd)
    elif photometric in (_CIE_LAB, *LAB) and pixel.size >= 3 and pixel.dtype.kind == "u":
        if photometric == _CIE_LAB:
            samples.apply(_unsigned_lab, "a* and b* shifted to unsigned, as in ICC Lab")
        return max(photometric, _ICC_LAB)
    elif photometric > _MASK:
        name = getattr(ifd.photometric, "name", photometric)
        what = "inks other than CMYK" if photometric == _INKS else name
        samples.warnings.append(f"its colour space is {what}; the samples are pooled as stored")
        return MIN_IS_BLACK
    else:
        return MIN_IS_BLACK if photometric == _MASK else photometric
    return RGB


def _unsigned_lab(data: Array) -> Array:
    """Shift CIELab's signed a* and b* to unsigned. As stored, -1 would be the highest."""
    shifted = data.copy()
    shifted[..., 1:3] ^= 1 << 8 * data.itemsize - 1
    return shifted


def _is_cmyk(ifd: Any) -> bool:
    inks = ifd.samplesperpixel - len(ifd.extrasamples)
    return bool(ifd.tags.valueof("InkSet", 1) == 1 and ifd.tags.valueof(334, 4) == inks == 4)


def _decoder_gives_rgb(page: Page) -> bool:
    """True if the decoder of a page's compression converts YCbCr itself."""
    if page.ifd.compression not in JPEG_2000:
        return page.ifd.compression in ANY_JPEG and page.ifd.planarconfig == 1
    head = first_segment(page)
    # imagecodecs converts a codestream whose second component is subsampled, and no other.
    is_subsampled = head[:4] == b"\xff\x4f\xff\x51" and head[46:47] > b"\1"
    return is_subsampled or page.ifd.compression == _APERIO_RGB


def _ycbcr_to_rgb(samples: Samples, ifd: Any) -> None:
    def ratios(name: str, default: tuple[float, ...]) -> Array:
        pairs = ifd.tags.valueof(name)
        return np.divide(pairs[::2], pairs[1::2]) if pairs else np.array(default)

    red, green, blue = ratios("YCbCrCoefficients", (0.299, 0.587, 0.114)).tolist()
    black, white = ratios("ReferenceBlackWhite", (0, 255, 128, 255, 128, 255)).reshape(3, 2).T
    scale = (np.array([255, 127, 127]) / (white - black)).astype(np.float32)

    def to_rgb(data: Array) -> Array:
        y, cb, cr = np.moveaxis((data - black.astype(np.float32)) * scale, 3, 0)
        r, b = y + cr * (2 - 2 * red), y + cb * (2 - 2 * blue)
        rgb: Array = np.stack([r, (y - red * r - blue * b) / green, b], axis=3)
        return np.rint(rgb, out=rgb).clip(0, 255).astype(np.uint8)

    samples.apply(to_rgb, _YCBCR_DONE)


def _note_alpha(samples: Samples, extras: list[int]) -> None:
    first = samples.pixel.size - len(extras)
    for at, kind in enumerate(extras, first):
        if kind in (PREMULTIPLIED, STRAIGHT) and at > 0:
            samples.colour = samples.colour._replace(alpha=at, premultiplied=kind == PREMULTIPLIED)
            return


def converted_nodata(samples: Samples, nodata: float | None, stored: Header) -> float | None:
    """What the stored nodata value becomes among the values."""
    held = held_value(nodata, stored.dtype)
    if held is None or samples.colour.expanded_from is not None:
        return None
    if samples.is_rescaled:
        return int(samples.convert(np.resize(held, (1, 1, 1, stored.shape[3]))).flat[0])
    if held.dtype == np.float32 and 0 < 1 - abs(float(held[0])) / _LARGEST < 1e-5:
        # It is the largest float printed with too few digits, which GDAL also matches.
        limit = np.copysign(np.float32(_LARGEST), held[0])
        samples.apply(lambda data: np.where(data == limit, held[0], data))
    return nodata
