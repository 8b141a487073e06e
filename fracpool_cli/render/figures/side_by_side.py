"""The figure that the overlay and the mask map share: input beside output, whole and magnified."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence

from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.layers import percent, total_coverage
from fracpool_cli.render.figures import layout, panels
from fracpool_cli.render.figures.layout import Panel
from fracpool_cli.render.figures.marks import OF_LAYERS, WindowMarks
from fracpool_cli.render.figures.panels import PixelAxis, Viewport, frame_region, with_ticks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.planes import Patch, Region
from fracpool_cli.render.rules import rule_sentences
from fracpool_cli.render.scene import Scene
from fracpool_cli.render.style import (
    EDGE,
    GAP,
    GREY,
    REGION,
    Colour,
    region_text,
    sentences,
    shortened,
)
from fracpool_cli.render.windows import DrawnAxis

PaintInput = Callable[[Patch, int | None], Scene]
"""Draws a plane of the input, given its depth if it is a single slice."""
PaintOutput = Callable[[Viewport], Scene]
Annotate = Callable[[Scene, Viewport], None]

_WIDTHS = {2: 1552, 3: 1900}
"""The room for a row of so many panels."""
_WIDEST, _STACKED_WIDTH = 2300, 1460
_PANEL_HEIGHT, _OVERVIEW_HEIGHT = 720, 480
_BAR_ROOM, _LARGEST_OUTPUT_CELL = 60, 240


class SideBySide:
    """The magnified region of a section and its marks, for so many input and output panels."""

    def __init__(self, section: Section, inputs: int = 1, outputs: int = 1) -> None:
        self.section = section
        self._stacked = section.size[1] > 2.5 * section.size[0] and not section.slices_apart
        count = outputs + inputs * len(section.input_planes())
        width, height = _WIDTHS.get(count, _WIDEST) // count - GAP - _BAR_ROOM, _PANEL_HEIGHT
        if self._stacked:
            width, height = _STACKED_WIDTH, _PANEL_HEIGHT // (1 + outputs // inputs)
        region = section.region_for(width, height)
        self.magnified = region != section.whole
        self.winner_colour, frames = section.mark_colours(region)
        viewport = Viewport.fitted(region, width, height)
        self.marks = WindowMarks(viewport, section.y, section.x, frames, section.focus)

    def showing(self, section: Section) -> SideBySide:
        """The same region and framed windows, for another image on the same grid."""
        other = copy.copy(self)
        other.section = section
        other.marks = WindowMarks(self.marks.viewport, section.y, section.x)
        other.marks.examples = self.marks.examples
        return other

    def panels(
        self,
        name: str,
        paint_input: PaintInput,
        outputs: Mapping[str, PaintOutput],
        annotate: Annotate | None = None,
        edges: Colour = EDGE,
    ) -> list[list[Panel]]:
        """Draw an input and its `outputs`: each whole if only a part is magnified, and then that.

        `name` and the keys of `outputs` are their headings. `annotate` draws on top of each output.
        """
        section, marks, viewport = self.section, self.marks, self.marks.viewport
        seen = marks.rows, marks.columns
        annotate = annotate or (lambda scene, viewport: None)
        details = []
        for label, plane, depth in section.input_planes():
            scene = marks.with_bars(with_ticks(paint_input(plane, depth), viewport))
            details.append(Panel(name + label + self._where(viewport.region), scene))
        label = "".join(f", slice {at}" for at in section.depth)
        if all(seen):  # A zoom may lie wholly in a gap.
            for heading, paint in outputs.items():
                scene = self._output_panel(paint, edges, annotate)
                details.append(Panel(heading + label + self._where(seen), scene))
        if not self.magnified:
            return [[panel] for panel in details]
        width = max(details[0].scene.width - _BAR_ROOM, _OVERVIEW_HEIGHT)
        height = _OVERVIEW_HEIGHT // (1 + len(outputs) if self._stacked else 1)
        whole = Viewport.fitted(section.whole, width, height)
        scene = whole.picture(section.plane, section.scale, section.preview_reduction)
        frame_region(scene, whole, viewport.region)
        overviews = [Panel(f"{name}, whole", with_ticks(scene, whole))]
        sides = zip(marks.axes, whole, strict=True)
        pooled = Viewport(*(PixelAxis(range(axis.windows.count), n) for axis, (_, n) in sides))
        for heading, paint in outputs.items():
            scene = paint(pooled)
            frame_region(scene, pooled, seen)
            annotate(scene, pooled)
            overviews.append(Panel(f"{heading}, whole", with_ticks(scene, pooled)))
        return [list(pair) for pair in zip(overviews, details, strict=False)]

    def arranged(self, columns: Sequence[Sequence[Panel]]) -> Scene:
        """Lay out what `panels` drew: side by side, or for a wide input one below the other."""
        if self._stacked:
            return layout.grid([panel for column in columns for panel in column], 1)
        rows = zip(*columns, strict=True)
        return layout.grid([panel for row in rows for panel in row], len(columns))

    def finish(self, title: str, body: Scene, legend: list[Scene], shows_values: bool) -> Scene:
        """Add the title, the captions, and what both kinds of figure have in their legends."""
        section, view, marks = self.section, self.section.view, self.marks
        scale, grids, has_scale = section.scale, section.grids, shows_values or self.magnified
        remarks = [section.choice.caption(), scale.caption if has_scale else ""]
        if shows_values and section.gain != 1:
            remarks.append(f"The output's colour scale is {section.gain:.3g} times the input's.")
        remarks += rule_sentences(view)
        if not marks.legible:
            remarks.append("Windows are too small to draw here; give a smaller --zoom.")
        if len(grids) > 1:
            remarks.append(OF_LAYERS)
        if view.pooler.layers.by_plane and len(section.choice.channels) > 1:
            name = section.planes.channel_name(section.choice.channel)
            remarks.append(f"The windows are the {name} channel's.")
        if marks.gaps:
            legend.append(layout.key("hatch", GREY, "in no window"))
        if self.magnified:
            legend.append(layout.key("frame", REGION, "magnified region"))
        legend += panels.special_keys(scale)
        if has_scale:
            legend += panels.class_keys(section.planes)
        if has_scale and scale.is_diverging:
            heading = "Value" if section.gain == 1 else "Input"
            body = layout.row([body, layout.titled(heading, panels.colour_bar(scale, 320))])
        for row, column, colour in marks.examples:
            legend.append(layout.key("frame", colour, section.origin_of(row, column)))
        sizes = f"{size_text(grids[0].input_size)} to {size_text(grids[-1].output_size)}"
        facts = ", ".join([*view.facts, f"coverage {percent(total_coverage(grids))}"])
        captions = [facts, sentences(*remarks), *view.verdict]
        return layout.figure(f"{shortened(view.title)}: {title}, {sizes}", captions, body, legend)

    def _where(self, region: Region) -> str:
        """The end of a heading, which names the region if it is only a part."""
        return f", {region_text(region, self.section.planes.flat)}" if self.magnified else ""

    def _output_panel(self, paint: PaintOutput, edges: Colour, annotate: Annotate) -> Scene:
        """Draw the outputs of the windows in view: as large as fits, unless cells are numbered."""
        marks, cell = self.marks, self.marks.viewport.cell
        if cell < panels.NUMBERED_CELL:
            height, width = marks.viewport.y.pixels, marks.viewport.x.pixels
            cell = min(_LARGEST_OUTPUT_CELL, height / len(marks.rows), width / len(marks.columns))
        viewport = Viewport.of((marks.rows, marks.columns), cell, panels.THINNEST)
        scene = paint(viewport)
        rows, columns = (DrawnAxis.identity(axis.windows.count) for axis in marks.axes)
        cells = WindowMarks(viewport, rows, columns)
        cells.draw_edges(scene, edges)
        for row, column, colour in reversed(marks.examples):
            scene.highlight(viewport.cell_rect(row, column), colour, viewport.cell)
        annotate(scene, viewport)
        # As much room for bars as the input has on the side where the two panels line up.
        (left, top), beside = cells.bar_room(), marks.bar_room()
        room = (max(left, beside[0]), top) if self._stacked else (left, max(top, beside[1]))
        return cells.with_bars(scene, room)
