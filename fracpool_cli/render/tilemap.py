"""Where each instance of a bag lies on a map of square cells."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.render.planes import Patch
from fracpool_cli.render.tones import VIRIDIS, Tones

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

    def instances(self, scores: Patch) -> Array:
        """The instance in each cell, or -1. Of several the highest shows, so peaks survive."""
        order = np.lexsort([as_numbers(scores.values), ~scores.absent()])
        order = order[self.cells[order, 0] >= 0]
        shown = np.full(self.size, -1, np.int32)
        shown[*self.cells[order].T] = order
        return shown


def score_tones(scores: Patch, scale: tuple[float, float] | None) -> Tones:
    """A straight scale from the lowest score to the highest: the extremes are what matters."""
    if scale is None:
        summary = summarize(scores.values, scores.missing)
        scale = summary.low or 0, summary.high or 0
    return Tones(float(scale[0]), float(scale[1]), stretched=True, ramp=VIRIDIS)


def _pitch(points: Array) -> float:
    """The usual distance from a tile to its nearest neighbour, judged from a few of them."""
    some = points[:: max(1, len(points) // 16)]
    distances = (np.abs(points - point).max(1) for point in some)
    nearest = [apart[apart > 0].min() for apart in distances if apart.any()]
    return float(np.median(nearest)) if nearest else 1.0
