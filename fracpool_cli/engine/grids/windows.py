"""The windows of one axis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array

Bounds = Callable[[int, int], tuple[Array, Array]]

_CHUNK = 1 << 15
AT_ONCE = 1 << 16
"""How many windows are best worked out at a time."""


class Windows:
    """`count` half-open windows on an axis of `size` elements, in order.

    `bounds(first, last)` gives the starts and ends of those windows as int64. A long axis is only
    ever worked out in parts, since its windows would take more memory than its data.
    """

    def __init__(self, size: int, count: int, bounds: Bounds) -> None:
        self.size = size
        self.count = count
        self._bounds = bounds
        self._whole: tuple[Array, Array] | None = None
        self._facts: tuple[int, int, int] | None = None
        self._parent: Windows | None = None
        self._place = 0, 0  # The first window and element, in the parent.

    @classmethod
    def listed(cls, size: int, starts: Array, ends: Array) -> Windows:
        return cls(size, len(starts), lambda first, last: (starts[first:last], ends[first:last]))

    @classmethod
    def identity(cls, size: int) -> Windows:
        windows = cls(size, size, lambda a, b: (np.arange(a, b), np.arange(a + 1, b + 1)))
        windows._facts = 1, 1, size
        return windows

    def evenly_spaced(self) -> Windows:
        """Promise that there are no gaps, and that steps between the outer windows differ by 1 at
        most, with one overlap throughout. A long axis then needs no survey.
        """
        if self.count > _CHUNK:
            (first, second), (first_end, _) = self.between(0, 2)
            (last,), (last_end,) = self.between(self.count - 1, self.count)
            step, longer = divmod(last - second, self.count - 2)
            inner = step + first_end - second
            widths = first_end - first, last_end - last, inner, inner + (longer > 0)
            self._facts = int(min(widths)), int(max(widths)), int(last_end - first)
        return self

    def between(self, first: int, last: int) -> tuple[Array, Array]:
        """The starts and ends of windows `first` up to `last`."""
        if self.count <= _CHUNK:
            starts, ends = self.whole
            return starts[first:last], ends[first:last]
        if last - first <= AT_ONCE:
            return self._bounds(first, last)
        starts, ends = np.empty((2, last - first), np.int64)
        for at in range(0, last - first, AT_ONCE):
            bounds = self._bounds(first + at, min(first + at + AT_ONCE, last))
            starts[at : at + AT_ONCE], ends[at : at + AT_ONCE] = bounds
        return starts, ends

    def own(self, first: int, last: int) -> tuple[int, Array, Array]:
        """Where those windows begin, and their starts and ends counted from there."""
        if self._parent is not None and self.count > _CHUNK:
            skipped, shift = self._place
            start, starts, ends = self._parent.own(skipped + first, skipped + last)
            return start - shift, starts, ends
        starts, ends = self.between(first, last)
        start = int(starts[0])
        return (start, starts - start, ends - start) if start else (0, starts, ends)

    def span(self, first: int, last: int) -> slice:
        """The elements from window `first` up to window `last`."""
        return slice(
            int(self.between(first, first + 1)[0][0]), int(self.between(last - 1, last)[1][0])
        )

    def part(self, first: int, last: int) -> Windows:
        """Windows `first` up to `last`, on an axis that is only their span."""
        if (first, last) == (0, self.count) and self.covered == self.size:
            return self
        span = self.span(first, last)

        def bounds(a: int, b: int) -> tuple[Array, Array]:
            starts, ends = self.between(first + a, first + b)
            return starts - span.start, ends - span.start

        part = Windows(span.stop - span.start, last - first, bounds)
        part._parent, part._place = self, (first, span.start)
        return part

    @property
    def whole(self) -> tuple[Array, Array]:
        """All starts and ends, on top of bytes so that nobody can make them writable."""
        if self._whole is None:
            starts, ends = self._bounds(0, self.count)
            self._whole = _frozen(starts), _frozen(ends)
        return self._whole

    @property
    def widths(self) -> tuple[int, int]:
        """The narrowest and the widest window."""
        self._facts = self._facts or self._survey()
        return self._facts[:2]

    @property
    def widest(self) -> int:
        """A width that no window is above. A part takes its whole's, and so needs no survey."""
        return self.widths[1] if self._parent is None else min(self._parent.widest, self.size)

    @property
    def covered(self) -> int:
        """How many elements lie in some window."""
        self._facts = self._facts or self._survey()
        return self._facts[2]

    def _survey(self) -> tuple[int, int, int]:
        """Stops at an empty window: such windows are only ever made to be rejected."""
        narrowest, widest, covered, reached = self.size, 0, 0, 0
        for first in range(0, self.count, _CHUNK):
            starts, ends = self.between(first, min(first + _CHUNK, self.count))
            widths = ends - starts
            narrowest, widest = min(narrowest, int(widths.min())), max(widest, int(widths.max()))
            if narrowest < 1:
                break
            apart = starts[1:] > ends[:-1]
            gaps = int(np.maximum(starts[1:] - ends[:-1], 0).sum()) if apart.any() else 0
            covered += int(ends[-1]) - max(int(starts[0]), reached) - gaps
            reached = int(ends[-1])
        return narrowest, widest, covered

    @property
    def copies(self) -> bool:
        return self.count == self.size and self.widest == 1 and self.covered == self.size


def _frozen(bounds: Array) -> Array:
    return np.frombuffer(bounds.astype(np.int64, copy=False).tobytes(), np.int64)
