"""The grid that pooling, masks and pictures all read.

Users' pickles name this module's `grid_from_windows`, so neither may move.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.errors import FracpoolError


class Grid:
    """Half-open windows `[start, end)` for each pooled axis. Immutable.

    >>> grid = Grid.from_boundaries([[0, 1, 3, 4], [0, 2, 4]])
    >>> grid.output_size, grid.starts[0].tolist(), grid.ends[0].tolist()
    ((3, 2), [0, 1, 3], [1, 3, 4])

    Get one from `make_grid` or `Grid.from_boundaries`.
    """

    __slots__ = ("_axes", "_random_u", "_seed")

    def __init__(
        self,
        axes: Iterable[Windows],
        random_u: tuple[float, ...] | None = None,
        seed: int | None = None,
    ) -> None:
        self._axes = tuple(axes)
        self._random_u = random_u
        self._seed = seed

    @classmethod
    def from_boundaries(cls, boundaries: Iterable[Any], *, overlap: bool = False) -> Grid:
        """A grid from each axis's `m + 1` boundaries, which is what TensorFlow returns.

        They rise from 0 to the axis's size. With `overlap`, each window takes one more element.
        """
        if not isinstance(boundaries, Iterable):
            raise FracpoolError(f"boundaries {boundaries!r} must be one list for each axis")
        axes = []
        for axis, given in enumerate(boundaries):
            cuts = _integers(given, f"the boundaries of axis {axis}")
            if len(cuts) < 2 or cuts[0] != 0 or (np.diff(cuts) < 1).any():
                raise FracpoolError(
                    f"the boundaries of axis {axis}, {_excerpt(cuts)}, must start at 0 and rise "
                    "to the axis's size"
                )
            ends = np.append(cuts[1:-1] + bool(overlap), cuts[-1])
            axes.append(Windows.listed(int(cuts[-1]), cuts[:-1], ends))
        if not axes:
            raise FracpoolError("the boundaries are empty; give one list for each axis")
        return cls(axes)

    @property
    def input_size(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self._axes)

    @property
    def output_size(self) -> tuple[int, ...]:
        return tuple(axis.count for axis in self._axes)

    @property
    def starts(self) -> tuple[Array, ...]:
        """For each axis, a read-only int64 array of each window's first element."""
        return tuple(axis.whole[0] for axis in self._axes)

    @property
    def ends(self) -> tuple[Array, ...]:
        """For each axis, a read-only int64 array of the element after each window."""
        return tuple(axis.whole[1] for axis in self._axes)

    @property
    def coverage(self) -> float:
        """The share of input elements that lie inside some window, from 0 to 1."""
        return math.prod(axis.covered for axis in self._axes) / math.prod(self.input_size)

    @property
    def random_u(self) -> tuple[float, ...] | None:
        """Each axis's `u`, given or drawn. None for a grid that has no `u`."""
        return self._random_u

    @property
    def seed(self) -> int | None:
        """The seed, given or drawn, that makes this grid again. None if no seed made it."""
        return self._seed

    def _content(self) -> tuple[object, ...]:
        return (self.input_size, *(bounds.tobytes() for bounds in self.starts + self.ends))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def __reduce__(self) -> tuple[Any, ...]:
        return grid_from_windows, (
            self.input_size,
            self.starts,
            self.ends,
            self.random_u,
            self.seed,
        )

    def __repr__(self) -> str:
        return f"Grid(input_size={self.input_size}, output_size={self.output_size})"


def axes_of(grid: Grid) -> tuple[Windows, ...]:
    """A grid's windows by axis. A function, so that it stays out of `Grid`'s public names."""
    return grid._axes


def grid_from_windows(
    input_size: Sequence[int],
    starts: Sequence[Any],
    ends: Sequence[Any],
    random_u: tuple[float, ...] | None = None,
    seed: int | None = None,
) -> Grid:
    """A grid from listed windows, which must be non-empty, in order and in range."""
    axes = []
    for axis, size in enumerate(input_size):
        first = _integers(starts[axis], f"the starts of axis {axis}")
        last = _integers(ends[axis], f"the ends of axis {axis}")
        if len(first) != len(last) or len(first) > size:
            raise FracpoolError(
                f"axis {axis} has {len(first)} starts and {len(last)} ends; "
                f"it needs as many of each, at most its size {size}"
            )
        wrong = (first < 0) | (last <= first) | (last > size)
        wrong[1:] |= (np.diff(first) < 0) | (np.diff(last) < 0)
        if wrong.any():
            at = int(wrong.argmax())
            raise FracpoolError(
                f"window {at} of axis {axis} is [{first[at]}, {last[at]}); windows must be "
                f"non-empty, in order and within 0 to {size}"
            )
        axes.append(Windows.listed(size, first, last))
    return Grid(axes, random_u, seed)


def _integers(given: Any, what: str) -> Array:
    problem = FracpoolError(f"{what} must be a non-empty list of whole numbers")
    try:
        values = np.asarray(given)
    except ValueError:
        raise problem from None
    if values.ndim != 1 or values.dtype.kind not in "iu" or not len(values):
        raise problem
    if isinstance(given, list) and any(isinstance(value, bool) for value in given):
        raise problem
    return values.astype(np.int64)


def _excerpt(values: Array) -> str:
    return f"[{', '.join(map(str, values[:8]))}{', ...' if len(values) > 8 else ''}]"
