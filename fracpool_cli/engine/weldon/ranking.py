"""The most extreme instances of every series in an array of any size and memory order."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native, packed
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.backends.seam import Block, Ranked, Rule
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Box, boxes

_RUNS_AT_ONCE = 64


def rank_instances(
    bags: Array, where: Array | None, counts: tuple[int, int], rule: Rule
) -> list[Ranked]:
    """Both sides of `[N, C, *positions]`. No count is above the number of positions."""
    kept = sorted((0, 1), key=lambda axis: -abs(bags.strides[axis]))
    step = min(
        (abs(s) for s, n in zip(bags.strides[2:], bags.shape[2:], strict=True) if n > 1), default=0
    )
    outer = [a for a in kept if bags.shape[a] == 1 or abs(bags.strides[a]) > step]
    inner = [axis for axis in kept if axis not in outer]
    order = (*outer, *range(2, bags.ndim), *inner)
    x, marks = bags.transpose(order), None if where is None else where.transpose(order)
    positions = range(len(outer), x.ndim - len(inner))
    budget = share(x.size, backend_for(x.dtype).TILE_ELEMENTS)
    extents = _block_shape(x.shape, positions, max(counts), budget)
    series = [axis for axis in range(x.ndim) if axis not in positions]
    shape = [x.shape[axis] for axis in series]
    indices = index_dtype(bags.shape[2:])
    results = [
        Ranked(np.empty((*shape, k), native(x.dtype)), np.empty((*shape, k), indices))
        for k in counts
    ]
    runs = boxes([x.shape[axis] for axis in positions], [extents[axis] for axis in positions])

    def work(box: Box) -> None:
        sources = [(*box[: len(outer)], *run, *box[len(outer) :]) for run in runs]
        found = _rank_series(x, marks, sources, positions, counts, rule)
        for result, part in zip(results, found, strict=True):
            for into, array in zip(result, part, strict=True):
                into[box] = array.reshape(into[box].shape)

    parallel_map(work, boxes(shape, [extents[axis] for axis in series]))
    if outer + inner == [0, 1]:
        return results
    return [Ranked(values.swapaxes(0, 1), index.swapaxes(0, 1)) for values, index in results]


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


def _rank_series(
    x: Array,
    marks: Array | None,
    runs: Sequence[Box],
    positions: range,
    counts: tuple[int, int],
    rule: Rule,
) -> list[Ranked]:
    """Rank each run of instances, and then the winners of the runs."""

    def rank_run(box: Box) -> list[Ranked]:
        run, first = x[box], 0
        for axis in positions:
            first = first * x.shape[axis] + box[axis].start
        length = math.prod(run.shape[axis] for axis in positions)
        shape = (math.prod(run.shape[: positions[0]]), length, -1)
        where = None if marks is None else packed(marks[box]).reshape(shape)
        block = Block(packed(run).reshape(shape), where)
        fitted = min(counts[0], length), min(counts[1], length)
        sides = backend_for(x.dtype).extremes(block, fitted, rule)
        for _, index in sides if first else ():
            index[index >= 0] += first
        return sides

    best: list[list[Ranked]] = []
    for group in range(0, len(runs), _RUNS_AT_ONCE):
        best += parallel_map(rank_run, runs[group : group + _RUNS_AT_ONCE])
        if len(best) > 1:
            best = [[_join([run[side] for run in best], side, counts, rule) for side in (0, 1)]]
    return best[0]


def _join(runs: list[Ranked], side: int, counts: tuple[int, int], rule: Rule) -> Ranked:
    """Equal values stand in order of position within each run, and so they do when joined."""
    values, index = (np.concatenate(parts, axis=-1) for parts in zip(*runs, strict=True))
    if not counts[side]:
        return Ranked(values, index)
    shape, k = (-1, values.shape[-1], 1), min(counts[side], values.shape[-1])
    block = Block(packed(values).reshape(shape), (index < 0).reshape(shape))
    found = backend_for(values.dtype).extremes(block, (0, k) if side else (k, 0), rule)[side]
    best, picks = (each.reshape(*values.shape[:2], k) for each in found)
    return Ranked(best, np.where(picks < 0, -1, np.take_along_axis(index, picks, -1)))
