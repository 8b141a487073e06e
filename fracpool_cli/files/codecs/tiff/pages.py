"""List and check a TIFF's pages. tifffile would silently pass over a lost page or tag."""

from __future__ import annotations

import logging
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile

from fracpool_cli.files.codecs import damaged, unsupported

GDAL_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844)
"""The TIFF tags of a position, a CRS, GDAL's own metadata, and RPCs."""
NODATA_TAG = 42113
# Without one of these, the pixels or what they mean would be misread.
_VITAL_TAGS = frozenset(
    (
        *(254, 256, 257, 258, 259, 262, 266, 270, 273, 274, 277, 278, 279, 284, 292, 317, 320),
        *(322, 323, 324, 325, 330, 332, 338, 339, 347, 513, 514, 529, 530, 532, 32997, 32998),
        *GDAL_TAGS,
        NODATA_TAG,
    )
)
_STRIP_BYTES = 1 << 20

# `Directory` checks for itself all that matters among tifffile's remarks.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Page(NamedTuple):
    """One plane of a file, and where its data lies."""

    ifd: Any
    """tifffile's page. Pages that differ only in where their data lies share one."""
    offsets: tuple[int, ...]
    counts: tuple[int, ...]
    """Where each strip or tile lies in the file, and its length."""
    shift: int = 0
    """Is added to each offset, for the further planes behind one header."""
    mask: Page | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.ifd.imagelength, self.ifd.imagewidth

    @property
    def area(self) -> int:
        return math.prod(self.size)

    @property
    def meaning(self) -> tuple[object, ...]:
        """Its size and kind of samples, in which the frames of one image must agree."""
        ifd = self.ifd
        return (
            *(self.size, ifd.imagedepth, ifd.is_reduced, ifd.tags.valueof("Orientation", 1)),
            *(ifd.samplesperpixel, ifd.dtype, ifd.bitspersample, ifd.photometric),
            None if ifd.colormap is None else ifd.colormap.tobytes(),
        )

    def repeated(self, count: int) -> list[Page]:
        """The planes of a stack that is stored behind this one page's header."""
        needed, size = self.offsets[0] + count * self.ifd.nbytes, self.ifd.parent.filehandle.size
        if needed > size:
            raise damaged("tiff", f"it has {size:,} of the {needed:,} bytes of {count:,} planes")
        return [self._replace(shift=plane * self.ifd.nbytes) for plane in range(count)]


def open_tiff(file: BinaryIO) -> Any:
    """Open a file with tifffile, without its guesses about further pages and files."""
    file.seek(0)
    return tifffile.TiffFile(file, name="input.tif", is_scanimage=False, is_ndpi=False)


class Directory:
    """All pages of a file, each with its validity mask."""

    def __init__(self, file: BinaryIO) -> None:
        self._tiff = open_tiff(file)
        self._handle = self._tiff.filehandle
        self._handle.set_lock(True)  # Threads read the values and their mask at once.
        self._seen: set[int] = set()
        self._shared: dict[object, Any] = {}
        self._broken: set[str] = set()
        self.pages: list[Page] = []
        """The main chain. A thumbnail gives its place to a larger page in its SubIFDs."""
        self.children: list[Page] = []
        """The other pages in SubIFDs."""
        self._handle.seek(self._tiff.tiff.offsetsize)
        for page, below in self._chain(self._number(self._tiff.tiff.offsetformat)):
            family = [page]
            for offset in below:
                if offset not in self._seen:
                    family += [child for child, _ in self._chain(offset)]
            main = max(family, key=lambda p: (not p.ifd.is_mask, p.area, not p.ifd.is_reduced))
            self.pages.append(main)
            self.children += [each for each in family if each is not main]
        if not self.pages:
            raise damaged("tiff", "it has no pages")
        if self._tiff.is_lsm and self._handle.size >= 1 << 32:
            raise unsupported("an LSM file over 4 GB", "export it as OME-TIFF")
        self.pages = _with_masks(self.pages, self.children)

    @property
    def warnings(self) -> list[str]:
        return [f"its tag {name} is broken, and was passed over" for name in sorted(self._broken)]

    def count_beside(self, used: Sequence[Page]) -> int:
        """How many pages are neither among these nor their masks."""
        taken = {id(each.offsets) for page in used for each in (page, page.mask) if each}
        return sum(id(page.offsets) not in taken for page in (*self.pages, *self.children))

    def _number(self, form: str) -> int:
        return int(struct.unpack(form, self._bytes(struct.calcsize(form)))[0])

    def _bytes(self, count: int) -> bytes:
        if self._handle.tell() + count > self._handle.size:
            raise damaged("tiff", "a page's header lies beyond its end")
        return bytes(self._handle.read(count))

    def _chain(self, offset: int) -> Iterator[tuple[Page, tuple[int, ...]]]:
        """Each page from `offset` on, with the offsets of its SubIFDs."""
        form = self._tiff.tiff
        while offset:
            if offset in self._seen:
                raise damaged("tiff", "its pages form a loop")
            self._seen.add(offset)
            self._handle.seek(min(offset, self._handle.size))
            entries = self._bytes(self._number(form.tagnoformat) * form.tagsize)
            following = self._number(form.offsetformat)
            self._handle.seek(offset)
            ifd = tifffile.TiffPage(self._tiff, index=len(self._seen) - 1)
            codes = np.frombuffer(entries, f"{form.byteorder}u2")[:: form.tagsize // 2]
            self._check_tags(ifd, codes.tolist())
            yield self._page(ifd), tuple(ifd.subifds or ())
            offset = following

    def _check_tags(self, ifd: Any, codes: list[int]) -> None:
        for code in codes:
            if code and code not in ifd.tags:
                name = tifffile.TIFF.TAGS.get(code, str(code))
                if code in _VITAL_TAGS:
                    raise damaged("tiff", f"its tag {name} cannot be read")
                self._broken.add(name)
        if not all(isinstance(size, int) and size > 0 for size in ifd.shaped):
            raise damaged("tiff", "a page has no size")

    def _page(self, ifd: Any) -> Page:
        offsets, counts = tuple(ifd.dataoffsets), tuple(ifd.databytecounts)
        if ifd.compression == 1 and not ifd.is_tiled and ifd.dtype is not None:
            offsets, counts = self._short_strips(ifd, offsets, counts)
        elif self._tiff.is_lsm:  # It gives the unpacked lengths.
            counts = tuple(
                min(n, self._handle.size - at) for at, n in zip(offsets, counts, strict=True)
            )
        page = Page(ifd, offsets, counts)
        key = (
            ifd.hash,
            page.meaning,
            ifd.subfiletype,
            ifd.description,
            ifd.jpegtables,
            ifd.jpegheader,
        )
        return page._replace(ifd=self._shared.setdefault(key, ifd))

    def _short_strips(
        self, ifd: Any, offsets: tuple[int, ...], counts: tuple[int, ...]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Cut long uncompressed strips into short ones, so that none need be held whole."""
        height, old, width = ifd.imagelength, ifd.rowsperstrip, row_bytes(ifd, ifd.imagewidth)
        if ifd.is_subsampled or old < 1 or not all(offsets):
            return offsets, counts
        if len(offsets) == 1 and old == height:  # Old writers get this one length wrong.
            counts = (height * width,)
        most = max(1, _STRIP_BYTES // width)
        if old <= most or len(offsets) != math.prod(ifd.shaped[:2]) * math.ceil(height / old):
            return offsets, counts
        if (needed := math.prod(ifd.shaped[:3]) * width) > min(sum(counts), self._handle.size):
            raise damaged("tiff", f"it lacks some of the {needed:,} bytes of a page")
        new = most if old == height else next(n for n in range(most, 0, -1) if old % n == 0)
        strips = [
            (offsets[first + top // old] + top % old * width, min(new, height - top) * width)
            for first in range(0, len(offsets), math.ceil(height / old))
            for top in range(0, height, new)
        ]
        ifd.rowsperstrip = new
        return tuple(at for at, _ in strips), tuple(count for _, count in strips)


def row_bytes(ifd: Any, width: int) -> int:
    """The unpacked length of a row of a segment."""
    bits = ifd.bitspersample
    return math.ceil(width * (sum(bits) if isinstance(bits, tuple) else bits * ifd.shaped[4]) / 8)


def _with_masks(pages: list[Page], children: list[Page]) -> list[Page]:
    """Give each picture its validity mask: one each in turn, or else the one that follows it."""
    masks: dict[tuple[int, int], list[tuple[int, Page]]] = {}
    for at, page in enumerate([*pages, *children]):
        if page.ifd.is_mask and page.ifd.samplesperpixel == page.ifd.imagedepth == 1:
            masks.setdefault(page.size, []).append((at, page))
    pictures: dict[tuple[int, int], list[int]] = {}
    for at, page in enumerate(pages):
        if not page.ifd.is_mask and page.ifd.imagedepth == 1:
            pictures.setdefault(page.size, []).append(at)
    found = list(pages)
    for size in masks.keys() & pictures.keys():
        owners = pictures[size]
        if len(owners) != len(masks[size]):
            before = np.searchsorted(owners, [at for at, _ in masks[size]]) - 1
            owners = [owners[max(0, index)] for index in before]
        for owner, (_, mask) in zip(owners, masks[size], strict=True):
            found[owner] = pages[owner]._replace(mask=mask)
    return found
