"""The colours and sizes that all figures use, and how they write numbers and names.

Most colours are Okabe and Ito's, which suit colour-blind readers.
"""

from __future__ import annotations

import colorsys
import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array

Colour = tuple[int, int, int]

PAPER, INK, GREY, PALE = (255, 255, 255), (24, 24, 28), (96, 96, 104), (226, 228, 232)
ORANGE, SKY, GREEN, YELLOW = (230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)
BLUE, VERMILION, PINK = (0, 114, 178), (213, 94, 0), (204, 121, 167)

MAGENTA, CYAN, LEMON, RED = (255, 32, 200), (0, 240, 255), (255, 240, 0), (235, 30, 40)

EDGE, REGION, DIFFERENT = SKY, YELLOW, RED
WINNERS, EXAMPLES = (ORANGE, LEMON, CYAN, MAGENTA, PAPER), (MAGENTA, GREEN, VERMILION, CYAN, LEMON)
"""For winners and for framed windows, best first. A figure takes those that its picture lacks."""
SHARED = (196, 226, 247)
"""Elements in two windows."""
MOVED, MOVED_BAR = VERMILION, (250, 190, 140)
"""The edges and the windows that the first of several schemes has elsewhere."""
RULERS = ((190, 224, 246), (132, 196, 236))
"""The numbered bars beside the windows, in turn."""

NO_TILE = (208, 211, 217)
"""A cell without a tile. It is darker than a score of 0 on a diverging scale."""

TITLE, TEXT, SMALL = 30, 20, 15
MARGIN, GAP = 36, 32

_CLASSES = ((0, 0, 0), GREEN, ORANGE, BLUE, YELLOW, PINK, VERMILION)
_HUE_STEP = 0.381966
"""The golden angle as a share of a turn, which keeps any number of hues apart."""


def class_palette(count: int) -> Array:
    """RGB for at least `count` classes, the same in every mask. 255, often "ignore", is white."""
    others = (
        [255 * part for part in colorsys.hls_to_rgb(n * _HUE_STEP % 1, 0.35 + n % 3 / 5, 0.6)]
        for n in range(len(_CLASSES), count)
    )
    palette = np.array([*_CLASSES, *others]).astype(np.uint8)
    palette[255:256] = PAPER
    return palette


def printable(text: str) -> str:
    r"""Escape what is not printable, and would break a page or an SVG file.

    >>> print(printable("café\n\udcff"))
    café\n\udcff
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(name: str, longest: int = 72) -> str:
    """Cut the middle out of a long name, as a path tells most by its end.

    >>> shortened("cohort/2024/slide-17/features.npy", 30)
    'cohort/20...de-17/features.npy'
    """
    if len(name) <= longest:
        return name
    start = (longest - 3) // 3
    return f"{name[:start]}...{name[start + 3 - longest :]}"


def counted(count: int, noun: str) -> str:
    """A count and its noun.

    >>> counted(1, "tile"), counted(1200, "tile")
    ('1 tile', '1,200 tiles')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def span_text(noun: str, span: range) -> str:
    """Write a span in words, both ends included.

    >>> span_text("row", range(3, 4)), span_text("row", range(3, 6))
    ('row 3', 'rows 3 to 5')
    """
    return f"{noun} {span.start}" if len(span) == 1 else f"{noun}s {span.start} to {span[-1]}"


def region_text(region: Sequence[range], flat: bool = False) -> str:
    """Write rows and columns in words, or for a `flat` input only its elements."""
    if flat:
        return span_text("element", region[1])
    return f"{span_text('row', region[0])}, {span_text('column', region[1])}"


def sentences(*texts: str) -> str:
    """Join those of some sentences that are not empty."""
    return " ".join(filter(None, texts))


def hex_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def round_numbers(low: float, high: float, most: int = 6) -> list[float]:
    """Round numbers between two ends, for the ticks of a scale.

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
    """Write a number with so many significant digits. Below ten million, whole digits all stay.

    >>> number_text(101325.2), number_text(0.00123456), number_text(-1.5e-7), number_text(7)
    ('101325', '0.00123', '-1.5e-7', '7')
    """
    if isinstance(value, int):
        return str(int(value))
    if math.isnan(value):
        return "NaN"
    if 1 <= abs(value) < 1e7:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def distinct_texts(values: Sequence[float], digits: int = 3, share: float = 1) -> list[str]:
    """Write numbers with the fewest digits, from `digits` on, that tell `share` of them apart.

    >>> distinct_texts([0.0010012, 0.0010034, 2.0])
    ['0.001001', '0.001003', '2']
    """
    count = len(set(map(repr, values)))
    for more in range(digits, 17):
        texts = [number_text(value, more) for value in values]
        if len(set(texts)) >= share * count:
            return texts
    return [number_text(value, 17) for value in values]
