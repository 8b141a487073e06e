"""A pooling kernel as people write it, one comparison at a time, with its mistakes to choose."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.differences import Result
from fracpool_cli.checking.trial import Bounds, Planes
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.indices import follow
from fracpool_cli.engine.arrays.missing import is_missing

LARGEST_WINDOW = 1 << 12


class Kernel(NamedTuple):
    nan: str
    """Which NaN wins: "first", "last", "none", only one that is "leading" the window, or one that
    is "fleeting", since the next number replaces it."""
    last_tie: bool = False
    by_columns: bool = False
    start: float | None = None
    """What the first element must beat, if anything."""


def scannable(layers: Sequence[Bounds]) -> bool:
    return all(math.prod(_widths(bounds)) <= LARGEST_WINDOW for bounds in layers)


def scan(planes: Planes, layers: Sequence[Bounds], kernel: Kernel) -> Result:
    """The mask is -1 where nothing won. Windows may be empty or reach outside."""
    x, traced = as_numbers(planes.x), None
    absent = is_missing(planes.x, planes.missing)
    for bounds in layers:
        x, mask = _scan_layer(x, absent, bounds, kernel, planes.settings.reduce == "max")
        traced = mask if traced is None else follow(traced, mask, planes.layout)
        absent = (mask < 0) & (kernel.start is None)
    return Result(x, traced)


def corners(planes: Planes, bounds: Bounds) -> Array:
    """The flat index of each window's first element."""
    return _tap(planes.size, bounds, [0] * len(bounds))[0]


def _widths(bounds: Bounds) -> list[int]:
    return [int((ends - starts).max()) for starts, ends in bounds]


def _tap(size: Sequence[int], bounds: Bounds, offsets: Sequence[int]) -> tuple[Array, Array]:
    """The flat index of one element of each window, and whether the window has that element."""
    index, inside = np.zeros((), np.int64), np.ones((), bool)
    for axis, (n, (starts, ends), offset) in enumerate(zip(size, bounds, offsets, strict=True)):
        shape = (len(starts), *[1] * axis, -1, *[1] * (len(size) - axis - 1))
        at = starts + offset
        index = index * n + at.reshape(shape)
        inside = inside & ((at >= 0) & (at < np.minimum(ends, n))).reshape(shape)
    return index, inside


def _scan_layer(
    x: Array, absent: Array, bounds: Bounds, kernel: Kernel, highest: bool
) -> tuple[Array, Array]:
    shape = (len(x), *(starts.shape[1] for starts, _ in bounds))
    best, mask = np.full(shape, kernel.start or 0, x.dtype), np.full(shape, -1)
    bases = (np.arange(len(x)) * x[0].size).reshape(-1, *[1] * len(bounds))
    x, turn = np.ascontiguousarray(x), -1 if kernel.by_columns else 1
    for offsets in itertools.product(*map(range, _widths(bounds)[::turn])):
        index, inside = _tap(x.shape[1:], bounds, offsets[::turn])
        new, lacking = (each.take(index + bases, mode="clip") for each in (x, absent))
        won = _wins(new, best, (mask < 0) & (kernel.start is None), kernel, highest)
        won &= inside & ~lacking
        np.copyto(best, new, where=won)
        np.copyto(mask, index, where=won)
    return best, mask


def _wins(new: Array, best: Array, unset: Array, kernel: Kernel, highest: bool) -> Array:
    wins: Array = new > best if highest else new < best
    if kernel.last_tie:
        wins |= new == best
    if kernel.nan == "none":
        return np.asarray(wins | (unset & (new == new)))
    if kernel.nan != "leading":
        wins |= (new != new) & (best == best) if kernel.nan == "first" else new != new
    if kernel.nan == "fleeting":
        wins |= best != best
    return np.asarray(wins | unset)
