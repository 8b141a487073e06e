"""Boxes of a series' stored samples."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs.shared.blocks import overlaps
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.files.codecs.tiff.segments import Tiling, packed, unpack

EVERYTHING = (slice(None),) * 4
_THREADS_ABOVE = 1 << 18


class _Piece(NamedTuple):
    """What one segment gives to a box."""

    page: Page
    segment: int
    source: Box
    target: Array


class Boxes:
    def __init__(self, pages: Sequence[Page | None], blank: float = 0) -> None:
        """`blank` fills the pages and segments that are left out."""
        self._pages, self._blank = pages, blank
        first = next(page for page in pages if page).ifd
        self._depth, self.dtype = first.imagedepth, first.dtype
        self.shape = (len(pages) * self._depth, *first.shaped[2:4], first.samplesperpixel)
        self.chunk = (*Tiling.of(first).sides, first.samplesperpixel)

    def read(self, box: Box) -> Array:
        """A new array, `[N, H, W, C]`, with all samples of each pixel."""
        spans = [range(size)[part] for size, part in zip(self.shape[:3], box, strict=False)]
        out = np.empty((*map(len, spans), self.shape[3]), self.dtype)
        pieces = list(self._pieces(out, *spans))
        if out.size > _THREADS_ABOVE:
            parallel_map(self._fill, pieces)
        else:
            for piece in pieces:
                self._fill(piece)
        return out

    def _pieces(self, out: Array, frames: range, rows: range, columns: range) -> Iterator[_Piece]:
        for first, layers, among, _ in overlaps(frames, self._depth, self.shape[0]):
            if (page := self._pages[first // self._depth]) is None:
                out[among] = self._blank
                continue
            tiling, samples = Tiling.of(page.ifd), page.ifd.shaped[4]
            spans = range(self._depth)[layers], rows, columns
            for cut in itertools.product(*map(overlaps, spans, tiling.sides, page.ifd.shaped[1:4])):
                corner, source, place, _ = zip(*cut, strict=True)
                for band in range(tiling.bands):
                    target = out[among][place][..., band : band + samples]
                    yield _Piece(page, tiling.number(band, corner), source, target)

    def _fill(self, piece: _Piece) -> None:
        page, segment, source, target = piece
        if (data := packed(page, segment)) is None:
            target[...] = self._blank
        else:
            target[...] = unpack(page.ifd, data, segment)[source].reshape(target.shape)
