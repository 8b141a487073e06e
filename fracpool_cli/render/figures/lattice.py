"""Where each element of a region lies on a panel."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.colours import over_checkers
from fracpool_cli.render.planes import Region
from fracpool_cli.render.scene import Bitmap, Rect, Scene
from fracpool_cli.render.style import GREY

LARGEST_CELL = 76
THINNEST = 44


class Ruler(NamedTuple):
    """One axis: `elements` spread over `pixels`."""

    elements: range
    pixels: int

    @property
    def scale(self) -> float:
        return self.pixels / len(self.elements)

    def at(self, element: float) -> int:
        """The pixel at which an element begins, or the panel's border if it lies beyond."""
        return min(max(round((element - self.elements.start) * self.scale), 0), self.pixels)

    def sampled(self, count: int) -> Array:
        """The element under each of `count` evenly spread points."""
        return self.elements.start + (2 * np.arange(count) + 1) * len(self.elements) // (2 * count)


class Lattice(NamedTuple):
    y: Ruler
    x: Ruler

    @classmethod
    def fitted(cls, region: Region, width: int, height: int) -> Lattice:
        """Square cells, of whole pixels where they are enlarged. A thin strip is made thicker."""
        scale = min(height / len(region[0]), width / len(region[1]), LARGEST_CELL)
        scale = int(scale) if scale >= 3 else scale
        return cls(*(Ruler(part, max(round(len(part) * scale), THINNEST)) for part in region))

    @property
    def cell(self) -> float:
        return min(self.y.scale, self.x.scale)

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.x.pixels, self.y.pixels)

    def rect(self, rows: range, columns: range) -> Rect:
        return Rect(
            self.x.at(columns.start),
            self.y.at(rows.start),
            self.x.at(columns.stop),
            self.y.at(rows.stop),
        )

    def cell_rect(self, y: int, x: int) -> Rect:
        return self.rect(range(y, y + 1), range(x, x + 1))

    def centre(self, y: int, x: int) -> tuple[int, int]:
        return self.x.at(x + 0.5), self.y.at(y + 0.5)

    def holds(self, y: int, x: int) -> bool:
        return y in self.y.elements and x in self.x.elements

    def blank(self) -> Scene:
        scene = Scene(self.x.pixels, self.y.pixels)
        scene.outline(self.bounds.grown(1), GREY, 1)
        return scene

    def picture(self, colours: Callable[[Array, Array], Array]) -> Scene:
        """A panel from `colours(rows, columns)`, which gives RGBA for those elements.

        Enlarged elements stay sharp. Reduced ones are sampled.
        """
        samples = [min(len(ruler.elements), ruler.pixels) for ruler in self]
        rgba = colours(self.y.sampled(samples[0]), self.x.sampled(samples[1]))
        size = (self.x.pixels, self.y.pixels)
        pixels = np.asarray(
            Image.fromarray(np.ascontiguousarray(rgba)).resize(size, Image.Resampling.NEAREST)
        )
        return self.blank().add(Bitmap(0, 0, over_checkers(pixels)))


def span_text(noun: str, span: range) -> str:
    """A span in words, both ends included.

    >>> span_text("row", range(3, 4)), span_text("row", range(3, 6))
    ('row 3', 'rows 3 to 5')
    """
    return f"{noun} {span.start}" if len(span) == 1 else f"{noun}s {span.start} to {span[-1]}"


def region_text(region: Region, flat: bool = False) -> str:
    if flat:
        return span_text("element", region[1])
    return f"{span_text('row', region[0])}, {span_text('column', region[1])}"
