"""Colours, type and numbers. Most colours are Okabe and Ito's, which suit colour-blind readers."""

from __future__ import annotations

import math
from functools import cache

from PIL import ImageFont

Colour = tuple[int, int, int]

PAPER, INK, GREY, PALE = (255, 255, 255), (24, 24, 28), (96, 96, 104), (226, 228, 232)
ORANGE, SKY, GREEN, YELLOW = (230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)
BLUE, VERMILION, PINK = (0, 114, 178), (213, 94, 0), (204, 121, 167)

MAGENTA, CYAN, LEMON, RED = (255, 32, 200), (0, 240, 255), (255, 240, 0), (235, 30, 40)

EDGE, REGION, DIFFERENT = SKY, YELLOW, RED
WINNERS, EXAMPLES = (ORANGE, LEMON, CYAN, MAGENTA, PAPER), (MAGENTA, GREEN, VERMILION, CYAN, LEMON)
"""In order of preference. A figure takes those that its picture lacks."""
RULERS = ((190, 224, 246), (132, 196, 236))

TITLE, TEXT, SMALL = 30, 20, 15
PAGE_WIDTH, MARGIN, GAP = 1520, 36, 32


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's built-in font, which needs nothing from the system."""
    return ImageFont.load_default(size)


def text_width(text: str, size: int) -> int:
    return round(font(size).getlength(in_ascii(text)))


def printable(text: str) -> str:
    r"""With escapes for what is no letter, and would break a page or an SVG file.

    >>> print(printable("café\n\udcff"))
    café\n\udcff
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def in_ascii(text: str) -> str:
    """Pillow's font has no other letters."""
    return printable(text).encode("ascii", "backslashreplace").decode()


def shortened(name: str, longest: int = 56) -> str:
    """A name that takes no more room than `longest` letters, even as escapes."""
    if len(in_ascii(name)) <= longest:
        return name
    start, end = name[: longest - 19], name[-16:]
    while len(in_ascii(start + end)) > longest - 3:
        start, end = (start[:-1], end) if len(start) > len(end) else (start, end[1:])
    return f"{start}...{end}"


def hex_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def round_numbers(low: float, high: float, most: int = 6) -> list[float]:
    """Ticks for a scale.

    >>> round_numbers(-0.3, 9)
    [0.0, 2.0, 4.0, 6.0, 8.0]
    """
    rough = high / most - low / most
    if rough < 1e-300:
        return [float(low)]
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough)
    first = math.ceil(low / step)
    return [n * step for n in range(first, min(math.floor(high / step), first + 2 * most) + 1)]


def number_text(value: float, digits: int = 3) -> str:
    if isinstance(value, int):
        return str(int(value))
    return "NaN" if value != value else f"{value:.{digits}g}"
