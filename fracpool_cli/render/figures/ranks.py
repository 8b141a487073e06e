"""A Weldon result on a page: marks by rank, lists, and the vector or score that they make."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.cells import NUMBERED_CELL, short
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.scene import Dot, Fill, Line, Rect, Scene, Text
from fracpool_cli.render.scores import score_parts
from fracpool_cli.render.style import (
    DIFFERENT,
    GREY,
    INK,
    ORANGE,
    SKY,
    SMALL,
    Colour,
    number_text,
)
from fracpool_cli.render.views import Ranking, Theirs

Point = tuple[int, int]

_NUMBERED, _MOST_MARKED = 12, 2000
_BADGE = 13
_LONGEST_VECTOR, _BOXES_ACROSS, _BOX = 48, 16, (76, 40)
_TINTS = {"high": (252, 228, 176), "low": (204, 232, 250)}


class Side(NamedTuple):
    name: str
    colour: Colour
    square: bool
    ranks: list[tuple[int, float]]
    """Instance and value, most extreme first."""
    total: int


def sides_of(ranking: Ranking, bag: int, channel: int) -> list[Side]:
    sides = []
    for name, colour, (values, index) in (
        ("highest", ORANGE, ranking.extremes.high),
        ("lowest", SKY, ranking.extremes.low),
    ):
        if index.shape[2]:
            real = index[bag, channel] >= 0
            pairs = (part[bag, channel][real][:_MOST_MARKED] for part in (index, values))
            ranks = list(zip(*(as_numbers(part).tolist() for part in pairs), strict=True))
            sides.append(Side(name, colour, name == "lowest", ranks, int(real.sum())))
    return sides


def keys(sides: list[Side], noun: str = "") -> list[Scene]:
    return [
        page.row([_lone_badge(1, side), page.line(f"{side.name}{noun}, by rank")], 8)
        for side in sides
    ]


def mark_cells(
    scene: Scene, lattice: Lattice, sides: list[Side], cell_of: Callable[[int], Point | None]
) -> None:
    """Cells that are large enough to show a number are framed, so that it stays readable."""

    def shown(index: int) -> Point | None:
        return cell if (cell := cell_of(index)) and lattice.holds(*cell) else None

    if lattice.cell < NUMBERED_CELL:
        mark_points(scene, sides, lambda i: lattice.centre(*c) if (c := shown(i)) else None)
        return
    badges = Scene(0, 0)
    for side in sides:
        for rank, (index, _) in enumerate(side.ranks, 1):
            if cell := shown(index):
                rect = lattice.cell_rect(*cell)
                scene.cased_outline(rect.grown(-2), side.colour, 4)
                corner = (rect.right - 8, rect.bottom - 8)
                badges.add(
                    *_badge(
                        corner if side.square else (rect.left + 8, rect.top + 8), rank, side, 11
                    )
                )
    scene.add(*badges.shapes)


def mark_points(scene: Scene, sides: list[Side], locate: Callable[[int], Point | None]) -> None:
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
    for rank, side, point in reversed(spots):
        scene.add(Dot(*point, 6 if rank <= _NUMBERED else 4, side.colour, side.square))
    scene.add(*badges.shapes)


def _free_spot(point: Point, taken: list[Point], scene: Scene) -> Point:
    for distance in range(2 * _BADGE + 6, 400, _BADGE):
        for turn in range(24):
            angle = math.radians(15 * turn - 45)
            x = point[0] + round(distance * math.cos(angle))
            y = point[1] + round(distance * math.sin(angle))
            inside = _BADGE <= x <= scene.width - _BADGE and _BADGE <= y <= scene.height - _BADGE
            if inside and all(
                max(abs(x - a), abs(y - b)) > 2 * _BADGE - 2
                and math.dist((x, y), (a, b)) > 2 * _BADGE + 4
                for a, b in taken
            ):
                return x, y
    return point


def _badge(at: Point, rank: int, side: Side, radius: int = _BADGE) -> tuple[Dot, Text]:
    size = min(SMALL, radius + 2) if rank < 100 else 9
    return Dot(*at, radius - side.square, side.colour, side.square), Text(
        *at, str(rank), size, INK, "m"
    )


def _lone_badge(rank: int, side: Side) -> Scene:
    return Scene(2 * _BADGE, 2 * _BADGE).add(*_badge((_BADGE, _BADGE), rank, side))


def listed(side: Side, place: Callable[[int], str]) -> Scene:
    lines = [page.line(side.name.capitalize())]
    for rank, (index, value) in enumerate(side.ranks[:_NUMBERED], 1):
        number = page.line(number_text(value, 5), 18)
        number.width = max(number.width, 84)
        lines.append(
            page.row([_lone_badge(rank, side), number, page.line(place(index), 18, GREY)], 10)
        )
    if side.total > _NUMBERED:
        lines.append(page.line(f"and {side.total - _NUMBERED:,} more", 18, GREY))
    return page.column(lines, 4)


def outcome(ranking: Ranking, bag: int, channel: int, theirs: Theirs | None = None) -> list[Scene]:
    """The bag's score, or its output vector if that is short."""
    if ranking.alpha is not None:
        text = _formula(ranking, bag, channel)
        if theirs is not None:
            text += f"; theirs is {as_numbers(theirs.values[bag])[channel]:.7g}"
        return [page.paragraph(text, 1200)]
    _, channels, high = ranking.extremes.high.mask.shape
    low = ranking.extremes.low.mask.shape[2]
    names = np.repeat(["high", "low"], [channels * high, channels * low])
    entries, title = np.arange(len(names)), "Weldon output"
    if len(entries) > _LONGEST_VECTOR:
        owners = np.concatenate([np.repeat(np.arange(channels), k) for k in (high, low)])
        entries, title = entries[owners == channel], "This channel's part of the output"
    if len(entries) > _LONGEST_VECTOR:
        return []
    order = [f"the {name}" for name, k in (("highest", high), ("lowest", low)) if k]
    title += f": {', then '.join(order)}{', channel by channel' * (len(entries) > high + low)}"
    tints = [_TINTS[name] for name in names[entries]]
    scenes = [page.titled(title, _boxes(ranking.extremes.values[bag, entries], tints), 900)]
    if theirs is not None:
        boxes = _boxes(theirs.values[bag, entries], tints, theirs.differs[bag, entries])
        scenes.append(page.titled("Theirs", boxes))
    return scenes


def _formula(ranking: Ranking, bag: int, channel: int) -> str:
    parts = score_parts(ranking.extremes, ranking.alpha or 0)
    score, *means = (number_text(float(part[bag, channel]), 5) for part in parts)
    if len(means) == 1:
        return f"Score: the mean of these = {score}"
    weight = f"{ranking.alpha:g} x " * (ranking.alpha != 1)
    terms = f"mean of the highest {means[0]} + {weight}mean of the lowest {means[1]}"
    return f"Score: ({terms}) / 2 = {score}"


def _boxes(values: Array, tints: list[Colour], wrong: Array | None = None) -> Scene:
    (width, height), count = _BOX, len(values)
    scene = Scene(width * min(count, _BOXES_ACROSS), height * math.ceil(count / _BOXES_ACROSS))
    for at, value in enumerate(as_numbers(values).tolist()):
        row, column = divmod(at, _BOXES_ACROSS)
        rect = Rect(width * column, height * row, width * (column + 1) - 4, height * (row + 1) - 4)
        scene.add(Fill(rect, tints[at]), Text(*rect.centre, short(value), 18, INK, "m"))
        if wrong is not None and wrong[at]:
            scene.cased_outline(rect, DIFFERENT, 3)
    return scene
