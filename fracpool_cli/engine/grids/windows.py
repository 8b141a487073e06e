"""The windows of one axis, and the checks on windows that a caller lists."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError

Bounds = Callable[[int, int], tuple[Array, Array]]

_CHUNK = 1 << 15
AT_ONCE = 1 << 16
"""How many windows are best worked out at a time."""


class Weights(NamedTuple):
    """What the elements of some windows count for: a share is a weight over `whole`.

    Only a window's ends can be shared. The weights are exact: int64, or Python's integers where
    those could overflow.
    """

    first: Array
    """For each window, the weight of its first element."""
    last: Array
    """That of its last. In a window of one element, it is the first again."""
    whole: float
    """That of an element that lies wholly inside a window."""


class _Survey(NamedTuple):
    narrowest: int
    widest: int
    covered: int


class Windows:
    """`count` half-open windows on an axis of `size` elements, in order.

    `bounds(first, last)` gives the starts and ends of those windows as int64. A long axis is only
    ever worked out in parts, since its windows would take more memory than its data.
    """

    def __init__(self, size: int, count: int, bounds: Bounds) -> None:
        self.size = size
        self.count = count
        self.step: Fraction | None = None
        """For even windows, the exact distance from one to the next, in elements."""
        self.has_weights = False
        """True if each element counts by the share of it that lies within its window's step."""
        self.splits_elements = False
        """True if some of those shares may be less than 1."""
        self._bounds = bounds
        self._whole: tuple[Array, Array] | None = None
        self._surveyed: _Survey | None = None
        self._weights: Weights | None = None
        self._parent: Windows | None = None
        self._place = 0, 0  # The first window and element, in the parent.

    @classmethod
    def listed(cls, size: int, starts: Array, ends: Array) -> Windows:
        """Windows with these starts and ends, which are taken to be sound."""
        starts, ends = starts.astype(np.int64, copy=False), ends.astype(np.int64, copy=False)
        return cls(size, len(starts), lambda first, last: (starts[first:last], ends[first:last]))

    @classmethod
    def identity(cls, size: int) -> Windows:
        """Each element as a window of its own."""
        windows = cls(size, size, lambda a, b: (np.arange(a, b), np.arange(a + 1, b + 1)))
        windows._surveyed = _Survey(1, 1, size)
        return windows

    @classmethod
    def even(cls, size: int, step: Fraction, has_weights: bool) -> Windows:
        """Windows of equal steps of 1 or more: window `j` touches `[j * step, (j + 1) * step)`.

        >>> [bounds.tolist() for bounds in Windows.even(7, Fraction(5, 2), True).whole]
        [[0, 2, 5], [3, 5, 7]]
        """

        def bounds(first: int, last: int) -> tuple[Array, Array]:
            wholes, rests = _edges(size, step, first, last)
            return wholes[:-1], np.where(rests[1:] > 0, wholes[1:] + 1, wholes[1:])

        windows = cls(size, math.ceil(size / step), bounds)
        windows.step, windows.has_weights = step, has_weights
        windows.splits_elements = has_weights and step.denominator > 1 and step < size
        return windows

    def evenly_spaced(self) -> Windows:
        """Measure the widths from the outer windows alone, which is quicker. Returns `self`.

        Only for windows without gaps, whose steps differ by 1 at most and whose overlap is fixed.
        """
        if self.count > _CHUNK:
            (first, second), (first_end, _) = self.between(0, 2)
            (last,), (last_end,) = self.between(self.count - 1, self.count)
            step, longer = divmod(last - second, self.count - 2)
            inner = step + first_end - second
            widths = first_end - first, last_end - last, inner, inner + 1 if longer else inner
            self._surveyed = _Survey(int(min(widths)), int(max(widths)), int(last_end - first))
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
        """Where windows `first` up to `last` begin, and their bounds counted from there."""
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
        part.step, part.has_weights = self.step, self.has_weights
        part.splits_elements = self.splits_elements
        return part

    def weights(self, first: int, last: int) -> Weights | None:
        """The weights of windows `first` up to `last`, or None if every element counts in full."""
        if not self.splits_elements:
            return None
        if self._parent is not None:
            return self._parent.weights(self._place[0] + first, self._place[0] + last)
        assert self.step is not None
        if self.count > _CHUNK:
            return _area_weights(self.size, self.step, first, last)
        if self._weights is None:
            self._weights = _area_weights(self.size, self.step, 0, self.count)
        heads, tails, whole = self._weights
        return Weights(heads[first:last], tails[first:last], whole)

    def shares(self) -> Array:
        """`[count, widest]`: the share of each element in its window, and 0 past a window's end."""
        starts, ends = self.whole
        widths = ends - starts
        shares = (np.arange(widths.max()) < widths[:, None]).astype(np.float64)
        if (weights := self.weights(0, self.count)) is not None:
            shares[:, 0] = weights.first / weights.whole
            shares[np.arange(self.count), widths - 1] = weights.last / weights.whole
        return shares

    @property
    def whole(self) -> tuple[Array, Array]:
        """All starts and ends, as arrays that nobody can make writable."""
        if self._whole is None:
            starts, ends = self._bounds(0, self.count)
            self._whole = _frozen(starts), _frozen(ends)
        return self._whole

    @property
    def widths(self) -> tuple[int, int]:
        """The widths of the narrowest and the widest window."""
        return self._survey()[:2]

    @property
    def widest(self) -> int:
        """An upper bound on the widths. A part takes that of its whole axis, to save measuring."""
        return self.widths[1] if self._parent is None else min(self._parent.widest, self.size)

    @property
    def covered(self) -> int:
        """How many elements lie in some window."""
        return self._survey().covered

    def _survey(self) -> _Survey:
        """Measure the windows once. It stops at an empty one, as such windows are rejected."""
        if self._surveyed is not None:
            return self._surveyed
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
        self._surveyed = _Survey(narrowest, widest, covered)
        return self._surveyed

    @property
    def copies(self) -> bool:
        """True if each element is a window of its own, in which it counts in full."""
        if self.count != self.size or self.splits_elements:
            return False
        return self.widest == 1 and self.covered == self.size


def _edges(size: int, step: Fraction, first: int, last: int) -> tuple[Array, Array]:
    """Where steps `first` to `last` begin, at most at `size`: the element, and how far into it.

    The second counts in units of one over the step's denominator.
    """
    numerator, denominator = step.as_integer_ratio()
    fits = max(last * numerator, size * denominator) < 1 << 63
    numbers = np.arange(first, last + 1, dtype=np.int64 if fits else object)
    edges = np.minimum(numbers * numerator, size * denominator)
    return (edges // denominator).astype(np.int64), edges % denominator


def _area_weights(size: int, step: Fraction, first: int, last: int) -> Weights:
    """The weights of windows `first` up to `last` of an area grid."""
    wholes, rests = _edges(size, step, first, last)
    whole = step.denominator
    heads = whole - rests[:-1]
    tails = np.where(rests[1:] > 0, rests[1:], whole)
    is_single = (wholes[1:] - wholes[:-1] == 1) & (rests[1:] == 0)
    tails = np.where(is_single, heads, tails)
    return Weights(heads, tails, whole)


def _frozen(bounds: Array) -> Array:
    """A read-only copy. It lies on top of bytes, so its flag cannot be changed back."""
    return np.frombuffer(bounds.astype(np.int64, copy=False).tobytes(), np.int64)


def checked_bounds(
    axis: int, size: int, starts: Any, ends: Any, by_plane: bool = False
) -> tuple[Array, Array]:
    """Listed starts and ends as int64. Raises unless they are non-empty, in order and in range.

    With `by_plane` the lists are nested, with the windows of each plane innermost.
    """
    first = _integers(starts, f"the starts of axis {axis}", by_plane)
    last = _integers(ends, f"the ends of axis {axis}", by_plane)
    if first.shape != last.shape or first.shape[-1] > size:
        raise FracpoolError(
            f"axis {axis} has {first.size} starts and {last.size} ends; "
            f"it needs as many of each, at most its size {size}"
        )
    wrong = (first < 0) | (last <= first) | (last > size)
    wrong[..., 1:] |= (np.diff(first) < 0) | (np.diff(last) < 0)
    if wrong.any():
        *plane, at = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
        raise FracpoolError(
            (f"plane {plane}: " if plane else "")
            + f"window {at} of axis {axis} is [{first[*plane, at]}, {last[*plane, at]}); "
            f"windows must be non-empty, in order and within 0 to {size}"
        )
    return first, last


def windows_between(axis: int, boundaries: Any, overlap: bool) -> Windows:
    """The windows between listed boundaries. With `overlap`, each takes one more element."""
    cuts = _integers(boundaries, f"the boundaries of axis {axis}", nested=False)
    if len(cuts) < 2 or cuts[0] != 0 or (np.diff(cuts) < 1).any():
        excerpt = ", ".join(map(str, cuts[:8])) + (", ..." if len(cuts) > 8 else "")
        raise FracpoolError(
            f"the boundaries of axis {axis}, [{excerpt}], must start at 0 and rise "
            "to the axis's size"
        )
    ends = np.append(cuts[1:-1] + 1, cuts[-1]) if overlap else cuts[1:]
    return Windows.listed(int(cuts[-1]), cuts[:-1], ends)


def _integers(given: Any, what: str, nested: bool) -> Array:
    each = ", as many for each plane" if nested else ""
    problem = FracpoolError(f"{what} must be a non-empty list of whole numbers{each}")
    try:
        values = np.asarray(given)
    except ValueError:
        raise problem from None
    is_list = values.ndim == 1 or (nested and values.ndim > 1)
    if not is_list or values.dtype.kind not in "iu" or not values.size:
        raise problem
    if isinstance(given, list) and bool in map(type, np.array(given, object).flat):
        raise problem
    return values.astype(np.int64)
