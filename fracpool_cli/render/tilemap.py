"""Where each instance of a bag lies on a map of square cells."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.planes import Patch

_MOST_ACROSS = 800


@dataclass(frozen=True)
class TileMap:
    cells: Array
    """`[instances, 2]`: row and column, or -1 for a tile whose coordinates are not numbers."""
    size: tuple[int, int]
    corner: tuple[float, float] = (0, 0)
    """The y and x of the first cell."""
    pitch: float = 1

    @classmethod
    def of(cls, coords: Array, most_across: int = _MOST_ACROSS) -> TileMap:
        """From each tile's x and y, with a border of one empty cell."""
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
        """Instances that have no place, in reading order."""
        across = count if count <= 12 else 10 * max(1, round(math.sqrt(1.5 * count) / 10))
        cells = np.column_stack(np.divmod(np.arange(count, dtype=np.int32), across))
        return cls(cells, (math.ceil(count / across), across))

    def covering(self, height: float, width: float) -> TileMap:
        """With empty cells added, so that the map spans a slide of this size from its origin."""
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


def score_scale(scores: Patch, ends: tuple[float, float] | None) -> ColourScale:
    """A straight scale from the lowest score to the highest: the extremes are what matters."""
    if ends is None:
        summary = summarize(scores.values, scores.missing)
        ends = summary.low or 0, summary.high or 0
    return ColourScale.of_scores(float(ends[0]), float(ends[1]))


def _pitch(points: Array) -> float:
    """The usual distance from a tile to its nearest neighbour, judged from a few of them."""
    some = points[:: max(1, len(points) // 16)]
    distances = (np.abs(points - point).max(1) for point in some)
    nearest = [apart[apart > 0].min() for apart in distances if apart.any()]
    return float(np.median(nearest)) if nearest else 1.0
