"""Place a bag on its photo, and find its best channels and the regions in which each was seen."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header, Image
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.tilemap import Box, Extent, Photo, TileMap
from fracpool_cli.render.views import TopChannel, WeldonView
from fracpool_cli.settings.operators import BagSettings

_MOST_TILES_ACROSS = 4096
"""On a wider slide, neighbouring tiles share a cell."""


def place_photo(
    photo: Image, name: str, bag: Header, coords: Array | None, asked: BagSettings
) -> Photo:
    """Work out where a bag's map or tiles lie on a photo, and refuse if that is in doubt."""
    size, scale = _height_and_width(photo.header), asked.on_scale or 1
    if coords is not None:
        if asked.on_box is not None:
            raise FracpoolError("--on-box places a map, but tiles have coordinates; use --on-scale")
        _check_tiles_fit(as_numbers(coords), size, scale)
    elif asked.on_scale is not None:
        raise FracpoolError("--on-scale places tiles on a thumbnail; it needs --on and coordinates")
    elif len(bag.pooled_axes) < 2:
        raise FracpoolError(
            "--on needs a map, or tiles with coordinates, and these instances have no place; "
            "give --coords, or a --layout such as CHW"
        )
    elif asked.on_box is None:
        _check_same_aspect(_height_and_width(bag), size)
    box = asked.on_box if isinstance(asked.on_box, tuple) else (0, 0, *size)
    if box[2] > size[0] or box[3] > size[1]:
        raise FracpoolError(
            f"--on-box {_box_text(box)} leaves the photo, which is {size[0]} pixels high and "
            f"{size[1]} wide; give the top, left, bottom and right within it"
        )
    return Photo(Planes(photo), name, box, scale)


def top_channels(view: WeldonView, count: int) -> tuple[TopChannel, ...]:
    """The first bag's channels by score, best first, each with the boxes of its high cells."""
    planes, photo, scores = view.planes, view.photo, view.ranking.scores[0]
    tiles = None if view.coords is None else TileMap.of(view.coords[0], _MOST_TILES_ACROSS)

    def boxes_around(instances: Array) -> list[Box]:
        if tiles is not None:
            cells = tiles.cells[instances]
            boxes = _touching_boxes(cells[cells[:, 0] >= 0], tiles.size)
        elif len(planes.stored_size) == 2:
            boxes = _touching_boxes(np.column_stack(planes.places(instances)), planes.size)
        else:
            return []
        if photo is not None:
            return [_in_pixels(box, photo.extent(planes.size, tiles), photo.size) for box in boxes]
        if tiles is not None:  # Counted from the first tile, without the map's border.
            return [(top - 1, left - 1, low - 1, right - 1) for top, left, low, right in boxes]
        return boxes

    found = []
    for column in view.ranking.columns_by_score()[:count]:
        instances = view.ranking.extremes.high.mask[0, column]
        boxes = boxes_around(instances[instances >= 0])
        found.append(TopChannel(column, float(scores[column]), tuple(boxes)))
    return tuple(found)


def _height_and_width(header: Header) -> tuple[int, int]:
    """The sizes of the two axes that are drawn down and across."""
    *_, down, across = sorted(header.pooled_axes, key=lambda axis: "LDHW".index(axis.letter))
    return down.size, across.size


def _check_same_aspect(cells: tuple[int, int], photo: tuple[int, int]) -> None:
    """Refuse a map that may be of a crop: its aspect is more than a cell from the photo's.

    That is measured along the photo's shorter side, where a network's rounding stays under a cell.
    """
    (rows, columns), (height, width) = cells, photo
    if abs(rows * width - columns * height) <= max(photo):
        return
    cell = min(height / rows, width / columns)
    down, across = max(1, round(rows * cell)), max(1, round(columns * cell))
    top, left = (height - down) // 2, (width - across) // 2
    raise FracpoolError(
        f"the map has {size_text(cells)} cells and the photo {size_text(photo)} pixels, so their "
        "aspects differ; if the map is of the whole photo, squeezed, give --on-box whole, and if "
        f"of its centre, give --on-box {_box_text((top, left, top + down, left + across))} "
        "(top, left, bottom, right)"
    )


def _check_tiles_fit(coords: Array, thumbnail: tuple[int, int], scale: float) -> None:
    height, width = (length * scale for length in thumbnail)
    x, y = coords.max((0, 1), where=np.isfinite(coords), initial=0).tolist()
    if y >= height or x >= width:
        least = math.floor(scale * max(y / height, x / width)) + 1
        raise FracpoolError(
            f"the tiles reach x {x:g} and y {y:g}, but at --on-scale {scale:g} the image ends at "
            f"x {width:g} and y {height:g}; give the slide's pixels for each of the image's, "
            f"which is about {least} or more"
        )


def _box_text(box: Box) -> str:
    return ",".join(map(str, box))


def _touching_boxes(cells: Array, size: tuple[int, ...]) -> list[Box]:
    """The box around each group of cells, `[n, 2]`, that touch at an edge or a corner."""
    from scipy import ndimage

    marked = np.zeros(size, bool)
    marked[*cells.T] = True
    found = ndimage.find_objects(ndimage.label(marked, np.ones((3, 3)))[0])
    return [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in found]


def _in_pixels(cells: Box, extent: Extent, size: tuple[int, int]) -> Box:
    """The box of every pixel of the photo that some cells touch."""

    def pixel(axis: int, cell: int) -> float:
        start, stop = extent[axis]
        return min(max(round((cell - start) / (stop - start) * size[axis], 6), 0), size[axis])

    top, left, bottom, right = map(pixel, (0, 1, 0, 1), cells)
    return math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right)
