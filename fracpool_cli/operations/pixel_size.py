"""From a pixel size in a file's units to a step in its elements."""

from __future__ import annotations

import math
from fractions import Fraction

from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.sizes import exact_step, for_each_axis
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import PRINTED, Axis, Header

# NIfTI and TIFF round a spacing such as 0.3 to float32, which leaves no simple fraction.
_FLOAT32_ROUNDING, _SIMPLE_DENOMINATOR = 2e-7, 100


def steps_in_elements(sizes: tuple[float, ...], header: Header) -> tuple[Fraction, ...]:
    names = axis_names(header.layout)
    sizes = for_each_axis(sizes, names, "pixel sizes")
    return tuple(map(_step, sizes, header.pooled_axes, names))


def _step(size: float, axis: Axis, name: str) -> Fraction:
    if axis.spacing and axis.unit != PRINTED:
        spacing, unit = abs(axis.spacing), axis.unit or ""
    else:
        spacing, unit = 1, "pixel"
    step = exact_step(size, spacing)
    simple = step.limit_denominator(_SIMPLE_DENOMINATOR)
    if math.isclose(simple, step, rel_tol=_FLOAT32_ROUNDING):
        step = simple
    if step < 1:
        own = f"{spacing:.10g} {unit}".strip()
        raise FracpoolError(
            f"{name}: pixel size {size:g} is finer than the input's {own}; give at least that"
        )
    return step
