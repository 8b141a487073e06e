"""Pictures of a fractional pooling with nothing around them, to go into somebody's own figure."""

from __future__ import annotations

import math

from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.figures.lattice import LARGEST_CELL, Lattice, Ruler
from fracpool_cli.render.figures.marks import LEAST_STEP
from fracpool_cli.render.planes import Region

_USUAL_SIDE = 1200
_MOST_MAGNIFIED = 16_000_000
"""Magnifying stops at so many pixels, which take about 16 bytes each to draw."""
_MOST_ELEMENTS, _LONGEST_SIDE = 64_000_000, 32_000


def bare_lattice(region: Region, step: float = LEAST_STEP) -> Lattice:
    """Each element is a square of whole pixels, and large enough to show windows `step` apart."""
    height, width = map(len, region)
    most = max(1, math.isqrt(_MOST_MAGNIFIED // (height * width)))
    wanted = max(_USUAL_SIDE // max(height, width), math.ceil(LEAST_STEP / step))
    magnification = min(wanted, LARGEST_CELL, most, _LONGEST_SIDE // max(height, width))
    if magnification * step < 2 or height * width > _MOST_ELEMENTS:
        raise FracpoolError(
            f"a bare picture of {height}x{width} elements would be too large to show each "
            "window; choose a part of it with --zoom Y,X,H,W"
        )
    return Lattice(*(Ruler(span, len(span) * magnification) for span in region))
