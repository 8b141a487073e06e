"""Draw a Weldon result: marks by rank, lists, and the vector or score that they make."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.figures import layout
from fracpool_cli.render.figures.panels import NUMBERED_CELL, Viewport, cell_texts
from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Dot, Fill, Line, Rect, Scene, Text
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
_MOST_ENLARGED = 60
"""So few cells get marks that are easy to find. More would hide the map beneath."""
_BADGE, _LEAST_OUTLINED = 13, 12
_LONGEST_VECTOR, _BOXES_ACROSS, _BOX = 48, 16, (76, 40)
_COLOURS = {"highest": ORANGE, "lowest": SKY}
_TINTS = ((252, 228, 176), (204, 232, 250))


class Side(NamedTuple):
    """The "highest" or the "lowest" instances of one channel of one bag."""

    name: str
    ranks: list[tuple[int, float]]
    """The instance and value of those that are marked, most extreme first."""
    total: int

    @property
    def colour(self) -> Colour:
        return _COLOURS[self.name]

    @property
    def square(self) -> bool:
        """The low side's marks are square, so that the two differ by more than colour."""
        return self.name == "lowest"


def sides_of(ranking: Ranking, bag: int, column: int) -> list[Side]:
    """The sides of one channel of one bag, without the ranks that a short bag lacks."""
    sides = []
    for name, (values, index) in ranking.sides.items():
        real = index[bag, column] >= 0
        pairs = (part[bag, column][real][:_MOST_MARKED] for part in (index, values))
        ranks = list(zip(*(as_numbers(part).tolist() for part in pairs), strict=True))
        sides.append(Side(name, ranks, int(real.sum())))
    return sides


def side_text(side: Side, noun: str) -> str:
    """Such as "4 highest cells"."""
    return f"{side.name} {noun}" if side.total == 1 else f"{side.total:,} {side.name} {noun}s"


def keys(sides: list[Side], noun: str = "") -> list[Scene]:
    """The legend's entries for the marks of each side."""
    return [
        layout.row([_lone_badge(1, side), layout.line(f"{side.name}{noun}, by rank")], 8)
        for side in sides
    ] + [
        layout.line(f"(the first {len(side.ranks):,} of the {side.name} are marked)", colour=GREY)
        for side in sides
        if len(side.ranks) < side.total
    ]


def mark_cells(
    scene: Scene, viewport: Viewport, sides: list[Side], cell_of: Callable[[int], Point | None]
) -> None:
    """Mark each instance's cell by rank. One that shows its number is framed, not covered."""

    def shown(index: int) -> Point | None:
        return cell if (cell := cell_of(index)) and viewport.holds(*cell) else None

    def centre(index: int) -> Point | None:
        cell = shown(index)
        return cell and viewport.centre(*cell)

    if viewport.cell < NUMBERED_CELL:
        if sum(len(side.ranks) for side in sides) > _MOST_ENLARGED:
            # A dot for each would hide the map.
            for side in sides:
                cells = {cell for index, _ in side.ranks if (cell := shown(index))}
                outline_cells(scene, cells, viewport.cell_rect, side.colour)
            sides = [side._replace(ranks=side.ranks[:_NUMBERED_OF_MANY]) for side in sides]
        mark_points(scene, sides, centre)
        return
    # On the very corner, where a badge covers neither its cell's number nor a neighbour's.
    radius, badges = min(max(round(viewport.cell / 5), 9), 11), Scene(0, 0)
    for side in sides:
        for rank, (index, _) in enumerate(side.ranks, 1):
            if cell := shown(index):
                rect = viewport.cell_rect(*cell).grown(-2)
                scene.cased_outline(rect, side.colour, 3)
                corner = (rect.right, rect.bottom) if side.square else (rect.left, rect.top)
                badges.add(*_badge(corner, rank, side, radius))
    scene.add(*badges.shapes)


def mark_points(scene: Scene, sides: list[Side], locate: Callable[[int], Point | None]) -> None:
    """Put a dot on each instance, and for the first ranks a numbered badge nearby."""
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


def outline_cells(
    scene: Scene, cells: set[Point], rect_of: Callable[[int, int], Rect], colour: Colour
) -> None:
    """Outline cells from just inside, so that two sets can touch. Neighbours share one outline."""
    if not cells:
        return
    first, is_few = rect_of(*next(iter(cells))), len(cells) <= _MOST_ENLARGED
    side = min(first.right - first.left, first.bottom - first.top)
    if side < _LEAST_OUTLINED and is_few:
        margin = (_LEAST_OUTLINED - side) // 2 + 3
        lines = [line for cell in cells for line in rect_of(*cell).grown(margin).sides(3)]
    else:
        lines = list(_boundary(cells, rect_of, min(max(side // 7, 3 if is_few else 1), 4)))
    if side >= _LEAST_OUTLINED or is_few:
        scene.fill((line.grown(1) for line in lines), INK)
    scene.fill(lines, colour)


def _boundary(cells: set[Point], rect_of: Callable[[int, int], Rect], width: int) -> Iterator[Rect]:
    """The strips along the outer edges of a set of cells."""
    for y, x in sorted(cells):
        rect = rect_of(y, x)
        neighbours = (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)
        for neighbour, line in zip(neighbours, rect.sides(width), strict=True):
            if neighbour not in cells:
                yield line
        # Where the outline turns inwards, its corner lies in a cell that has neither side.
        for dy, top in ((-1, rect.top), (1, rect.bottom - width)):
            for dx, left in ((-1, rect.left), (1, rect.right - width)):
                if (y + dy, x + dx) not in cells:
                    yield Rect(left, top, left + width, top + width)


def _free_point(point: Point, occupied: list[Point], scene: Scene) -> Point:
    """The nearest place around `point` where a badge covers nothing else."""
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
    """A mark with its rank written in it."""
    size = min(SMALL, radius + 2)
    if side.square:
        radius -= 1
    stretch = max(0, text_width(str(rank), size) // 2 + 5 - radius)
    return Dot(*at, radius, side.colour, side.square, stretch), Text(*at, str(rank), size, INK, "m")


def _lone_badge(rank: int, side: Side) -> Scene:
    return Scene(2 * _BADGE, 2 * _BADGE).add(*_badge((_BADGE, _BADGE), rank, side))


def listed(side: Side, place: Callable[[int], str]) -> Scene:
    """A list of a side's first ranks, each with its value and its `place` in words."""
    lines = [layout.line(side.name.capitalize())]
    texts = distinct_texts([value for _, value in side.ranks[:_NUMBERED]], 5)
    for rank, ((index, _), text) in enumerate(zip(side.ranks, texts, strict=False), 1):
        number = layout.line(text, 18)
        number.width = max(number.width, 84)
        lines.append(
            layout.row([_lone_badge(rank, side), number, layout.line(place(index), 18, GREY)], 10)
        )
    if side.total > _NUMBERED:
        lines.append(layout.line(f"and {side.total - _NUMBERED:,} more", 18, GREY))
    return layout.column(lines, 4)


def outcome(ranking: Ranking, bag: int, column: int, theirs: Theirs | None = None) -> list[Scene]:
    """Show the bag's score, or its output vector if that is short."""
    if ranking.alpha is not None:
        text = _formula(ranking, bag, column)
        if theirs is not None:
            text += f"; theirs is {as_numbers(theirs.values[bag])[column]:.7g}"
        return [layout.paragraph(text, 1200)]
    each = sum(side.mask.shape[2] for side in ranking.sides.values())
    if each > _LONGEST_VECTOR:
        return []
    entries, title = np.arange(each * ranking.extremes.high.mask.shape[1]), "Weldon output"
    columns, is_low, _ = ranking.entry_places(entries)
    if len(entries) > _LONGEST_VECTOR:
        entries, title = entries[columns == column], "This channel's part of the output"
    title += f": the {', then the '.join(ranking.sides)}"
    if len(entries) > each:
        title += ", channel by channel"
    tints = [_TINTS[low] for low in is_low[entries].tolist()]
    ours = as_numbers(ranking.extremes.values[bag, entries]).tolist()
    if theirs is None:
        return [layout.column([layout.line(title), _boxes(cell_texts(ours), tints)], 8)]
    texts = distinct_texts(ours + as_numbers(theirs.values[bag, entries]).tolist())
    return [
        layout.column([layout.line(title), _boxes(texts[: len(ours)], tints)], 8),
        layout.titled("Theirs", _boxes(texts[len(ours) :], tints, theirs.differs[bag, entries])),
    ]


def _formula(ranking: Ranking, bag: int, column: int) -> str:
    """Work the score out in words, from the means of its sides."""
    score, *means = distinct_texts([float(term[bag, column]) for term in ranking.score_terms()], 5)
    if len(means) == 1:
        return f"Score: the mean of these = {score}"
    weight = "" if ranking.alpha == 1 else f"{ranking.alpha:g} x "
    terms = f"mean of the highest {means[0]} + {weight}mean of the lowest {means[1]}"
    return f"Score: ({terms}) / 2 = {score}"


def _boxes(texts: list[str], tints: list[Colour], wrong: Array | None = None) -> Scene:
    """A vector as rows of tinted boxes, with the `wrong` entries framed."""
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
