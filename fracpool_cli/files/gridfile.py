"""Grid files: JSON that holds every window of every layer."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from fractions import Fraction
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.grid import Grid, axes_of, grid_from_steps, grid_from_windows
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.planes import Layer, planes_from_windows
from fracpool_cli.engine.grids.trace import total_coverage
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.staging import save_file
from fracpool_cli.settings.schemes import FRAMEWORKS

FORMAT, WEIGHTED_FORMAT = 1, 2
"""Only grids with weights have the second, which a version without them must not misread."""
_BY_PLANE = "layers_by_plane"
"""In place of "layers", where starts and ends are nested to have a list for each plane."""
_MOST_AXES = 4
_LARGEST_FILE = 1 << 30
_SHAPES = 'it needs "input_size" and "layers", as --save-grid writes, or "boundaries"'


def grid_fields(layers: Layers) -> dict[str, object]:
    """For records and grid files. With several layers, `random_u` has a list for each."""
    us = [list(grid.random_u) for grid in layers.grids if isinstance(grid, Grid) and grid.random_u]
    return {
        "scheme": layers.settings and layers.settings.rule.name,
        "seed": layers.grids[0].seed,
        "random_u": (us[0] if len(us) == 1 else us) or None,
        "coverage": total_coverage(layers.of_plane()),
    }


def grid_json(layers: Layers) -> bytes:
    """The content of a grid file."""
    document = {
        "format": WEIGHTED_FORMAT if layers.has_weights else FORMAT,
        "input_size": list(layers.input_size),
        "output_size": list(layers.output_size),
        **grid_fields(layers),
    }
    if settings := layers.settings:
        document |= {"kernel_size": settings.kernel_size, "overlap": settings.overlap}
    if layers.like:
        document["like"] = layers.like
    document[_BY_PLANE if layers.by_plane else "layers"] = list(map(_windows, layers.grids))
    return json.dumps(document).encode() + b"\n"


def save_grid(grid: Layer, path: str | os.PathLike[str]) -> None:
    save_file(os.fspath(path), grid_json(Layers((grid,), grid.like)))


def load_grid(path: str | os.PathLike[str]) -> Layer | tuple[Layer, ...]:
    """The one layer of a file, or all of several."""
    grids = load_layers(os.fspath(path)).grids
    return grids[0] if len(grids) == 1 else grids


def load_layers(path: str) -> Layers:
    try:
        with open(path, "rb") as file:
            # From bytes, json itself recognises a byte-order mark and UTF-16.
            document = json.loads(_content(file), parse_float=_number)
        grids, like = _grids(document), document.get("like")
        like = like if like in tuple(FRAMEWORKS) else None
        named = (
            Grid(axes_of(grid), like=like) if isinstance(grid, Grid) else replace(grid, like=like)
            for grid in grids
        )
        return Layers(tuple(named), like)
    except FracpoolError as error:
        cause = str(error)
    except OSError as error:
        cause = f"cannot open it: {describe(error)}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({describe(error)}); make one with --save-grid"
    raise FracpoolError(f"grid file {path}: {cause}")


def _windows(layer: Layer) -> list[dict[str, Any]]:
    pairs = zip(layer.starts, layer.ends, strict=True)
    axes = [{"starts": starts.tolist(), "ends": ends.tolist()} for starts, ends in pairs]
    if isinstance(layer, Grid):
        for axis, step in zip(axes, layer.steps or (), strict=False):
            axis["step"] = [step.numerator, step.denominator]
        for axis, weights in zip(axes, layer.weights or (), strict=False):
            axis["weights"] = weights.tolist()
    return axes


def _even_grid(listed: Grid, axes: list[dict[str, Any]], number: int) -> Grid:
    """The grid of the exact steps, which must give the windows and weights that are listed."""
    steps = [axis.get("step") for axis in axes]
    if not all(step and _is_list(step, int, 2) and step[1:] and min(step) > 0 for step in steps):
        raise FracpoolError(f'layer {number} needs a "step" like [10, 3] for each axis, or none')
    has_weights = any("weights" in axis for axis in axes)
    fractions = [Fraction(*step) for step in steps if step]
    grid = grid_from_steps(listed.input_size, fractions, has_weights)
    if grid.output_size != listed.output_size or not all(map(_same_windows, _windows(grid), axes)):
        raise FracpoolError(
            f'the windows or weights of layer {number} are not those that its "step" gives; '
            "make it again with --save-grid"
        )
    return grid


def _same_windows(made: dict[str, Any], stored: dict[str, Any]) -> bool:
    """Other programs may round a weight when they write the file again."""
    if (made["starts"], made["ends"]) != (stored["starts"], stored["ends"]):
        return False
    try:
        ours, theirs = (np.array(axis.get("weights", 1), np.float64) for axis in (made, stored))
    except (TypeError, ValueError, OverflowError):
        return False
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=1e-6)


def _content(file: BinaryIO) -> bytearray:
    """In pieces, as a pipe does not tell its size."""
    content, stated = bytearray(), os.fstat(file.fileno()).st_size
    while max(stated, len(content)) <= _LARGEST_FILE:
        if not (piece := file.read(1 << 20)):
            return content
        content += piece
    raise FracpoolError(f"it is larger than the limit of {_LARGEST_FILE >> 30} GiB")


def _number(text: str) -> float:
    """Some programs write 7 as 7.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _grids(document: Any) -> tuple[Layer, ...]:
    keys = {"boundaries", "layers", _BY_PLANE}
    if not isinstance(document, dict) or len(keys & document.keys()) != 1:
        raise FracpoolError(_SHAPES)
    if (given := document.get("format", FORMAT)) not in (FORMAT, WEIGHTED_FORMAT):
        way = "upgrade fracpool" if isinstance(given, int) else "it must be a number"
        raise FracpoolError(f"it has format {given!r}, and this version reads 1 and 2; {way}")
    if "boundaries" in document:
        return (_from_boundaries(document),)
    size, layers = (
        document.get("input_size", ()),
        document[_BY_PLANE if _BY_PLANE in document else "layers"],
    )
    if not _is_list(size, int, _MOST_AXES) or not all(0 < n < 1 << 62 for n in size):
        raise FracpoolError('"input_size" must list one to four positive whole numbers')
    if not _is_list(layers, list):
        raise FracpoolError('"layers" must be a non-empty list that holds a list for each layer')
    grids: list[Layer] = []
    for number, axes in enumerate(layers, 1):
        if not _is_list(axes, dict) or len(axes) != len(size):
            raise FracpoolError(
                f'layer {number} needs "starts" and "ends" for each of {len(size)} axes'
            )
        starts, ends = ([axis.get(name) for axis in axes] for name in ("starts", "ends"))
        read = planes_from_windows if _BY_PLANE in document else grid_from_windows
        grid = read(size, starts, ends)
        if isinstance(grid, Grid) and any(axis.keys() & {"step", "weights"} for axis in axes):
            grid = _even_grid(grid, axes, number)
        grids.append(grid)
        size = grids[-1].output_size
    return tuple(grids)


def _from_boundaries(document: dict[str, Any]) -> Grid:
    overlap = document.get("overlap", False)
    if not isinstance(overlap, bool):
        raise FracpoolError(f'"overlap" is {overlap!r}; it must be true or false')
    if near := [key for key in document if key != "overlap" and "overlap" in key.lower()]:
        raise FracpoolError(f'"{near[0]}" would be passed over; the key is "overlap"')
    if not _is_list(document["boundaries"], list, _MOST_AXES):
        raise FracpoolError('"boundaries" must hold one list for each of one to four axes')
    return Grid.from_boundaries(document["boundaries"], overlap=overlap)


def _is_list(value: Any, item: type, most: float = float("inf")) -> bool:
    return (
        isinstance(value, list) and 0 < len(value) <= most and all(type(v) is item for v in value)
    )
