"""From options to a grid's settings, and from those to the layers for one image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.layouts import axis_names, pooled_size, size_text
from fracpool_cli.engine.grid import Grid, PlaneGrids
from fracpool_cli.engine.grids.layers import Layers, given_layers, load_layers, make_layers
from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.engine.grids.sizes import exact_step, for_each_axis
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import PRINTED, Axis, Header
from fracpool_cli.settings.building import Given, build, field_names, refuse
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import FRAMEWORKS
from fracpool_cli.settings.validation import check_choice

_BY_AXIS = ("output_size", "ratio", "kernel_size", "random_u", "pixel_size")

# NIfTI and TIFF round a spacing such as 0.3 to float32, which leaves no simple fraction.
_FLOAT32_ROUNDING, _SIMPLE_DENOMINATOR = 2e-7, 100
_PIXELS = "pixels"
_ADVICE = "give --ratio with --scheme area, which counts in pixels"


def grid_of(given: Given, grid: Any = None) -> GridSettings | Layers:
    """The settings that make a grid, or else the layers of `grid` or of a grid file."""
    like, path = given.get("like"), given.get("load_grid")
    if grid is None and path is None:
        return _grid_settings(given)
    if like is not None:
        check_choice("framework", like, tuple(FRAMEWORKS))
    makers = {*field_names(GridSettings), "seed_per_file"} - {"like"}
    if grid is not None:
        refuse(given, [*makers, "load_grid"], "makes a grid, but one was given")
        grids = tuple(grid) if isinstance(grid, Sequence) else (grid,)
        if not grids or not all(isinstance(layer, Grid | PlaneGrids) for layer in grids):
            raise UsageError(f"grid must be a Grid or a sequence of them, not {grid!r}")
        return given_layers(grids, like)
    refuse(given, makers, "cannot change a grid from --load-grid; give only one")
    layers = load_layers(str(path))
    return layers if like is None else replace(layers, like=like)


def layers_for(header: Header, grid: GridSettings | Layers) -> Layers:
    """The layers on which an image with this header is pooled."""
    if isinstance(grid, Layers):
        grid.check_planes(header.shape, header.layout)
        return grid
    settings = in_input_terms(grid, header)
    try:
        return make_layers(header.shape, header.layout, header.dtype, settings)
    except FracpoolError as error:
        size = pooled_size(header.shape, header.layout)
        if hint := swap_hint(size, settings) or _fit_hint(size, settings):
            raise FracpoolError(f"{error}; {hint}") from error
        raise


def in_input_terms(settings: GridSettings, header: Header) -> GridSettings:
    """Put sizes in the file's order of axes, and turn a pixel size into a step in elements."""
    if header.origin.asked_axes is not None:
        given = {name: getattr(settings, name) for name in _BY_AXIS}
        ordered: dict[str, Any] = {n: header.in_file_order(v) for n, v in given.items() if v}
        settings = replace(settings, **ordered)
    if settings.pixel_size is None:
        return settings

    return replace(settings, pixel_step=steps_in_elements(settings.pixel_size, header))


def variant_settings(settings: GridSettings, count: int) -> list[GridSettings]:
    """The settings of each variant, of which the first is `settings` itself.

    Stored results depend on these seeds staying as they are.
    """
    # No file has such a path, so no variant shares its seed with a file.
    return [settings, *(for_file(settings, f"\0variant {number}") for number in range(1, count))]


def swap_hint(size: Sequence[int], settings: GridSettings) -> str | None:
    """Advice for an output size that looks as if it were given width first."""
    wanted = [m for m in settings.output_size or () if m]
    if len(size) != 2 or len(wanted) != 2:
        return None
    shape, given = math.log(size[0] / size[1]), math.log(wanted[0] / wanted[1])
    if shape * given >= 0 or abs(shape + given) > 0.3 or wanted[1] > size[0] or wanted[0] > size[1]:
        return None
    return (
        f"sizes are height first, so {size_text(wanted)} turns this {size_text(size)} input on "
        f"its side; did you mean {size_text(wanted[::-1])}?"
    )


def _fit_hint(size: Sequence[int], settings: GridSettings) -> str | None:
    """Advice for an output size that is larger than the input."""
    wanted = settings.output_size or ()
    for_each_axis = wanted * len(size) if len(wanted) == 1 else wanted
    if not any(m and m > n for m, n in zip(for_each_axis, size, strict=False)):
        return None
    return f"--fit {max(m for m in wanted if m)} keeps the aspect, and copies a smaller input"


def _grid_settings(given: Given) -> GridSettings:
    """The settings that make a grid. A `u` for each plane may come from a file."""
    u = given.get("random_u")
    if isinstance(u, str):
        build(GridSettings, given, random_u=None, u_file=u)  # Wrong usage comes before reading.
        with ExitStack() as stack:
            plane_u = open_image(u, ReadSettings(), stack, f"-u {u}: ").whole().copy()
        return build(GridSettings, given, random_u=None, u_file=u, plane_u=plane_u)
    if isinstance(u, np.ndarray):
        return build(GridSettings, given, random_u=None, plane_u=u)
    return build(GridSettings, given)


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
