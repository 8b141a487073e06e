"""The photo that a Weldon map belongs to, and where the map's cells lie on it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.planes import Choice, Planes, projected
from fracpool_cli.render.previews import preview
from fracpool_cli.render.tilemap import TileMap

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, half-open."""
Extent = tuple[tuple[float, float], tuple[float, float]]
"""The rows and the columns of a map that a photo spans. They may end within or beyond its cells."""


class Photo(NamedTuple):
    """The image that a map was made from, or the thumbnail of the slide that tiles are from."""

    planes: Planes
    name: str
    box: Box
    """The pixels that a map covers."""
    scale: float
    """The slide's pixels for each of the thumbnail's. A tile's x and y are its top left corner."""

    @property
    def size(self) -> tuple[int, int]:
        return self.planes.size[-2], self.planes.size[-1]

    def resized(self, height: int, width: int) -> Array:
        """The photo in RGB, smoothly resized."""
        choice = Choice(self.planes)
        plane = projected(choice.volume(self.planes.input))
        scale = ColourScale.fitted(plane, choice.is_picture, self.planes.source.palette)
        sampled = preview(plane, 2 * max(height, width), replace(scale, ramp="grey"), None)
        smooth = Image.fromarray(sampled).resize((width, height), Image.Resampling.LANCZOS)
        return np.asarray(smooth)

    def extent(self, map_size: tuple[int, ...], tiles: TileMap | None) -> Extent:
        """Where the photo's edges lie among the tiles, or else among the cells of a map."""

        def along(axis: int) -> tuple[float, float]:
            if tiles is not None:
                start = -tiles.corner[axis] / tiles.pitch
                return start, start + self.size[axis] * self.scale / tiles.pitch
            first, last = self.box[axis::2]
            cells, pixels = map_size[axis - 2], last - first
            return -first * cells / pixels, (self.size[axis] - first) * cells / pixels

        return along(0), along(1)
