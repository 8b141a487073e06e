"""The page that the overlay and the mask map share: input beside output, whole and magnified."""

from __future__ import annotations

from collections.abc import Callable

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render import page
from fracpool_cli.render.lattice import THINNEST, Lattice, Region, Ruler, region_text, zoomed
from fracpool_cli.render.marks import Axis, Marks, frame_example
from fracpool_cli.render.planes import NUMBERED_CELL, picture
from fracpool_cli.render.raster import to_pixels
from fracpool_cli.render.regions import default_region
from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.section import Section
from fracpool_cli.render.style import EDGE, GAP, GREY, INK, PAGE_WIDTH, REGION, Colour, legible
from fracpool_cli.render.tones import Tones

Paint = Callable[[Lattice], Scene]

_PANEL_HEIGHT, _OVERVIEW_HEIGHT = 720, 480
_RULER_ROOM = 60
_LARGEST_OUTPUT_CELL = 240
_SLICES_WIDTH, _MOST_SLICES, _LARGEST_SLICE = 2020, 3, 28


class Figure:
    def __init__(self, section: Section) -> None:
        self._section, view, size = section, section.view, section.size
        slices = len(section.slices[0]) if len(section.slices) == 1 else 0
        self._apart = 1 < slices <= _MOST_SLICES and max(size) <= _LARGEST_SLICE and not view.zoom
        self._stacked = size[1] > 2.5 * size[0] and not self._apart
        width, height = (PAGE_WIDTH - GAP) // 2 - _RULER_ROOM, _PANEL_HEIGHT
        shown = section.plane
        if self._stacked:
            width, height = PAGE_WIDTH - _RULER_ROOM, _PANEL_HEIGHT // 2
        elif self._apart:
            width = _SLICES_WIDTH // (slices + 1) - GAP - _RULER_ROOM
            shown = section.volume.reshape(-1, *shown.shape[1:])
        self.tones = Tones.fitted(shown, section.choice.is_picture, view.source.palette)
        self._whole = range(size[0]), range(size[1])
        if view.zoom:
            self._region = zoomed(view.zoom, size)
        else:
            self._region = default_region(section, self.tones, width, height)
        self._magnified = self._region != self._whole
        self.marks = Marks(Lattice.fitted(self._region, width, height), section.y, section.x)

    def compose(
        self,
        paint_input: Callable[[Array, int | None], Scene],
        paint_output: Paint,
        output_title: str,
        edges: Colour = EDGE,
    ) -> Scene:
        """`paint_input` gets a plane and its depth; `paint_output` is used at every scale."""
        section, marks = self._section, self.marks
        panels = []
        for label, plane, depth in section.input_planes(self._apart):
            scene = marks.with_rulers(paint_input(plane, depth))
            panels.append(page.titled(f"Input{label}{self._where(self._region)}", scene))
        if marks.rows and marks.columns:
            label = "".join(f", slice {at}" for at in section.depth)
            title = f"{output_title}{label}{self._where((marks.rows, marks.columns))}"
            panels.append(page.titled(title, self._output_panel(paint_output, edges)))
        if self._magnified:
            overviews = self._overviews(panels[0].width, paint_output, output_title)
            panels = [page.column(pair, 20) for pair in zip(overviews, panels, strict=False)]
        return page.column(panels) if self._stacked else page.row(panels)

    def _where(self, region: Region) -> str:
        return f", {region_text(region, self._section.flat)}" if self._magnified else ""

    def _overviews(self, width: int, paint_output: Paint, output_title: str) -> list[Scene]:
        section, outputs = self._section, (self.marks.rows, self.marks.columns)
        whole = Lattice.fitted(self._whole, width, _OVERVIEW_HEIGHT // (2 if self._stacked else 1))
        pooled = Lattice(
            Ruler(range(section.y.windows.count), whole.y.pixels),
            Ruler(range(section.x.windows.count), whole.x.pixels),
        )
        source = picture(section.plane, whole, self.tones, section.view.reduce)
        return [
            page.titled("Whole input", _marked(source, whole, self._region)),
            page.titled(f"{output_title}, whole", _marked(paint_output(pooled), pooled, outputs)),
        ]

    def _output_panel(self, paint: Paint, edges: Colour) -> Scene:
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
        cells = Marks(lattice, *(Axis(Windows.identity(axis.windows.count)) for axis in marks.axes))
        cells.draw_edges(scene, edges, cased=edges == EDGE)
        for row, column, colour in reversed(marks.examples()):
            rect = lattice.rect(range(row, row + 1), range(column, column + 1))
            frame_example(scene, rect, colour)
        # As much room for rulers as the input has on the side where the two panels line up.
        (left, top), beside = cells.ruler_room(), marks.ruler_room()
        room = (max(left, beside[0]), top) if self._stacked else (left, max(top, beside[1]))
        return cells.with_rulers(scene, room)

    def finish(self, title: str, body: Scene, legend: list[Scene], shows_values: bool) -> Array:
        section, view, marks = self._section, self._section.view, self.marks
        remarks = [section.choice.caption]
        if shows_values or self._magnified:
            remarks.append(self.tones.caption)
        if not marks.legible:
            remarks.append("Windows are too small to draw here; give a smaller --zoom.")
        if len(view.layers) > 1:
            remarks.append("Each window is all the input that one final output draws on.")
        if marks.has_gaps:
            legend.append(page.key("hatch", GREY, "in no window"))
        if self._magnified:
            legend.append(page.key("frame", REGION, "magnified region"))
        legend += self.tones.legend()
        for row, column, colour in marks.examples():
            legend.append(page.key("frame", colour, section.origin_of(row, column)))
        sizes = size_text(view.layers[0].input_size), size_text(view.layers[-1].output_size)
        heading = f"{legible(view.source.name)}: {title}, {sizes[0]} to {sizes[1]}"
        facts = ", ".join([*view.facts, f"coverage {percent(total_coverage(view.layers))}"])
        return to_pixels(page.page(heading, [facts, " ".join(filter(None, remarks))], body, legend))


def _marked(scene: Scene, lattice: Lattice, region: Region) -> Scene:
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
    return scene
