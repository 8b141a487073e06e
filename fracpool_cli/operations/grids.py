"""The layers for one image, from the settings or from a grid that was given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fracpool_cli.engine.arrays.layouts import pooled_size, size_text
from fracpool_cli.engine.grids.layers import Layers, make_layers
from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header
from fracpool_cli.settings.grids import GridSettings

_BY_AXIS = ("output_size", "ratio", "kernel_size", "random_u", "pixel_size")


def layers_for(header: Header, grid: GridSettings | Layers) -> Layers:
    if isinstance(grid, Layers):
        grid.check_planes(header.shape, header.layout)
        return grid
    settings = in_input_terms(grid, header)
    try:
        return make_layers(header.shape, header.layout, header.dtype, settings)
    except FracpoolError as error:
        if hint := swap_hint(pooled_size(header.shape, header.layout), settings):
            raise FracpoolError(f"{error}; {hint}") from error
        raise


def in_input_terms(settings: GridSettings, header: Header) -> GridSettings:
    """Sizes in the file's order of axes rather than that of `--axes`, and in elements."""
    if header.origin.asked_axes is not None:
        given = {name: getattr(settings, name) for name in _BY_AXIS}
        ordered: dict[str, Any] = {n: header.in_file_order(v) for n, v in given.items() if v}
        settings = replace(settings, **ordered)
    if settings.pixel_size is None:
        return settings
    from fracpool_cli.operations.pixel_size import steps_in_elements

    return replace(settings, pixel_step=steps_in_elements(settings.pixel_size, header))


def variant_settings(settings: GridSettings, count: int) -> list[GridSettings]:
    """The first is `settings`. Stored results depend on these seeds staying as they are."""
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
