"""The mask map: which input elements won, and where in its window each of them lay."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import over_checkers
from fracpool_cli.render.figures import layout
from fracpool_cli.render.figures.panels import LARGEST_CELL, Viewport, with_ticks, write_numbers
from fracpool_cli.render.figures.section import Section, bare_viewport
from fracpool_cli.render.figures.side_by_side import SideBySide
from fracpool_cli.render.planes import Patch, centred, slices
from fracpool_cli.render.scene import Dot, Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, PALE, PAPER, SMALL, Colour, region_text
from fracpool_cli.render.views import PoolView
from fracpool_cli.render.windows import DrawnAxis

# The hue says the row and the lightness the column, so both survive colour blindness.
PLACES: tuple[tuple[Colour, ...], ...] = (
    ((158, 212, 245), (46, 140, 205), (8, 70, 128)),
    ((196, 196, 196), (128, 128, 128), (62, 62, 62)),
    ((255, 208, 120), (230, 140, 0), (150, 66, 0)),
)
_COLOURS = np.array([colour for row in (*PLACES, (INK,)) for colour in row], np.uint8)
_ROWS = ("top", "middle", "bottom")
_DIMMED_HEIGHT, _NARROW = 560, 1100


def mask_map_scene(view: PoolView) -> Scene:
    section = Section(view)
    if view.look.bare:
        return _winners_on_input(section, bare_viewport(section.asked_region()))
    figure = SideBySide(section)
    marks, mask = figure.marks, section.mask
    assert mask is not None

    def colours(rows: Array, columns: Array) -> Array:
        """Each of these outputs' colour, which says where in its window the winner lay."""
        index = mask[np.ix_(rows, columns)]
        *_, y, x = section.planes.places(index)
        place = 3 * _third(section.y, rows, y.T).T + _third(section.x, columns, x)
        return _COLOURS.take(np.where(index < 0, len(_COLOURS) - 1, place), 0)

    def paint_input(plane: Patch, depth: int | None) -> Scene:
        viewport, scene = marks.viewport, marks.viewport.blank()
        scene.add(Fill(scene.bounds, PAPER if marks.legible else PALE))
        marks.hatch_gaps(scene)
        winners = section.winners(marks, depth)
        painted = colours(np.array(marks.rows), np.array(marks.columns)) if winners else _COLOURS
        for row, column, y, x in winners:
            colour = tuple(painted[row - marks.rows.start, column - marks.columns.start].tolist())
            if viewport.cell < 8:
                scene.add(Dot(*viewport.centre(y, x), 5, colour, square=True))
            else:
                scene.add(Fill(viewport.cell_rect(y, x), colour))
        marks.draw_edges(scene, INK)
        marks.draw_examples(scene)
        return scene

    def paint_output(viewport: Viewport) -> Scene:
        painted = colours(viewport.y.sampled(), viewport.x.sampled())
        scene = viewport.panel(painted)
        write_numbers(scene, viewport, Patch(mask[..., None]), lambda _: painted)
        return scene

    columns = figure.panels("Input", paint_input, {"Mask": paint_output}, edges=INK)
    body = figure.arranged(columns)
    if figure.magnified or section.choice.is_picture:
        body = _with_dimmed_input(figure, body)
    legend = [
        _place_key(section.size[0] == 1, section.whose_winners),
        layout.key("fill", PAPER, "did not win"),
    ]
    if mask[slices([marks.rows, marks.columns])].min(initial=0) < 0:
        legend.append(layout.key("fill", INK, "no winner: nothing but NaN or missing values"))
    return figure.finish("mask", body, legend, shows_values=False)


def _with_dimmed_input(figure: SideBySide, body: Scene) -> Scene:
    """Add as much of the input as fits, with its winners lit: above the body, or else beside it."""
    section, magnified = figure.section, figure.marks.viewport.region
    beside = body.width < _NARROW
    room = (max(body.height - 80, 80), _NARROW) if beside else (_DIMMED_HEIGHT, body.width - 60)
    cell = min(max(min(room[0] // section.size[0], room[1] // section.size[1]), 4), LARGEST_CELL)
    rows, columns = (
        centred(whole, span[len(span) // 2], max(1, pixels // cell))
        for whole, span, pixels in zip(section.whole, magnified, room, strict=True)
    )
    viewport = Viewport.of((rows, columns), cell)
    where = region_text(viewport.region, section.planes.flat)
    scene = with_ticks(_winners_on_input(section, viewport), viewport)
    panel = layout.titled(f"Winners over the dimmed input, {where}", scene)
    return layout.row([panel, body]) if beside else layout.column([panel, body])


def _winners_on_input(section: Section, viewport: Viewport) -> Scene:
    """A region of the input, dimmed but for its winners."""
    assert section.mask is not None
    rows, columns = viewport.region
    indices = section.mask[slices([section.y.meeting(rows), section.x.meeting(columns)])]
    *_, ys, xs = section.planes.places(indices[indices >= 0])
    inside = (rows.start <= ys) & (ys < rows.stop) & (columns.start <= xs) & (xs < columns.stop)
    winners = ys[inside] - rows.start, xs[inside] - columns.start
    pixels = over_checkers(section.scale.paint(section.plane[slices([rows, columns])]))[..., :3]
    shown = pixels // 3
    # Lightened, so that a dark winner stands out too.
    shown[winners] = pixels[winners] // 3 * 2 + 85
    return viewport.panel(shown)


def _third(axis: DrawnAxis, numbers: Array, places: Array) -> Array:
    """0, 1 or 2: the third of its window that each place lies in, along the last axis."""
    if numbers[-1] - numbers[0] < 1 << 20:  # Else too many windows lie between those sampled.
        bounds = axis.windows.between(numbers[0], numbers[-1] + 1)
        starts, ends = (each[numbers - numbers[0]] for each in bounds)
    else:
        starts, ends = np.array([(w.start, w.stop) for w in map(axis.window, numbers)]).T
    thirds: Array = (6 * (places - starts) + 3) // (2 * (ends - starts))
    return thirds


def _place_key(one_row: bool, whose: str) -> Scene:
    """The legend's table of the colours that stand for places in a window."""
    rows = [("", PLACES[1])] if one_row else list(zip(_ROWS, PLACES, strict=True))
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
    return layout.row([scene, layout.paragraph(text, 480)], 14)
