"""The page that the overlay and the mask map share: input beside output, whole and magnified."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render.colours import ColourScale, by_contrast
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.cells import NUMBERED_CELL, class_keys, picture, special_keys
from fracpool_cli.render.figures.lattice import THINNEST, Lattice, Ruler, region_text
from fracpool_cli.render.figures.marks import AxisMarks, Marks
from fracpool_cli.render.figures.regions import default_region
from fracpool_cli.render.figures.scales import colour_bar, with_ticks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.planes import Patch, Region, slices
from fracpool_cli.render.rules import rule_sentences
from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.style import (
    EDGE,
    EXAMPLES,
    GAP,
    GREY,
    INK,
    PAGE_WIDTH,
    REGION,
    WINNERS,
    Colour,
    shortened,
)

Paint = Callable[[Lattice], Scene]
Annotate = Callable[[Scene, Lattice], None]

_PANEL_HEIGHT, _OVERVIEW_HEIGHT = 720, 480
_RULER_ROOM = 60
_LARGEST_OUTPUT_CELL = 240
_WIDE_PAGE, _MOST_SLICES, _LARGEST_SLICE = 1900, 3, 28


class Figure:
    """The region to magnify, its colours and its marks, and the panels that are made of them."""

    def __init__(self, section: Section, outputs: int = 1) -> None:
        self._section, view, size = section, section.view, section.size
        depth = len(section.slices[0]) if len(section.slices) == 1 else 0
        small = max(size) <= _LARGEST_SLICE and not view.look.zoom and outputs == 1
        self._slices_apart = 1 < depth <= _MOST_SLICES and small
        self._stacked = size[1] > 2.5 * size[0] and not self._slices_apart
        width, height = self._panel_size(outputs + (depth if self._slices_apart else 1))
        shown = section.plane
        if self._slices_apart:
            shown = section.volume.apply(lambda array: array.reshape(-1, *array.shape[2:]))
        self.scale = section.colour_scale(shown)
        self.output_scale = self.scale.times(section.gain)
        self._whole = range(size[0]), range(size[1])
        if view.look.zoom:
            self.region = section.asked_region()
        else:
            self.region = default_region(section, self.scale, width, height)
        self.magnified = self.region != self._whole
        self.winner_colour, frames = mark_colours(section.plane, self.region, self.scale)
        lattice = Lattice.fitted(self.region, width, height)
        self.marks = Marks(lattice, section.y, section.x, frames, section.focus)

    def _panel_size(self, panels: int) -> tuple[int, int]:
        if self._stacked:
            return PAGE_WIDTH - _RULER_ROOM, _PANEL_HEIGHT // panels
        if panels > 2:
            return _WIDE_PAGE // panels - GAP - _RULER_ROOM, _PANEL_HEIGHT
        return (PAGE_WIDTH - GAP) // 2 - _RULER_ROOM, _PANEL_HEIGHT

    def compose(
        self,
        paint_input: Callable[[Patch, int | None], Scene],
        outputs: Mapping[str, Paint],
        edges: Colour = EDGE,
        annotate: Annotate = lambda scene, lattice: None,
    ) -> Scene:
        """`paint_input` gets a plane and its depth. `outputs` are by title, for every scale.

        `annotate` draws on top of each output panel.
        """
        section, marks = self._section, self.marks
        panels = []
        for label, plane, depth in section.input_planes(self._slices_apart):
            scene = marks.with_rulers(with_ticks(paint_input(plane, depth), marks.lattice))
            panels.append(page.titled(f"Input{label}{self._where(self.region)}", scene))
        label = "".join(f", slice {at}" for at in section.depth)
        for title, paint in outputs.items() if marks.rows and marks.columns else ():
            title += label + self._where((marks.rows, marks.columns))
            panels.append(page.titled(title, self._output_panel(paint, edges, annotate)))
        if self.magnified:
            width = max(panels[0].width - _RULER_ROOM, _OVERVIEW_HEIGHT)
            overviews = self._overviews(width, outputs, annotate)
            panels = [page.column(pair, 16) for pair in zip(overviews, panels, strict=False)]
        return page.column(panels) if self._stacked else page.row(panels)

    def _where(self, region: Region) -> str:
        return f", {region_text(region, self._section.planes.flat)}" if self.magnified else ""

    def _overviews(
        self, width: int, outputs: Mapping[str, Paint], annotate: Annotate
    ) -> list[Scene]:
        section = self._section
        height = _OVERVIEW_HEIGHT // (1 + len(outputs) if self._stacked else 1)
        whole = Lattice.fitted(self._whole, width, height)
        pooled = Lattice(
            Ruler(range(section.y.windows.count), whole.y.pixels),
            Ruler(range(section.x.windows.count), whole.x.pixels),
        )
        scene = picture(section.plane, whole, self.scale, section.preview_reduction)
        frame_region(scene, whole, self.region)
        overviews = [page.titled("Input, whole", with_ticks(scene, whole))]
        for title, paint in outputs.items():
            scene = paint(pooled)
            frame_region(scene, pooled, (self.marks.rows, self.marks.columns))
            annotate(scene, pooled)
            overviews.append(page.titled(f"{title}, whole", with_ticks(scene, pooled)))
        return overviews

    def _output_panel(self, paint: Paint, edges: Colour, annotate: Annotate) -> Scene:
        """Numbered cells keep their size, so the output looks smaller. Others fill the panel."""
        marks = self.marks
        pairs = list(zip((marks.rows, marks.columns), marks.lattice, strict=True))
        cell = marks.lattice.cell
        if cell < NUMBERED_CELL:
            cell = min(_LARGEST_OUTPUT_CELL, *(ruler.pixels / len(span) for span, ruler in pairs))
        cell = int(cell) if cell >= 3 else cell
        lattice = Lattice(
            *(Ruler(span, max(round(len(span) * cell), THINNEST)) for span, _ in pairs)
        )
        scene = paint(lattice)
        y, x = (AxisMarks(Windows.identity(axis.windows.count)) for axis in marks.axes)
        cells = Marks(lattice, y, x)
        cells.draw_edges(scene, edges, cased=edges == EDGE)
        for row, column, colour in reversed(marks.examples()):
            scene.highlight(lattice.cell_rect(row, column), colour, lattice.cell)
        annotate(scene, lattice)
        # As much room for rulers as the input has on the side where the two panels line up.
        (left, top), beside = cells.ruler_room(), marks.ruler_room()
        room = (max(left, beside[0]), top) if self._stacked else (left, max(top, beside[1]))
        return cells.with_rulers(scene, room)

    def finish(self, title: str, body: Scene, legend: list[Scene], shows_values: bool) -> Scene:
        section, layers, marks = self._section, self._section.layers, self.marks
        remarks = [section.choice.caption]
        if shows_values or self.magnified:
            remarks.append(self.scale.caption)
        if shows_values and section.gain != 1:
            remarks.append(f"The output's colour scale is {section.gain:.3g} times the input's.")
        remarks += rule_sentences(section.view)
        if not marks.legible:
            remarks.append("Windows are too small to draw here; give a smaller --zoom.")
        if len(layers) > 1:
            remarks.append("Each window is all the input that one final output draws on.")
        if section.result.layers.by_plane and len(section.choice.channels) > 1:
            name = section.planes.channel_name(section.choice.channel)
            remarks.append(f"The windows are the {name} channel's.")
        if marks.has_gaps:
            legend.append(page.key("hatch", GREY, "in no window"))
        if self.magnified:
            legend.append(page.key("frame", REGION, "magnified region"))
        legend += special_keys(self.scale)
        if shows_values or self.magnified:
            legend += class_keys(section.view.source)
            if self.scale.is_diverging:
                title_of_bar = "Value" if section.gain == 1 else "Input"
                body = page.row([body, page.titled(title_of_bar, colour_bar(self.scale, 320), 0)])
        for row, column, colour in marks.examples():
            legend.append(page.key("frame", colour, section.origin_of(row, column)))
        sizes = size_text(layers[0].input_size), size_text(layers[-1].output_size)
        heading = f"{shortened(section.view.source.name)}: {title}, {sizes[0]} to {sizes[1]}"
        facts = ", ".join([*section.result.facts, f"coverage {percent(total_coverage(layers))}"])
        caption = [facts, " ".join(filter(None, remarks)), *section.view.verdict]
        return page.page(heading, caption, body, legend)


def mark_colours(plane: Patch, region: Region, scale: ColourScale) -> tuple[Colour, list[Colour]]:
    """For winners and for frames: colours that the region lacks."""
    rows, columns = (slice(None, None, len(span) // 64 + 1) for span in region)
    rgba = replace(scale).paint(plane[slices(region)][rows, columns])
    winner = by_contrast(rgba, WINNERS)[0]
    return winner, by_contrast(rgba, [colour for colour in EXAMPLES if colour != winner])


def frame_region(scene: Scene, lattice: Lattice, region: Region) -> None:
    """A region of a few pixels gets cross hairs, or nobody would find it."""
    rect = lattice.rect(*region).grown(4)
    if rect.right - rect.left < 40:
        x, y = rect.centre
        arms = [
            Rect(max(0, rect.left - 40), y - 1, rect.left, y + 1),
            Rect(rect.right, y - 1, min(scene.width, rect.right + 40), y + 1),
            Rect(x - 1, max(0, rect.top - 40), x + 1, rect.top),
            Rect(x - 1, rect.bottom, x + 1, min(scene.height, rect.bottom + 40)),
        ]
        scene.add(*(Fill(arm.grown(1), INK) for arm in arms), *(Fill(arm, REGION) for arm in arms))
    scene.cased_outline(rect, REGION, 3)
