"""The photo that a Weldon map belongs to, and where the map's cells lie on it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.planes import Choice, Planes, projected
from fracpool_cli.render.previews import preview
from fracpool_cli.render.tilemap import TileMap
from fracpool_cli.render.views import Source, WeldonView

Extent = tuple[tuple[float, float], tuple[float, float]]
"""The rows and the columns of a map that a photo covers. Their ends may lie within cells."""


def photo_size(photo: Source) -> tuple[int, int]:
    *_, height, width = Planes(photo).size
    return height, width


def photo_pixels(photo: Source, height: int, width: int) -> Array:
    """RGB, smoothly resized."""
    choice = Choice(Planes(photo))
    plane = projected(choice.volume(choice.planes.input))
    scale = replace(ColourScale.fitted(plane, choice.is_picture, photo.palette), ramp="grey")
    sampled = Image.fromarray(preview(plane, 2 * max(height, width), scale, None))
    return np.asarray(sampled.resize((width, height), Image.Resampling.LANCZOS))


def photo_extent(view: WeldonView, tiles: TileMap | None) -> Extent:
    """`tiles` is None for instances that are the cells of a map, which covers the whole photo."""
    assert view.photo is not None
    planes = Planes(view.source)
    if tiles is None and not planes.flat:
        return (0, planes.size[-2]), (0, planes.size[-1])
    if tiles is None or view.coords is None:
        raise FracpoolError(
            "--on needs a map, or tiles with coordinates, and these instances have no place; "
            "give --coords, or a --layout such as CHW"
        )
    height, width = (length * view.photo_scale for length in photo_size(view.photo))
    coords = as_numbers(view.coords)
    x, y = coords.max((0, 1), where=np.isfinite(coords), initial=0).tolist()
    if y >= height or x >= width:
        least = math.floor(view.photo_scale * max(y / height, x / width)) + 1
        raise FracpoolError(
            f"the tiles reach x {x:g} and y {y:g}, but at --on-scale {view.photo_scale:g} the "
            f"image ends at x {width:g} and y {height:g}; give the slide's pixels for each of the "
            f"image's, which is about {least} or more"
        )
    top, left = (-start / tiles.pitch for start in tiles.corner)
    return (top, top + height / tiles.pitch), (left, left + width / tiles.pitch)
