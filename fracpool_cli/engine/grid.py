"""The grid that pooling, masks and pictures all read: one for all planes, or one for each.

Users' pickles name this module's `grid_from_windows` and `grid_from_steps`, so none may move.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.gridfile import grid_file_json, read_grid_file
from fracpool_cli.engine.grids.windows import Windows, checked_bounds, windows_between
from fracpool_cli.errors import FracpoolError


class Grid:
    """Half-open windows `[start, end)` for each pooled axis. Immutable.

    >>> grid = Grid.from_boundaries([[0, 1, 3, 4], [0, 2, 4]])
    >>> grid.output_size, grid.starts[0].tolist(), grid.ends[0].tolist()
    ((3, 2), [0, 1, 3], [1, 3, 4])

    Get one from `make_grid` or `Grid.from_boundaries`.
    """

    __slots__ = ("_axes", "_input_size", "_like", "_output_size", "_random_u", "_seed")

    def __init__(
        self,
        axes: Iterable[Windows],
        random_u: tuple[float, ...] | None = None,
        seed: int | None = None,
        like: str | None = None,
    ) -> None:
        self._axes = tuple(axes)
        self._input_size = tuple([axis.size for axis in self._axes])
        self._output_size = tuple([axis.count for axis in self._axes])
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
        axes = [windows_between(axis, cuts, overlap) for axis, cuts in enumerate(boundaries)]
        if not axes:
            raise FracpoolError("the boundaries are empty; give one list for each axis")
        return cls(axes)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Any:
        """The grid in a grid file. One with several layers gives a tuple, as `pool` takes them."""
        grids = load_grids(os.fspath(path))
        return grids[0] if len(grids) == 1 else grids

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a grid file, which `Grid.load` and `--load-grid` read."""
        _save(self, path, self.random_u, self.coverage)

    @property
    def input_size(self) -> tuple[int, ...]:
        """The length of each pooled axis."""
        return self._input_size

    @property
    def output_size(self) -> tuple[int, ...]:
        """The number of windows on each pooled axis."""
        return self._output_size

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
        """What makes two grids equal."""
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


@dataclass(frozen=True, eq=False, repr=False)
class PlaneGrids:
    """A grid for each plane: `grids[n, c]` is a `Grid`.

    Arrays have the kept axes first, N before C, and then the windows or the axes' `u`.
    """

    input_size: tuple[int, ...]
    starts: tuple[Array, ...]
    ends: tuple[Array, ...]
    random_u: Array | None = None
    seed: int | None = None
    like: str | None = None

    @property
    def planes(self) -> tuple[int, ...]:
        """How many planes there are along each kept axis."""
        return tuple(self.starts[0].shape[:-1])

    @property
    def output_size(self) -> tuple[int, ...]:
        """The number of windows on each pooled axis."""
        return tuple(starts.shape[-1] for starts in self.starts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a grid file, which `Grid.load` and `--load-grid` read."""
        _save(self, path, None, self[(0,) * len(self.planes)].coverage)

    def __getitem__(self, plane: int | tuple[int, ...]) -> Grid:
        us = None if self.random_u is None else tuple(self.random_u[plane].tolist())
        axes = zip(self.input_size, self.starts, self.ends, strict=True)
        windows = (Windows.listed(n, starts[plane], ends[plane]) for n, starts, ends in axes)
        return Grid(windows, us, self.seed, self.like)

    def __repr__(self) -> str:
        return f"{self[(0,) * len(self.planes)]!r} for each of {self.planes} planes"


Layer: TypeAlias = Grid | PlaneGrids


def axes_of(grid: Grid) -> tuple[Windows, ...]:
    """A grid's windows by axis. A function, so that it stays out of `Grid`'s public names."""
    return grid._axes


def has_weights(grid: Grid) -> bool:
    """True for an area grid, whose elements count by their shares."""
    return any(axis.has_weights for axis in grid._axes)


def grid_from_steps(
    input_size: Sequence[int], steps: Sequence[Fraction], has_weights: bool, like: str | None = None
) -> Grid:
    """An area grid with these steps of 1 or more, or without weights an adaptive one."""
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
    axes = (
        Windows.listed(size, *checked_bounds(axis, size, starts[axis], ends[axis]))
        for axis, size in enumerate(input_size)
    )
    return Grid(axes, random_u, seed, like)


def make_layer(
    input_size: Sequence[int],
    starts: Sequence[Array],
    ends: Sequence[Array],
    random_u: Array | None = None,
    seed: int | None = None,
    like: str | None = None,
) -> Layer:
    """`PlaneGrids` with these sound windows, or a `Grid` if they are those of one plane."""
    layer = PlaneGrids(tuple(input_size), tuple(starts), tuple(ends), random_u, seed, like)
    return layer if max(layer.planes, default=1) > 1 else layer[(0,) * len(layer.planes)]


def load_grids(path: str) -> tuple[Layer, ...]:
    """Read all layers of a grid file."""
    layers, like = read_grid_file(path)
    return tuple(
        Grid(layer, like=like) if isinstance(layer, list) else make_layer(*layer, like=like)
        for layer in layers
    )


def grid_file_content(grids: Sequence[Layer], facts: dict[str, Any], like: str | None) -> bytes:
    """The grid file of these layers. `facts` say how they were made."""
    layers = [
        list(grid._axes) if isinstance(grid, Grid) else (grid.input_size, grid.starts, grid.ends)
        for grid in grids
    ]
    sizes = {"input_size": grids[0].input_size, "output_size": grids[-1].output_size}
    return grid_file_json(layers, sizes | facts, like)


def _save(
    grid: Layer, path: str | os.PathLike[str], random_u: tuple[float, ...] | None, coverage: float
) -> None:
    from fracpool_cli.disk.staging import save_file

    facts = {"scheme": None, "seed": grid.seed, "random_u": random_u, "coverage": coverage}
    save_file(os.fspath(path), grid_file_content([grid], facts, grid.like))
