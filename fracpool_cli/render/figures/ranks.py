"""A Weldon result on a page: marks by rank, lists, and the vector or score that they make."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.cells import NUMBERED_CELL, cell_texts
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.figures.outlines import MOST_ENLARGED, outline_cells
from fracpool_cli.render.fonts import text_width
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
    distinct_texts,
)
from fracpool_cli.render.views import Ranking, Theirs

Point = tuple[int, int]

_NUMBERED, _NUMBERED_OF_MANY, _MOST_MARKED = 12, 5, 5000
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


def side_text(side: Side, noun: str) -> str:
    """Such as "4 highest cells"."""
    return f"{side.name} {noun}" if side.total == 1 else f"{side.total:,} {side.name} {noun}s"


def keys(sides: list[Side], noun: str = "") -> list[Scene]:
    return [
        page.row([_lone_badge(1, side), page.line(f"{side.name}{noun}, by rank")], 8)
        for side in sides
    ] + [
        page.line(f"(the first {len(side.ranks):,} of the {side.name} are marked)", colour=GREY)
        for side in sides
        if len(side.ranks) < side.total
    ]


def mark_cells(
    scene: Scene, lattice: Lattice, sides: list[Side], cell_of: Callable[[int], Point | None]
) -> None:
    """Cells that are large enough to show a number are framed, so that it stays readable."""

    def shown(index: int) -> Point | None:
        return cell if (cell := cell_of(index)) and lattice.holds(*cell) else None

    def centre(index: int) -> Point | None:
        cell = shown(index)
        return cell and lattice.centre(*cell)

    if lattice.cell < NUMBERED_CELL:
        if sum(len(side.ranks) for side in sides) > MOST_ENLARGED:
            # A dot for each would hide the map.
            for side in sides:
                cells = {cell for index, _ in side.ranks if (cell := shown(index))}
                outline_cells(scene, cells, lattice.cell_rect, side.colour)
            sides = [side._replace(ranks=side.ranks[:_NUMBERED_OF_MANY]) for side in sides]
        mark_points(scene, sides, centre)
        return
    # On the very corner, where a badge covers neither its cell's number nor a neighbour's.
    radius, badges = min(max(round(lattice.cell / 5), 9), 11), Scene(0, 0)
    for side in sides:
        for rank, (index, _) in enumerate(side.ranks, 1):
            if cell := shown(index):
                rect = lattice.cell_rect(*cell).grown(-2)
                scene.cased_outline(rect, side.colour, 3)
                corner = (rect.right, rect.bottom) if side.square else (rect.left, rect.top)
                badges.add(*_badge(corner, rank, side, radius))
    scene.add(*badges.shapes)


def mark_points(scene: Scene, sides: list[Side], locate: Callable[[int], Point | None]) -> None:
    """A dot on each instance. The first ranks also get a numbered badge, wherever there is room."""
    marked = [
        (rank, side, point)
        for side in sides
        for rank, (index, _) in enumerate(side.ranks, 1)
        if (point := locate(index))
    ]
    numbered = [mark for mark in marked if mark[0] <= _NUMBERED]
    occupied, badges = [point for _, _, point in numbered], Scene(0, 0)
    for rank, side, point in numbered:
        occupied.append(at := _free_point(point, occupied, scene))
        scene.add(Line(point, at, INK, 4), Line(point, at, side.colour, 2))
        badges.add(*_badge(at, rank, side))
    for rank, side, point in reversed(marked):
        scene.add(Dot(*point, 6 if rank <= _NUMBERED else 4, side.colour, side.square))
    scene.add(*badges.shapes)


def _free_point(point: Point, occupied: list[Point], scene: Scene) -> Point:
    for distance in range(2 * _BADGE + 6, 400, _BADGE):
        for turn in range(24):
            angle = math.radians(15 * turn - 45)
            x = point[0] + round(distance * math.cos(angle))
            y = point[1] + round(distance * math.sin(angle))
            inside = _BADGE <= x <= scene.width - _BADGE and _BADGE <= y <= scene.height - _BADGE
            if inside and all(
                max(abs(x - a), abs(y - b)) > 2 * _BADGE - 2
                and math.dist((x, y), (a, b)) > 2 * _BADGE + 4
                for a, b in occupied
            ):
                return x, y
    return point


def _badge(at: Point, rank: int, side: Side, radius: int = _BADGE) -> tuple[Dot, Text]:
    size = min(SMALL, radius + 2)
    if side.square:
        radius -= 1
    stretch = max(0, text_width(str(rank), size) // 2 + 5 - radius)
    return Dot(*at, radius, side.colour, side.square, stretch), Text(*at, str(rank), size, INK, "m")


def _lone_badge(rank: int, side: Side) -> Scene:
    return Scene(2 * _BADGE, 2 * _BADGE).add(*_badge((_BADGE, _BADGE), rank, side))


def listed(side: Side, place: Callable[[int], str]) -> Scene:
    lines = [page.line(side.name.capitalize())]
    texts = distinct_texts([value for _, value in side.ranks[:_NUMBERED]], 5)
    for rank, ((index, _), text) in enumerate(zip(side.ranks, texts, strict=False), 1):
        number = page.line(text, 18)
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
    title += f": {', then '.join(order)}"
    if len(entries) > high + low:
        title += ", channel by channel"
    tints = [_TINTS[name] for name in names[entries]]
    ours = as_numbers(ranking.extremes.values[bag, entries]).tolist()
    if theirs is None:
        return [page.titled(title, _boxes(cell_texts(ours), tints), 900)]
    texts = distinct_texts(ours + as_numbers(theirs.values[bag, entries]).tolist())
    return [
        page.titled(title, _boxes(texts[: len(ours)], tints), 900),
        page.titled("Theirs", _boxes(texts[len(ours) :], tints, theirs.differs[bag, entries])),
    ]


def _formula(ranking: Ranking, bag: int, channel: int) -> str:
    parts = score_parts(ranking.extremes, ranking.alpha or 0)
    score, *means = distinct_texts([float(part[bag, channel]) for part in parts], 5)
    if len(means) == 1:
        return f"Score: the mean of these = {score}"
    weight = "" if ranking.alpha == 1 else f"{ranking.alpha:g} x "
    terms = f"mean of the highest {means[0]} + {weight}mean of the lowest {means[1]}"
    return f"Score: ({terms}) / 2 = {score}"


def _boxes(texts: list[str], tints: list[Colour], wrong: Array | None = None) -> Scene:
    width, height = max(_BOX[0], *(text_width(text, 18) + 16 for text in texts)), _BOX[1]
    across = _BOXES_ACROSS * _BOX[0] // width
    scene = Scene(width * min(len(texts), across), height * math.ceil(len(texts) / across))
    for at, text in enumerate(texts):
        row, column = divmod(at, across)
        rect = Rect(width * column, height * row, width * (column + 1) - 4, height * (row + 1) - 4)
        scene.add(Fill(rect, tints[at]), Text(*rect.centre, text, 18, INK, "m"))
        if wrong is not None and wrong[at]:
            scene.cased_outline(rect, DIFFERENT, 3)
    return scene
