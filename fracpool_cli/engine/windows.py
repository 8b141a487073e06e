"""The windows of one axis."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from fracpool_cli.engine.dtypes import Array

Bounds = Callable[[int, int], tuple[Array, Array]]

_CHUNK = 1 << 18


class Windows:
    """`count` half-open windows on an axis of `size` elements, in order.

    `bounds(first, last)` gives the starts and ends of those windows as int64. A long axis is only
    ever worked out in parts, since its windows would take more memory than its data.
    """

    def __init__(self, size: int, count: int, bounds: Bounds) -> None:
        self.size = size
        self.count = count
        self._bounds = bounds

    @classmethod
    def listed(cls, size: int, starts: Array, ends: Array) -> Windows:
        return cls(size, len(starts), lambda first, last: (starts[first:last], ends[first:last]))

    @classmethod
    def identity(cls, size: int) -> Windows:
        return cls(size, size, lambda a, b: (np.arange(a, b), np.arange(a + 1, b + 1)))

    def between(self, first: int, last: int) -> tuple[Array, Array]:
        """The starts and ends of windows `first` up to `last`."""
        if self.count > _CHUNK:
            return self._bounds(first, last)
        starts, ends = self.whole
        return starts[first:last], ends[first:last]

    def span(self, first: int, last: int) -> slice:
        """The elements from window `first` up to window `last`."""
        return slice(
            int(self.between(first, first + 1)[0][0]), int(self.between(last - 1, last)[1][0])
        )

    def part(self, first: int, last: int) -> Windows:
        """Windows `first` up to `last`, on an axis that is only their span."""
        starts, ends = self.between(first, last)
        return Windows.listed(int(ends[-1] - starts[0]), starts - starts[0], ends - starts[0])

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        for first in range(0, self.count, _CHUNK):
            yield self.between(first, min(first + _CHUNK, self.count))

    @cached_property
    def whole(self) -> tuple[Array, Array]:
        """All starts and ends, on top of bytes so that nobody can make them writable."""
        starts, ends = self._bounds(0, self.count)
        return (
            np.frombuffer(starts.astype(np.int64, copy=False).tobytes(), np.int64),
            np.frombuffer(ends.astype(np.int64, copy=False).tobytes(), np.int64),
        )

    @cached_property
    def widths(self) -> tuple[int, int]:
        """The narrowest and the widest window."""
        extremes = [(int((w := e - s).min()), int(w.max())) for s, e in self.chunks()]
        return min(low for low, _ in extremes), max(high for _, high in extremes)

    @cached_property
    def covered(self) -> int:
        """How many elements lie in some window."""
        total = reached = 0
        for starts, ends in self.chunks():
            before = np.concatenate(([reached], ends[:-1]))
            total += int((ends - np.maximum(starts, before)).sum())
            reached = int(ends[-1])
        return total

    @property
    def copies(self) -> bool:
        return self.count == self.size and self.widths[1] == 1 and self.covered == self.size
