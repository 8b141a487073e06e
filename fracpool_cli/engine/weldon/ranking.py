"""The most extreme instances of every series in an array of any size and memory order."""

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
from fracpool_cli.engine.backends.seam import Backend, Block, Rule, Side
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Box, boxes

_RUNS_AT_ONCE = 64


class Ranked(NamedTuple):
    """One side of a Weldon result, each `[N, C, k]`, most extreme first."""

    values: Array
    mask: Array


class _Plan(NamedTuple):
    """How to cut `[N, C, *positions]`, once its axes are in `order`."""

    order: tuple[int, ...]
    positions: range
    series: tuple[int, int]
    """The lengths of the other two axes."""
    parts: list[Box]
    """Boxes of `series`."""
    runs: list[Box]
    """Boxes of the positions."""
    indices: DType

    def source(self, part: Box, run: Box) -> Box:
        return (*part[: self.positions[0]], *run, *part[self.positions[0] :])


def rank_instances(
    bags: Array, where: Array | None, counts: tuple[int, int], rule: Rule, indexed: bool = True
) -> list[Ranked]:
    """Both sides of `[N, C, *positions]`. No count is above the number of positions.

    Where nothing is absent, `indexed` may be False, and the masks are then a read-only 0.
    """
    backend, dtype = backend_for(bags.dtype), native(bags.dtype)
    plan = _plan(bags.shape, bags.strides, max(counts), share(bags.size, backend.TILE_ELEMENTS))
    marks = None if where is None else where.transpose(plan.order)
    ranker = _Ranker(backend, bags.transpose(plan.order), marks, rule, plan)
    if indexed:
        results = [_room(plan.series, k, dtype, plan.indices) for k in counts]
    else:
        results = [
            Ranked(np.empty((*plan.series, k), dtype), _zeros(plan.series, k)) for k in counts
        ]

    def work(part: Box) -> None:
        ranker.rank(part, [(v[part], mask[part] if indexed else None) for v, mask in results])

    parallel_map(work, plan.parts)
    if plan.order.index(0) < plan.order.index(1):
        return results
    return [Ranked(values.swapaxes(0, 1), index.swapaxes(0, 1)) for values, index in results]


def _room(series: Sequence[int], k: int, dtype: DType, indices: DType) -> Ranked:
    return Ranked(np.empty((*series, k), dtype), np.empty((*series, k), indices))


def _zeros(series: Sequence[int], k: int) -> Array:
    return np.ndarray((*series, k), np.int32, bytes(4), strides=(0, 0, 0))


@lru_cache(maxsize=8)
def _plan(shape: tuple[int, ...], strides: tuple[int, ...], k: int, budget: int) -> _Plan:
    """Batches of one shape follow each other, and planning takes as long as ranking a small one."""
    kept = sorted((0, 1), key=lambda axis: -abs(strides[axis]))
    step = min((abs(s) for s, n in zip(strides[2:], shape[2:], strict=True) if n > 1), default=0)
    outer = [axis for axis in kept if shape[axis] == 1 or abs(strides[axis]) > step]
    inner = [axis for axis in kept if axis not in outer]
    order = (*outer, *range(2, len(shape)), *inner)
    positions = range(len(outer), len(shape) - len(inner))
    extents = _block_shape([shape[axis] for axis in order], positions, k, budget)
    first, second = outer + inner
    series = shape[first], shape[second]
    parts = boxes(series, [extents[order.index(first)], extents[order.index(second)]])
    if len(parts) > 1 and parts[0][1].stop == series[1]:
        parts = _staggered(series, len(parts))
    runs = boxes(shape[2:], [extents[axis] for axis in positions])
    return _Plan(order, positions, series, parts, runs, index_dtype(shape[2:]))


def _staggered(series: tuple[int, int], count: int) -> list[Box]:
    """The first part is the caller's. It is the largest, since a helper has yet to wake up."""
    edges = [0, *(round(series[0] * (n + 0.5) / (count + 0.5)) for n in range(1, count + 1))]
    return [(slice(a, b), slice(0, series[1])) for a, b in itertools.pairwise(edges) if a < b]


def _block_shape(shape: Sequence[int], positions: range, k: int, budget: int) -> list[int]:
    """Extents of a block: inner series first, then instances, then outer series."""
    # Runs much longer than k, or joining their winners would be as much work again.
    shortest = min(math.prod(shape[axis] for axis in positions), max(64 * k, 1024))
    extents, room = list(shape), max(1, budget // shortest)
    for axis in reversed(range(len(shape))):
        if axis == positions[-1]:
            room = max(shortest, budget // math.prod(extents[axis + 1 :]))
        blocks = -(-shape[axis] // room)
        extents[axis] = -(-shape[axis] // blocks)
        room = 1 if blocks > 1 else room // shape[axis]
    return extents


class _Ranker(NamedTuple):
    """An input whose axes are in the plan's order."""

    backend: Backend
    x: Array
    marks: Array | None
    rule: Rule
    plan: _Plan

    def rank(self, part: Box, sides: Sequence[Side]) -> None:
        """Rank each run of instances, and then the winners of the runs."""
        runs = self.plan.runs
        if len(runs) == 1:
            self.backend.extremes(self._block(part, runs[0]), self.rule, sides)
            return
        shapes = [values.shape for values, _ in sides]
        best: list[list[Ranked]] = []
        for group in range(0, len(runs), _RUNS_AT_ONCE):
            some = runs[group : group + _RUNS_AT_ONCE]
            best += parallel_map(lambda run: self._rank_run(part, run, shapes), some)
            best = [[self._join([run[at] for run in best], at, shapes[at][2]) for at in (0, 1)]]
        for (values, mask), found in zip(sides, best[0], strict=True):
            values[...] = found.values
            if mask is not None:
                mask[...] = found.mask

    def _block(self, part: Box, run: Box) -> Block:
        box, positions = self.plan.source(part, run), self.plan.positions
        x = self.x[box]
        shape = math.prod(x.shape[: positions.start]), -1, math.prod(x.shape[positions.stop :])
        where = None if self.marks is None else packed(self.marks[box]).reshape(shape)
        return Block(packed(x).reshape(shape), where)

    def _rank_run(self, part: Box, run: Box, shapes: list[tuple[int, ...]]) -> list[Ranked]:
        block, first = self._block(part, run), 0
        for axis, span in zip(self.plan.positions, run, strict=True):
            first = first * self.x.shape[axis] + span.start
        sides = [
            _room(series, min(k, block.x.shape[1]), block.x.dtype, self.plan.indices)
            for *series, k in shapes
        ]
        self.backend.extremes(block, self.rule, sides)
        for _, index in sides if first else ():
            index[index >= 0] += first
        return sides

    def _join(self, runs: list[Ranked], side: int, k: int) -> Ranked:
        """Equal values stand in order of position within each run, and so they do when joined."""
        values, index = (np.concatenate(parts, axis=-1) for parts in zip(*runs, strict=True))
        if not k:
            return Ranked(values, index)
        *series, length = values.shape
        block = Block(packed(values).reshape(-1, length, 1), (index < 0).reshape(-1, length, 1))
        counts = (0, min(k, length)) if side else (min(k, length), 0)
        sides = [_room(series, count, values.dtype, np.dtype(np.int64)) for count in counts]
        self.backend.extremes(block, self.rule, sides)
        best, picks = sides[side]
        return Ranked(best, np.where(picks < 0, -1, np.take_along_axis(index, picks, -1)))
