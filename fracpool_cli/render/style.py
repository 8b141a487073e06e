"""Colours and type. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from __future__ import annotations

from functools import cache

from PIL import ImageFont

Colour = tuple[int, int, int]

PAPER, INK, GREY, PALE = (255, 255, 255), (24, 24, 28), (96, 96, 104), (226, 228, 232)
ORANGE, SKY, GREEN, YELLOW = (230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)
BLUE, VERMILION, PINK = (0, 114, 178), (213, 94, 0), (204, 121, 167)

EDGE, WINNER, REGION = SKY, ORANGE, YELLOW
EXAMPLES = (GREEN, PINK, VERMILION)
RULERS = ((190, 224, 246), (132, 196, 236))

TITLE, TEXT, SMALL = 30, 20, 15
PAGE_WIDTH, MARGIN, GAP = 1520, 36, 32


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's built-in font, which needs nothing from the system."""
    return ImageFont.load_default(size)


def text_width(text: str, size: int) -> int:
    return round(font(size).getlength(text))


def legible(name: str, longest: int = 56) -> str:
    r"""A name in the letters that the font has.

    >>> print(legible("café <1>.png"))
    caf\xe9 <1>.png
    """
    text = name.encode("unicode_escape").decode().replace("\\\\", "\\")
    return text if len(text) <= longest else f"{text[: longest - 19]}...{text[-16:]}"


def number_text(value: float, digits: int = 3) -> str:
    if isinstance(value, int):
        return str(int(value))
    return "NaN" if value != value else f"{value:.{digits}g}"
