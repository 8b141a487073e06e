"""Grid files: JSON that holds every window of every layer.

`Grid.load` and `Grid.save` call this module, so it deals in windows, and knows no `Grid`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.windows import Windows, checked_bounds, windows_between
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.settings.schemes import FRAMEWORKS

FORMAT, WEIGHTED_FORMAT = 1, 2
"""Only grids with weights have the second, which a version without them must not misread."""
_BY_PLANE = "layers_by_plane"
"""In place of "layers", where starts and ends are nested to have a list for each plane."""
_MOST_AXES = 4
_LARGEST_FILE = 1 << 30

StoredLayer: TypeAlias = list[Windows] | tuple[Sequence[int], Sequence[Array], Sequence[Array]]
"""Each axis's windows. With a grid for each plane: the input's size, the starts and the ends."""


def grid_file_json(layers: Sequence[StoredLayer], facts: dict[str, Any], like: str | None) -> bytes:
    """The content of a grid file. `facts` go before the windows."""
    stored = [
        [_axis_fields(windows) for windows in layer]
        if isinstance(layer, list)
        else [{"starts": s.tolist(), "ends": e.tolist()} for s, e in zip(*layer[1:], strict=True)]
        for layer in layers
    ]
    has_weights = any("weights" in axes[0] for axes in stored)
    document = {"format": WEIGHTED_FORMAT if has_weights else FORMAT, **facts}
    if like:
        document["like"] = like
    document["layers" if all(isinstance(layer, list) for layer in layers) else _BY_PLANE] = stored
    return json.dumps(document).encode() + b"\n"


def read_grid_file(path: str) -> tuple[list[StoredLayer], str | None]:
    """Read and check a grid file. Returns its layers, and the framework that it names."""
    try:
        with open(path, "rb") as file:
            # From bytes, json itself recognises a byte-order mark and UTF-16.
            document = json.loads(_content(file), parse_float=_number)
        layers, like = _layers(document), document.get("like")
        return layers, like if like in tuple(FRAMEWORKS) else None
    except FracpoolError as error:
        cause = str(error)
    except OSError as error:
        cause = f"cannot open it: {describe(error)}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({describe(error)}); make one with --save-grid"
    raise FracpoolError(f"grid file {path}: {cause}")


def _axis_fields(windows: Windows) -> dict[str, Any]:
    starts, ends = windows.whole
    fields = {"starts": starts.tolist(), "ends": ends.tolist()}
    if windows.step is not None:
        fields["step"] = list(windows.step.as_integer_ratio())
    if windows.has_weights:
        fields["weights"] = windows.shares().tolist()
    return fields


def _content(file: BinaryIO) -> bytearray:
    """Read a file up to the limit. It is read in pieces, as a pipe does not tell its size."""
    content, stated = bytearray(), os.fstat(file.fileno()).st_size
    while max(stated, len(content)) <= _LARGEST_FILE:
        if not (piece := file.read(1 << 20)):
            return content
        content += piece
    raise FracpoolError(f"it is larger than the limit of {_LARGEST_FILE >> 30} GiB")


def _number(text: str) -> float:
    """Parse a JSON float, as an int if it is whole: some programs write 7 as 7.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _layers(document: Any) -> list[StoredLayer]:
    """The layers of a parsed grid file. Raises with the cause if it is not sound."""
    keys = {"boundaries", "layers", _BY_PLANE}
    if not isinstance(document, dict) or len(keys & document.keys()) != 1:
        raise FracpoolError(
            'it needs "input_size" and "layers", as --save-grid writes, or "boundaries"'
        )
    if (given := document.get("format", FORMAT)) not in (FORMAT, WEIGHTED_FORMAT):
        way = "upgrade fracpool" if isinstance(given, int) else "it must be a number"
        raise FracpoolError(f"it has format {given!r}, and this version reads 1 and 2; {way}")
    if "boundaries" in document:
        return [_from_boundaries(document)]
    size, by_plane = document.get("input_size", ()), _BY_PLANE in document
    stored = document[_BY_PLANE if by_plane else "layers"]
    if not _is_list(size, int, _MOST_AXES) or not all(0 < n < 1 << 62 for n in size):
        raise FracpoolError('"input_size" must list one to four positive whole numbers')
    if not _is_list(stored, list):
        raise FracpoolError('"layers" must be a non-empty list that holds a list for each layer')
    layers: list[StoredLayer] = []
    for number, axes in enumerate(stored, 1):
        if not _is_list(axes, dict) or len(axes) != len(size):
            raise FracpoolError(
                f'layer {number} needs "starts" and "ends" for each of {len(size)} axes'
            )
        bounds = [
            checked_bounds(at, size[at], axis.get("starts"), axis.get("ends"), by_plane)
            for at, axis in enumerate(axes)
        ]
        starts, ends = zip(*bounds, strict=True)
        if len({each.shape[:-1] for each in starts}) > 1:
            raise FracpoolError(f"the axes of layer {number} must have as many planes")
        if starts[0].ndim > 1:
            layers.append((size, starts, ends))
        elif any(axis.keys() & {"step", "weights"} for axis in axes):
            layers.append(_even_layer(size, axes, number))
        else:
            layers.append(list(map(Windows.listed, size, starts, ends)))
        size = [each.shape[-1] for each in starts]
    return layers


def _even_layer(size: Sequence[int], axes: list[dict[str, Any]], number: int) -> list[Windows]:
    """The windows of the exact steps, which must be the windows and weights that are listed."""
    has_weights, layer = any("weights" in axis for axis in axes), []
    for n, axis in zip(size, axes, strict=True):
        step = axis.get("step", ())
        if not (_is_list(step, int) and len(step) == 2 and step[0] >= step[1] > 0):
            raise FracpoolError(
                f'layer {number} needs a "step" of 1 or more, like [10, 3], for each axis or none'
            )
        layer.append(windows := Windows.even(n, Fraction(*step), has_weights))
        if windows.count != len(axis["starts"]) or not _same_windows(_axis_fields(windows), axis):
            raise FracpoolError(
                f'the windows or weights of layer {number} are not those that its "step" gives; '
                "make it again with --save-grid"
            )
    return layer


def _same_windows(made: dict[str, Any], stored: dict[str, Any]) -> bool:
    """True if the bounds are equal and the weights close, as other programs may round those."""
    if (made["starts"], made["ends"]) != (stored["starts"], stored["ends"]):
        return False
    try:
        ours, theirs = (np.array(axis.get("weights", 1), np.float64) for axis in (made, stored))
    except (TypeError, ValueError, OverflowError):
        return False
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=1e-6)


def _from_boundaries(document: dict[str, Any]) -> list[Windows]:
    """The one layer of a file that lists "boundaries"."""
    overlap = document.get("overlap", False)
    if not isinstance(overlap, bool):
        raise FracpoolError(f'"overlap" is {overlap!r}; it must be true or false')
    if near := [key for key in document if key != "overlap" and "overlap" in key.lower()]:
        raise FracpoolError(f'"{near[0]}" would be passed over; the key is "overlap"')
    if not _is_list(document["boundaries"], list, _MOST_AXES):
        raise FracpoolError('"boundaries" must hold one list for each of one to four axes')
    return [windows_between(at, cuts, overlap) for at, cuts in enumerate(document["boundaries"])]


def _is_list(value: Any, item: type, most: float = float("inf")) -> bool:
    return (
        isinstance(value, list) and 0 < len(value) <= most and all(type(v) is item for v in value)
    )
