"""The figure of grids by themselves, side by side."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.layers import percent, total_coverage
from fracpool_cli.render.figures import layout
from fracpool_cli.render.figures.layout import Panel
from fracpool_cli.render.figures.marks import BY_SHARES, OF_LAYERS, WindowMarks
from fracpool_cli.render.figures.panels import Viewport, with_ticks
from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.style import BLUE, EXAMPLES, GREY, MOVED, PAPER, RULERS, region_text
from fracpool_cli.render.views import GridStack, GridView
from fracpool_cli.render.windows import DrawnAxis, drawn_axes

_WIDTH, _LARGEST_SIDE, _ROW_WIDTH = 2000, 800, 1400
_TINTS = ((228, 241, 251), RULERS[0])
_SHARED_TINT = (208, 194, 236)


def grids_scene(view: GridView, title: str | None = None) -> Scene:
    stacks, layers = view.stacks, view.stacks[0].layers
    across = 1 if len(layers[0].input_size) == 1 else layout.panels_across(len(stacks))
    side = min(_WIDTH // across - 100, _LARGEST_SIDE)
    # Only grids of one size are compared. A grid has no differences from itself.
    comparable = len({stack.layers[-1].output_size for stack in stacks}) == 1
    drawn = [_panel(stack, stacks[0] if comparable else stack, side) for stack in stacks]
    panels, all_marks = zip(*drawn, strict=True)
    legend = [
        layout.key("frame", BLUE, "window"),
        layout.key("fill", RULERS[1], "its extent and number; grey numbers count input elements"),
    ]
    if any(marks.gaps for marks in all_marks):
        legend.append(layout.key("hatch", GREY, "in no window"))
    if any(marks.shared_bands() for marks in all_marks):
        legend.append(layout.key("fill", _SHARED_TINT, "in two windows"))
    if any(map(_frames_examples, all_marks)):
        text = "three neighbouring windows; stacked bars overlap"
        legend.append(layout.key("frame", EXAMPLES[0], text))
    if any(marks.weighted for marks in all_marks):
        legend.append(layout.line(BY_SHARES))
    if any(marks.moved_edges() for marks in all_marks):
        legend.append(layout.key("fill", MOVED, f"differs from {stacks[0].facts[0]}"))
    sizes = f"{size_text(layers[0].input_size)} to {size_text(layers[-1].output_size)}"
    captions, body = [OF_LAYERS] if len(layers) > 1 else [], layout.grid(panels, across)
    return layout.figure(title or f"Pooling grid, {sizes}", captions, body, legend)


def _panel(stack: GridStack, first: GridStack, side: int) -> tuple[Panel, WindowMarks]:
    """Draw a stack's rows and columns, and below them a strip for each axis of depth."""
    *depths, y, x = drawn_axes(stack.layers)
    *first_depths, first_y, first_x = drawn_axes(first.layers)
    flat = len(stack.layers[0].input_size) == 1
    scene, marks = _windows(y, x, (first_y, first_x), _ROW_WIDTH if flat else side, side)
    for depth, first_depth in zip(depths, first_depths, strict=True):
        strip, _ = _windows(DrawnAxis.identity(1), depth, (None, first_depth), side, side)
        scene = layout.column([scene, layout.titled("depth", strip)], 4)
    coverage = f"coverage {percent(total_coverage(stack.layers))}"
    if tuple(map(len, marks.viewport.region)) != (y.windows.size, x.windows.size):
        coverage += f"; showing {region_text(marks.viewport.region, flat)}"
    heading, *facts = stack.facts or ("",)
    return Panel(heading, scene, [", ".join(facts), coverage] if facts else [coverage]), marks


def _windows(
    y: DrawnAxis, x: DrawnAxis, first: Sequence[DrawnAxis | None], width: int, height: int
) -> tuple[Scene, WindowMarks]:
    """Draw as many windows as can be told apart, from the first on."""
    steps = [axis.step for axis in (y, x) if axis.windows.count > 1] or [max(y.step, x.step)]
    rows = _first_elements(y, int(min(steps) * height / 12))
    columns = _first_elements(x, int(min(steps) * width / 12))
    viewport = Viewport.fitted((rows, columns), width, height)
    marks, scene = WindowMarks(viewport, y, x, first=first), viewport.blank()
    scene.add(Fill(scene.bounds, _TINTS[0])).fill(marks.shared_bands(), _SHARED_TINT)
    if marks.legible and not (marks.overlapping or marks.weighted):
        for row, column in itertools.product(marks.rows, marks.columns):
            if (row + column) % 2:
                scene.add(Fill(viewport.rect(y.window(row), x.window(column)), _TINTS[1]))
    if viewport.cell >= 7:
        lines = [Rect(0, at, scene.width, at + 1) for at in map(viewport.y.at, rows[1:])]
        lines += [Rect(at, 0, at + 1, scene.height) for at in map(viewport.x.at, columns[1:])]
        scene.fill(lines, PAPER)
    marks.hatch_gaps(scene)
    marks.draw_edges(scene, BLUE)
    scene.fill(marks.moved_edges(), MOVED)
    if _frames_examples(marks):
        marks.draw_examples(scene)
    return marks.with_bars(with_ticks(scene, viewport)), marks


def _frames_examples(marks: WindowMarks) -> bool:
    """True where windows overlap so widely that their edges alone do not tell them apart."""
    return marks.overlapping and not marks.shared_bands()


def _first_elements(axis: DrawnAxis, most: int) -> range:
    """At most `most` elements from the start, up to a window's edge if that is possible."""
    if axis.windows.size <= most:
        return range(axis.windows.size)
    seen = axis.meeting(range(most))
    return range(axis.window(seen[-1]).start if len(seen) > 1 else most)
