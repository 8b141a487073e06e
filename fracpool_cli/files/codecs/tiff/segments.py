"""A page's strips or tiles: where each belongs, whether they can fill it, and unpacking one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.codecs.tiff.pages import Page, row_bytes
from fracpool_cli.files.refusals import check_pixels, damaged
from fracpool_cli.settings.files import ReadSettings

JPEG_2000 = (33003, 33004, 33005, 34712)
_JPEG, _LERC, _PNG = 7, 34887, 34933
# The most bytes that one byte can unpack to: stored, LZW, deflate twice and PackBits.
_BEST_RATIOS = {1: 1, 5: 4096, 8: 1032, 32946: 1032, 32773: 64}
_BEST_LIKELY_RATIO = 1 << 16
_SPARSEST = 64
_MIN_IS_BLACK = 1


class Tiling(NamedTuple):
    """Along depth, height and width. A strip is a tile as wide as its page."""

    sides: tuple[int, ...]
    counts: tuple[int, ...]
    bands: int
    """How many times the tiling is repeated, for samples that are stored apart."""

    @classmethod
    def of(cls, ifd: Any) -> Tiling:
        tile, strip = (ifd.tiledepth, ifd.tilelength, ifd.tilewidth), (1, ifd.rowsperstrip)
        sides = tile if ifd.is_tiled else (*strip, ifd.imagewidth)
        if min(sides) < 1:
            raise damaged("tiff", "its strips or tiles have no size")
        counts = tuple(-(-n // side) for n, side in zip(ifd.shaped[1:4], sides, strict=True))
        return cls(sides, counts, ifd.shaped[0])

    @property
    def total(self) -> int:
        return self.bands * math.prod(self.counts)

    def number(self, band: int, corner: Sequence[int]) -> int:
        layer, row, column = (at // side for at, side in zip(corner, self.sides, strict=True))
        return ((band * self.counts[0] + layer) * self.counts[1] + row) * self.counts[2] + column


def weight(ifd: Any) -> int:
    """How many pixels each of a page's counts as."""
    return math.ceil(int(ifd.samplesperpixel) / 4)


def check_pages(pages: Sequence[Page], settings: ReadSettings, may_be_sparse: bool = False) -> None:
    """Refuse from the header alone what cannot be read, or would be held beyond the limit."""
    first = pages[0].ifd
    if first.dtype is None:
        raise _unsupported(f"samples of {first.bitspersample} bits in format {first.sampleformat}")
    check_dtype(first.dtype)
    claimed = len(pages) * math.prod(first.shaped[1:4]) * weight(first)
    stored = [page for page in pages if not page.shift]
    for ifd in {id(page.ifd): page.ifd for page in stored}.values():
        _check_decoder(ifd)
        if (held := math.prod(Tiling.of(ifd).sides) * weight(ifd)) > max(claimed, 1 << 24):
            check_pixels(held, settings)
        elif claimed > settings.max_pixels:
            check_pixels(held, settings, "pixels in one strip or tile")
    filled: dict[int, float] = {}
    for page in stored:
        filled |= _check_segments(page)
    backed = sum(filled.values()) * weight(first) * len(pages) / len(stored)
    if not may_be_sparse and claimed - backed > max(settings.max_pixels, _SPARSEST * backed):
        check_pixels(claimed, settings, "pixels that it mostly does not store")


def _unsupported(what: str) -> FracpoolError:
    return FracpoolError(f"this kind of TIFF is not supported ({what}); save it as plain TIFF")


def _check_decoder(ifd: Any) -> None:
    if ifd.compression in JPEG_2000:
        ifd.subsampling = (1, 1)  # The codestream has its own, which its decoder undoes.
    try:
        ifd.decode(None, 0)
    except (NotImplementedError, ValueError) as error:
        raise _unsupported(describe(error)) from error


def _check_segments(page: Page) -> dict[int, float]:
    """How many pixels each stored segment can fill, by its offset."""
    ifd, tiling = page.ifd, Tiling.of(page.ifd)
    if (given := min(len(page.offsets), len(page.counts))) < tiling.total:
        raise damaged("tiff", f"a page has {given:,} of its {tiling.total:,} strips or tiles")
    size, (depth, height, width) = ifd.parent.filehandle.size, tiling.sides
    ratio, filled = _BEST_RATIOS.get(ifd.compression), {}
    # The last segments may be cut to the page.
    rows = ifd.imagelength - (tiling.counts[1] - 1) * height
    least = rows * row_bytes(ifd, ifd.imagewidth - (tiling.counts[2] - 1) * width)
    pixels, unpacked = depth * height * width / tiling.bands, depth * height * row_bytes(ifd, width)
    for at, count in zip(page.offsets[: tiling.total], page.counts, strict=False):
        if at < 0 or count < 0 or at + count > size:
            raise damaged("tiff", f"it has {size:,} of {at + count:,} bytes")
        if at and count:
            if ratio and count * ratio < least:
                raise damaged("tiff", f"{count:,} bytes cannot fill a strip or tile of {least:,}")
            filled[at] = pixels * min(1, count * (ratio or _BEST_LIKELY_RATIO) / unpacked)
        elif at != count and not ifd.is_tiled:
            raise damaged("tiff", "a strip has a place or a length, but not both")
    return filled


def packed(page: Page, index: int) -> bytes | None:
    """A segment as stored. None if the file leaves it out, as a sparse one may."""
    if not (page.offsets[index] and page.counts[index]):
        return None
    handle = page.ifd.parent.filehandle
    with handle.lock:
        handle.seek(page.offsets[index] + page.shift)
        return bytes(handle.read(page.counts[index]))


def unpack(ifd: Any, data: bytes, index: int) -> Array:
    """`[depth, height, width, samples]`."""
    if ifd.compression == _LERC:
        stored = ifd.dtype.newbyteorder(ifd.parent.byteorder)  # libtiff swaps before it packs.
        return _unpack_lerc(data, ifd.decode(None, index)[2], stored)
    if ifd.compression == _JPEG and ifd.shaped[0] > 1:  # tifffile takes each band for RGB.
        grey = imagecodecs.jpeg_decode(data, tables=ifd.jpegtables, bitspersample=ifd.bitspersample)
        return np.asarray(grey[None, :, :, None])
    if ifd.compression == _JPEG and ifd.photometric == _MIN_IS_BLACK and ifd.shaped[4] == 3:
        # tifffile takes three plain bands for YCbCr.
        bands = imagecodecs.jpeg8_decode(
            data, tables=ifd.jpegtables, colorspace="RGB", outcolorspace="RGB"
        )
        return np.asarray(bands[None])
    if ifd.compression == _PNG:
        from fracpool_cli.files.codecs.png.frames import decode_bare

        return np.atleast_3d(decode_bare(data))[None]
    values: Array = ifd.decode(data, index, jpegtables=ifd.jpegtables, jpegheader=ifd.jpegheader)[0]
    return values


def _unpack_lerc(data: bytes, shape: tuple[int, ...], dtype: Any) -> Array:
    """LERC stores NaN, and an alpha that is all or nothing, as masks beside the values."""
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    _, height, width, samples = shape
    if samples > 1 and values.shape == (samples, height, width) != (height, width, samples):
        values = np.moveaxis(values, 0, -1)
    values = values.view(dtype).reshape(1, height, width, -1)
    valid = np.ones((height, width), bool) if valid is None else valid
    valid = np.moveaxis(valid.reshape(1, -1, height, width), 1, -1)
    if values.dtype.kind == "f":
        return np.where(valid, values, np.nan)
    if values.shape[3] == samples - 1:
        alpha = np.where(valid, np.uint8(255), np.uint8(0))
        return np.concatenate([np.where(valid, values, 0), alpha], axis=3)
    return np.asarray(values)
