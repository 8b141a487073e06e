"""The mask map: which input elements won, and where in its window each of them lay."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.cells import NUMBERED_CELL
from fracpool_cli.render.figures.figure import Figure
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.figures.marks import AxisMarks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.planes import Patch
from fracpool_cli.render.scene import Dot, Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, PALE, PAPER, SMALL, Colour, text_width
from fracpool_cli.render.views import PoolView

# The hue says the row and the lightness the column, so both survive colour blindness.
PLACES: tuple[tuple[Colour, ...], ...] = (
    ((158, 212, 245), (46, 140, 205), (8, 70, 128)),
    ((196, 196, 196), (128, 128, 128), (62, 62, 62)),
    ((255, 208, 120), (230, 140, 0), (150, 66, 0)),
)
_RGBA = np.array([(*colour, 255) for row in (*PLACES, (INK,)) for colour in row], np.uint8)


def mask_map_scene(view: PoolView) -> Scene:
    section = Section(view)
    figure = Figure(section)
    marks, mask = figure.marks, section.mask
    assert mask is not None

    def colours(rows: Array, columns: Array) -> Array:
        index = mask[np.ix_(rows, columns)]
        *_, y, x = section.planes.places(index)
        place = 3 * _third(section.y, rows, y.T).T + _third(section.x, columns, x)
        return _RGBA.take(np.where(index < 0, len(_RGBA) - 1, place), 0)

    def paint_input(plane: Patch, depth: int | None) -> Scene:
        lattice = marks.lattice
        scene = lattice.blank().add(Fill(lattice.bounds, PAPER if marks.legible else PALE))
        marks.shade_gaps(scene)
        winners = section.winners(marks, depth)
        painted = colours(np.array(marks.rows), np.array(marks.columns)) if winners else _RGBA
        for row, column, y, x in winners:
            red, green, blue, _ = painted[
                row - marks.rows.start, column - marks.columns.start
            ].tolist()
            if lattice.cell < 8:
                scene.add(Dot(*lattice.centre(y, x), 5, (red, green, blue), square=True))
            else:
                scene.add(Fill(lattice.cell_rect(y, x), (red, green, blue)))
        marks.draw_edges(scene, INK, cased=False)
        marks.draw_examples(scene)
        return scene

    def paint_output(cells: Lattice) -> Scene:
        scene = cells.picture(colours)
        if cells.cell >= NUMBERED_CELL:
            rows, columns = (np.array(ruler.elements) for ruler in cells)
            _write_indices(scene, cells, mask[np.ix_(rows, columns)], colours(rows, columns))
        return scene

    body = figure.compose(paint_input, {"Mask": paint_output}, INK)
    legend = [
        _compass(section.size[0] == 1, section.whose_winners),
        page.key("fill", PAPER, "did not win"),
    ]
    shown = mask[marks.rows.start : marks.rows.stop, marks.columns.start : marks.columns.stop]
    if shown.min(initial=0) < 0:
        legend.append(page.key("fill", INK, "no winner: nothing but NaN or missing values"))
    return figure.finish("mask", body, legend, shows_values=False)


def _write_indices(scene: Scene, cells: Lattice, indices: Array, colours: Array) -> None:
    size = min(int(0.4 * cells.cell), 36, int(15 * cells.cell / text_width(str(indices.max()), 20)))
    for (y, x), index in np.ndenumerate(indices):
        centre = cells.centre(cells.y.elements[y], cells.x.elements[x])
        ink = INK if colours[y, x, :3].mean() > 120 else PAPER
        scene.add(Text(*centre, str(index), max(9, size), ink, "m"))


def _third(axis: AxisMarks, numbers: Array, places: Array) -> Array:
    """0, 1 or 2: the third of its window that each place lies in, along the last axis."""
    if numbers[-1] - numbers[0] < 1 << 20:
        starts, ends = (
            b[numbers - numbers[0]] for b in axis.windows.between(numbers[0], numbers[-1] + 1)
        )
    else:
        starts, ends = np.array([(w.start, w.stop) for w in map(axis.window, numbers)]).T
    thirds: Array = (6 * (places - starts) + 3) // (2 * (ends - starts))
    return thirds


def _compass(one_row: bool, whose: str) -> Scene:
    rows = (
        [("", PLACES[1])]
        if one_row
        else list(zip(("top", "middle", "bottom"), PLACES, strict=True))
    )
    left, wide, high = 0 if one_row else 58, 52, 24
    scene = Scene(left + 3 * wide, high * (len(rows) + 1))
    for column, name in enumerate(("left", "middle", "right")):
        scene.add(Text(left + wide * column + wide // 2, high // 2, name, SMALL, GREY, "m"))
    for number, (name, colours) in enumerate(rows, 1):
        scene.add(Text(left - 6, high * number + high // 2, name, SMALL, GREY, "r"))
        for column, colour in enumerate(colours):
            x, y = left + wide * column, high * number
            scene.add(Fill(Rect(x, y, x + wide - 2, y + high - 2), colour))
    text = f"Winner{whose}, coloured by its place in its window. "
    text += "A window one element wide has only a middle."
    return page.row([scene, page.paragraph(text, 480)], 14)
