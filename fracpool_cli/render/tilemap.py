"""Where a bag's instances lie: on a map of square cells, and on a photo."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import ColourScale, preview
from fracpool_cli.render.planes import Choice, Patch, Planes

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, half-open."""
Extent = tuple[tuple[float, float], tuple[float, float]]
"""The rows and the columns of a map that a photo spans. They may end within or beyond its cells."""

_MOST_ACROSS = 800


@dataclass(frozen=True)
class TileMap:
    """The cell of each instance of a bag."""

    cells: Array
    """`[instances, 2]`: row and column, or -1 for a tile whose coordinates are not numbers."""
    size: tuple[int, int]
    corner: tuple[float, float] = (0, 0)
    """The y and x of the first cell."""
    pitch: float = 1
    """A cell's side, in the units of the coordinates."""

    @classmethod
    def of(cls, coords: Array, most_across: int = _MOST_ACROSS) -> TileMap:
        """Lay tiles out by their x and y, with a border of one empty cell."""
        stored = as_numbers(coords)[:, ::-1].astype(np.float64)
        known = np.asarray(np.isfinite(stored).all(1))
        points = stored[known] if known.any() else np.zeros((1, 2))
        extent = np.ptp(points, axis=0)
        pitch = max(_pitch(points), extent.max() / most_across)
        corner = points.min(0) - pitch
        cells = np.where(known[:, None], np.rint((stored - corner) / pitch), -1).astype(np.int32)
        rows, columns = (np.rint(extent / pitch).astype(int) + 3).tolist()
        return cls(cells, (rows, columns), (float(corner[0]), float(corner[1])), float(pitch))

    @classmethod
    def in_rows(cls, count: int) -> TileMap:
        """Lay out instances that have no coordinates, in reading order."""
        across = count if count <= 12 else 10 * max(1, round(math.sqrt(1.5 * count) / 10))
        cells = np.column_stack(np.divmod(np.arange(count, dtype=np.int32), across))
        return cls(cells, (math.ceil(count / across), across))

    def covering(self, height: float, width: float) -> TileMap:
        """Add empty cells, so that the map spans a slide of this size from its origin."""
        before = [max(0, math.ceil(start / self.pitch)) for start in self.corner]
        top, left = (start - n * self.pitch for start, n in zip(self.corner, before, strict=True))
        rows = max(self.size[0] + before[0], math.ceil((height - top) / self.pitch))
        columns = max(self.size[1] + before[1], math.ceil((width - left) / self.pitch))
        cells = np.where(self.cells < 0, -1, self.cells + before).astype(np.int32)
        return TileMap(cells, (rows, columns), (top, left), self.pitch)

    def instances(self, scores: Patch) -> Array:
        """The instance in each cell, or -1. Of several the highest shows, so peaks survive."""
        order = np.lexsort([as_numbers(scores.values), ~scores.is_missing()])
        order = order[self.cells[order, 0] >= 0]
        shown = np.full(self.size, -1, np.int32)
        shown[*self.cells[order].T] = order
        return shown

    def filled(self, scores: Patch) -> tuple[Patch, Array]:
        """The scores as a plane, `[rows, columns, 1]`, and which of its cells have no instance."""
        instances = self.instances(scores)
        # An empty cell borrows a real value, so that it adds no special colour to the legend.
        return scores[np.where(instances < 0, instances.max(), instances)[..., None]], instances < 0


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
        scale = replace(ColourScale.of_choice(choice, choice.plane()), ramp="grey")
        sampled = preview(choice.plane(), 2 * max(height, width), scale, None)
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


def _pitch(points: Array) -> float:
    """The usual distance from a tile to its nearest neighbour, judged from a few of them."""
    some = points[:: max(1, len(points) // 16)]
    distances = (np.abs(points - point).max(1) for point in some)
    nearest = [apart[apart > 0].min() for apart in distances if apart.any()]
    return float(np.median(nearest)) if nearest else 1.0
