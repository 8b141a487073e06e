"""Look through an array of any size in bounded memory: for NaN, and for its range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.tiles import Box, blocks_of, memory_order
from fracpool_cli.errors import FracpoolError


def numeric_blocks(x: Array) -> Iterator[tuple[Box, Array]]:
    """All of `x` in blocks of bounded size, each with its box, as `as_numbers` gives them."""
    order = memory_order(x)
    for box in blocks_of([x.shape[axis] for axis in order], 1 << 20):
        place = tuple(box[order.index(axis)] for axis in range(x.ndim))
        yield place, as_numbers(x[place])


def refuse_nan(
    x: Array, missing: Missing | None = None, corner: Sequence[int] | None = None
) -> None:
    """Raise for a NaN that is not missing. `corner` is where `x` lies in the input."""
    if not is_float(x.dtype):
        return
    found = []
    for box, block in numeric_blocks(x):
        if not np.isnan(block.max()):
            continue
        nans = np.isnan(block) & ~is_missing(x[box], missing and missing.part(x.shape, box))
        if nans.any():
            at = np.unravel_index(nans.argmax(), block.shape)
            found.append(tuple(int(i) + part.start for i, part in zip(at, box, strict=True)))
            if x.flags.c_contiguous:
                break
    if found:
        position = tuple(map(sum, zip(min(found), corner or (0,) * x.ndim, strict=True)))
        raise FracpoolError(
            f"the input has NaN at position {position}; the NaN policy omit passes over it, "
            "and propagate lets it win"
        )


class Summary(NamedTuple):
    """An array's range, and its counts of special values."""

    low: float | None
    """The lowest finite value, or None if there is none. An int for integer data."""
    high: float | None
    nans: int
    infinities: int
    missing: int = 0
    """How many elements are missing. The other fields leave those out."""


def summarize(x: Array, missing: Missing | None = None) -> Summary:
    """Find the range of `x`, and count its NaN, infinities and missing elements."""
    extremes: list[float] = []
    nans = infinities = present = 0
    for box, block in numeric_blocks(x):
        if missing is not None:
            block = block[~is_missing(x[box], missing.part(x.shape, box))]
        present += block.size
        if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
            nans += int(np.isnan(block).sum())
            infinities += int(np.isinf(block).sum())
            block = block[finite]
        if block.size:
            number = float if block.dtype.kind == "f" else int
            extremes += [number(block.min()), number(block.max())]
    low, high = min(extremes, default=None), max(extremes, default=None)
    return Summary(low, high, nans, infinities, x.size - present)
