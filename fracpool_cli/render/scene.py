"""A picture as a list of shapes, which becomes pixels or SVG."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.style import INK, PAPER, TEXT, Colour


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def grown(self, by: int) -> Rect:
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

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
    """With a dark rim in a white halo: one of the two shows on any background."""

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
    """`y` is the middle of the line, and `x` its left, middle or right, as `align` says."""

    x: int
    y: int
    text: str
    size: int = TEXT
    colour: Colour = INK
    align: str = "l"
    halo: Colour | None = None
    """Keeps it readable where lines cross it."""


class Bitmap(NamedTuple):
    x: int
    y: int
    pixels: Array


class Placed(NamedTuple):
    x: int
    y: int
    scene: Scene


Shape = Fill | Hatch | Dot | Line | Text | Bitmap | Placed


@dataclass
class Scene:
    width: int
    height: int
    shapes: list[Shape] = field(default_factory=list)

    def add(self, *shapes: Shape) -> Scene:
        self.shapes += shapes
        return self

    def outline(self, rect: Rect, colour: Colour, width: int) -> None:
        """A frame just inside `rect`."""
        left, top, right, bottom = rect
        self.add(
            Fill(Rect(left, top, right, top + width), colour),
            Fill(Rect(left, bottom - width, right, bottom), colour),
            Fill(Rect(left, top, left + width, bottom), colour),
            Fill(Rect(right - width, top, right, bottom), colour),
        )

    def cased_outline(self, rect: Rect, colour: Colour, width: int) -> None:
        """A frame with dark borders, which shows on any background."""
        self.outline(rect.grown(1), INK, width + 2)
        self.outline(rect, colour, width)

    def highlight(self, rect: Rect, colour: Colour, cell: float) -> None:
        """A frame on the edge of `rect`, thin enough to leave cells of this size on both sides."""
        if cell >= 24:
            self.outline(rect.grown(4), PAPER, 8)
            self.cased_outline(rect.grown(2), colour, 4)
        elif cell >= 10:
            self.cased_outline(rect.grown(1), colour, 3)
        else:
            self.outline(rect.grown(1), colour, 2)
