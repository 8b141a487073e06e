"""An array's range and its count of NaN, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.nans import numeric_blocks


class Summary(NamedTuple):
    low: float | None
    """The lowest finite value, or None if there is none. An int for integer data."""
    high: float | None
    nans: int
    infinities: int


def summarize(x: Array) -> Summary:
    extremes: list[float] = []
    nans = infinities = 0
    for _, block in numeric_blocks(x):
        if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
            nans += int(np.isnan(block).sum())
            infinities += int(np.isinf(block).sum())
            block = block[finite]
        if block.size:
            number = float if block.dtype.kind == "f" else int
            extremes += [number(block.min()), number(block.max())]
    return Summary(min(extremes, default=None), max(extremes, default=None), nans, infinities)
