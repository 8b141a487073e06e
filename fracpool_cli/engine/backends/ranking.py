"""The most extreme instances of every series in an array of any size and memory order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.backends.scratch import borrowed_scratch
from fracpool_cli.engine.backends.search import Side
from fracpool_cli.engine.backends.selection import select, values_at
from fracpool_cli.engine.threads import parallel_map, thread_count
from fracpool_cli.engine.tiles import Box, boxes

_LARGEST_BLOCK = 3 << 20
_SMALLEST_BLOCK = 1 << 18


class Ranked(NamedTuple):
    """One side of a Weldon result, each `[N, C, k]`, most extreme first."""

    values: Array
    mask: Array


def rank_instances(bags: Array, sides: Sequence[Side], omit_nan: bool) -> list[Ranked]:
    """Rank `bags`, which is `[N, C, *positions]`. Each k is from 1 to the number of positions."""
    with suppress(ValueError):
        bags = np.reshape(bags, (*bags.shape[:2], -1), copy=False)
    kept = sorted((0, 1), key=lambda axis: -abs(bags.strides[axis]))
    outer = [a for a in kept if bags.shape[a] == 1 or abs(bags.strides[a]) > abs(bags.strides[-1])]
    inner = [axis for axis in kept if axis not in outer]
    x = bags.transpose(*outer, *range(2, bags.ndim), *inner)
    at = len(outer)
    counts = _block_shape(x.shape, at, len(inner), max(side.k for side in sides))
    series = [*range(at), *range(x.ndim - len(inner), x.ndim)]
    shape = [x.shape[axis] for axis in series]
    results = [
        Ranked(np.empty((*shape, k), native(x.dtype)), np.empty((*shape, k), np.intp))
        for k, _ in sides
    ]

    def work(box: Box) -> None:
        whole = (*box[:at], *[slice(None)] * (x.ndim - len(box)), *box[at:])
        found = _rank_series(x[whole], at, len(inner), counts[at], sides, omit_nan)
        for result, part in zip(results, found, strict=True):
            for into, array in zip(result, part, strict=True):
                into[box] = array.reshape(into[box].shape)

    parallel_map(work, boxes(shape, [counts[axis] for axis in series]))
    if outer + inner == [0, 1]:
        return results
    return [Ranked(values.swapaxes(0, 1), index.swapaxes(0, 1)) for values, index in results]


def _block_shape(shape: Sequence[int], at: int, inner: int, k: int) -> list[int]:
    """Extents of a block: whole inner rows first, then instances, then outer series."""
    threads, size = thread_count(), math.prod(shape)
    turns = -(-size // (threads * _LARGEST_BLOCK))
    budget = max(-(-size // (threads * turns)), min(_SMALLEST_BLOCK, _LARGEST_BLOCK))
    counts = [1] * (at + 1) + list(shape[at + 1 :])
    row = math.prod(shape[at + 1 : len(shape) - inner])
    counts[at] = min(shape[at], -(-max(16 * k, 2048) // row))
    for axis in range(len(shape) - inner, len(shape)):
        counts[axis] = min(shape[axis], max(1, budget * counts[axis] // math.prod(counts)))
    for axis in range(at, -1, -1):
        most = max(counts[axis], budget * counts[axis] // math.prod(counts))
        blocks = -(-shape[axis] // most)
        counts[axis] = -(-shape[axis] // blocks)
    return counts


def _rank_series(
    x: Array, at: int, inner: int, step: int, sides: Sequence[Side], omit_nan: bool
) -> list[Ranked]:
    """Rank `x` in runs of `step` along axis `at`, and then the winners of the runs."""
    outer, width = math.prod(x.shape[:at]), math.prod(x.shape[x.ndim - inner :])
    row = math.prod(x.shape[at + 1 : x.ndim - inner])

    def rank_run(first: int) -> list[Ranked]:
        run = x[(slice(None),) * at + (slice(first, first + step),)]
        with borrowed_scratch() as scratch:
            block = scratch.packed("input", run).reshape(outer, -1, width)
            fitted = [Side(min(k, block.shape[1]), highest) for k, highest in sides]
            picks = select(block, fitted, omit_nan, scratch)
            return [Ranked(values_at(block, index), index + first * row) for index in picks]

    firsts = range(0, x.shape[at], step)
    best: list[Ranked] = []
    for group in range(0, len(firsts), 32):
        runs = parallel_map(rank_run, firsts[group : group + 32])
        runs = [best, *runs] if best else runs
        best = [_merge([run[i] for run in runs], side, omit_nan) for i, side in enumerate(sides)]
    return best


def _merge(runs: list[Ranked], side: Side, omit_nan: bool) -> Ranked:
    """Equal values stand in order of position within each run, and so they do when joined."""
    if len(runs) == 1:
        return runs[0]
    values, index = (np.concatenate(parts, axis=-1) for parts in zip(*runs, strict=True))
    with borrowed_scratch() as scratch:
        (picks,) = select(values.reshape(-1, values.shape[-1], 1), [side], omit_nan, scratch)
    picks = picks.reshape(*values.shape[:2], side.k)
    return Ranked(np.take_along_axis(values, picks, -1), np.take_along_axis(index, picks, -1))
