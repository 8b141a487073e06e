"""Grids by themselves, side by side."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.lattice import Lattice, region_text
from fracpool_cli.render.figures.marks import AxisMarks, Marks, drawn_axes
from fracpool_cli.render.figures.scales import with_ticks
from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.style import BLUE, EXAMPLES, GREY, MOVED, PAPER, RULERS, SMALL
from fracpool_cli.render.views import GridStack, GridView

_WIDTH, _COLUMNS = 2000, 4
_LARGEST_SIDE = 800
_TINTS = ((228, 241, 251), RULERS[0])
_SHARED_TINT = (208, 194, 236)


def grids_scene(view: GridView, title: str | None = None) -> Scene:
    stacks = view.stacks
    columns = (
        1
        if len(stacks[0].layers[0].input_size) == 1
        else math.ceil(len(stacks) / math.ceil(len(stacks) / _COLUMNS))
    )
    side = min(_WIDTH // columns - 100, _LARGEST_SIDE)
    # Only grids of one size are compared. A grid has no differences from itself.
    comparable = len({stack.layers[-1].output_size for stack in stacks}) == 1
    drawn = [_panel(stack, stacks[0] if comparable else stack, side) for stack in stacks]
    panels, all_marks = zip(*drawn, strict=True)
    rows = [page.row(panels[first : first + columns]) for first in range(0, len(panels), columns)]
    legend = [
        page.key("frame", BLUE, "window"),
        page.key("fill", RULERS[1], "its extent and number; grey numbers count input elements"),
    ]
    if any(marks.has_gaps for marks in all_marks):
        legend.append(page.key("hatch", GREY, "in no window"))
    if any(marks.shared_bands() for marks in all_marks):
        legend.append(page.key("fill", _SHARED_TINT, "in two windows"))
    if any(_frames_examples(marks) for marks in all_marks):
        legend.append(
            page.key("frame", EXAMPLES[0], "three neighbouring windows; stacked bars overlap")
        )
    if any(marks.weighted for marks in all_marks):
        legend.append(page.line("An element that an edge cuts counts by its share on each side."))
    if any(marks.draw_moved_edges(Scene(0, 0)) for marks in all_marks):
        legend.append(page.key("fill", MOVED, f"differs from {stacks[0].facts[0]}"))
    layers = stacks[0].layers
    sizes = f"{size_text(layers[0].input_size)} to {size_text(layers[-1].output_size)}"
    caption = []
    if len(layers) > 1:
        caption.append("Each window is all the input that one final output draws on.")
    return page.page(title or f"Pooling grid, {sizes}", caption, page.column(rows), legend)


def _panel(stack: GridStack, first: GridStack, side: int) -> tuple[Scene, Marks]:
    *depths, y, x = drawn_axes(stack.layers)
    flat = len(stack.layers[0].input_size) == 1
    *first_depths, first_y, first_x = drawn_axes(first.layers)
    scene, marks = _lattice(y, x, (first_y, first_x), 1400 if flat else side, side)
    remarks = [f"coverage {percent(total_coverage(stack.layers))}"]
    region = marks.lattice.y.elements, marks.lattice.x.elements
    if tuple(map(len, region)) != (y.windows.size, x.windows.size):
        remarks.append(f"showing {region_text(region, flat)}")
    width = max(scene.width, 400)
    small = (", ".join(stack.facts[1:]), "; ".join(remarks))
    parts = [
        page.line(stack.facts[0] if stack.facts else ""),
        *(page.paragraph(text, width, SMALL, GREY) for text in small if text),
        scene,
    ]
    for depth, first_depth in zip(depths, first_depths, strict=True):
        strip, _ = _lattice(AxisMarks(Windows.identity(1)), depth, (None, first_depth), side, side)
        parts.append(page.titled("depth", strip))
    return page.column(parts, 4), marks


def _lattice(
    y: AxisMarks, x: AxisMarks, first: Sequence[AxisMarks | None], width: int, height: int
) -> tuple[Scene, Marks]:
    """As many windows as can be told apart, from the first on."""
    steps = [axis.step for axis in (y, x) if axis.windows.count > 1] or [max(y.step, x.step)]
    rows, columns = (
        _first_elements(axis, int(min(steps) * pixels / 12))
        for axis, pixels in ((y, height), (x, width))
    )
    lattice = Lattice.fitted((rows, columns), width, height)
    marks, scene = Marks(lattice, y, x, first=first), lattice.blank()
    scene.add(Fill(lattice.bounds, _TINTS[0]))
    scene.add(*(Fill(band, _SHARED_TINT) for band in marks.shared_bands()))
    if marks.legible and not (marks.overlapping or marks.weighted):
        for row, column in itertools.product(marks.rows, marks.columns):
            if (row + column) % 2:
                scene.add(Fill(lattice.rect(y.window(row), x.window(column)), _TINTS[1]))
    if lattice.cell >= 7:
        scene.add(
            *(Fill(Rect(0, at, scene.width, at + 1), PAPER) for at in map(lattice.y.at, rows[1:]))
        )
        scene.add(
            *(
                Fill(Rect(at, 0, at + 1, scene.height), PAPER)
                for at in map(lattice.x.at, columns[1:])
            )
        )
    marks.shade_gaps(scene)
    marks.draw_edges(scene, BLUE, cased=False)
    marks.draw_moved_edges(scene)
    if _frames_examples(marks):
        marks.draw_examples(scene)
    return marks.with_rulers(with_ticks(scene, lattice)), marks


def _frames_examples(marks: Marks) -> bool:
    """Where windows overlap widely, their edges alone do not tell them apart."""
    return marks.overlapping and not marks.shared_bands()


def _first_elements(axis: AxisMarks, most: int) -> range:
    if axis.windows.size <= most:
        return range(axis.windows.size)
    seen = axis.meeting(range(most))
    return range(axis.window(seen[-1]).start if len(seen) > 1 else most)
