"""Rank the instances of bags of any size and memory order, in blocks that threads share.

A series is one channel of one bag. A long one is cut into runs, whose winners are ranked again.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native, packed
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Rule, Side
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Box, boxes

_LARGEST_SORTED = 1 << 20
"""In elements. Only a k of more than an eighth of this needs a larger one."""
_SERIES_IN_A_CACHE_LINE = 16
_MOST_RUNS_AT_ONCE = 64


class Ranked(NamedTuple):
    """One side of a Weldon result, each `[N, C, k]`, most extreme first."""

    values: Array
    mask: Array


class _Plan(NamedTuple):
    """How to cut `[N, C, *positions]` into blocks, once its axes are in memory `order`."""

    order: tuple[int, ...]
    positions: range
    """Where the axes of the positions then are."""
    series: tuple[int, int]
    """The lengths of the other two axes."""
    parts: list[Box]
    """Boxes of `series`. The results of each are contiguous."""
    runs: list[Box]
    """Boxes of the positions."""
    mask_dtype: DType


def rank_instances(
    bags: Array, where: Array | None, counts: tuple[int, int], rule: Rule, masks: bool = True
) -> list[Ranked]:
    """The `counts` highest and lowest instances of each series of `[N, C, *positions]`.

    No count is above the number of positions. Where nothing is absent, `masks` may be False, and
    the masks are then a read-only 0.
    """
    backend, k = backend_for(bags.dtype), max(counts)
    budget = backend.TILE_ELEMENTS
    if 128 * k > math.prod(bags.shape[2:]):  # Whole series are sorted, and that takes memory.
        budget = _LARGEST_SORTED // 4 if masks else _LARGEST_SORTED
    plan = _plan(bags.shape, bags.strides, k, share(bags.size, budget))
    source = Block(
        bags.transpose(plan.order), None if where is None else where.transpose(plan.order)
    )
    sides = _empty_sides(
        plan.series, counts, native(bags.dtype), plan.mask_dtype if masks else None
    )

    def rank_part(part: Box) -> None:
        own = [(_rows(v[part]), None if mask is None else _rows(mask[part])) for v, mask in sides]
        if len(plan.runs) == 1:
            backend.extremes(_block(source, plan, part, plan.runs[0]), rule, own)
        else:
            _rank_in_runs(source, plan, part, rule, own)

    parallel_map(rank_part, plan.parts)
    results = [Ranked(v, _zeros(v.shape) if mask is None else mask) for v, mask in sides]
    if plan.order.index(0) < plan.order.index(1):
        return results
    return [Ranked(values.swapaxes(0, 1), mask.swapaxes(0, 1)) for values, mask in results]


def _empty_sides(
    series: Sequence[int], counts: Sequence[int], dtype: DType, mask_dtype: DType | None
) -> list[Side]:
    """Room for the values of each side, and for its mask if that has a dtype."""
    return [
        (np.empty(shape, dtype), None if mask_dtype is None else np.empty(shape, mask_dtype))
        for shape in [(*series, k) for k in counts]
    ]


def _rows(ranks: Array) -> Array:
    """A view of contiguous `[a, b, k]` as a row for each series."""
    return ranks.reshape(ranks.shape[0] * ranks.shape[1], ranks.shape[2], copy=False)


def _zeros(shape: tuple[int, ...]) -> Array:
    """Read-only zeros that take no memory."""
    return np.ndarray(shape, np.int32, bytes(4), strides=(0, 0, 0))


@lru_cache(maxsize=8)
def _plan(shape: tuple[int, ...], strides: tuple[int, ...], k: int, budget: int) -> _Plan:
    """Cut bags into blocks of about `budget` elements that follow their memory order.

    Cached, since batches of one shape follow each other and a small one is as quick to rank.
    """
    kept = sorted((0, 1), key=lambda axis: -abs(strides[axis]))
    step = min((abs(s) for s, n in zip(strides[2:], shape[2:], strict=True) if n > 1), default=0)
    outer = [axis for axis in kept if shape[axis] == 1 or abs(strides[axis]) > step]
    inner = [axis for axis in kept if axis not in outer]
    order = (*outer, *range(2, len(shape)), *inner)
    positions = range(len(outer), len(shape) - len(inner))
    extents = _block_shape([shape[axis] for axis in order], positions, k, budget)
    first, second = outer + inner
    series = shape[first], shape[second]
    rows, columns = extents[order.index(first)], extents[order.index(second)]
    if columns < series[1]:
        parts = boxes(series, [1, columns])
    else:
        parts = _staggered(series, math.ceil(series[0] / rows))
    runs = boxes(shape[2:], [extents[axis] for axis in positions])
    return _Plan(order, positions, series, parts, runs, index_dtype(shape[2:]))


def _staggered(series: tuple[int, int], count: int) -> list[Box]:
    """Cut the first axis into `count` parts, of which the first is the largest.

    The calling thread takes that one, while the others have yet to wake up.
    """
    edges = [0, *(round(series[0] * (n + 0.25) / (count + 0.25)) for n in range(1, count + 1))]
    return [(slice(a, b), slice(0, series[1])) for a, b in itertools.pairwise(edges) if a < b]


def _block_shape(shape: Sequence[int], positions: range, k: int, budget: int) -> list[int]:
    """The extents of a block, filled from the innermost axis outwards."""
    # Runs are much longer than k, or ranking their winners would be as much work again.
    shortest_run = max(1024, min(64 * k, _LARGEST_SORTED), 8 * k)
    shortest_run = min(shortest_run, math.prod(shape[axis] for axis in positions))
    # Series that lie side by side are read together, or each would fetch all their memory.
    side_by_side = min(_SERIES_IN_A_CACHE_LINE, _LARGEST_SORTED // shortest_run)
    extents, room = list(shape), max(1, budget // shortest_run, side_by_side)
    for axis in reversed(range(len(shape))):
        if axis == positions[-1]:
            room = max(shortest_run, budget // math.prod(extents[axis + 1 :]))
        blocks = math.ceil(shape[axis] / room)
        extents[axis] = math.ceil(shape[axis] / blocks)
        room = 1 if blocks > 1 else room // shape[axis]
    return extents


def _block(source: Block, plan: _Plan, part: Box, run: Box) -> Block:
    """One run of some series, as a packed `[outer, length, inner]`."""
    start, stop = plan.positions.start, plan.positions.stop
    box = (*part[:start], *run, *part[start:])
    x = source.x[box]
    shape = math.prod(x.shape[:start]), -1, math.prod(x.shape[stop:])
    where = None if source.where is None else packed(source.where[box]).reshape(shape)
    return Block(packed(x).reshape(shape), where)


def _rank_in_runs(source: Block, plan: _Plan, part: Box, rule: Rule, sides: Sequence[Side]) -> None:
    """Rank a few runs at a time, and keep the best of their winners and those so far."""
    series, counts = len(sides[0][0]), [values.shape[1] for values, _ in sides]
    mask_dtype = None if sides[0][1] is None else plan.mask_dtype

    def rank_run(run: Box) -> list[Side]:
        block, offset = _block(source, plan, part, run), 0
        for axis, span in zip(plan.positions, run, strict=True):
            offset = offset * source.x.shape[axis] + span.start
        fitted = [min(k, block.x.shape[1]) for k in counts]
        winners = _empty_sides([series], fitted, block.x.dtype, mask_dtype)
        backend_for(block.x.dtype).extremes(block, rule, winners)
        for _, mask in winners:
            if mask is not None:
                np.add(mask, offset, out=mask, where=mask >= 0)
        return winners

    # Their winners together are about as many as a block's elements.
    at_once = min(_MOST_RUNS_AT_ONCE, max(8, _LARGEST_SORTED // (series * max(counts))))
    found: list[list[Side]] = []
    for first in range(0, len(plan.runs), at_once):
        found += parallel_map(rank_run, plan.runs[first : first + at_once])
        found = [_best_of(found, counts, rule)]
    for (values, mask), (best, index) in zip(sides, found[0], strict=True):
        values[...] = best
        if mask is not None:
            mask[...] = index


def _best_of(runs: list[list[Side]], counts: Sequence[int], rule: Rule) -> list[Side]:
    """The extremes among the winners of several runs.

    Equal values stand in order of position within each run, and so they do when joined.
    """

    def join(side: int) -> Side:
        values = np.concatenate([run[side][0] for run in runs], 1)
        masks = [mask for run in runs if (mask := run[side][1]) is not None]
        index = np.concatenate(masks, 1) if masks else None
        if not (k := min(counts[side], values.shape[1])):
            return values, index
        block = Block(values[..., None], None if index is None else index[..., None] < 0)
        picks_dtype = None if index is None else np.dtype(np.int64)
        sides = _empty_sides([len(values)], (0, k) if side else (k, 0), values.dtype, picks_dtype)
        backend_for(block.x.dtype).extremes(block, rule, sides)
        best, picks = sides[side]
        if index is None or picks is None:
            return best, None
        return best, np.where(picks < 0, -1, np.take_along_axis(index, picks, 1))

    return parallel_map(join, (0, 1))
