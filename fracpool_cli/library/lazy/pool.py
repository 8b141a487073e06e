"""Fractional pooling of a Dask array. Each chunk of the result is one strip."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.strips import strip_for
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.library.arrays import like_input
from fracpool_cli.library.lazy.chunks import DaskImage, in_one_chunk_along
from fracpool_cli.library.tensors import split_masked

Cuts = Sequence[Sequence[slice]]
"""For each axis, what each chunk holds of it."""


def pool_lazily(image: DaskImage, pooler: Pooler) -> Array | tuple[Array, Array]:
    """The values, or with masks the values and the mask, which share their tasks."""
    x, header = image.array, image.header
    pooler = pooler._replace(warn=warnings.warn)
    pooler.check(x.shape, x.dtype)
    shape = resized(x.shape, pooler.layout, pooler.layers.output_size)
    cuts = [
        _even_cuts(made, max(chunks) / read)
        for made, read, chunks in zip(shape, x.shape, x.chunks, strict=True)
    ]
    if pooler.needs_whole_pixels and "C" in pooler.layout:
        cuts[pooler.layout.index("C")] = [slice(0, shape[pooler.layout.index("C")])]
    dtype = pooler.result_dtype(x.dtype)
    empty = np.empty((0,) * x.ndim, dtype)
    meta = np.ma.MaskedArray(empty) if image.has_masked_chunks else empty
    plan = dask.delayed((pooler, cuts, header.nodata), traverse=False)
    chunks = [tuple(part.stop - part.start for part in parts) for parts in cuts]
    pairs = _sources(x, cuts, pooler).map_blocks(_pool_chunk, plan, chunks=chunks, meta=meta)
    values: Array = pairs.map_blocks(operator.itemgetter(0), meta=meta)
    if not pooler.masks:
        return values
    return values, pairs.map_blocks(operator.itemgetter(1), meta=empty.astype(pooler.mask_dtype))


def _even_cuts(length: int, share: float) -> list[slice]:
    """All but the last are of one length, as Zarr needs."""
    step = max(1, round(length * share))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _sources(x: Any, cuts: Cuts, pooler: Pooler) -> Any:
    """An array whose chunks are the boxes of `x` that the result's chunks read."""
    first = [parts[0] for parts in cuts]
    for axis, parts in enumerate(cuts):
        boxes = [(*first[:axis], part, *first[axis + 1 :]) for part in parts]
        spans = [strip_for(box, pooler.layers.spans(), pooler.layout).source[axis] for box in boxes]
        slabs = [in_one_chunk_along(x[(slice(None),) * axis + (span,)], axis) for span in spans]
        x = da.concatenate(slabs, axis)
    return x


def _pool_chunk(
    chunk: Array, plan: tuple[Pooler, Cuts, float | None], block_id: Sequence[int]
) -> tuple[Array, Array | None]:
    pooler, cuts, nodata = plan
    box = tuple(parts[at] for parts, at in zip(cuts, block_id, strict=True))
    strip = strip_for(box, pooler.layers.spans(), pooler.layout)
    x, masked = split_masked("x", chunk)
    with thread_limit(1):  # Dask has given each core a chunk.
        values, mask, empty = pooler.pool_strip(x, strip, Missing(nodata, masked))
    return like_input(values, empty, chunk), mask
