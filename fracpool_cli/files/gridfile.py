"""Grid files: JSON that holds every window of every layer."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from fracpool_cli.engine.grid import Grid, grid_from_windows
from fracpool_cli.engine.grids.planes import Layer, planes_from_windows
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.settings.schemes import FRAMEWORKS

FORMAT = 1
_BY_PLANE = "layers_by_plane"
"""In place of "layers", where starts and ends are nested to have a list for each plane."""
_MOST_AXES = 4
_LARGEST_FILE = 1 << 30
_SHAPES = 'it needs "input_size" and "layers", as --save-grid writes, or "boundaries"'


def grid_document(layers: Sequence[Layer], origin: Mapping[str, object]) -> dict[str, object]:
    """`origin` says how the grids were made. Loading does not depend on it."""
    key = "layers" if all(isinstance(layer, Grid) for layer in layers) else _BY_PLANE
    return {
        "format": FORMAT,
        "input_size": list(layers[0].input_size),
        "output_size": list(layers[-1].output_size),
        **origin,
        key: [
            [
                {"starts": s.tolist(), "ends": e.tolist()}
                for s, e in zip(g.starts, g.ends, strict=True)
            ]
            for g in layers
        ],
    }


class GridFile(NamedTuple):
    layers: tuple[Layer, ...]
    like: str | None


def load_grid_file(path: str) -> GridFile:
    try:
        with open(path, "rb") as file:
            # From bytes, json itself recognises a byte-order mark and UTF-16.
            document = json.loads(_content(file), parse_float=_number)
        layers, like = _grids(document), document.get("like")
        return GridFile(layers, like if like in tuple(FRAMEWORKS) else None)
    except FracpoolError as error:
        cause = str(error)
    except OSError as error:
        cause = f"cannot open it: {describe(error)}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({describe(error)}); make one with --save-grid"
    raise FracpoolError(f"grid file {path}: {cause}")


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
    if (given := document.get("format", FORMAT)) != FORMAT:
        way = "upgrade fracpool" if isinstance(given, int) else "it must be a number"
        raise FracpoolError(
            f"it has format {given!r}, and this version reads format {FORMAT}; {way}"
        )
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
        grids.append(read(size, starts, ends))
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
