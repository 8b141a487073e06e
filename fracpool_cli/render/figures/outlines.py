"""Outlines around sets of cells. Cells that touch share one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.style import INK, Colour

Cell = tuple[int, int]

MOST_ENLARGED = 60
"""So few cells get outlines that are easy to find. More would hide the map beneath."""
_LEAST_SIDE = 12


def outline_cells(
    scene: Scene, cells: Collection[Cell], rect_of: Callable[[int, int], Rect], colour: Colour
) -> None:
    """The line runs just inside the cells, so that those of two sets can lie side by side."""
    if not cells:
        return
    first = rect_of(*next(iter(cells)))
    side = min(first.right - first.left, first.bottom - first.top)
    if side < _LEAST_SIDE and len(cells) <= MOST_ENLARGED:
        margin = (_LEAST_SIDE - side) // 2 + 3
        lines = [line for cell in cells for line in _sides(rect_of(*cell).grown(margin), 3)]
    else:
        width = min(max(side // 7, 3 if len(cells) <= MOST_ENLARGED else 1), 4)
        lines = list(_boundary(set(cells), rect_of, width))
    if side >= _LEAST_SIDE or len(cells) <= MOST_ENLARGED:
        scene.add(*(Fill(line.grown(1), INK) for line in lines))
    scene.add(*(Fill(line, colour) for line in lines))


def _sides(rect: Rect, width: int) -> list[Rect]:
    """Top, bottom, left and right."""
    left, top, right, bottom = rect
    return [
        Rect(left, top, right, top + width),
        Rect(left, bottom - width, right, bottom),
        Rect(left, top, left + width, bottom),
        Rect(right - width, top, right, bottom),
    ]


def _boundary(cells: set[Cell], rect_of: Callable[[int, int], Rect], width: int) -> Iterator[Rect]:
    for y, x in sorted(cells):
        rect = rect_of(y, x)
        neighbours = (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)
        for neighbour, line in zip(neighbours, _sides(rect, width), strict=True):
            if neighbour not in cells:
                yield line
        # Where the outline turns inwards, its corner lies in a cell that has neither side.
        for dy, top in ((-1, rect.top), (1, rect.bottom - width)):
            for dx, left in ((-1, rect.left), (1, rect.right - width)):
                if (y + dy, x + dx) not in cells:
                    yield Rect(left, top, left + width, top + width)
