"""The mask map: which input elements won, and where in its window each of them lay."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import ColourScale, over_checkers
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.bare import bare_lattice
from fracpool_cli.render.figures.cells import NUMBERED_CELL
from fracpool_cli.render.figures.figure import Figure
from fracpool_cli.render.figures.lattice import LARGEST_CELL, Lattice, Ruler, region_text
from fracpool_cli.render.figures.marks import AxisMarks
from fracpool_cli.render.figures.scales import with_ticks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.planes import Patch, Region, slices
from fracpool_cli.render.scene import Dot, Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, PALE, PAPER, SMALL, Colour
from fracpool_cli.render.views import PoolView

# The hue says the row and the lightness the column, so both survive colour blindness.
PLACES: tuple[tuple[Colour, ...], ...] = (
    ((158, 212, 245), (46, 140, 205), (8, 70, 128)),
    ((196, 196, 196), (128, 128, 128), (62, 62, 62)),
    ((255, 208, 120), (230, 140, 0), (150, 66, 0)),
)
_RGBA = np.array([(*colour, 255) for row in (*PLACES, (INK,)) for colour in row], np.uint8)
_DIMMED_HEIGHT, _NARROW = 560, 1100


def mask_map_scene(view: PoolView) -> Scene:
    section = Section(view)
    if view.look.bare:
        lattice = bare_lattice(section.asked_region())
        return _winners_on_input(section, lattice, section.colour_scale(section.plane))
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
    if figure.magnified or section.choice.is_picture:
        body = _with_dimmed_input(figure, section, body)
    legend = [
        _place_key(section.size[0] == 1, section.whose_winners),
        page.key("fill", PAPER, "did not win"),
    ]
    shown = mask[marks.rows.start : marks.rows.stop, marks.columns.start : marks.columns.stop]
    if shown.min(initial=0) < 0:
        legend.append(page.key("fill", INK, "no winner: nothing but NaN or missing values"))
    return figure.finish("mask", body, legend, shows_values=False)


def _with_dimmed_input(figure: Figure, section: Section, body: Scene) -> Scene:
    """Above the other panels, or beside them where those are narrow."""
    beside = body.width < _NARROW
    room = (max(body.height - 80, 80), _NARROW) if beside else (_DIMMED_HEIGHT, body.width - 60)
    lattice = _lattice_around(figure.region, section.size, room)
    scene = with_ticks(_winners_on_input(section, lattice, figure.scale), lattice)
    where = region_text((lattice.y.elements, lattice.x.elements), section.planes.flat)
    panel = page.titled(f"Winners over the dimmed input, {where}", scene, 420)
    return page.row([panel, body]) if beside else page.column([panel, body], 16)


def _lattice_around(region: Region, size: tuple[int, int], room: tuple[int, int]) -> Lattice:
    """As much around a region as fits, with each element a square of whole pixels."""
    magnification = min(max(min(room[0] // size[0], room[1] // size[1]), 4), LARGEST_CELL)
    rulers = []
    for span, length, pixels in zip(region, size, room, strict=True):
        count = min(length, max(1, pixels // magnification))
        start = min(max(span[len(span) // 2] - count // 2, 0), length - count)
        rulers.append(Ruler(range(start, start + count), count * magnification))
    return Lattice(*rulers)


def _winners_on_input(section: Section, lattice: Lattice, scale: ColourScale) -> Scene:
    assert section.mask is not None
    rows, columns = lattice.y.elements, lattice.x.elements
    indices = section.mask[slices([section.y.meeting(rows), section.x.meeting(columns)])]
    *_, ys, xs = section.planes.places(indices[indices >= 0])
    inside = (rows.start <= ys) & (ys < rows.stop) & (columns.start <= xs) & (xs < columns.stop)
    winners = ys[inside] - rows.start, xs[inside] - columns.start
    pixels = over_checkers(scale.paint(section.plane[slices([rows, columns])]))[..., :3]
    shown = pixels // 3
    # Lightened, so that a dark winner stands out too.
    shown[winners] = pixels[winners] // 3 * 2 + 85
    return lattice.picture(
        lambda _, __: np.dstack([shown, np.full(shown.shape[:2], 255, np.uint8)])
    )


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


def _place_key(one_row: bool, whose: str) -> Scene:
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
