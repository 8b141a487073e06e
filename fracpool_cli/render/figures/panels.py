"""Draw a region of a plane: its elements' colours and numbers, its ticks and its colour bar."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import SPECIAL, ColourScale, downsampled, over_checkers
from fracpool_cli.render.figures import layout
from fracpool_cli.render.planes import Patch, Planes, Region, slices
from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Bitmap, Fill, Placed, Rect, Scene, Text
from fracpool_cli.render.style import (
    GREY,
    INK,
    PAPER,
    REGION,
    SMALL,
    distinct_texts,
    number_text,
    round_numbers,
)
from fracpool_cli.settings.reductions import MAX, Reduction

LARGEST_CELL, THINNEST = 76, 44
NUMBERED_CELL = 40
"""Cells of at least so many pixels show their values."""
_SMALLEST_TYPE, _TICK, _BAR = 9, 9, 22

Ticks = list[tuple[int, str]]
"""Pixels along a side, and their labels."""


class PixelAxis(NamedTuple):
    """One side of a panel: `elements` spread over `pixels`."""

    elements: range
    pixels: int

    @property
    def scale(self) -> float:
        return self.pixels / len(self.elements)

    def at(self, element: float) -> int:
        """The pixel at which an element begins, or the panel's border if it lies beyond."""
        return min(max(round((element - self.elements.start) * self.scale), 0), self.pixels)

    def sampled(self) -> Array:
        """The elements that get a pixel: all of them, or an even sample if there are too many."""
        count = min(len(self.elements), self.pixels)
        return self.elements.start + (2 * np.arange(count) + 1) * len(self.elements) // (2 * count)


class Viewport(NamedTuple):
    """Where each element of a region lies on a panel."""

    y: PixelAxis
    x: PixelAxis

    @classmethod
    def of(cls, region: Region, cell: float, least: int = 0) -> Viewport:
        """Square cells of about this size, in whole pixels if large. No side is under `least`."""
        cell = int(cell) if cell >= 3 else cell
        return cls(*(PixelAxis(span, max(round(len(span) * cell), least)) for span in region))

    @classmethod
    def fitted(cls, region: Region, width: int, height: int) -> Viewport:
        """Fit a region into a panel of this size. A thin strip is made thicker."""
        cell = min(height / len(region[0]), width / len(region[1]), LARGEST_CELL)
        return cls.of(region, cell, THINNEST)

    @property
    def region(self) -> Region:
        return self.y.elements, self.x.elements

    @property
    def cell(self) -> float:
        """An element's shorter side, in pixels."""
        return min(self.y.scale, self.x.scale)

    def rect(self, rows: range, columns: range) -> Rect:
        """The pixels of these rows and columns."""
        y, x = self.y.at, self.x.at
        return Rect(x(columns.start), y(rows.start), x(columns.stop), y(rows.stop))

    def cell_rect(self, y: int, x: int) -> Rect:
        return self.rect(range(y, y + 1), range(x, x + 1))

    def centre(self, y: int, x: int) -> tuple[int, int]:
        """The pixel in the middle of an element, x first."""
        return self.x.at(x + 0.5), self.y.at(y + 0.5)

    def holds(self, y: int, x: int) -> bool:
        return y in self.y.elements and x in self.x.elements

    def blank(self) -> Scene:
        """An empty panel with a border."""
        return Scene(self.x.pixels, self.y.pixels).bordered()

    def panel(self, colours: Array) -> Scene:
        """A panel from the RGB or RGBA of the `sampled` elements, which stay sharp."""
        small = Image.fromarray(np.ascontiguousarray(colours)).convert("RGBA")
        pixels = small.resize((self.x.pixels, self.y.pixels), Image.Resampling.NEAREST)
        return self.blank().add(Bitmap(0, 0, over_checkers(np.asarray(pixels))))

    def picture(self, plane: Patch, scale: ColourScale, reduction: Reduction | None = MAX) -> Scene:
        """A panel of a plane's values. `reduction` shrinks them where they outnumber the pixels."""
        height, width = (len(axis.sampled()) for axis in self)
        shown = downsampled(plane[slices(self.region)], height, width, scale, reduction)
        return self.panel(scale.paint(shown))


def write_numbers(
    scene: Scene,
    viewport: Viewport,
    plane: Patch,
    paint: Callable[[Patch], Array],
    *,
    channel: int = 0,
    lit: Container[tuple[int, int]] = (),
    blank: Array | None = None,
    with_halo: bool = False,
) -> None:
    """Write one channel's values in their cells, if there is room.

    The ink stands out on the colours that `paint` gives, or in the `lit` cells on a light mark.
    """
    if viewport.cell < NUMBERED_CELL:
        return
    (rows, columns), part = viewport.region, plane[slices(viewport.region)]
    painted = paint(part)[..., :3]
    light = painted @ [0.3, 0.6, 0.1] > 120
    values = as_numbers(part.values)[..., channel].reshape(-1).tolist()
    absent = part.is_missing()[..., channel].reshape(-1)
    texts = ["-" if gone else text for text, gone in zip(cell_texts(values), absent, strict=True)]
    widest = text_width(max(texts, key=len), 20)
    if _SMALLEST_TYPE * widest / 20 > 0.95 * viewport.cell:
        return
    room = (0.62 if lit else 0.76) * viewport.cell
    size = max(_SMALLEST_TYPE, min(int(0.4 * viewport.cell), 36, int(20 * room / widest)))
    for (y, x), text in zip(np.ndindex(light.shape), texts, strict=True):
        is_lit = (rows[y], columns[x]) in lit
        colour = INK if light[y, x] or is_lit else PAPER
        if blank is None or not blank[y, x]:
            halo = tuple(painted[y, x].tolist()) if with_halo and not is_lit else None
            scene.add(Text(*viewport.centre(rows[y], columns[x]), text, size, colour, "m", halo))


def cell_texts(values: list[float]) -> list[str]:
    """Write values with two decimals if those tell most of them apart, and else with more.

    >>> cell_texts([0.5, -1.234, 7.0]), cell_texts([101000.2, 101000.4])
    (['0.50', '-1.23', '7'], ['101000.2', '101000.4'])
    """
    texts = distinct_texts(values, 3, 0.9)
    if all(isinstance(value, int) for value in values):
        return texts
    short = [
        f"{value:.2f}" if abs(value) < 10 and value % 1 else text
        for value, text in zip(values, texts, strict=True)
    ]
    sizes = [abs(value) for value in values if math.isfinite(value)]
    is_enough = max(sizes, default=0) >= 0.5 and len(set(short)) >= 0.6 * len(set(texts))
    return short if is_enough else texts


def frame_region(scene: Scene, viewport: Viewport, region: Region) -> None:
    """Frame the region that is magnified. A tiny one gets cross hairs, or nobody would find it."""
    rect = viewport.rect(*region).grown(4)
    if rect.right - rect.left < 40:
        x, y = rect.centre
        arms = [
            Rect(max(0, rect.left - 40), y - 1, rect.left, y + 1),
            Rect(rect.right, y - 1, min(scene.width, rect.right + 40), y + 1),
            Rect(x - 1, max(0, rect.top - 40), x + 1, rect.top),
            Rect(x - 1, rect.bottom, x + 1, min(scene.height, rect.bottom + 40)),
        ]
        scene.fill((arm.grown(1) for arm in arms), INK).fill(arms, REGION)
    scene.cased_outline(rect, REGION, 3)


def with_ticks(panel: Scene, viewport: Viewport) -> Scene:
    """Add row numbers on the right and column numbers below: all, or a few round ones."""

    def ticks(axis: PixelAxis, room: int) -> Ticks:
        numbers = list(axis.elements[:200])
        if axis.scale < room:
            most = max(1, axis.pixels // (2 * room))
            rounded = round_numbers(axis.elements[0], axis.elements[-1], most)
            numbers = [int(n) for n in rounded if n.is_integer()]
        return [(axis.at(n + 0.5), str(n)) for n in numbers]

    rows = [] if viewport.y.elements == range(1) else ticks(viewport.y, SMALL + 3)
    widest = text_width(str(viewport.x.elements.stop), SMALL)
    return _ticked(panel, rows, ticks(viewport.x, widest + 8))


def with_coordinates(
    panel: Scene, viewport: Viewport, corner: tuple[float, float], pitch: float
) -> Scene:
    """Add the coordinates of a tile map whose first cell is at `corner`, y first."""

    def ticks(axis: PixelAxis, start: float) -> Ticks:
        first, last = (start + pitch * at for at in (axis.elements[0], axis.elements[-1]))
        numbers = round_numbers(first, last, max(1, axis.pixels // 110))
        return [(axis.at((n - start) / pitch + 0.5), number_text(n, 9)) for n in numbers]

    return _ticked(panel, *map(ticks, viewport, corner))


def colour_bar(scale: ColourScale, height: int) -> Scene:
    """An upright bar of a scale's colours, with its values on the right."""
    low, high, shares = scale.low, scale.high, np.linspace(1, 0, height)
    colours = scale.colours[scale.levels(high * shares + low * (1 - shares)), None]
    bar = Scene(_BAR, height).add(Bitmap(0, 0, np.repeat(colours, _BAR, 1))).bordered()
    if low == high:
        return _ticked(bar, [(height // 2, number_text(low))], [])

    def y_of(value: float) -> int:
        return round(height * ((high / 2 - value / 2) / (high / 2 - low / 2)))

    inner = [n for n in round_numbers(low, high) if SMALL + 4 < y_of(n) < height - SMALL - 4]
    ticks = [high, *inner, low]
    return _ticked(bar, list(zip(map(y_of, ticks), distinct_texts(ticks, 4), strict=True)), [])


def special_keys(scale: ColourScale) -> list[Scene]:
    """The legend's entries for the missing values, NaN and infinities that were painted."""
    return [layout.key("fill", SPECIAL[name], name) for name in SPECIAL if name in scale.seen]


def class_keys(planes: Planes) -> list[Scene]:
    """The legend's entries for the classes of a label mask."""
    if planes.palette is None or not planes.classes:
        return []
    colours = planes.palette.take(planes.classes, 0, mode="clip")[:, :3].tolist()
    pairs = zip(planes.classes, colours, strict=True)
    return [layout.key("fill", tuple(colour), f"class {number}") for number, colour in pairs]


def _ticked(panel: Scene, down: Ticks, across: Ticks) -> Scene:
    """Add ticks and their labels on the right of a panel, and below it."""
    right, bottom = panel.width, panel.height
    widest = max((text_width(text, SMALL) + _TICK + 3 for _, text in down), default=0)
    scene = Scene(right + widest, bottom + (SMALL + _TICK + 4 if across else 0))
    for y, text in down:
        scene.add(Fill(Rect(right, y, right + _TICK - 2, y + 1), GREY))
        scene.add(Text(right + _TICK + 2, y, text, SMALL, GREY))
    for x, text in across:
        scene.add(Fill(Rect(x, bottom, x + 1, bottom + _TICK - 2), GREY))
        scene.add(Text(x, bottom + _TICK + SMALL // 2 + 1, text, SMALL, GREY, "m"))
    return scene.add(Placed(0, 0, panel))
