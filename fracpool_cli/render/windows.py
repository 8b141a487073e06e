"""The windows along one drawn axis, as pictures and pages need them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import covered_elements, receptive_fields
from fracpool_cli.engine.grids.windows import Windows


class DrawnAxis(NamedTuple):
    """One axis of a stack of grids. A window is all the input that one final output draws on."""

    windows: Windows
    covered: Array | None = None
    """For each element, whether it reaches an output, where the windows alone do not tell."""
    uses_weights: bool = True
    """False for a reduction that compares values, to which an element is never split."""

    @classmethod
    def identity(cls, size: int) -> DrawnAxis:
        """An axis on which each element is a window."""
        return cls(Windows.identity(size))

    @property
    def weighted(self) -> bool:
        """True if window edges cut through elements, which then count by their shares."""
        return self.uses_weights and self.windows.splits_elements

    @property
    def step(self) -> float:
        """The mean distance from one window to the next, in elements."""
        return self.windows.size / self.windows.count

    def meeting(self, elements: range) -> range:
        """The windows that hold any of `elements`. Empty, but in place, if none does."""
        numbers = range(self.windows.count)
        first = bisect_right(numbers, elements.start, key=lambda i: self.window(i).stop)
        return range(first, bisect_left(numbers, elements.stop, key=lambda i: self.window(i).start))

    def window(self, number: int) -> range:
        """The elements that a window holds, wholly or in part."""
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

    def pile_height(self, numbers: range) -> int:
        """The most of these windows that lie on top of each other."""
        if self.weighted:
            return 1
        starts, ends = self.windows.between(numbers.start, numbers.stop)
        return int((starts.searchsorted(ends) - np.arange(len(numbers))).max(initial=1))

    def moved_edges(self, number: int, first: DrawnAxis | None) -> list[float]:
        """Those of a window's edges that lie elsewhere under the first of several schemes."""
        if first is None or number >= first.windows.count:
            return []
        pairs = zip(self.extent(number), first.extent(number), strict=True)
        return [edge for edge, other in pairs if edge != other]

    def gaps(self, elements: range) -> list[range]:
        """The runs of `elements` that reach no output."""
        if self.covered is not None:
            flips = np.diff(self.covered[elements.start : elements.stop], prepend=True, append=True)
            pairs = np.flatnonzero(flips).reshape(-1, 2) + elements.start
        else:
            seen = self.meeting(elements)
            starts, ends = self.windows.between(seen.start, seen.stop)
            pairs = np.column_stack([[elements.start, *ends], [*starts, elements.stop]])
        return [range(start, stop) for start, stop in pairs.tolist() if start < stop]


def drawn_axes(layers: Sequence[Grid], weighted: bool = True) -> list[DrawnAxis]:
    """The axes of a stack of grids. There are at least two, as a single one is drawn as a row."""
    later_gaps = len(layers) > 1 and any(grid.coverage < 1 for grid in layers)
    axes = [
        DrawnAxis(windows, covered_elements(layers, at) if later_gaps else None, weighted)
        for at, windows in enumerate(axes_of(receptive_fields(layers)))
    ]
    return axes if len(axes) > 1 else [DrawnAxis.identity(1), *axes]
