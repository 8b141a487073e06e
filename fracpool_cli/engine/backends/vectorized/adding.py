"""Add up the windows of a block, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends.seam import Block, Cut
from fracpool_cli.engine.grids.windows import Weights

_LARGEST_BLOCK = 1 << 21


def add_windows(block: Block, cuts: Sequence[Cut], convert: Callable[[Block], Array]) -> Array:
    """Each window's weighted sum of `convert(block)`. A huge one is converted a half at a time."""
    lone = [cut for cut in cuts if len(cut.starts) == 1 and block.x.shape[cut.axis] >= 4]
    if block.x.size > _LARGEST_BLOCK and lone:
        first, second = (
            add_windows(half, [own if cut is lone[0] else cut for cut in cuts], convert)
            for half, own in _halves(block, lone[0])
        )
        total: Array = first + second
        return total
    sums = convert(block)
    for cut in sorted(cuts, key=lambda cut: cut.axis):
        before, length, after = (
            sums.shape[: cut.axis],
            sums.shape[cut.axis],
            sums.shape[cut.axis + 1 :],
        )
        rows = sums.reshape(math.prod(before), length, -1)
        rows = (
            _add_rows(rows, cut) if cut.weights is None else _add_weighted(rows, cut, cut.weights)
        )
        sums = rows.reshape(*before, -1, *after)
    return sums


def window_weights(cuts: Sequence[Cut], ndim: int) -> Array:
    """The weight of all elements of each window, shaped to broadcast against the results."""
    product: Array = np.ones([1] * ndim, np.int64)
    for cut in cuts:
        weights = widths = cut.ends - cut.starts
        if cut.weights is not None:
            first, last, whole = cut.weights
            weights = np.where(widths == 1, first, first + (widths - 2) * whole + last)
        product = product * weights.reshape([-1] + [1] * (ndim - cut.axis - 1))
    return product


def _halves(block: Block, cut: Cut) -> list[tuple[Block, Cut]]:
    """The halves of a block that has one window along the cut, each with its part of that."""
    length = block.x.shape[cut.axis]
    parts = slice(0, length // 2), slice(length // 2, length)
    weights: list[Weights | None] = [None, None]
    if cut.weights is not None:
        inside = np.array([cut.weights.whole])
        weights = [cut.weights._replace(last=inside), cut.weights._replace(first=inside)]
    halves = []
    for part, own in zip(parts, weights, strict=True):
        index = (*[slice(None)] * cut.axis, part)
        half = Block(block.x[index], None if block.where is None else block.where[index])
        halves.append((half, cut._replace(ends=np.array([part.stop - part.start]), weights=own)))
    return halves


def _add_weighted(rows: Array, cut: Cut, weights: Weights) -> Array:
    """Sum the middle axis, as the product of a sparse matrix that has a row for each window."""
    from scipy.sparse import csr_array

    outer, length, inner = rows.shape
    widths = cut.ends - cut.starts
    bounds = np.concatenate([[0], np.cumsum(widths)])
    entries = np.full(bounds[-1], weights.whole)
    entries[bounds[:-1]], entries[bounds[1:] - 1] = weights.first, weights.last
    columns = np.arange(bounds[-1]) + np.repeat(cut.starts - bounds[:-1], widths)
    matrix = csr_array((entries, columns, bounds), shape=(len(widths), length))
    sums: Array = matrix @ rows.swapaxes(0, 1).reshape(length, -1)
    return sums.reshape(-1, outer, inner).swapaxes(0, 1)


def _add_rows(rows: Array, cut: Cut) -> Array:
    """Sum the middle axis from running sums of 1, 2, 4, ... rows, one for each bit of a width."""
    widths, at = cut.ends - cut.starts, cut.starts.copy()
    total = np.zeros((len(rows), len(widths), rows.shape[2]), rows.dtype)
    for bit in range(int(widths.max()).bit_length()):
        length = 1 << bit
        if bit > 0:
            rows = rows[:, : -length // 2] + rows[:, length // 2 :]
        wanted = widths & length != 0
        if wanted.any():
            piece = rows.take(at, 1, mode="clip")
            piece[:, ~wanted] = 0
            total += piece
            at[wanted] += length
    return total
