"""One output plane of a pooling result, and the input that it came from."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.lattice import region_text, span_text
from fracpool_cli.render.marks import Marks, drawn_axes
from fracpool_cli.render.planes import COLOUR_NAMES, Choice, projected
from fracpool_cli.render.views import PoolView


class Section:
    """Of a volume, the middle output slice. `plane` is then its input seen through `slices`."""

    def __init__(self, view: PoolView) -> None:
        self.view, self.choice = view, Choice.of(view.source)
        *depths, self.y, self.x = drawn_axes(view.layers)
        self.size = self.y.windows.size, self.x.windows.size
        self.flat = len(view.layers[0].input_size) == 1
        self.depth = tuple(axis.windows.count // 2 for axis in depths)
        self.slices = [axis.window(at) for axis, at in zip(depths, self.depth, strict=True)]
        box = tuple(slice(part.start, part.stop) for part in self.slices)
        self.volume = self.choice.volume(view.source.data)[box]
        self.plane = projected(self.volume, view.reduce)
        self.values = self.choice.volume(view.values)[self.depth]
        self._channel = 1 if self.plane.shape[2] > 2 else 0
        self.mask: Array | None = None
        if view.mask is not None:
            self.mask = self.choice.volume(view.mask)[self.depth][..., self._channel]

    def winners(self, marks: Marks, depth: int | None) -> list[tuple[int, int, int, int]]:
        """Output row and column, then input y and x, of each winner on a panel."""
        if self.mask is None or not marks.legible:
            return []
        rows, columns, found = marks.rows, marks.columns, []
        shown = self.mask[rows.start : rows.stop, columns.start : columns.stop]
        for (row, column), index in np.ndenumerate(shown):
            z, place = divmod(int(index), math.prod(self.size))
            y, x = divmod(place, self.size[1])
            if index >= 0 and depth in (None, z) and marks.lattice.holds(y, x):
                found.append((rows[row], columns[column], y, x))
        return found

    def input_planes(self, apart: bool) -> list[tuple[str, Array, int | None]]:
        """A label, a plane and its depth for each slice, or for all of them merged."""
        if apart:
            pairs = zip(self.slices[0], self.volume, strict=True)
            return [(f", slice {z}", plane, z) for z, plane in pairs]
        merged = f"{self.view.reduce} over " if math.prod(map(len, self.slices)) > 1 else ""
        label = "".join(f", {merged}{span_text('slice', part)}" for part in self.slices)
        return [(label, self.plane, None)]

    @property
    def whose_winners(self) -> str:
        if self.plane.shape[2] == 1 or self.view.whole_pixels:
            return ""
        name = COLOUR_NAMES[self._channel] if self._channel else "grey"
        return f" in the {name} channel (each channel has its own)"

    def origin_of(self, row: int, column: int) -> str:
        output = column if self.flat else (*self.depth, row, column)
        window = "".join(f"{span_text('slice', part)}, " for part in self.slices)
        window += region_text((self.y.window(row), self.x.window(column)), self.flat)
        return f"output {output} is the {self.view.reduce} of {window}"
