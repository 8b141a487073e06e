"""A grid's windows on a panel: edges, uncovered parts, numbered rulers and examples."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.trace import covered_elements, receptive_fields
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render.figures.lattice import Lattice, Ruler
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.planes import Region
from fracpool_cli.render.scene import Fill, Hatch, Placed, Rect, Scene, Text
from fracpool_cli.render.style import (
    EDGE,
    EXAMPLES,
    INK,
    MOVED,
    MOVED_BAR,
    PAPER,
    RULERS,
    SMALL,
    Colour,
)

LEAST_STEP = 9
"""Windows that are fewer pixels apart than this would vanish under their own edges."""
_LANE, _MOST_LANES = 22, 4


class AxisMarks(NamedTuple):
    """One drawn axis of a stack of grids."""

    windows: Windows
    covered: Array | None = None
    """For each element, whether it reaches an output, where the windows alone do not tell."""
    uses_weights: bool = True
    """False for a pooling that picks winners, to which an element is never split."""

    @property
    def weighted(self) -> bool:
        return self.uses_weights and self.windows.splits_elements

    @property
    def step(self) -> float:
        return self.windows.size / self.windows.count

    def meeting(self, elements: range) -> range:
        """The windows that hold any of `elements`. Empty, but in place, if none does."""
        numbers = range(self.windows.count)
        first = bisect_right(numbers, elements.start, key=lambda i: self.window(i).stop)
        return range(first, bisect_left(numbers, elements.stop, key=lambda i: self.window(i).start))

    def window(self, number: int) -> range:
        span = self.windows.span(number, number + 1)
        return range(span.start, span.stop)

    def extent(self, number: int) -> tuple[float, float]:
        """Where a window begins and ends. Under weights, that may be within an element."""
        if self.weighted and (step := self.windows.step):
            return float(number * step), min(float((number + 1) * step), self.windows.size)
        window = self.window(number)
        return window.start, window.stop

    def shares(self, number: int) -> Array:
        """How much of each of a window's elements lies within it."""
        (start, stop), elements = self.extent(number), np.array(self.window(number))
        return np.asarray(np.minimum(elements + 1, stop) - np.maximum(elements, start))

    def moved_edges(self, number: int, first: AxisMarks | None) -> list[float]:
        """Those of a window's edges that lie elsewhere under the first of several schemes."""
        if first is None or number >= first.windows.count:
            return []
        pairs = zip(self.extent(number), first.extent(number), strict=True)
        return [edge for edge, other in pairs if edge != other]

    def gaps(self, elements: range) -> list[range]:
        if self.covered is not None:
            flips = np.diff(self.covered[elements.start : elements.stop], prepend=True, append=True)
            pairs = np.flatnonzero(flips).reshape(-1, 2) + elements.start
        else:
            seen = self.meeting(elements)
            starts, ends = self.windows.between(seen.start, seen.stop)
            pairs = np.column_stack([[elements.start, *ends], [*starts, elements.stop]])
        return [range(start, stop) for start, stop in pairs.tolist() if start < stop]


def drawn_axes(layers: Sequence[Grid], weighted: bool = True) -> list[AxisMarks]:
    """At least two: a single axis is drawn as one row."""
    later_gaps = len(layers) > 1 and any(grid.coverage < 1 for grid in layers)
    axes = [
        AxisMarks(windows, covered_elements(layers, at) if later_gaps else None, weighted)
        for at, windows in enumerate(axes_of(receptive_fields(layers)))
    ]
    return axes if len(axes) > 1 else [AxisMarks(Windows.identity(1)), *axes]


class Marks:
    """The windows that fall on one panel of the input."""

    def __init__(
        self,
        lattice: Lattice,
        y: AxisMarks,
        x: AxisMarks,
        colours: Sequence[Colour] = EXAMPLES,
        example: tuple[int, int] | None = None,
        first: Sequence[AxisMarks | None] = (None, None),
    ) -> None:
        """`example` is the output to trace, by default a middle one, and `colours` frame it.

        `first` has the axes of the scheme that these are compared with.
        """
        self._first = first
        self.weighted = y.weighted or x.weighted
        self.lattice, self.axes = lattice, (y, x)
        self._colours, self._example = colours, example
        self.rows, self.columns = y.meeting(lattice.y.elements), x.meeting(lattice.x.elements)
        # For rows and then for columns: the axis, its ruler, and the windows that are in view.
        self._parts = list(zip(self.axes, lattice, (self.rows, self.columns), strict=True))
        self.legible = all(len(seen) * LEAST_STEP <= ruler.pixels for _, ruler, seen in self._parts)
        self.overlapping = self.legible and any(
            _lanes(axis, seen) > 1 for axis, _, seen in self._parts
        )
        self._gaps: list[Region] = []

    def shade_gaps(self, scene: Scene) -> None:
        if not self.legible:
            return
        rows, columns = self.lattice.y.elements, self.lattice.x.elements
        row_gaps = self.axes[0].gaps(rows)
        bands = [(gap, columns) for gap in row_gaps]
        ends = [rows.start, *(end for gap in row_gaps for end in (gap.start, gap.stop)), rows.stop]
        for gap in self.axes[1].gaps(columns):
            bands += [
                (range(top, bottom), gap) for top, bottom in zip(ends[::2], ends[1::2], strict=True)
            ]
        scene.add(*(Hatch(self.lattice.rect(*band)) for band in bands))
        self._gaps = bands

    @property
    def has_gaps(self) -> bool:
        return bool(self._gaps)

    def shared_bands(self) -> list[Rect]:
        """The rows and columns that two windows share, where neighbours share no more than one."""
        if not self.legible:
            return []
        bands = []
        for across, (axis, _, seen) in enumerate(self._parts):
            for before, after in itertools.pairwise(map(axis.window, seen)):
                shared = range(after.start, before.stop)
                if len(shared) > 1:
                    return []
                if shared and across:
                    bands.append(self.lattice.rect(self.lattice.y.elements, shared))
                elif shared:
                    bands.append(self.lattice.rect(shared, self.lattice.x.elements))
        return bands

    def tint_shared(self, scene: Scene) -> None:
        scene.add(*(Fill(band, EDGE, 0.25) for band in self.shared_bands()))

    def draw_fine_grid(self, scene: Scene) -> None:
        """Hairlines, and a plain veil on the gaps, for windows of only a few pixels."""
        for across, (axis, ruler, seen) in enumerate(self._parts):
            for gap in axis.gaps(ruler.elements):
                band = self._band(across, ruler.at(gap.start), ruler.at(gap.stop))
                scene.add(Fill(band, PAPER, 0.6))
            for at in sorted({ruler.at(edge) for number in seen for edge in axis.extent(number)}):
                scene.add(Fill(self._band(across, at, at + 1), EDGE, 0.8 if self.legible else 0.5))

    def draw_moved_edges(self, scene: Scene) -> bool:
        """True if there are any."""
        if not self.legible:
            return False
        lines = {
            self._band(across, ruler.at(edge) - 2, ruler.at(edge) + 2)
            for across, (axis, ruler, seen) in enumerate(self._parts)
            for number in seen
            for edge in axis.moved_edges(number, self._first[across])
            if ruler.elements.start <= edge <= ruler.elements.stop
        }
        scene.add(*(Fill(line, MOVED) for line in sorted(lines)))
        return bool(lines)

    def _band(self, across: int, start: int, stop: int) -> Rect:
        """Some columns of pixels from top to bottom, or some rows from side to side."""
        if across:
            return Rect(start, 0, stop, self.lattice.y.pixels)
        return Rect(0, start, self.lattice.x.pixels, stop)

    def veiled(self) -> set[tuple[int, int]]:
        """The elements that `shade_gaps` hatched."""
        return {(y, x) for rows, columns in self._gaps for y in rows for x in columns}

    def draw_edges(self, scene: Scene, colour: Colour = EDGE, cased: bool = True) -> None:
        """Lines stop where no window is, so that a gap does not look like one."""
        if not self.legible:
            return
        spans = [[axis.window(i) for i in seen] for axis, _, seen in self._parts]
        lines, half = [], 2 if self.lattice.cell >= 36 else 1
        for across in (0, 1):
            ruler, other = self.lattice[across], self.lattice[1 - across]
            axis, _, seen = self._parts[across]
            edges = {edge for number in seen for edge in axis.extent(number)}
            visible = [
                ruler.at(e)
                for e in sorted(edges)
                if ruler.elements.start <= e <= ruler.elements.stop
            ]
            for run in _joined(spans[1 - across]):
                a, b = other.at(run.start) - half, other.at(run.stop) + half
                lines += [
                    Rect(at - half, a, at + half, b) if across else Rect(a, at - half, b, at + half)
                    for at in visible
                ]
        scene.add(*(Fill(line.grown(1), INK, 0.45) for line in lines if cased))
        scene.add(*(Fill(line, colour) for line in lines))

    def examples(self) -> list[tuple[int, int, Colour]]:
        """Outputs to trace by colour: a middle one, and where windows overlap its neighbours."""
        if not (self.legible and self.rows and self.columns):
            return []
        if self._example and self._example[0] in self.rows and self._example[1] in self.columns:
            return [(*self._example, self._colours[0])]
        picks = []
        for axis, _, seen in self._parts:
            middle = seen[max(0, (len(seen) - 1) // 2 - 2) :][:5]
            widest = max(
                middle, key=lambda i: (len(axis.window(i)), -abs(i - middle[len(middle) // 2]))
            )
            picks.append([min(max(i, seen[0]), seen[-1]) for i in (widest, widest - 1, widest + 1)])
        places = dict.fromkeys(list(zip(*picks, strict=True))[: 3 if self.overlapping else 1])
        return [(y, x, colour) for (y, x), colour in zip(places, self._colours, strict=False)]

    def draw_examples(self, scene: Scene) -> None:
        for row, column, colour in reversed(self.examples()):
            top, bottom = map(self.lattice.y.at, self.axes[0].extent(row))
            left, right = map(self.lattice.x.at, self.axes[1].extent(column))
            rect = Rect(left, top, right, bottom)
            if self.overlapping:
                scene.add(Fill(rect, colour, 0.3))
            scene.highlight(rect, colour, self.lattice.cell)

    def with_rulers(self, scene: Scene, room: tuple[int, int] | None = None) -> Scene:
        """The panel with a numbered bar beside each window. Overlapping bars are stacked."""
        left, top = room or self.ruler_room()
        result = Scene(scene.width + left, scene.height + top).add(Placed(left, top, scene))
        for across, (axis, ruler, seen) in enumerate(self._parts):
            if self._lane_count(across):
                depth = _LANE if across else self._label_width()
                bars = _bars(axis, ruler, seen, depth, bool(across), self._first[across])
                result.add(Placed(left - (0 if across else 5), top - (5 if across else 0), bars))
        return result

    def ruler_room(self) -> tuple[int, int]:
        return self._lane_count(0) * self._label_width() + 6, self._lane_count(1) * _LANE + 6

    def _lane_count(self, across: int) -> int:
        axis, _, seen = self._parts[across]
        drawn = self.legible and seen and axis.windows.size > 1
        return min(_lanes(axis, seen), _MOST_LANES) if drawn else 0

    def _label_width(self) -> int:
        return max(_LANE, text_width(str(self.rows.stop), SMALL) + 8)


def _lanes(axis: AxisMarks, seen: range) -> int:
    """The most windows that lie on top of each other."""
    if axis.weighted:
        return 1
    starts, ends = axis.windows.between(seen.start, seen.stop)
    return int((starts.searchsorted(ends) - np.arange(len(seen))).max(initial=1))


def _joined(spans: list[range]) -> list[range]:
    runs: list[range] = []
    for span in spans:
        if runs and span.start <= runs[-1].stop:
            runs[-1] = range(runs[-1].start, span.stop)
        else:
            runs.append(span)
    return runs


def _bars(
    axis: AxisMarks, ruler: Ruler, seen: range, depth: int, across: bool, first: AxisMarks | None
) -> Scene:
    """Bars that grow up or left from the origin. Of windows that pile up, only some are drawn."""
    scene, lanes = Scene(0, 0), _lanes(axis, seen)
    every = math.ceil(lanes / _MOST_LANES)
    lanes, size = math.ceil(lanes / every), SMALL - 2
    room = (text_width(str(seen[-1]), size) if across else size) + 2
    # Where a label outgrows the narrowest bar, only round numbers get one.
    narrowest = axis.windows.widths[0] * ruler.scale
    if axis.weighted:
        narrowest = axis.step * ruler.scale
    spacing = 1
    if narrowest < room:
        spacing = next((n for n in (2, 5) if n * narrowest >= room + 6), 10)
    labels = []
    for order, number in enumerate(seen[::every]):
        start, stop = axis.extent(number)
        a, b = ruler.at(start) + 1, ruler.at(stop) - 1
        near = -(order % lanes) * depth
        rect = Rect(a, near - depth + 2, b, near) if across else Rect(near - depth + 2, a, near, b)
        scene.add(Fill(rect, MOVED_BAR if axis.moved_edges(number, first) else RULERS[number % 2]))
        cut_off = b - a < min(room, narrowest - 3)
        if number % spacing == 0 and not cut_off:
            labels.append(Text(*rect.centre, str(number), size, INK, "m"))
    return scene.add(*labels)
