"""`grid`: grids by themselves, for an input of which only the size is known."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fracpool_cli.disk.protection import Readers, check_outputs, identity
from fracpool_cli.disk.staging import staged, sweep
from fracpool_cli.engine.arrays.layouts import plane_layout, size_text
from fracpool_cli.engine.grids.layers import Layers, grid_json
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.image import Header, Origin, axes_from
from fracpool_cli.operations.grid_report import grid_facts
from fracpool_cli.operations.grids import grid_of, layers_for
from fracpool_cli.operations.outputs import check_grid_name, write_picture
from fracpool_cli.settings.building import Given, refuse
from fracpool_cli.settings.files import suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.outputs import PICTURE_FORMATS
from fracpool_cli.settings.schemes import SCHEMES


def grids_to_show(size: Sequence[int] | None, given: Given) -> list[Layers]:
    """The layers of one plane of float32, or with `compare` those of each scheme that fits."""
    if given["compare"]:
        names = ["scheme", "like", "pixel_size", "load_grid", "save_grid"]
        refuse(given, names, "is for one scheme, and --compare shows all")
    if isinstance(given["random_u"], str):
        raise UsageError(f"-u {given['random_u']} has a u for each plane of an input; give one u")
    grid = grid_of(given)
    if isinstance(grid, Layers):
        if size is not None and tuple(size) != grid.input_size:
            raise FracpoolError(
                f"grid file {given['load_grid']} is for size {size_text(grid.input_size)}, not "
                f"{size_text(size)}; leave SIZE out"
            )
        return [grid]
    if size is None:
        raise UsageError("give the input's SIZE, like 36x36, or --load-grid")
    plane = Header(axes_from(size, plane_layout(len(size))), np.dtype(np.float32), Origin("array"))
    schemes = _in_each_scheme(grid.seeded()) if given["compare"] else [grid]
    try:
        return [layers_for(plane, settings) for settings in schemes]
    except FracpoolError as error:  # The size is on the command line too.
        raise UsageError(str(error)) from error


def save_grids(
    grids: Sequence[Layers], picture: str | None, grid_file: str | None, loaded: str | None
) -> list[str]:
    """Write the picture and the grid file, where they are asked for. Returns their paths."""
    check_grid_name(grid_file)
    if picture is not None and suffix_of(picture)[1:] not in PICTURE_FORMATS:
        raise UsageError(f"-o {picture} must end in .png, .svg or .html; for JSON, use --save-grid")
    paths, inputs = [path for path in (picture, grid_file) if path], [loaded] if loaded else []
    check_outputs(paths, set(map(identity, inputs)))
    sweep({os.path.dirname(path) or "." for path in paths})
    with staged(Readers.of(inputs)) as staging:
        if grid_file is not None:
            staging.open(grid_file).write(grid_json(grids[0]))
        if picture is not None:
            from fracpool_cli.render.views import GridStack, GridView

            view = GridView(tuple(GridStack(each.of_plane(), grid_facts(each)) for each in grids))
            write_picture(staging.open(picture), suffix_of(picture)[1:], view)
    return paths


def _in_each_scheme(settings: GridSettings) -> list[GridSettings]:
    """The settings under each scheme that takes them.

    A scheme with weights has the windows of one without, and so is left out.
    """
    found = []
    for scheme in SCHEMES.values():
        with suppress(UsageError):
            if scheme.is_random:
                found.append(replace(settings, scheme=scheme.name))
            elif not scheme.has_weights:
                found.append(replace(settings, scheme=scheme.name, seed=None, random_u=None))
    return found
