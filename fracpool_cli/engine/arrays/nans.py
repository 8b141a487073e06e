"""Finding NaN in an array of any size, and writing it in any float dtype."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, from_numbers, is_float
from fracpool_cli.engine.tiles import Box, boxes, memory_order, tile_shape
from fracpool_cli.errors import FracpoolError


def numeric_blocks(x: Array) -> Iterator[tuple[Box, Array]]:
    """All of `x` in pieces of bounded size, as `as_numbers` gives them."""
    order = memory_order(x)
    shape = [x.shape[axis] for axis in order]
    for box in boxes(shape, tile_shape(shape, [None] * x.ndim, 1 << 20)):
        place = tuple(box[order.index(axis)] for axis in range(x.ndim))
        yield place, as_numbers(x[place])


def refuse_nan(x: Array) -> None:
    if not is_float(x.dtype):
        return
    found = []
    for box, block in numeric_blocks(x):
        if np.isnan(block.max()):
            at = np.unravel_index(np.isnan(block).argmax(), block.shape)
            found.append(tuple(int(i) + part.start for i, part in zip(at, box, strict=True)))
            if x.flags.c_contiguous:
                break
    if found:
        raise FracpoolError(
            f"the input has NaN at position {min(found)}; the NaN policy omit passes over it, "
            "and propagate lets it win"
        )


def nan_of(dtype: DType) -> Array:
    return from_numbers(np.array([np.nan]), dtype)
