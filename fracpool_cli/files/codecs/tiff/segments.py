"""Read a TIFF's segments, which are its strips or tiles, into boxes of stored samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.engine.threads import parallel_map, thread_count, thread_limit
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import describe
from fracpool_cli.files.codecs import check_pixels, damaged, refuse_lossy_labels, unsupported
from fracpool_cli.files.codecs.shared.chunked import ChunkedFile, overlaps
from fracpool_cli.files.codecs.tiff.pages import Page, row_bytes
from fracpool_cli.image import Colour, Header, Image, Origin, axes_from
from fracpool_cli.settings.files import ReadSettings

ANY_JPEG, JPEG_2000 = (6, 7, 33007, 34892), (33003, 33004, 33005, 34712)
_JPEG, _LERC, _PNG, _WEBP = 7, 34887, 34933, 50001
# The most bytes that one byte can unpack to: stored, LZW, deflate twice and PackBits.
_BEST_RATIOS = {1: 1, 5: 4096, 8: 1032, 32946: 1032, 32773: 64}
_BEST_LIKELY_RATIO = 1 << 16
_THREADS_ABOVE = 1 << 18
_MIN_IS_BLACK = 1


class Tiling(NamedTuple):
    """How a page is cut along depth, height and width. A strip is a tile as wide as its page."""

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
        """The index of the segment that starts at `corner`."""
        layer, row, column = (at // side for at, side in zip(corner, self.sides, strict=True))
        return ((band * self.counts[0] + layer) * self.counts[1] + row) * self.counts[2] + column


def stored_samples(
    pages: Sequence[Page | None], blank: float, chunked: ChunkedFile, settings: ReadSettings
) -> Image:
    """The samples of a series' pages as they are stored, `[N, H, W, C]`.

    `blank` fills the pages and the segments that are left out. What cannot be read is refused
    from the headers alone.
    """
    present = [page for page in pages if page]
    first, filled = present[0].ifd, _check_pages(present, settings)
    shape = (len(pages) * first.imagedepth, *first.shaped[2:4], first.samplesperpixel)

    def unpack_box(box: Box) -> Array:
        spans = [range(size)[part] for size, part in zip(shape[:3], box, strict=False)]
        out = np.empty((*map(len, spans), shape[3]), first.dtype)
        pieces = list(_pieces(pages, first.imagedepth, out, spans))
        with thread_limit(thread_count() if out.size > _THREADS_ABOVE else 1):
            parallel_map(lambda piece: _fill(piece, blank), pieces)
        return out

    header = Header(axes_from(shape, "NHWC"), first.dtype, Origin("tiff"), Colour())
    stored = math.inf if first.is_mask else filled * shape[3]
    return chunked.image(header, unpack_box, (*Tiling.of(first).sides, shape[3]), stored)


class _Piece(NamedTuple):
    """What one segment gives to a box."""

    target: Array
    page: Page | None
    segment: int = 0
    source: Box = ()


def _pieces(
    pages: Sequence[Page | None], depth: int, out: Array, spans: Sequence[range]
) -> Iterator[_Piece]:
    """Cut `out`, which covers these frames, rows and columns, at the borders of segments."""
    for first, layers, among, _ in overlaps(spans[0], depth, len(pages) * depth):
        if (page := pages[first // depth]) is None:
            yield _Piece(out[among], None)
            continue
        tiling, samples = Tiling.of(page.ifd), page.ifd.shaped[4]
        within = range(depth)[layers], *spans[1:]
        for cut in itertools.product(*map(overlaps, within, tiling.sides, page.ifd.shaped[1:4])):
            corner, source, place, _ = zip(*cut, strict=True)
            for band in range(tiling.bands):
                target = out[among][place][..., band : band + samples]
                yield _Piece(target, page, tiling.number(band, corner), source)


def _fill(piece: _Piece, blank: float) -> None:
    target, page, segment, source = piece
    if page is None or (data := _packed(page, segment)) is None:
        target[...] = blank
    else:
        target[...] = _unpack(page.ifd, data, segment)[source].reshape(target.shape)


def _check_pages(pages: Sequence[Page], settings: ReadSettings) -> float:
    """Refuse pages that cannot be decoded. Returns how many pixels their data can fill."""
    first = pages[0].ifd
    if first.dtype is None:
        raise unsupported(f"a sample of {first.bitspersample} bits in format {first.sampleformat}")
    check_dtype(first.dtype)
    stored = [page for page in pages if not page.shift]
    for ifd in {id(page.ifd): page.ifd for page in stored}.values():
        _check_decoder(ifd)
        # A tile may be larger than its page, and is unpacked whole all the same.
        if (held := math.prod(Tiling.of(ifd).sides) * math.ceil(ifd.samplesperpixel / 4)) > 1 << 24:
            check_pixels(held, settings, "pixels in one strip or tile")
    filled: dict[int, float] = {}
    for page in stored:
        filled |= _check_segments(page)
    return sum(filled.values()) * len(pages) / len(stored)


def _check_decoder(ifd: Any) -> None:
    if ifd.compression in JPEG_2000:
        ifd.subsampling = (1, 1)  # The codestream has its own, which its decoder undoes.
    try:
        ifd.decode(None, 0)
    except (NotImplementedError, ValueError) as error:
        raise unsupported(
            f"this kind of TIFF ({describe(error)})", "save it as plain TIFF"
        ) from error


def _check_segments(page: Page) -> dict[int, float]:
    """Refuse segments that are cut off. Returns how many pixels each can fill, by its offset."""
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


def first_segment(page: Page) -> bytes:
    """The first segment that a page stores, as stored."""
    return next(filter(None, (_packed(page, at) for at in range(len(page.offsets)))), b"")


def check_lossless_labels(page: Page, settings: ReadSettings) -> None:
    """Refuse to read classes from a page whose compression has changed its values."""
    if not settings.labels:
        return
    from fracpool_cli.files.codecs import jpeg, jpeg2000

    kind, head = page.ifd.compression, first_segment(page)
    if (
        (kind in ANY_JPEG and jpeg.is_lossy(head))
        or (kind in JPEG_2000 and jpeg2000.is_lossy(head))
        or (kind == _WEBP and b"VP8L" not in head[:40])
    ):
        refuse_lossy_labels(kind.name, settings)


def _packed(page: Page, index: int) -> bytes | None:
    """A segment as stored. None if the file leaves it out, as a sparse one may."""
    if not (page.offsets[index] and page.counts[index]):
        return None
    handle = page.ifd.parent.filehandle
    with handle.lock:
        handle.seek(page.offsets[index] + page.shift)
        return bytes(handle.read(page.counts[index]))


def _unpack(ifd: Any, data: bytes, index: int) -> Array:
    """Decode one segment to `[depth, height, width, samples]`."""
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
        from fracpool_cli.files.codecs.png import decode_bare

        return np.atleast_3d(decode_bare(data))[None]
    values: Array = ifd.decode(data, index, jpegtables=ifd.jpegtables, jpegheader=ifd.jpegheader)[0]
    return values


def _unpack_lerc(data: bytes, shape: tuple[int, ...], dtype: Any) -> Array:
    """Decode LERC, which stores NaN and an all-or-nothing alpha as masks beside the values."""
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
