"""How to pool an array of one shape: its tiles and their passes. Made from shapes alone."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import Cutout, index_dtype
from fracpool_cli.engine.backends.passes import Pass, cheapest_method
from fracpool_cli.engine.tiles import Axes, Box, boxes, output_shape, tile_shape

# Small enough for the shared cache, and large enough that threads seldom wait for the GIL.
_TILE_ELEMENTS = 7 << 16


class Step(NamedTuple):
    """One pooled axis of one tile."""

    axis: int
    stride: int
    span: slice
    starts: Array
    run: Pass


class Tile(NamedTuple):
    source: Box
    steps: list[Step]


class Plan:
    """`shape` is in memory order. `order` says which of `axes` each of its axes is."""

    def __init__(
        self,
        shape: tuple[int, ...],
        axes: Axes,
        order: tuple[int, ...],
        cutout: Cutout,
        itemsize: int,
        masks: bool,
    ) -> None:
        pooled = [order.index(axis) for axis, windows in enumerate(axes) if windows]
        axes = [axes[axis] for axis in order]
        self._windows = {axis: windows for axis, windows in enumerate(axes) if windows}
        self._strides = dict(zip(pooled, cutout.strides, strict=True))
        self._origins = dict(zip(pooled, cutout.origin, strict=True))
        self._index_dtype = index_dtype(cutout.size)
        self.output_shape = output_shape(shape, axes)
        self.top = 1 + sum((w.widths[1] - 1) * self._strides[a] for a, w in self._windows.items())
        self.score_dtype = np.min_scalar_type(self.top)

        # The first pass only reads the input, so the more it shrinks, the more a tile can take.
        # Less so for 16-bit floats, whose keys are made at full size.
        outermost = self._windows[min(pooled)]
        shrink = min(
            max(1.0, outermost.size / outermost.count / 1.5), 3.0 if itemsize == 2 else 6.0
        )
        counts = tile_shape(shape, axes, int(_TILE_ELEMENTS * shrink))
        self.boxes = boxes(self.output_shape, counts)
        extents = [c * n // m for c, n, m in zip(counts, shape, self.output_shape, strict=True)]
        self._methods = {
            axis: cheapest_method(
                windows,
                (math.prod(counts[:axis]), counts[axis], math.prod(extents[axis + 1 :])),
                itemsize,
                masks,
            )
            for axis, windows in self._windows.items()
        }
        self._whole = [a for a, windows in self._windows.items() if counts[a] == windows.count]
        self._kept_steps: dict[tuple[int, int], Step] = {}
        self._kept_corner: Array | None = None

    def tile(self, box: Box) -> Tile:
        steps = [self._step(axis, box[axis]) for axis in self._windows]
        source = list(box)
        for step in steps:
            source[step.axis] = step.span
        return Tile(tuple(source), steps)

    def corners(self, box: Box) -> list[Array]:
        """Terms that add up to `top` plus the flat index of each window's first element."""
        if self._kept_corner is None:
            top = np.array(self.top).astype(self._index_dtype)
            self._kept_corner = sum((self._term(axis, box) for axis in self._whole), top)
        cut = [axis for axis in self._windows if axis not in self._whole]
        return [self._kept_corner, *(self._term(axis, box) for axis in cut)]

    def _term(self, axis: int, box: Box) -> Array:
        starts, _ = self._windows[axis].between(box[axis].start, box[axis].stop)
        term: Array = ((starts + self._origins[axis]) * self._strides[axis]).astype(
            self._index_dtype
        )
        inner = self.output_shape[axis + 1 :]
        if 1 < math.prod(inner) <= 16 and self.boxes[0][axis + 1 :] == self.boxes[-1][axis + 1 :]:
            # Broadcasting over a few channels would make for very short inner loops.
            return term.repeat(math.prod(inner)).reshape(-1, *inner)
        return term.reshape(-1, *[1] * len(inner))

    def _step(self, axis: int, outputs: slice) -> Step:
        if (axis, outputs.start) in self._kept_steps:
            return self._kept_steps[axis, outputs.start]
        windows, stride = self._windows[axis], self._strides[axis]
        starts, ends = windows.between(outputs.start, outputs.stop)
        span = slice(int(starts[0]), int(ends[-1]))
        starts, ends = starts - span.start, ends - span.start
        run = self._methods[axis](starts, ends, windows.widths, stride)
        step = Step(axis, stride, span, starts, run)
        # A step of the last axis holds an index as large as its tile, so only one is kept.
        if axis in self._whole or (axis != max(self._windows) and windows.count <= 1 << 16):
            self._kept_steps[axis, outputs.start] = step
        return step


plan_for = lru_cache(maxsize=4)(Plan)
"""A folder of equal-sized inputs shares one plan."""
