"""Turn a pixel size in a file's units into a step in its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.sizes import exact_step, for_each_axis
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import PRINTED, Axis, Header

# NIfTI and TIFF round a spacing such as 0.3 to float32, which leaves no simple fraction.
_FLOAT32_ROUNDING, _SIMPLE_DENOMINATOR = 2e-7, 100
_PIXELS = "pixels"
_ADVICE = "give --ratio with --scheme area, which counts in pixels"


def steps_in_elements(sizes: tuple[float, ...], header: Header) -> tuple[Fraction, ...]:
    """Each pooled axis's step. An image with no scale counts in pixels."""
    axes, usual = header.pooled_axes, axis_names(header.layout)
    names = [axis.long_name or name for axis, name in zip(axes, usual, strict=True)]
    _check_units(axes, names, has_one_size=len(sizes) == 1)
    return tuple(map(_step, for_each_axis(sizes, usual, "pixel sizes"), axes, names))


def _check_units(axes: Sequence[Axis], names: Sequence[str], has_one_size: bool) -> None:
    """Refuse axes that do not count alike. Only sizes for each axis may be in different units."""
    units = {}
    for axis, name in zip(axes, names, strict=True):
        if axis.size > 1 and axis.unit and not axis.spacing and axis.long_name:
            raise FracpoolError(f"{name} is uneven, so --pixel-size has no step on it; {_ADVICE}")
        if axis.size > 1:
            units[name] = _unit(axis)
    distinct = {"degrees" if unit.lower().startswith("deg") else unit for unit in units.values()}
    if len(distinct) > 1 and (_PIXELS in distinct or (has_one_size and len(distinct - {""}) > 1)):
        found = ", ".join(f"{name} in {unit or 'its own unit'}" for name, unit in units.items())
        advice = _ADVICE if _PIXELS in distinct else "give a size for each axis"
        raise FracpoolError(f"--pixel-size needs one unit, but it has {found}; {advice}")


def _unit(axis: Axis) -> str:
    """The unit that an axis counts in, which is empty if the file does not name it."""
    if not axis.spacing or axis.unit == PRINTED or (axis.spacing == 1 and not axis.unit):
        return _PIXELS
    return axis.unit or ""


def _step(size: float, axis: Axis, name: str) -> Fraction:
    """The simplest fraction that the size and the rounded spacing can stand for."""
    if axis.size == 1 and not axis.spacing:
        return max(exact_step(size), Fraction(1))
    unit = _unit(axis)
    spacing = 1 if unit == _PIXELS else abs(axis.spacing or 1)
    exact, tolerance = exact_step(size, spacing), max(axis.spacing_error, _FLOAT32_ROUNDING)
    simple = (Fraction(round(exact * n), n) for n in range(1, _SIMPLE_DENOMINATOR + 1))
    step = next((each for each in simple if math.isclose(each, exact, rel_tol=tolerance)), exact)
    if step < 1:
        own = f"{spacing:.7g} {unit}".strip()
        raise FracpoolError(
            f"{name}: pixel size {size:g} is finer than the input's {own}; give at least that"
        )
    return step
