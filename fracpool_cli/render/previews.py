"""A plane at fewer pixels than it has elements."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.planes import Patch, shrunk
from fracpool_cli.render.tones import Tones, over_checkers


def reduced(plane: Patch, height: int, width: int, tones: Tones, reduce: str) -> Patch:
    """Measurements keep their peaks, as sampling would lose every star. Pictures are sampled."""
    if (height, width) == plane.shape[:2]:
        return plane
    counts = list(zip(plane.shape, (height, width), strict=False))
    if tones.stretched and reduce != "mode":
        return shrunk(plane, [np.arange(m + 1) * n // m for n, m in counts], "HWC", reduce)
    rows, columns = ((2 * np.arange(m) + 1) * n // (2 * m) for n, m in counts)
    return plane.cut(lambda array: np.stack([array[row].take(columns, 0) for row in rows]))


def within(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """A height and width of the same shape as `size`, and at most `side`.

    >>> within((3000, 4000), 100), within((1, 7), 100)
    ((75, 100), (1, 7))
    """
    longest = max(side, *size[:2])
    return max(1, size[0] * side // longest), max(1, size[1] * side // longest)


def preview(plane: Patch, side: int, tones: Tones, reduce: str = "max") -> Array:
    """RGB pixels, at most `side` each way."""
    small = reduced(plane, *within(plane.shape, side), tones, reduce)
    return np.ascontiguousarray(over_checkers(tones.paint(small))[..., :3])
