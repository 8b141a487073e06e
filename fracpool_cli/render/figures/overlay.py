"""The overlay: the input with its windows and winners, beside the result."""

from __future__ import annotations

from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.render.figures import page, ranks
from fracpool_cli.render.figures.cells import NUMBERED_CELL, picture, write_numbers
from fracpool_cli.render.figures.figure import Figure
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.planes import Patch, slices
from fracpool_cli.render.previews import reduced
from fracpool_cli.render.scene import Dot, Scene
from fracpool_cli.render.style import DIFFERENT, EDGE, RULERS
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import PoolView, Ranking, Theirs

_SMALLEST_MARK = 9


def overlay_scene(view: PoolView) -> Scene:
    section = Section(view)
    figure = Figure(section, 1 if view.theirs is None else 2)
    if view.theirs is not None:
        return _compared(figure, section, view.theirs)
    outputs = {"Output": partial(_output, section, section.values, figure.tones)}
    legend, title = _legend(figure, section), f"fractional {view.reduce} pooling"
    if view.heads:
        body = _with_head(figure, section, view.heads[0], outputs, legend)
    else:
        body = figure.compose(partial(_input, figure, section), outputs)
    return figure.finish(title, body, legend, shows_values=True)


def _input(figure: Figure, section: Section, plane: Patch, depth: int | None) -> Scene:
    marks, lattice = figure.marks, figure.marks.lattice
    scene = picture(plane, lattice, figure.tones, section.view.reduce)
    marks.shade_gaps(scene)
    marks.draw_edges(scene)
    marks.draw_examples(scene)
    winners = {(y, x) for _, _, y, x in section.winners(marks, depth)}
    numbered = plane.shape[2] == 1 and lattice.cell >= NUMBERED_CELL
    radius = min(max(round(lattice.cell / 4), 4 + 2 * (section.x.step > 3)), 9)
    radius = round(0.37 * lattice.cell) if numbered else radius
    scene.add(*(Dot(*lattice.centre(*at), radius, figure.winner_colour) for at in sorted(winners)))
    if numbered:
        write_numbers(scene, plane, lattice, figure.tones, winners | marks.veiled())
    return scene


def _output(section: Section, values: Patch, tones: Tones, cells: Lattice) -> Scene:
    scene = picture(values, cells, tones, section.view.reduce)
    if values.shape[2] == 1:
        write_numbers(scene, values, cells, tones)
    return scene


def _legend(figure: Figure, section: Section) -> list[Scene]:
    if not figure.marks.legible:
        return []
    stacked = "; stacked bars overlap" if figure.marks.overlapping else ""
    legend = [
        page.key("frame", EDGE, "window edges"),
        page.key("fill", RULERS[1], f"a window's extent and its output's number{stacked}"),
    ]
    if section.mask is not None:
        legend.append(page.key("dot", figure.winner_colour, f"winner{section.whose_winners}"))
    return legend


def _with_head(
    figure: Figure,
    section: Section,
    head: Ranking,
    outputs: dict[str, partial[Scene]],
    legend: list[Scene],
) -> Scene:
    """The extremes that Weldon pooling then took are marked on the output, and listed."""
    sides = ranks.sides_of(head, 0, section.choice.channel)
    size = pooled_size(section.result.values.shape, section.view.source.layout)

    def place_of(index: int) -> list[int]:
        return [int(at) for at in section.planes.places(np.array(index), size)]

    def cell_of(index: int) -> tuple[int, int] | None:
        *depth, row, column = place_of(index)
        return (row, column) if tuple(depth) == section.depth else None

    def label(index: int) -> str:
        return f"output {index if section.planes.flat else tuple(place_of(index))}"

    body = figure.compose(
        partial(_input, figure, section),
        outputs,
        annotate=lambda scene, cells: ranks.mark_cells(scene, cells, sides, cell_of),
    )
    legend += ranks.keys(sides, " outputs")
    lists = page.row([ranks.listed(side, label) for side in sides])
    return page.column([body, lists, *ranks.outcome(head, 0, section.choice.channel)], 20)


def _compared(figure: Figure, section: Section, theirs: Theirs) -> Scene:
    differs = section.own(theirs.differs)
    both = {"Ours": section.values, "Theirs": section.output(theirs.values)}
    body = figure.compose(
        partial(_input, figure, section),
        {title: partial(_output, section, values, figure.tones) for title, values in both.items()},
        annotate=partial(_mark_differences, differs),
    )
    legend = _legend(figure, section)
    if differs.any():
        whose = f"{np.count_nonzero(differs):,} in this plane"
        legend.append(page.key("frame", DIFFERENT, f"value or mask differs ({whose})"))
    return figure.finish("ours and theirs", body, legend, shows_values=True)


def _mark_differences(differs: Array, scene: Scene, cells: Lattice) -> None:
    """Where cells are too small to frame, one frame stands for all that it covers."""
    part = Patch(differs[slices([cells.y.elements, cells.x.elements])][..., None])
    height, width = (min(len(side.elements), side.pixels // _SMALLEST_MARK) for side in cells)
    found = reduced(part, height, width, Tones(stretched=True), "max").values[..., 0]
    coarse = Lattice(
        cells.y._replace(elements=range(height)), cells.x._replace(elements=range(width))
    )
    thickness = 4 if coarse.cell > 30 else 2
    for y, x in np.argwhere(found).tolist():
        scene.cased_outline(coarse.cell_rect(y, x).grown(-thickness + 1), DIFFERENT, thickness)
