"""The Weldon overlay: the highest and lowest instances, marked by rank."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.weldon import as_bags
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render import page
from fracpool_cli.render.lattice import Lattice, region_text, zoomed
from fracpool_cli.render.planes import COLOUR_NAMES, Choice, picture, projected
from fracpool_cli.render.raster import to_pixels
from fracpool_cli.render.scene import Dot, Line, Scene, Text
from fracpool_cli.render.score_plot import score_plot
from fracpool_cli.render.style import (
    GREY,
    INK,
    ORANGE,
    REGION,
    SKY,
    SMALL,
    Colour,
    legible,
    number_text,
)
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import WeldonView

Point = tuple[int, int]
Locate = Callable[[int], Point | None]
"""An instance's point on a panel, or None if it lies outside."""

_WIDTH, _HEIGHT = 1040, 800
_NUMBERED, _MOST_MARKED = 12, 2000
_BADGE = 13
_MOST_TILES_ACROSS = 800


class _Side(NamedTuple):
    name: str
    colour: Colour
    square: bool
    ranks: list[tuple[int, float]]
    """Instance and value, most extreme first."""
    total: int


class _Drawing(NamedTuple):
    panels: list[tuple[str, Scene, Locate]]
    place: Callable[[int], str]
    remarks: list[str]
    tones: Tones | None = None


def draw_weldon(view: WeldonView) -> Array:
    bags = as_bags(view.source.data, view.source.layout)
    shown = view.rank_by if isinstance(view.rank_by, int) else 0
    channel, sides = view.channels[shown], list(_sides(view, shown))
    choice = Choice.of(view.source, channel)
    if view.coords is None and bags.ndim > 3:
        drawing = _on_image(view, choice)
    elif view.zoom:
        raise FracpoolError("--zoom magnifies part of an image, and this input is a bag; drop it")
    elif view.coords is not None:
        drawing = _on_tiles(bags[0, channel].reshape(-1), view.coords[0])
    else:
        drawing = _Drawing(
            [("Scores", *score_plot(bags[0, channel]))], lambda i: f"instance {i}", []
        )
    panels = [
        page.titled(title, _marked(scene, sides, locate)) for title, scene, locate in drawing.panels
    ]
    body = page.row(
        [page.column(panels), page.column([_list(side, drawing.place) for side in sides], 20)]
    )
    counts = " and ".join(f"{side.total} {side.name}" for side in sides)
    title = f"{legible(view.source.name)}: the {counts} of {math.prod(bags.shape[2:]):,} instances"
    remarks = [choice.caption, *drawing.remarks, drawing.tones.caption if drawing.tones else ""]
    if view.rank_by is not None:
        remarks.insert(
            1,
            f"Ranked by {view.rank_by if isinstance(view.rank_by, str) else f'channel {channel}'}.",
        )
    elif choice.is_picture and bags.shape[1] > 1:
        name = COLOUR_NAMES[channel] if bags.shape[1] > 2 else f"number {channel}"
        remarks.insert(1, f"Ranks in the {name} channel; each channel has its own.")
    legend = [
        page.key("square" if s.square else "dot", s.colour, f"{s.name}, by rank") for s in sides
    ]
    legend += drawing.tones.legend() if drawing.tones else []
    return to_pixels(page.page(title, [" ".join(filter(None, remarks))], body, legend))


def _sides(view: WeldonView, channel: int) -> Iterator[_Side]:
    for name, colour, (values, index) in (
        ("highest", ORANGE, view.high),
        ("lowest", SKY, view.low),
    ):
        if index.shape[2]:
            real = index[0, channel] >= 0
            pairs = (part[0, channel][real][:_MOST_MARKED] for part in (index, values))
            ranks = list(zip(*(as_numbers(part).tolist() for part in pairs), strict=True))
            yield _Side(name, colour, name == "lowest", ranks, int(real.sum()))


def _on_image(view: WeldonView, choice: Choice) -> _Drawing:
    volume = choice.volume(view.source.data)
    plane = projected(volume, "max")
    height, width = plane.shape[:2]
    tones = Tones.fitted(plane, choice.is_picture, view.source.palette)

    def panel(title: str, lattice: Lattice) -> tuple[str, Scene, Locate]:
        def locate(index: int) -> Point | None:
            y, x = divmod(index % (height * width), width)
            return lattice.centre(y, x) if lattice.holds(y, x) else None

        return title, picture(plane, lattice, tones), locate

    def place(index: int) -> str:
        at = np.unravel_index(index, volume.shape[:-1])
        return ", ".join(f"{name} {n}" for name, n in zip("tzyx"[-len(at) :], at, strict=True))

    whole = Lattice.fitted((range(height), range(width)), _WIDTH, _HEIGHT)
    panels = [panel("Input, max over its slices" if volume.ndim > 3 else "Input", whole)]
    if view.zoom:
        region = zoomed(view.zoom, (height, width))
        panels[0][1].cased_outline(whole.rect(*region).grown(4), REGION, 3)
        panels.append(
            panel(f"Framed region, {region_text(region)}", Lattice.fitted(region, _WIDTH, _HEIGHT))
        )
    return _Drawing(panels, place, [], tones)


def _on_tiles(scores: Array, coords: Array) -> _Drawing:
    stored = as_numbers(coords)
    known = np.asarray(np.isfinite(stored).all(1))
    points = stored[known].astype(np.float64) if known.any() else np.zeros((1, 2))
    corner, extent = points.min(0), np.ptp(points, axis=0)
    pitch = max(_pitch(points), extent.max() / _MOST_TILES_ACROSS)
    cells = np.rint((np.where(known[:, None], stored, corner) - corner) / pitch).astype(np.intp) + 1
    columns, rows = np.rint(extent / pitch).astype(int) + 3
    tones = Tones.fitted(scores[None, :, None], is_image=False)
    tiles = np.full((rows, columns, 4), (236, 228, 214, 255), np.uint8)
    tiles[cells[known, 1], cells[known, 0]] = tones.paint(scores[None, known, None])[0]
    lattice = Lattice.fitted((range(rows), range(columns)), _WIDTH, _HEIGHT)

    def locate(index: int) -> Point | None:
        return lattice.centre(*cells[index, ::-1].tolist()) if known[index] else None

    def place(index: int) -> str:
        return "x {}, y {}".format(*(number_text(at, 7) for at in stored[index].tolist()))

    ends = [
        number_text(float(at), 7)
        for pair in zip(corner, corner + extent, strict=True)
        for at in pair
    ]
    title = "Tile map: x from {} to {} rightwards, y from {} to {} downwards".format(*ends)
    scene = lattice.picture(lambda ys, xs: tiles[np.ix_(ys, xs)])
    return _Drawing([(title, scene, locate)], place, ["Beige has no tile."], tones)


def _pitch(points: Array) -> float:
    """The usual distance from a tile to its nearest neighbour, judged from a few of them."""
    some = points[:: max(1, len(points) // 16)]
    distances = (np.abs(points - point).max(1) for point in some)
    nearest = [apart[apart > 0].min() for apart in distances if apart.any()]
    return float(np.median(nearest)) if nearest else 1.0


def _marked(scene: Scene, sides: list[_Side], locate: Locate) -> Scene:
    """A dot on each instance. The first ranks also get a numbered badge, wherever there is room."""
    spots = [
        (rank, side, point)
        for side in sides
        for rank, (index, _) in enumerate(side.ranks, 1)
        if (point := locate(index))
    ]
    numbered = [spot for spot in spots if spot[0] <= _NUMBERED]
    taken, badges = [point for _, _, point in numbered], Scene(0, 0)
    for rank, side, point in numbered:
        taken.append(at := _free_spot(point, taken, scene))
        scene.add(Line(point, at, INK, 4), Line(point, at, side.colour, 2))
        badges.add(*_badge(at, rank, side))
    scene.add(
        *(
            Dot(*point, 6 if rank <= _NUMBERED else 4, s.colour, s.square)
            for rank, s, point in spots[::-1]
        )
    )
    return scene.add(*badges.shapes)


def _free_spot(point: Point, taken: list[Point], scene: Scene) -> Point:
    for distance in range(2 * _BADGE + 6, 400, _BADGE):
        for turn in range(24):
            angle = math.radians(15 * turn - 45)
            x, y = (
                point[0] + round(distance * math.cos(angle)),
                point[1] + round(distance * math.sin(angle)),
            )
            inside = _BADGE <= x <= scene.width - _BADGE and _BADGE <= y <= scene.height - _BADGE
            if inside and all(
                max(abs(x - a), abs(y - b)) > 2 * _BADGE - 4
                and math.dist((x, y), (a, b)) > 2 * _BADGE + 2
                for a, b in taken
            ):
                return x, y
    return point


def _badge(at: Point, rank: int, side: _Side) -> tuple[Dot, Text]:
    return Dot(*at, _BADGE - side.square, side.colour, side.square), Text(
        *at, str(rank), SMALL, INK, "m"
    )


def _list(side: _Side, place: Callable[[int], str]) -> Scene:
    lines = [page.line(side.name.capitalize())]
    for rank, (index, value) in enumerate(side.ranks[:_NUMBERED], 1):
        badge = Scene(2 * _BADGE, 2 * _BADGE).add(*_badge((_BADGE, _BADGE), rank, side))
        number = page.line(number_text(value, 5), 18)
        number.width = max(number.width, 84)
        lines.append(page.row([badge, number, page.line(place(index), 18, GREY)], 10))
    if side.total > _NUMBERED:
        lines.append(page.line(f"and {side.total - _NUMBERED:,} more", 18, GREY))
    return page.column(lines, 3)
