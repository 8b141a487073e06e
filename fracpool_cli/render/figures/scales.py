"""Numbers along a panel's sides, and the colour bar."""

from __future__ import annotations

import numpy as np

from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures.lattice import Lattice, Ruler
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.scene import Bitmap, Fill, Placed, Rect, Scene, Text
from fracpool_cli.render.style import GREY, SMALL, distinct_texts, number_text, round_numbers

Ticks = list[tuple[int, str]]
"""Pixels along a side, and their labels."""

_GAP, _BAR = 9, 22


def with_ticks(panel: Scene, lattice: Lattice) -> Scene:
    """With row numbers on the right and column numbers below."""
    widest = text_width(str(lattice.x.elements.stop), SMALL)
    rows = [] if lattice.y.elements == range(1) else _element_ticks(lattice.y, SMALL + 3)
    return _ticked(panel, rows, _element_ticks(lattice.x, widest + 8))


def with_coordinates(
    panel: Scene, lattice: Lattice, corner: tuple[float, float], pitch: float
) -> Scene:
    """With the coordinates of a map whose first cell is at `corner`, y first."""

    def ticks(ruler: Ruler, start: float) -> Ticks:
        ends = (start + pitch * at for at in (ruler.elements[0], ruler.elements[-1]))
        numbers = round_numbers(next(ends), next(ends), max(1, ruler.pixels // 110))
        return [(ruler.at((n - start) / pitch + 0.5), number_text(n, 9)) for n in numbers]

    return _ticked(panel, *map(ticks, lattice, corner))


def colour_bar(scale: ColourScale, height: int) -> Scene:
    shares = np.linspace(1, 0, height)
    levels = scale.levels(scale.high * shares + scale.low * (1 - shares))
    bar = Scene(_BAR, height).add(Bitmap(0, 0, np.repeat(scale.colours[levels, None], _BAR, 1)))
    bar.outline(Rect(-1, -1, _BAR + 1, height + 1), GREY, 1)
    low, high = scale.low, scale.high
    if low == high:
        return _ticked(bar, [(height // 2, number_text(low))], [])

    def y_of(value: float) -> int:
        return round(height * ((high / 2 - value / 2) / (high / 2 - low / 2)))

    inner = [n for n in round_numbers(low, high) if SMALL + 4 < y_of(n) < height - SMALL - 4]
    ticks = [high, *inner, low]
    return _ticked(bar, list(zip(map(y_of, ticks), distinct_texts(ticks, 4), strict=True)), [])


def _element_ticks(ruler: Ruler, room: int) -> Ticks:
    """Every element's number if there is room, or else a few round ones."""
    elements = ruler.elements
    numbers = list(elements[:200])
    if ruler.scale < room:
        ticks = round_numbers(elements[0], elements[-1], max(1, ruler.pixels // (2 * room)))
        numbers = [int(n) for n in ticks if n.is_integer()]
    return [(ruler.at(n + 0.5), str(n)) for n in numbers]


def _ticked(panel: Scene, down: Ticks, across: Ticks) -> Scene:
    right, bottom = panel.width, panel.height
    widest = max((text_width(text, SMALL) + _GAP + 3 for _, text in down), default=0)
    scene = Scene(right + widest, bottom)
    if across:
        scene.height += SMALL + _GAP + 4
    for y, text in down:
        scene.add(Fill(Rect(right, y, right + _GAP - 2, y + 1), GREY))
        scene.add(Text(right + _GAP + 2, y, text, SMALL, GREY))
    for x, text in across:
        scene.add(Fill(Rect(x, bottom, x + 1, bottom + _GAP - 2), GREY))
        scene.add(Text(x, bottom + _GAP + SMALL // 2 + 1, text, SMALL, GREY, "m"))
    return scene.add(Placed(0, 0, panel))
