"""Pool Dask arrays lazily.

In fractional pooling, each chunk of the result is one strip. In Weldon pooling, each chunk's
extremes are merged, and then ranked as usual.
"""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, native
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.arrays.pixels import check_rank_by
from fracpool_cli.engine.arrays.scanning import refuse_nan
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import strip_for
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.engine.weldon.candidates import Candidates, candidates_of, merged
from fracpool_cli.engine.weldon.pooling import (
    Bags,
    as_bags,
    check_counts,
    count_of_share,
    score_dtype,
)
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Found, StripWork
from fracpool_cli.library.arrays import (
    from_xarray,
    image_of,
    is_dask_array,
    like_input,
    plain_array,
    split_masked,
)
from fracpool_cli.operations.bags import (
    Instances,
    RankedBags,
    join_bags,
    rank_bags,
    without_instance,
)
from fracpool_cli.operations.channels import select
from fracpool_cli.settings.operators import WeldonSettings

Cuts = Sequence[Sequence[slice]]
"""For each axis, what each chunk holds of it."""
_MERGED_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class DaskImage(Image):
    """A Dask array as an image whose strips are its chunks."""

    array: Any

    @property
    def has_masked_chunks(self) -> bool:
        """True if the chunks are masked arrays, as far as Dask knows without computing one."""
        return isinstance(da.utils.meta_from_array(self.array), np.ma.MaskedArray)

    def map_strips(self, work: StripWork[Found], whole_pixels: bool = False) -> Iterator[Found]:
        """Run `work` on each chunk, on the workers. This computes the array."""
        array, nodata = self.array, self.header.nodata
        if whole_pixels and "C" in self.header.layout:
            array = _in_one_chunk_along(array, self.header.layout.index("C"))
        task, chunks = dask.delayed(_work_on_chunk), array.to_delayed()
        tasks = [task(work, chunks[place], nodata, corner) for place, corner in _corners(array)]
        yield from dask.compute(*tasks)


def dask_image(
    name: str, x: Any, layout: str, nodata: float | str | None = None, is_labels: bool = False
) -> DaskImage:
    """A Dask array, or a `DataArray` of one, as an image. Nothing is computed."""
    x, nodata = from_xarray(x, nodata)
    if any(math.isnan(length) for length in x.shape):
        raise FracpoolError(f"{name} has chunks of unknown size; call its compute_chunk_sizes()")
    check_dtype(x.dtype)
    header = image_of(_stand_in(x), None, layout, nodata, is_labels).header
    if any(0 in lengths for lengths in x.chunks) and x.size:
        x = x.rechunk([tuple(filter(None, lengths)) for lengths in x.chunks])
    return DaskImage(header, x.__getitem__, tuple(range(x.ndim)), array=x)


def _stand_in(x: Any) -> Array:
    """An array of the same shape and dtype that takes no memory, for checks."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _in_one_chunk_along(array: Any, axis: int) -> Any:
    return array.rechunk({axis: -1}, method="tasks")


def _corners(array: Any) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each chunk's place among the chunks, and its first element's place in the array."""
    starts = [np.cumsum([0, *lengths]).tolist() for lengths in array.chunks]
    for place in np.ndindex(array.numblocks):
        yield place, tuple(along[at] for along, at in zip(starts, place, strict=True))


def _work_on_chunk(
    work: StripWork[Found], chunk: Array, nodata: float | None, corner: Sequence[int]
) -> Found:
    values, masked = split_masked("x", chunk)
    return work(values, Missing(nodata, masked), corner)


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
    """Cut an axis into chunks of this share of it. All but the last are equal, as Zarr needs."""
    step = max(1, round(length * share))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _sources(x: Any, cuts: Cuts, pooler: Pooler) -> Any:
    """An array whose chunks are the boxes of `x` that the result's chunks read."""
    first = [parts[0] for parts in cuts]
    for axis, parts in enumerate(cuts):
        boxes = [(*first[:axis], part, *first[axis + 1 :]) for part in parts]
        spans = [strip_for(box, pooler.layers.spans(), pooler.layout).source[axis] for box in boxes]
        slabs = [_in_one_chunk_along(x[(slice(None),) * axis + (span,)], axis) for span in spans]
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


class _Part(NamedTuple):
    """The extremes of some chunks."""

    candidates: Candidates
    is_masked: bool


@dataclass(frozen=True)
class _Ranking:
    """The steps that workers run."""

    settings: WeldonSettings
    nodata: float | None
    size: tuple[int, ...]
    """A whole bag's pooled axes."""

    @property
    def counts(self) -> tuple[int, int]:
        """The most ranks that each side can have."""
        k, k_low = self.settings.k, self.settings.k_low
        high, low = (
            each if isinstance(each, int) else count_of_share(each, math.prod(self.size))
            for each in (k, k if k_low is None else k_low)
        )
        return high, low

    def pick(self, chunk: Array, ranks: Array | None, corner: Sequence[int]) -> _Part:
        x, masked = split_masked("x", chunk)
        ranks = None if ranks is None else plain_array("rank_by", ranks)
        bags = Bags(x, Missing(self.nodata, masked), ranks)
        if self.settings.nan_policy == "raise":
            refuse_nan(x, bags.missing, corner)
            if ranks is not None:
                refuse_nan(ranks, None, corner)
        with thread_limit(1):  # Dask has given each core a chunk.
            found = candidates_of(bags, corner[2:], self.size, self.counts, self.settings)
        return _Part(found, masked is not None)

    def merge(self, *parts: _Part) -> _Part:
        found = merged([part.candidates for part in parts], self.counts, self.settings)
        return _Part(found, any(part.is_masked for part in parts))

    def rank(self, part: _Part, first_bag: int) -> tuple[RankedBags, bool]:
        (x, missing, ranks), index, counts = part.candidates
        settings = replace(self.settings, rank_values=ranks, instance_counts=counts)
        instances, header = Instances(x, "NCL", settings, missing), image_of(x, None, "NCL").header
        try:
            ranked = rank_bags(instances, header, True, None, np.broadcast_to(index, x.shape))
        except FracpoolError as error:
            if not first_bag:
                raise
            raise FracpoolError(f"counting from bag {first_bag}, {error}") from error
        return ranked, part.is_masked

    def arrays(self, ranked: RankedBags, is_masked: bool) -> tuple[Array, Array]:
        assert ranked.mask is not None
        values = like_input(ranked.values, without_instance(ranked) if is_masked else None, None)
        return values, ranked.mask.astype(index_dtype(self.size))


def rank_lazily(
    image: DaskImage, settings: WeldonSettings, ranks: Any, masks: bool
) -> Array | tuple[Array, Array]:
    """The values, or with `masks` the values and the mask. `ranks` is an array to rank by."""
    layout = image.header.layout
    bags = _in_one_chunk_along(as_bags(image.array, layout), 1)
    if isinstance(settings.rank_by, str):
        if ranks is not None and not is_dask_array(ranks):
            ranks = da.from_array(plain_array("rank_by", ranks), name=False)
        settings = select(replace(image, ranks=ranks), settings, None, None).settings
    if settings.rank_values is not None:
        ranks = as_bags(settings.rank_values, layout)
        ranks = ranks.rechunk((bags.chunks[0], 1, *bags.chunks[2:]), method="tasks")
    ranking = _Ranking(replace(settings, rank_values=None), image.header.nodata, bags.shape[2:])
    _check_ranking(ranking, bags, image)
    results = _rank_each_run_of_bags(ranking, bags, ranks)
    if _data_decides_width(ranking, image, masks):
        values, mask = _computed_now(ranking, results)
    else:
        values, mask = _lazy_arrays(ranking, results, bags, image.has_masked_chunks)
    return (values, mask) if masks else values


def _check_ranking(ranking: _Ranking, bags: Any, image: DaskImage) -> None:
    """Refuse now what the shape and the dtype are enough to refuse."""
    settings, counts = ranking.settings, ranking.counts
    if settings.rank_by is not None:
        check_rank_by(settings.rank_by, bags.shape[1])
    missing = Missing(ranking.nodata, np.zeros((), bool) if image.has_masked_chunks else None)
    sample = Bags(_stand_in(bags), missing)
    check_counts(sample, image.header.layout, list(counts), max(counts), settings)


def _rank_each_run_of_bags(ranking: _Ranking, bags: Any, ranks: Any) -> list[Any]:
    """Make one task for each chunk along N, which ranks the bags in it."""
    chunks, rank_chunks = bags.to_delayed(), None if ranks is None else ranks.to_delayed()
    pick, merge, rank = map(dask.delayed, (ranking.pick, ranking.merge, ranking.rank))
    by_first_bag: dict[int, list[Any]] = {}
    for place, corner in _corners(bags):
        own_ranks = None if rank_chunks is None else rank_chunks[place]
        by_first_bag.setdefault(corner[0], []).append(pick(chunks[place], own_ranks, corner))
    results = []
    for first_bag, parts in by_first_bag.items():
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGED_AT_ONCE)
            parts = [merge(*parts[start : start + _MERGED_AT_ONCE]) for start in starts]
        results.append(rank(parts[0], first_bag))
    return results


def _data_decides_width(ranking: _Ranking, image: DaskImage, masks: bool) -> bool:
    """True if the result's width depends on how many instances are missing."""
    settings = ranking.settings
    is_share = isinstance(settings.k, float) or isinstance(settings.k_low, float)
    may_lack = ranking.nodata is not None or image.has_masked_chunks
    may_lack = may_lack or settings.nan_policy == "omit"
    return is_share and may_lack and (masks or settings.alpha is None)


def _computed_now(ranking: _Ranking, results: list[Any]) -> tuple[Any, Any]:
    parts, masked = zip(*dask.compute(*results), strict=True)
    missing = Missing(ranking.nodata, np.zeros((), bool) if any(masked) else None)
    values, mask = ranking.arrays(join_bags(parts, [""] * len(parts), missing), any(masked))
    return da.from_array(values), da.from_array(mask)


def _lazy_arrays(
    ranking: _Ranking, results: list[Any], bags: Any, is_masked: bool
) -> tuple[Any, Any]:
    channels, is_score = bags.shape[1], ranking.settings.alpha is not None
    width = channels * sum(ranking.counts)
    pairs = [dask.delayed(ranking.arrays)(result[0], result[1]) for result in results]

    def stacked(which: int, columns: int, dtype: DType, masked: bool) -> Any:
        meta = np.ma.empty((0, 0), dtype) if masked else np.empty((0, 0), dtype)
        return da.concatenate(
            [
                da.from_delayed(
                    dask.delayed(_of_width)(pair[which], columns), (n, columns), meta=meta
                )
                for pair, n in zip(pairs, bags.chunks[0], strict=True)
            ]
        )

    mask = stacked(1, width, index_dtype(ranking.size), False)
    if is_score:
        return stacked(0, channels, score_dtype(bags.dtype), is_masked), mask
    return stacked(0, width, native(bags.dtype), is_masked), mask


def _of_width(rows: Array, columns: int) -> Array:
    if rows.shape[1] != columns:
        raise FracpoolError(
            "x has masked chunks that Dask did not know of, so a share gives other rows than were "
            "planned; give k as a count, or wrap x in dask.array.ma.masked_array"
        )
    return rows
