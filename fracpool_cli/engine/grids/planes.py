"""A layer whose planes each have their own grid."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.grid import Grid, grid_from_windows
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.errors import FracpoolError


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
        return tuple(self.starts[0].shape[:-1])

    @property
    def output_size(self) -> tuple[int, ...]:
        return tuple(starts.shape[-1] for starts in self.starts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a grid file, which `Grid.load` and `--load-grid` read."""
        from fracpool_cli.files.gridfile import save_grid

        save_grid(self, path)

    def __getitem__(self, plane: int | tuple[int, ...]) -> Grid:
        us = None if self.random_u is None else tuple(self.random_u[plane].tolist())
        starts, ends = ([each[plane] for each in side] for side in (self.starts, self.ends))
        return _listed(self.input_size, starts, ends, us, self.seed, self.like)

    def __repr__(self) -> str:
        return f"{self[(0,) * len(self.planes)]!r} for each of {self.planes} planes"


Layer: TypeAlias = Grid | PlaneGrids


def kept_axes(layout: str) -> tuple[int, ...]:
    """The axes that number the planes, as frameworks order them: the batch, then the channels."""
    return tuple(axis for role in "NC" for axis, letter in enumerate(layout) if letter == role)


def kept_shape(shape: Sequence[int], layout: str) -> tuple[int, ...]:
    return tuple(shape[axis] for axis in kept_axes(layout))


def as_planes(x: Array, layout: str) -> Array:
    """`x` as `[planes, *size]`."""
    return x.transpose(*kept_axes(layout), *pooled_axes(layout)).reshape(
        -1, *pooled_size(x.shape, layout)
    )


def from_planes(planes: Array, kept: Sequence[int], layout: str) -> Array:
    """The reverse of `as_planes`, for kept axes of these lengths."""
    order = np.argsort([*kept_axes(layout), *pooled_axes(layout)])
    return planes.reshape(*kept, *planes.shape[1:]).transpose(order)


def make_layer(
    input_size: Sequence[int],
    starts: Sequence[Array],
    ends: Sequence[Array],
    random_u: Array | None = None,
    seed: int | None = None,
) -> Layer:
    """A `Grid` if the windows are those of one plane. They are taken to be sound."""
    layer = PlaneGrids(tuple(input_size), tuple(starts), tuple(ends), random_u, seed)
    return layer if max(layer.planes, default=1) > 1 else layer[(0,) * len(layer.planes)]


def planes_from_windows(
    input_size: Sequence[int], starts: Sequence[Any], ends: Sequence[Any]
) -> Layer:
    """`grid_from_windows` for nested lists, which have the windows of each plane."""
    problem = "starts and ends must be whole numbers, with as many windows for each plane"
    try:
        firsts, lasts = ([np.asarray(each) for each in side] for side in (starts, ends))
    except ValueError:
        raise FracpoolError(problem) from None
    if any(bool in map(type, np.array(each, object).flat) for each in (*starts, *ends)):
        raise FracpoolError(problem)
    for n, first, last in zip(input_size, firsts, lasts, strict=True):
        same = first.shape == last.shape and first.shape[:-1] == firsts[0].shape[:-1]
        if not (same and first.ndim and first.dtype.kind == last.dtype.kind == "i"):
            raise FracpoolError(problem)
        wrong = (first < 0) | (last <= first) | (last > n)
        wrong[..., 1:] |= (np.diff(first) < 0) | (np.diff(last) < 0)
        plane = np.unravel_index(wrong.argmax(), wrong.shape)[:-1]
        try:
            grid_from_windows(input_size, [a[plane] for a in firsts], [a[plane] for a in lasts])
        except (FracpoolError, IndexError) as error:
            raise FracpoolError(f"plane {list(map(int, plane))}: {error}") from error
    return make_layer(input_size, firsts, lasts)


def span_of(layer: Layer) -> Grid:
    """The grid whose windows hold those of every plane: what a strip of the layer must read."""
    if isinstance(layer, Grid):
        return layer
    planes = tuple(range(len(layer.planes)))
    starts, ends = [s.min(planes) for s in layer.starts], [e.max(planes) for e in layer.ends]
    return _listed(layer.input_size, starts, ends)


def _listed(
    size: Sequence[int],
    starts: Sequence[Array],
    ends: Sequence[Array],
    random_u: tuple[float, ...] | None = None,
    seed: int | None = None,
    like: str | None = None,
) -> Grid:
    axes = zip(size, starts, ends, strict=True)
    listed = (Windows.listed(n, s.astype(np.int64), e.astype(np.int64)) for n, s, e in axes)
    return Grid(listed, random_u, seed, like)
