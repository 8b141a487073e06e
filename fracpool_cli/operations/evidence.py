"""A bag's best channels, and the regions in which each was seen."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.image import Header
from fracpool_cli.render.scores import channel_scores, columns_by_score
from fracpool_cli.render.tilemap import TileMap
from fracpool_cli.render.views import Ranking, TopChannel

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, half-open."""

_MOST_TILES_ACROSS = 4096
"""On a wider slide, neighbouring tiles share a cell."""


def top_channels(
    ranking: Ranking,
    count: int,
    header: Header,
    coords: Array | None,
    photo: Header | None,
    photo_scale: float,
) -> tuple[TopChannel, ...]:
    """The first bag's channels by score, best first. Boxes are in the photo's pixels, or cells."""
    scores = channel_scores(ranking)[0]
    size = pooled_size(header.shape, header.layout)
    photo_size = photo and pooled_size(photo.shape, photo.layout)[-2:]
    boxes_of: Callable[[Array], list[Box]] | None = None
    if coords is not None:
        tiles = TileMap.of(coords[0], _MOST_TILES_ACROSS)
        boxes_of = partial(_tile_boxes, tiles, photo_size, photo_scale)
    elif len(size) == 2:
        boxes_of = partial(_map_boxes, size, photo_size or size)
    found = []
    for column in columns_by_score(ranking)[:count]:
        instances = ranking.extremes.high.mask[0, column]
        boxes = boxes_of(instances[instances >= 0]) if boxes_of else []
        found.append(TopChannel(column, float(scores[column]), tuple(boxes)))
    return tuple(found)


def _map_boxes(size: tuple[int, ...], photo: tuple[int, ...], instances: Array) -> list[Box]:
    """The map covers the whole photo, and a box has every pixel that its cells touch."""
    (rows, columns), (height, width) = size, photo
    return [
        (
            top * height // rows,
            left * width // columns,
            -(-bottom * height // rows),
            -(-right * width // columns),
        )
        for top, left, bottom, right in _regions(np.divmod(instances, columns), size)
    ]


def _tile_boxes(
    tiles: TileMap, photo: tuple[int, ...] | None, scale: float, instances: Array
) -> list[Box]:
    cells = tiles.cells[instances]
    cells = cells[cells[:, 0] >= 0]
    regions = _regions((cells[:, 0], cells[:, 1]), tiles.size)
    if photo is None:  # Counted from the first tile, without the map's border.
        return [(top - 1, left - 1, bottom - 1, right - 1) for top, left, bottom, right in regions]

    def pixel(axis: int, cell: int, rounded: Callable[[float], int]) -> int:
        place = (tiles.corner[axis] + tiles.pitch * cell) / scale
        return min(max(rounded(round(place, 6)), 0), photo[axis])

    return [
        (
            pixel(0, top, math.floor),
            pixel(1, left, math.floor),
            pixel(0, bottom, math.ceil),
            pixel(1, right, math.ceil),
        )
        for top, left, bottom, right in regions
    ]


def _regions(cells: tuple[Array, Array], size: tuple[int, ...]) -> list[Box]:
    """The box around each group of cells that share an edge."""
    from scipy import ndimage

    marked = np.zeros(size, bool)
    marked[cells] = True
    found = ndimage.find_objects(ndimage.label(marked)[0])
    return [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in found]
