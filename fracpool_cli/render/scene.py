"""A picture as a list of shapes, which becomes pixels or SVG."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.style import GREY, INK, PAPER, TEXT, Colour


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def grown(self, by: int) -> Rect:
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def sides(self, width: int) -> list[Rect]:
        """The strips just inside its top, bottom, left and right edges."""
        left, top, right, bottom = self
        return [
            Rect(left, top, right, top + width),
            Rect(left, bottom - width, right, bottom),
            Rect(left, top, left + width, bottom),
            Rect(right - width, top, right, bottom),
        ]

    @property
    def centre(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2


class Fill(NamedTuple):
    rect: Rect
    colour: Colour
    opacity: float = 1.0


class Hatch(NamedTuple):
    rect: Rect


class Dot(NamedTuple):
    """A marker. It has a dark rim in a white halo, one of which shows on any background."""

    x: int
    y: int
    radius: int
    colour: Colour
    square: bool = False
    stretch: int = 0
    """How much further it reaches to the left and to the right, to hold a long number."""

    @property
    def rim(self) -> float:
        return 1.25 if self.radius < 5 else 1.75

    @property
    def halo(self) -> int:
        return 1 if self.radius < 6 else 2


class Line(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]
    colour: Colour
    width: int


class Text(NamedTuple):
    """A line of text. `y` is its middle, and `x` its left, middle or right, as `align` says."""

    x: int
    y: int
    text: str
    size: int = TEXT
    colour: Colour = INK
    align: str = "l"
    halo: Colour | None = None
    """An outline, which keeps it readable where lines cross it."""


class Bitmap(NamedTuple):
    x: int
    y: int
    pixels: Array


class Placed(NamedTuple):
    """A scene within another."""

    x: int
    y: int
    scene: Scene


Shape = Fill | Hatch | Dot | Line | Text | Bitmap | Placed


@dataclass
class Scene:
    """Shapes, which are painted in order. They may reach beyond its size."""

    width: int
    height: int
    shapes: list[Shape] = field(default_factory=list)

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.width, self.height)

    def add(self, *shapes: Shape) -> Scene:
        self.shapes += shapes
        return self

    def fill(self, rects: Iterable[Rect], colour: Colour, opacity: float = 1.0) -> Scene:
        return self.add(*(Fill(rect, colour, opacity) for rect in rects))

    def outline(self, rect: Rect, colour: Colour, width: int) -> Scene:
        """Draw a frame just inside `rect`."""
        return self.fill(rect.sides(width), colour)

    def bordered(self) -> Scene:
        """Draw a thin grey line around the whole scene."""
        return self.outline(self.bounds.grown(1), GREY, 1)

    def cased_outline(self, rect: Rect, colour: Colour, width: int) -> None:
        """Draw a frame with dark borders, which shows on any background."""
        self.outline(rect.grown(1), INK, width + 2).outline(rect, colour, width)

    def highlight(self, rect: Rect, colour: Colour, cell: float) -> None:
        """Frame `rect`, thinly enough that cells of this size stay visible on both sides."""
        if cell >= 24:
            self.outline(rect.grown(4), PAPER, 8)
            self.cased_outline(rect.grown(2), colour, 4)
        elif cell >= 10:
            self.cased_outline(rect.grown(1), colour, 3)
        else:
            self.outline(rect.grown(1), colour, 2)
