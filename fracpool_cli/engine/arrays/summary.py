"""An array's range and its counts of NaN and missing values, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.nans import numeric_blocks


class Summary(NamedTuple):
    low: float | None
    """The lowest finite value, or None if there is none. An int for integer data."""
    high: float | None
    nans: int
    infinities: int
    missing: int = 0
    """How many elements are missing. The other fields leave those out."""


def summarize(x: Array, missing: Missing | None = None) -> Summary:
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
