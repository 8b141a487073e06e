"""`fracpool grid`, which reads no input and so is no `Task`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.gridfile import load_grid_file
from fracpool_cli.files.staging import staged, sweep
from fracpool_cli.settings.files import suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import SCHEMES
from fracpool_cli.tasks.stacks import Stack, make_stack


def made(size: Sequence[int], settings: GridSettings, compare: bool) -> list[Stack]:
    """One stack, or with `compare` one for each scheme that takes these settings."""
    settings = settings.seeded()
    variants = []
    for scheme in SCHEMES if compare else (settings.scheme,):
        with suppress(UsageError):
            variants.append(replace(settings, scheme=scheme))
    try:
        return [make_stack(size, variant) for variant in variants]
    except FracpoolError as error:  # The size is on the command line too.
        raise UsageError(str(error)) from error


def loaded(path: str, size: Sequence[int] | None) -> list[Stack]:
    layers = load_grid_file(path).layers
    if size is not None and tuple(size) != layers[0].input_size:
        raise FracpoolError(
            f"grid file {path} is for size {size_text(layers[0].input_size)}, not "
            f"{size_text(size)}; leave SIZE out"
        )
    return [Stack(Layers(layers))]


def save(stacks: Sequence[Stack], picture: str | None, grid_file: str | None) -> None:
    sweep({os.path.dirname(path) or "." for path in (picture, grid_file) if path})
    with staged() as staging:
        if grid_file is not None:
            staging.open(grid_file).write(stacks[0].as_json())
        if picture is not None:
            from fracpool_cli.render.pictures import drawn
            from fracpool_cli.render.views import GridStack, GridView

            view = GridView(tuple(GridStack(stack.layers, stack.facts) for stack in stacks))
            staging.open(picture).write(drawn(view, suffix_of(picture)[1:]))
