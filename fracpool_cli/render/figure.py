"""What the overlay and the mask map share: the plane, the region, and the page around them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from fracpool_cli.engine.dtypes import Array
from fracpool_cli.engine.layouts import size_text
from fracpool_cli.engine.trace import percent, total_coverage
from fracpool_cli.engine.windows import Windows
from fracpool_cli.render import page
from fracpool_cli.render.lattice import Lattice, Region, Ruler, region_text, span_text, zoomed
from fracpool_cli.render.marks import Axis, Marks, drawn_axes, frame_example
from fracpool_cli.render.planes import COLOUR_NAMES, NUMBERED_CELL, Choice, picture, projected
from fracpool_cli.render.raster import to_pixels
from fracpool_cli.render.scene import Fill, Rect, Scene
from fracpool_cli.render.style import EDGE, GAP, GREY, INK, PAGE_WIDTH, REGION, Colour, legible
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import PoolView

_PANEL_HEIGHT, _OVERVIEW_HEIGHT = 720, 480
_RULER_ROOM = 60
_CLEAR_STEP = 20
_MOST_SLICES = 3


class Figure:
    """One output plane, and the input that it came from."""

    def __init__(self, view: PoolView) -> None:
        self.view, self._choice = view, Choice.of(view.source)
        *depths, self.y, self.x = drawn_axes(view.layers)
        self.flat = len(view.layers[0].input_size) == 1
        self._depth = tuple(axis.windows.count // 2 for axis in depths)
        self._slices = [axis.window(at) for axis, at in zip(depths, self._depth, strict=True)]
        volume = self._choice.volume(view.source.data)
        self._volume = volume[tuple(slice(part.start, part.stop) for part in self._slices)]
        self.plane = projected(self._volume, view.reduce)
        self.values = self._choice.volume(view.values)[self._depth]
        self._channel = 1 if self.plane.shape[2] > 2 else 0
        self.mask = (
            None
            if view.mask is None
            else self._choice.volume(view.mask)[self._depth][..., self._channel]
        )

        self.size = self.y.windows.size, self.x.windows.size
        self._stacked = self.size[1] > 2.5 * self.size[0]
        self._width = (PAGE_WIDTH if self._stacked else (PAGE_WIDTH - GAP) // 2) - _RULER_ROOM
        self._height = _PANEL_HEIGHT // (2 if self._stacked else 1)
        self._whole = range(self.size[0]), range(self.size[1])
        self._apart = self._shows_slices_apart()
        shown = self._volume.reshape(-1, *self.plane.shape[1:]) if self._apart else self.plane
        self.tones = Tones.fitted(shown, self._choice.is_picture, view.source.palette)
        self.region = zoomed(view.zoom, self.size) if view.zoom else self._default_region()
        self.marks = Marks(Lattice.fitted(self.region, self._width, self._height), self.y, self.x)

    def _shows_slices_apart(self) -> bool:
        if len(self._slices) != 1 or not 1 < len(self._slices[0]) <= _MOST_SLICES:
            return False
        if max(self.size) > 28 or self.view.zoom:
            return False
        count = len(self._slices[0]) + 1
        self._stacked, self._width = False, (PAGE_WIDTH + 500) // count - GAP - _RULER_ROOM
        return True

    def _default_region(self) -> Region:
        """All of it if its windows can be told apart; otherwise some windows with detail."""
        lattice = Lattice.fitted(self._whole, self._width, self._height)
        pairs = list(zip((self.y, self.x), lattice, strict=True))
        if all(axis.windows.count * _CLEAR_STEP <= ruler.pixels for axis, ruler in pairs):
            return self._whole
        step = max(self.y.step if self.size[0] > 1 else 0, self.x.step)
        widest = max(axis.windows.widths[1] for axis, _ in pairs)
        across = min(
            max(20, 7 * step, 2.5 * widest),
            50 * min(a.step for a, _ in pairs if a.windows.size > 1),
        )
        across *= 1.3 if self._stacked else 1
        lengths = across * min(0.75, self._height / self._width), across
        spans = []
        for (axis, _), length, centre in zip(pairs, lengths, self._busiest(lengths), strict=True):
            start = int(max(0, min(centre - length / 2, axis.windows.size - length)))
            span = range(start, min(start + math.ceil(length), axis.windows.size))
            seen = axis.meeting(span)
            if seen and axis.windows.widths[1] <= length / 3:
                span = range(axis.window(seen[0]).start, axis.window(seen[-1]).stop)
            spans.append(span)
        return spans[0], spans[1]

    def _busiest(self, lengths: Sequence[float]) -> list[int]:
        """The centre of the candidate region whose brightness varies most."""
        places = []
        for n, length in zip(self.size, lengths, strict=True):
            corners = np.linspace(0, max(0, n - length), 24).astype(int)
            places.append(
                np.minimum(corners[:, None] + (np.arange(6) * length / 6).astype(int), n - 1)
            )
        rgba = Tones(**vars(self.tones)).paint(self.plane[np.ix_(*(p.reshape(-1) for p in places))])
        detail = (rgba[..., :3].sum(2) * (rgba[..., 3] / 255)).reshape(24, 6, 24, 6).std((1, 3))
        nearness = 1 - np.abs(np.linspace(-0.3, 0.3, 24))
        best = np.unravel_index(
            ((detail + 1) * np.outer(nearness, nearness)).argmax(), detail.shape
        )
        return [int(axis[at, 3]) for axis, at in zip(places, best, strict=True)]

    def winners(self, depth: int | None) -> list[tuple[int, int, int, int]]:
        """Output row and column, then input y and x, of each winner on the panel."""
        rows, columns = self.marks.rows, self.marks.columns
        if self.mask is None or not self.marks.legible:
            return []
        found = []
        for (row, column), index in np.ndenumerate(
            self.mask[rows.start : rows.stop, columns.start : columns.stop]
        ):
            z, place = divmod(int(index), self.size[0] * self.size[1])
            y, x = divmod(place, self.size[1])
            if index >= 0 and depth in (None, z) and self.marks.lattice.holds(y, x):
                found.append((rows[row], columns[column], y, x))
        return found

    @property
    def whose_winners(self) -> str:
        if self.plane.shape[2] == 1 or self.view.whole_pixels:
            return ""
        name = COLOUR_NAMES[self._channel] if self._channel else "grey"
        return f" in the {name} channel (each channel has its own)"

    def compose(
        self,
        paint_input: Callable[[Array, int | None], Scene],
        paint_output: Callable[[Lattice], Scene],
        output_title: str,
        edges: Colour = EDGE,
    ) -> Scene:
        """`paint_input` gets a plane and its depth; `paint_output` is used at every scale."""
        marks, magnified = self.marks, self.region != self._whole
        where = f", {region_text(self.region, self.flat)}" if magnified else ""
        room = marks.ruler_room()
        panels = [
            page.titled(f"Input{label}{where}", marks.with_rulers(paint_input(plane, depth)))
            for label, plane, depth in self._input_planes()
        ]
        outputs = marks.rows, marks.columns
        depth = f", slice {', '.join(map(str, self._depth))}" if self._depth else ""
        if all(outputs):
            where = f", {region_text(outputs, self.flat)}" if magnified else ""
            panels.append(
                page.titled(
                    f"{output_title}{depth}{where}", self._output_panel(paint_output, room, edges)
                )
            )
        arrange = page.column if self._stacked else page.row
        if not magnified:
            return arrange(panels)
        whole = Lattice.fitted(
            self._whole, panels[0].width, _OVERVIEW_HEIGHT // (2 if self._stacked else 1)
        )
        pooled = Lattice(
            *(
                Ruler(range(a.windows.count), r.pixels)
                for a, r in zip((self.y, self.x), whole, strict=True)
            )
        )
        overviews = [
            page.titled(
                "Whole input",
                _marked(
                    picture(self.plane, whole, self.tones, self.view.reduce), whole, self.region
                ),
            ),
            page.titled(f"{output_title}, whole", _marked(paint_output(pooled), pooled, outputs)),
        ]
        return arrange([page.column(pair, 20) for pair in zip(overviews, panels, strict=False)])

    def _input_planes(self) -> list[tuple[str, Array, int | None]]:
        if self._apart:
            return [
                (f", slice {z}", plane, z)
                for z, plane in zip(self._slices[0], self._volume, strict=True)
            ]
        merged = f"{self.view.reduce} over " if math.prod(map(len, self._slices)) > 1 else ""
        return [
            (
                "".join(f", {merged}{span_text('slice', part)}" for part in self._slices),
                self.plane,
                None,
            )
        ]

    def _output_panel(
        self, paint: Callable[[Lattice], Scene], room: tuple[int, int], edges: Colour
    ) -> Scene:
        """Numbered cells keep their size, so the output looks smaller. Others fill the panel."""
        source, spans = self.marks.lattice, (self.marks.rows, self.marks.columns)
        cell = min(ruler.pixels / len(span) for ruler, span in zip(source, spans, strict=True))
        cell = source.cell if source.cell >= NUMBERED_CELL else min(cell, 240)
        cell = int(cell) if cell >= 3 else cell
        lattice = Lattice(
            *(
                Ruler(span, max(round(len(span) * cell), min(r.pixels, 44)))
                for span, r in zip(spans, source, strict=True)
            )
        )
        scene = paint(lattice)
        cells = Marks(lattice, *(Axis(Windows.identity(a.windows.count)) for a in (self.y, self.x)))
        cells.draw_edges(scene, edges, cased=edges == EDGE)
        for row, column, colour in reversed(self.marks.examples()):
            frame_example(
                scene, lattice.rect(range(row, row + 1), range(column, column + 1)), colour
            )
        needed = cells.ruler_room()
        return cells.with_rulers(
            scene,
            (
                max(needed[0], room[0] * self._stacked),
                max(needed[1], room[1] * (not self._stacked)),
            ),
        )

    def finish(self, title: str, body: Scene, legend: list[Scene], shows_values: bool) -> Array:
        view, marks = self.view, self.marks
        sizes = [
            size_text(size) for size in (view.layers[0].input_size, view.layers[-1].output_size)
        ]
        facts = ", ".join([*view.facts, f"coverage {percent(total_coverage(view.layers))}"])
        magnified = self.region != self._whole
        remarks = [self._choice.caption, self.tones.caption if shows_values or magnified else ""]
        if not marks.legible:
            remarks.append("Windows are too small to draw here; give a smaller --zoom.")
        if len(view.layers) > 1:
            remarks.append("Each window is all the input that one final output draws on.")
        if marks.has_gaps:
            legend.append(page.key("hatch", GREY, "in no window"))
        if magnified:
            legend.append(page.key("frame", REGION, "magnified region"))
        legend += self.tones.legend()
        for row, column, colour in marks.examples():
            output = column if self.flat else (*self._depth, row, column)
            window = "".join(f"{span_text('slice', part)}, " for part in self._slices)
            window += region_text((self.y.window(row), self.x.window(column)), self.flat)
            legend.append(
                page.key("frame", colour, f"output {output} is the {view.reduce} of {window}")
            )
        heading = f"{legible(view.source.name)}: {title}, {sizes[0]} to {sizes[1]}"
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
