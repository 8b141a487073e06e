"""Draw a grid's windows on a panel: edges, uncovered parts, numbered bars and framed examples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from fracpool_cli.render.figures.panels import PixelAxis, Viewport
from fracpool_cli.render.planes import Region
from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Fill, Hatch, Placed, Rect, Scene, Text
from fracpool_cli.render.style import EDGE, EXAMPLES, INK, MOVED_BAR, PAPER, RULERS, SMALL, Colour
from fracpool_cli.render.windows import DrawnAxis

LEAST_STEP = 9
"""Windows that are fewer pixels apart than this would vanish under their own edges."""
BY_SHARES = "An element that an edge cuts counts by its share on each side."
OF_LAYERS = "Each window is all the input that one final output draws on."
_LANE, _MOST_LANES = 22, 4


class _Direction(NamedTuple):
    """A panel's windows from top to bottom, or else `across` from left to right."""

    across: bool
    axis: DrawnAxis
    pixels: PixelAxis
    seen: range
    """The numbers of the windows that are in view."""
    first: DrawnAxis | None

    def rect(self, start: int, stop: int, first: int, last: int) -> Rect:
        """The pixels from `start` to `stop` in this direction, and `first` to `last` across it."""
        return Rect(start, first, stop, last) if self.across else Rect(first, start, last, stop)

    def edges(self, only_moved: bool = False) -> list[int]:
        """The pixel of each window edge in view, or of those that differ from the first scheme."""
        edges = {
            edge
            for at in self.seen
            for edge in (
                self.axis.moved_edges(at, self.first) if only_moved else self.axis.extent(at)
            )
        }
        span = self.pixels.elements
        return [self.pixels.at(edge) for edge in sorted(edges) if span.start <= edge <= span.stop]


class WindowMarks:
    """The windows that fall on one panel of the input.

    `example` is the output to frame, by default a middle one, and `colours` frame it. `first` has
    the axes of the scheme that these are compared with.
    """

    def __init__(
        self,
        viewport: Viewport,
        y: DrawnAxis,
        x: DrawnAxis,
        colours: Sequence[Colour] = EXAMPLES,
        example: tuple[int, int] | None = None,
        first: Sequence[DrawnAxis | None] = (None, None),
    ) -> None:
        self.viewport, self.axes, self.weighted = viewport, (y, x), y.weighted or x.weighted
        self.rows, self.columns = y.meeting(viewport.y.elements), x.meeting(viewport.x.elements)
        self._both = (
            _Direction(False, y, viewport.y, self.rows, first[0]),
            _Direction(True, x, viewport.x, self.columns, first[1]),
        )
        self.legible = all(len(way.seen) * LEAST_STEP <= way.pixels.pixels for way in self._both)
        self._drawn = self._both if self.legible else ()
        self.overlapping = any(way.axis.pile_height(way.seen) > 1 for way in self._drawn)
        self.gaps = self._gaps() if self.legible else []
        """The regions that lie in no window."""
        self.examples = [
            (row, column, colour)
            for (row, column), colour in zip(self._to_frame(example), colours, strict=False)
        ]
        """The row and column of each output that is framed, and its colour."""

    def _gaps(self) -> list[Region]:
        rows, columns = self.viewport.region
        row_gaps = self.axes[0].gaps(rows)
        ends = [rows.start, *(end for gap in row_gaps for end in (gap.start, gap.stop)), rows.stop]
        between = list(map(range, ends[::2], ends[1::2]))
        column_gaps = [(part, gap) for gap in self.axes[1].gaps(columns) for part in between]
        return [(gap, columns) for gap in row_gaps] + column_gaps

    def _to_frame(self, example: tuple[int, int] | None) -> list[tuple[int, int]]:
        """Choose the outputs to frame: `example`, or a wide middle one and any overlapping two."""
        if not (self.legible and self.rows and self.columns):
            return []
        if example and example[0] in self.rows and example[1] in self.columns:
            return [example]
        picks = []
        for _, axis, _, seen, _ in self._both:
            middle = seen[max(0, (len(seen) - 1) // 2 - 2) :][:5]
            widest = max(
                middle, key=lambda i: (len(axis.window(i)), -abs(i - middle[len(middle) // 2]))
            )
            picks.append([min(max(i, seen[0]), seen[-1]) for i in (widest, widest - 1, widest + 1)])
        return list(dict.fromkeys(zip(*picks, strict=True)))[: 3 if self.overlapping else 1]

    def _band(self, way: _Direction, start: int, stop: int) -> Rect:
        """Some rows of pixels from side to side, or some columns from top to bottom."""
        return way.rect(start, stop, 0, self.viewport[not way.across].pixels)

    def shared_bands(self) -> list[Rect]:
        """The rows and columns that two windows share, where neighbours share no more than one."""
        bands = []
        for way in self._drawn:
            for before, after in itertools.pairwise(map(way.axis.window, way.seen)):
                if before.stop - after.start > 1:
                    return []
                if before.stop > after.start:
                    bands.append(self._band(way, *map(way.pixels.at, (after.start, before.stop))))
        return bands

    def moved_edges(self) -> list[Rect]:
        """The edges that lie elsewhere under the first scheme."""
        edges = [(way, at) for way in self._drawn for at in way.edges(only_moved=True)]
        return [self._band(way, at - 2, at + 2) for way, at in edges]

    def hatch_gaps(self, scene: Scene) -> None:
        scene.add(*(Hatch(self.viewport.rect(*gap)) for gap in self.gaps))

    def draw_fine_grid(self, scene: Scene) -> None:
        """Draw hairlines, and a plain veil on the gaps, for windows of only a few pixels."""
        for way in self._both:
            for gap in way.axis.gaps(way.pixels.elements):
                band = self._band(way, way.pixels.at(gap.start), way.pixels.at(gap.stop))
                scene.add(Fill(band, PAPER, 0.6))
            lines = (self._band(way, at, at + 1) for at in dict.fromkeys(way.edges()))
            scene.fill(lines, EDGE, 0.8 if self.legible else 0.5)

    def draw_edges(self, scene: Scene, colour: Colour = EDGE) -> None:
        """Draw the windows' edges. They stop at gaps, so that a gap does not look like one."""
        lines, half = [], 2 if self.viewport.cell >= 36 else 1
        for way, other in zip(self._drawn, reversed(self._drawn), strict=True):
            edges = way.edges()
            for run in _joined([other.axis.window(number) for number in other.seen]):
                first, last = other.pixels.at(run.start) - half, other.pixels.at(run.stop) + half
                lines += [way.rect(at - half, at + half, first, last) for at in edges]
        if colour == EDGE:  # It is light, and lies on a picture.
            scene.fill((line.grown(1) for line in lines), INK, 0.45)
        scene.fill(lines, colour)

    def draw_examples(self, scene: Scene) -> None:
        """Frame the example windows, and tint them if windows overlap."""
        for row, column, colour in reversed(self.examples):
            top, bottom = map(self.viewport.y.at, self.axes[0].extent(row))
            left, right = map(self.viewport.x.at, self.axes[1].extent(column))
            rect = Rect(left, top, right, bottom)
            if self.overlapping:
                scene.add(Fill(rect, colour, 0.3))
            scene.highlight(rect, colour, self.viewport.cell)

    def with_bars(self, scene: Scene, room: tuple[int, int] | None = None) -> Scene:
        """Add a numbered bar beside each window. Overlapping bars are stacked."""
        left, top = room or self.bar_room()
        result = Scene(scene.width + left, scene.height + top).add(Placed(left, top, scene))
        for way in filter(self._lane_count, self._both):
            corner = (left, top - 5) if way.across else (left - 5, top)
            result.add(Placed(*corner, _bars(way, self._lane_width(way))))
        return result

    def bar_room(self) -> tuple[int, int]:
        """The pixels that the bars take on the left and above."""
        left, top = (self._lane_count(way) * self._lane_width(way) + 6 for way in self._both)
        return left, top

    def _lane_count(self, way: _Direction) -> int:
        has_bars = self.legible and way.seen and way.axis.windows.size > 1
        return min(way.axis.pile_height(way.seen), _MOST_LANES) if has_bars else 0

    def _lane_width(self, way: _Direction) -> int:
        return _LANE if way.across else max(_LANE, text_width(str(way.seen.stop), SMALL) + 8)


def _joined(spans: list[range]) -> list[range]:
    """Merge the spans that touch or overlap."""
    runs: list[range] = []
    for span in spans:
        if runs and span.start <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, span.stop)
        else:
            runs.append(span)
    return runs


def _bars(way: _Direction, lane_width: int) -> Scene:
    """Bars that grow up or left from the origin. Of windows that pile up, only some are drawn."""
    across, axis, pixels, seen, first = way
    scene, lanes = Scene(0, 0), axis.pile_height(seen)
    every = math.ceil(lanes / _MOST_LANES)
    lanes, size = math.ceil(lanes / every), SMALL - 2
    room = (text_width(str(seen[-1]), size) if across else size) + 2
    # Where a label outgrows the narrowest bar, only round numbers get one.
    narrowest = (axis.step if axis.weighted else axis.windows.widths[0]) * pixels.scale
    spacing = 1
    if narrowest < room:
        spacing = next((n for n in (2, 5) if n * narrowest >= room + 6), 10)
    labels = []
    for order, number in enumerate(seen[::every]):
        start, stop = map(pixels.at, axis.extent(number))
        near = -(order % lanes) * lane_width
        rect = way.rect(start + 1, stop - 1, near - lane_width + 2, near)
        scene.add(Fill(rect, MOVED_BAR if axis.moved_edges(number, first) else RULERS[number % 2]))
        is_cut_off = stop - start - 2 < min(room, narrowest - 3)
        if number % spacing == 0 and not is_cut_off:
            labels.append(Text(*rect.centre, str(number), size, INK, "m"))
    return scene.add(*labels)
