"""The grid that pooling, masks and pictures all read.

Users' pickles name this module's `grid_from_windows` and `grid_from_steps`, so none may move.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from fractions import Fraction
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

    __slots__ = ("_axes", "_like", "_random_u", "_seed")

    def __init__(
        self,
        axes: Iterable[Windows],
        random_u: tuple[float, ...] | None = None,
        seed: int | None = None,
        like: str | None = None,
    ) -> None:
        self._axes = tuple(axes)
        self._random_u = random_u
        self._seed = seed
        self._like = like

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
            ends = np.append(cuts[1:-1] + 1, cuts[-1]) if overlap else cuts[1:]
            axes.append(Windows.listed(int(cuts[-1]), cuts[:-1], ends))
        if not axes:
            raise FracpoolError("the boundaries are empty; give one list for each axis")
        return cls(axes)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Any:
        """The grid in a grid file. One with several layers gives a tuple, as `pool` takes them."""
        from fracpool_cli.files.gridfile import load_grid

        return load_grid(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a grid file, which `Grid.load` and `--load-grid` read."""
        from fracpool_cli.files.gridfile import save_grid

        save_grid(self, path)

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
    def weights(self) -> tuple[Array, ...] | None:
        """What each element counts for in a mean or a sum. None unless this is an area grid.

        For each axis, `[j, k]` is the share of element `starts[j] + k` that lies in window `j`,
        or 0 past that window's end.

        >>> from fracpool_cli import make_grid
        >>> make_grid(5, 2, scheme="area").weights[0].tolist()
        [[1.0, 1.0, 0.5], [0.5, 1.0, 1.0]]
        """
        return tuple(axis.shares() for axis in self._axes) if has_weights(self) else None

    @property
    def steps(self) -> tuple[Fraction, ...] | None:
        """Each axis's exact step, in input elements. None unless the grid is adaptive or area."""
        steps = tuple(axis.step for axis in self._axes if axis.step is not None)
        return steps if len(steps) == len(self._axes) else None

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

    @property
    def like(self) -> str | None:
        """The framework that the grid's file names, whose rules `pool` then follows. Or None."""
        return self._like

    def _content(self) -> tuple[object, ...]:
        if has_weights(self):
            return self.input_size, self.steps
        return (self.input_size, *(bounds.tobytes() for bounds in self.starts + self.ends))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def __reduce__(self) -> tuple[Any, ...]:
        if self.steps is not None:
            return grid_from_steps, (self.input_size, self.steps, has_weights(self), self.like)
        return grid_from_windows, (
            self.input_size,
            self.starts,
            self.ends,
            self.random_u,
            self.seed,
            self.like,
        )

    def __repr__(self) -> str:
        return f"Grid(input_size={self.input_size}, output_size={self.output_size})"


def axes_of(grid: Grid) -> tuple[Windows, ...]:
    """A grid's windows by axis. A function, so that it stays out of `Grid`'s public names."""
    return grid._axes


def has_weights(grid: Grid) -> bool:
    return any(axis.has_weights for axis in grid._axes)


def grid_from_steps(
    input_size: Sequence[int], steps: Sequence[Fraction], has_weights: bool, like: str | None = None
) -> Grid:
    """An area grid, or without weights an adaptive one."""
    if min(steps) < 1:
        raise FracpoolError(
            f"a step of {min(steps)} is less than one element; it must be 1 or more"
        )
    axes = zip(input_size, steps, strict=True)
    return Grid((Windows.even(size, step, has_weights) for size, step in axes), like=like)


def grid_from_windows(
    input_size: Sequence[int],
    starts: Sequence[Any],
    ends: Sequence[Any],
    random_u: tuple[float, ...] | None = None,
    seed: int | None = None,
    like: str | None = None,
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
    return Grid(axes, random_u, seed, like)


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
