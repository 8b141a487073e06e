"""The overlay: the input with its windows and winners, beside the result."""

from __future__ import annotations

from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures import page, ranks
from fracpool_cli.render.figures.bare import bare_lattice
from fracpool_cli.render.figures.cells import NUMBERED_CELL, picture, write_numbers
from fracpool_cli.render.figures.figure import Figure, mark_colours
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.figures.marks import Marks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.figures.weights import worked_example
from fracpool_cli.render.planes import Patch, slices
from fracpool_cli.render.previews import downsampled
from fracpool_cli.render.rules import operator_name
from fracpool_cli.render.scene import Dot, Scene
from fracpool_cli.render.style import DIFFERENT, EDGE, RULERS, SHARED, Colour
from fracpool_cli.render.views import PoolView, Ranking, Theirs

_SMALLEST_MARK = 9


def overlay_scene(view: PoolView) -> Scene:
    section = Section(view)
    if view.look.bare:
        return _bare(section)
    figure = Figure(section, 1 if view.theirs is None else 2)
    if view.theirs is not None:
        return _compared(figure, section, view.theirs)
    outputs = {"Output": partial(_output, section, section.values, figure.output_scale)}
    legend = _legend(figure, section)
    if view.heads:
        body = _with_head(figure, section, view.heads[0], outputs, legend)
    else:
        body = figure.compose(partial(_input, figure, section), outputs)
    if example := worked_example(section, figure.marks):
        body = page.column([body, example], 20)
    elif figure.marks.weighted:
        legend.append(page.line("An element that an edge cuts counts by its share on each side."))
    return figure.finish(operator_name(view), body, legend, shows_values=True)


def _bare(section: Section) -> Scene:
    """The input under its grid. Of a comparison, their result with its differences framed."""
    scale, theirs = section.colour_scale(section.plane), section.view.theirs
    region = section.asked_region()
    if theirs is not None:
        outputs = section.y.meeting(region[0]), section.x.meeting(region[1])
        if all(outputs):
            cells = bare_lattice(outputs)
            scene = _output(
                section, section.output(theirs.values), scale.times(section.gain), cells
            )
            _mark_differences(section.chosen_channel(theirs.differs), scene, cells)
            return scene
    marks = Marks(bare_lattice(region, section.least_step), section.y, section.x, colours=())
    if marks.legible and marks.lattice.cell >= _SMALLEST_MARK:
        winner_colour, _ = mark_colours(section.plane, region, scale)
        return _marked_input(section, marks, scale, winner_colour, section.plane, None)
    scene = picture(section.plane, marks.lattice, scale)
    marks.draw_fine_grid(scene)
    return scene


def _input(figure: Figure, section: Section, plane: Patch, depth: int | None) -> Scene:
    return _marked_input(section, figure.marks, figure.scale, figure.winner_colour, plane, depth)


def _marked_input(
    section: Section,
    marks: Marks,
    scale: ColourScale,
    winner_colour: Colour,
    plane: Patch,
    depth: int | None,
) -> Scene:
    lattice = marks.lattice
    scene = picture(plane, lattice, scale, section.preview_reduction)
    marks.shade_gaps(scene)
    if not scale.is_diverging:  # There, a blue tint would read as a negative value.
        marks.tint_shared(scene)
    marks.draw_edges(scene)
    marks.draw_examples(scene)
    winners = {(y, x) for _, _, y, x in section.winners(marks, depth)}
    numbered = plane.shape[2] == 1 and lattice.cell >= NUMBERED_CELL
    if numbered:
        radius = round(0.37 * lattice.cell)
    else:
        least = 6 if section.x.step > 3 else 4
        radius = min(max(round(lattice.cell / 4), least), 9)
    scene.add(*(Dot(*lattice.centre(*at), radius, winner_colour) for at in sorted(winners)))
    if numbered:
        write_numbers(
            scene, plane, lattice, scale, winners | marks.veiled(), with_halo=marks.weighted
        )
    return scene


def _output(section: Section, values: Patch, scale: ColourScale, cells: Lattice) -> Scene:
    scene = picture(values, cells, scale, section.preview_reduction)
    if values.shape[2] == 1:
        write_numbers(scene, values, cells, scale)
    return scene


def _legend(figure: Figure, section: Section) -> list[Scene]:
    if not figure.marks.legible:
        return []
    stacked = "; stacked bars overlap" if figure.marks.overlapping else ""
    legend = [
        page.key("frame", EDGE, "window edges"),
        page.key("fill", RULERS[1], f"a window's extent and its output's number{stacked}"),
    ]
    if figure.marks.shared_bands() and not figure.scale.is_diverging:
        legend.append(page.key("fill", SHARED, "in two windows"))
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
    bag = min(section.choice.sample, len(head.extremes.high.mask) - 1)
    sides = ranks.sides_of(head, bag, section.choice.channel)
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
    return page.column([body, lists, *ranks.outcome(head, bag, section.choice.channel)], 20)


def _compared(figure: Figure, section: Section, theirs: Theirs) -> Scene:
    differs = section.chosen_channel(theirs.differs)
    both = {"Ours": section.values, "Theirs": section.output(theirs.values)}
    body = figure.compose(
        partial(_input, figure, section),
        {
            title: partial(_output, section, values, figure.output_scale)
            for title, values in both.items()
        },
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
    found = downsampled(part, height, width, ColourScale(stretched=True)).values[..., 0]
    coarse = Lattice(
        cells.y._replace(elements=range(height)), cells.x._replace(elements=range(width))
    )
    thickness = 4 if coarse.cell > 30 else 2
    for y, x in np.argwhere(found).tolist():
        scene.cased_outline(coarse.cell_rect(y, x).grown(-thickness + 1), DIFFERENT, thickness)
