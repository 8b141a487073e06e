"""A plane at fewer pixels than it has elements."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import ColourScale, over_checkers
from fracpool_cli.render.planes import Patch, pooled_for_display
from fracpool_cli.settings.reductions import MAX, Reduction


def downsampled(
    plane: Patch, height: int, width: int, scale: ColourScale, reduction: Reduction | None = MAX
) -> Patch:
    """Measurements keep their peaks, as sampling would lose every star. Pictures are sampled."""
    if (height, width) == plane.shape[:2]:
        return plane
    counts = list(zip(plane.shape, (height, width), strict=False))
    if scale.stretched and reduction is not None:
        return pooled_for_display(
            plane, [np.arange(m + 1) * n // m for n, m in counts], "HWC", reduction
        )
    rows, columns = ((2 * np.arange(m) + 1) * n // (2 * m) for n, m in counts)
    return plane.apply(lambda array: np.stack([array[row].take(columns, 0) for row in rows]))


def fitted_size(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """A height and width of the same shape as `size`, and at most `side`.

    >>> fitted_size((3000, 4000), 100), fitted_size((1, 7), 100)
    ((75, 100), (1, 7))
    """
    longest = max(side, *size[:2])
    return max(1, size[0] * side // longest), max(1, size[1] * side // longest)


def preview(
    plane: Patch, side: int, scale: ColourScale, reduction: Reduction | None = MAX
) -> Array:
    """RGB pixels, at most `side` each way."""
    small = downsampled(plane, *fitted_size(plane.shape, side), scale, reduction)
    return np.ascontiguousarray(over_checkers(scale.paint(small))[..., :3])
