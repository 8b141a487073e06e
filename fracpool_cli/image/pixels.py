"""An open image: its header, and the functions that read its pixels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.tiles import Box, boxes, tile_shape
from fracpool_cli.image.axes import unfolded
from fracpool_cli.image.header import Header
from fracpool_cli.settings import memory

Reader = Callable[[Box], Array]
Found = TypeVar("Found")
StripWork = Callable[[Array, Missing | None, Sequence[int]], Found]
"""Takes a strip's values, what marks its missing ones, and where its corner lies."""


@dataclass(frozen=True)
class Image:
    """A header, and pixels that are read by box."""

    header: Header
    read: Reader
    """The values in a box, which has a slice for each axis. They must not be changed."""
    order: tuple[int, ...] | None = None
    """The axes from outermost to innermost in the file. None if all values are held at once."""
    mapped: bool = False
    """True if `read` gives views of a map of the file, which cost no memory whatever the box."""
    invalid: Reader | None = None
    """The file's validity mask in a box: True where a pixel is missing.

    It has one channel, unless the header says `masked_by_channel`.
    """
    coords: Array | None = None
    """The file's array of tile coordinates, as stored."""
    close: Callable[[], None] = lambda: None
    """Releases what its codec holds open."""
    indices: Reader | None = None
    """With `Colour.expanded_from`, the palette indices in a box, on a channel axis of length 1."""
    companions: tuple[Image, ...] = ()
    """A file's further bags, or a netCDF file's further variables.

    Each variable has this image's pooled axes, in the same order.
    """
    ranks: Array | None = None
    """The file's array that `--rank-by` names."""
    bag_name: str | None = None
    """Its name, if it is one of a file's named bags."""
    weights: Reader | None = None
    """The cell areas in a box, which weight a mean. They broadcast to its values."""

    @classmethod
    def held(cls, header: Header, load: Callable[[], Array]) -> Image:
        """An image that is loaded whole when it is first read, and then kept in memory."""
        loaded: list[Array] = []

        def read(box: Box) -> Array:
            if not loaded:
                loaded.append(load())
            return loaded[0][box]

        return cls(header, read)

    @property
    def everything(self) -> Box:
        """The box that covers the whole image."""
        return tuple([slice(0, axis.size) for axis in self.header.axes])

    @property
    def strip_size(self) -> int:
        """About how many elements to read at once."""
        return memory.strip_elements()

    @property
    def is_fortran(self) -> bool:
        """True if the file runs through its first axis fastest, as its results then do."""
        axes = len(self.header.axes)
        return axes > 1 and self.order == tuple(reversed(range(axes)))

    def whole(self) -> Array:
        """All values. Those of a large file are a read-only map, of it or of a work file."""
        return self.read(self.everything)

    def held_whole(self) -> Image:
        """The same image, for reading many times: its file is decoded once."""
        held = replace(
            self,
            read=self.whole().__getitem__,
            companions=tuple(each.held_whole() for each in self.companions),
        )
        return held.with_validity_mask(self.invalid(self.everything)) if self.invalid else held

    def for_sums(self) -> Image:
        """The image to pool if windows are summed, with real values where stored ones won't do."""
        metadata = self.header.metadata
        if metadata is None:
            return self
        image = self.with_real_values() if metadata.sums_need_float64() else self
        return replace(image, header=image.header._replace(metadata=metadata.summed()))

    def with_real_values(self) -> Image:
        """Apply the file's scale and offset, giving float64 with NaN for nodata."""
        header, metadata = self.header, self.header.metadata
        pairs = (metadata.value_scales() if metadata else ()) or [(1, 0)]
        scales, offsets = np.array(pairs, np.float64).T

        def read(box: Box) -> Array:
            stored = self.read(box)
            channels = box[-1] if len(pairs) > 1 else 0
            values: Array = stored.astype(np.float64) * scales[channels] + offsets[channels]
            values[is_missing(stored, Missing(header.nodata))] = np.nan
            return values

        real = header.with_dtype(np.dtype(np.float64))._replace(
            nodata=None if header.nodata is None else math.nan,
            negative_scale=(),
            metadata=metadata and metadata.revalued(),
        )
        return replace(self, header=real, read=read, mapped=False)

    def with_validity_mask(self, absent: Array) -> Image:
        """Add a validity mask of the pixels that are `absent` in all their channels.

        Where each channel has a mask of its own, it is `absent` itself.
        """
        if self.header.masked_by_channel:
            return replace(self, invalid=absent.__getitem__)
        channels = tuple(at for at, axis in enumerate(self.header.axes) if axis.role == "channel")

        def invalid(box: Box) -> Array:
            box = tuple(slice(None) if at in channels else part for at, part in enumerate(box))
            return np.asarray(absent[box].all(channels, keepdims=True))

        return replace(self, header=self.header._replace(masked=True), invalid=invalid)

    def missing(self, box: Box | None = None) -> Missing | None:
        """What marks the missing values in a box, or in all of the image."""
        where = self.invalid(box or self.everything) if self.invalid else None
        nodata = self.header.nodata
        return None if where is None and nodata is None else Missing(nodata, where)

    def strips(self, whole_pixels: bool = False) -> Iterator[Box]:
        """Boxes of bounded size that cover the image in the file's order."""
        if (order := self.order) is None:
            yield self.everything
            return
        shape, layout = [self.header.shape[axis] for axis in order], self.header.layout
        whole_pixels = "C" in layout and (whole_pixels or self.header.colour is not None)
        whole = order.index(layout.index("C")) if whole_pixels else None
        for box in boxes(shape, tile_shape(shape, [None] * len(shape), self.strip_size, whole)):
            yield tuple(box[order.index(axis)] for axis in range(len(shape)))

    def map_strips(self, work: StripWork[Found], whole_pixels: bool = False) -> Iterator[Found]:
        """Call `work` on each strip, and give what it returns."""
        for box in self.strips(whole_pixels):
            yield work(self.read(box), self.missing(box), [part.start for part in box])

    def unfolded(self) -> Image:
        """The same image with the file's own axes in place of a first axis of frames."""
        sizes = tuple(part.size for part in self.header.axes[0].parts)
        if not sizes:
            return self
        order = self.order and (*range(len(sizes)), *(a + len(sizes) - 1 for a in self.order if a))
        return replace(
            self,
            header=self.header._replace(axes=unfolded(self.header.axes)),
            read=_by_parts(self.read, sizes),
            order=order,
            mapped=False,
            invalid=self.invalid and _by_parts(self.invalid, sizes),
            indices=self.indices and _by_parts(self.indices, sizes),
        )


def _by_parts(read: Reader, sizes: tuple[int, ...]) -> Reader:
    """Turn a reader of frames into one of the axes, of these sizes, that the frames run through."""

    def read_box(box: Box) -> Array:
        frames = np.arange(np.prod(sizes)).reshape(sizes)[box[: len(sizes)]]
        flat = frames.ravel()
        cuts = [0, *(np.flatnonzero(np.diff(flat) != 1) + 1).tolist(), len(flat)]
        runs = [
            read((slice(int(flat[first]), int(flat[last - 1]) + 1), *box[len(sizes) :]))
            for first, last in itertools.pairwise(cuts)
        ]
        joined = runs[0] if len(runs) == 1 else np.concatenate(runs)
        return joined.reshape(*frames.shape, *joined.shape[1:])

    return read_box
