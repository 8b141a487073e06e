"""A Dask array as an image whose strips are its chunks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Found, StripWork
from fracpool_cli.library.arrays import from_xarray, image_of
from fracpool_cli.library.tensors import split_masked


@dataclass(frozen=True, kw_only=True)
class DaskImage(Image):
    array: Any

    @property
    def has_masked_chunks(self) -> bool:
        """As far as Dask knows without computing one."""
        return isinstance(da.utils.meta_from_array(self.array), np.ma.MaskedArray)

    def map_strips(self, work: StripWork[Found], whole_pixels: bool = False) -> Iterator[Found]:
        """This computes the array, on the workers."""
        array, nodata = self.array, self.header.nodata
        if whole_pixels and "C" in self.header.layout:
            array = in_one_chunk_along(array, self.header.layout.index("C"))
        task, chunks = dask.delayed(_work_on_chunk), array.to_delayed()
        tasks = [task(work, chunks[place], nodata, corner) for place, corner in corners(array)]
        yield from dask.compute(*tasks)


def dask_image(
    name: str, x: Any, layout: str, nodata: float | str | None = None, is_labels: bool = False
) -> DaskImage:
    """A Dask array, or a `DataArray` of one, as an image. Nothing is computed."""
    x, nodata = from_xarray(x, nodata)
    if any(math.isnan(length) for length in x.shape):
        raise FracpoolError(f"{name} has chunks of unknown size; call its compute_chunk_sizes()")
    check_dtype(x.dtype)
    header = image_of(stand_in(x), None, layout, nodata, is_labels).header
    if any(0 in lengths for lengths in x.chunks) and x.size:
        x = x.rechunk([tuple(filter(None, lengths)) for lengths in x.chunks])
    return DaskImage(header, x.__getitem__, tuple(range(x.ndim)), array=x)


def stand_in(x: Any) -> Array:
    """An array of the same shape and dtype that takes no memory, for checks."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def in_one_chunk_along(array: Any, axis: int) -> Any:
    return array.rechunk({axis: -1}, method="tasks")


def corners(array: Any) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each chunk's place among the chunks, and its first element's place in the array."""
    starts = [np.cumsum([0, *lengths]).tolist() for lengths in array.chunks]
    for place in np.ndindex(array.numblocks):
        yield place, tuple(along[at] for along, at in zip(starts, place, strict=True))


def _work_on_chunk(
    work: StripWork[Found], chunk: Array, nodata: float | None, corner: Sequence[int]
) -> Found:
    values, masked = split_masked("x", chunk)
    return work(values, Missing(nodata, masked), corner)
