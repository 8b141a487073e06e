"""Finding NaN in an array of any size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.tiles import Box, boxes, memory_order, tile_shape
from fracpool_cli.errors import FracpoolError


def numeric_blocks(x: Array) -> Iterator[tuple[Box, Array]]:
    """All of `x` in pieces of bounded size, as `as_numbers` gives them."""
    order = memory_order(x)
    shape = [x.shape[axis] for axis in order]
    for box in boxes(shape, tile_shape(shape, [None] * x.ndim, 1 << 20)):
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
