"""The overlay: the input with its windows and winners, beside the result."""

from __future__ import annotations

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.figure import Figure
from fracpool_cli.render.lattice import Lattice
from fracpool_cli.render.page import key
from fracpool_cli.render.planes import NUMBERED_CELL, picture, write_numbers
from fracpool_cli.render.scene import Dot, Scene
from fracpool_cli.render.section import Section
from fracpool_cli.render.style import EDGE, RULERS, WINNER
from fracpool_cli.render.views import PoolView


def draw_overlay(view: PoolView) -> Array:
    section = Section(view)
    figure = Figure(section)
    marks, tones = figure.marks, figure.tones
    lattice = marks.lattice
    numbered = section.plane.shape[2] == 1 and lattice.cell >= NUMBERED_CELL

    def paint_input(plane: Array, depth: int | None) -> Scene:
        scene = picture(plane, lattice, tones, view.reduce)
        marks.shade_gaps(scene)
        marks.draw_edges(scene)
        marks.draw_examples(scene)
        winners = {(y, x) for _, _, y, x in section.winners(marks, depth)}
        radius = (
            round(0.38 * lattice.cell)
            if numbered
            else min(max(round(lattice.cell / 5), 4 + (section.x.step > 3)), 8)
        )
        scene.add(*(Dot(*lattice.centre(y, x), radius, WINNER) for y, x in sorted(winners)))
        write_numbers(scene, plane, lattice, tones, winners | marks.veiled() if numbered else ())
        return scene

    def paint_output(cells: Lattice) -> Scene:
        scene = picture(section.values, cells, tones, view.reduce)
        write_numbers(scene, section.values, cells, tones)
        return scene

    body = figure.compose(paint_input, paint_output, "Output")
    legend = []
    if marks.legible:
        stacked = "; stacked bars overlap" if marks.overlapping else ""
        legend += [
            key("frame", EDGE, "window edges"),
            key("fill", RULERS[1], f"a window's extent and number{stacked}"),
        ]
    if marks.legible and view.mask is not None:
        legend.append(key("dot", WINNER, f"winner{section.whose_winners}"))
    return figure.finish(f"fractional {view.reduce} pooling", body, legend, shows_values=True)
