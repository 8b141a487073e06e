"""A bag's scores against their instance numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.render.planes import Patch
from fracpool_cli.render.scene import Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, PALE, SMALL, distinct_texts, round_numbers

_AREA = Rect(80, 10, 1040, 570)
_PADDING = 34
_MOST_POINTS = 20_000
_POINT = (132, 136, 146)


def score_plot(
    bag: Patch, ends: tuple[float, float] | None
) -> tuple[Scene, Callable[[int], tuple[int, int]]]:
    """The plot, and the point on it of any instance. What is off the scale sits at its borders."""
    scores = bag.values
    if bag.missing is not None:
        scores = np.where(bag.is_missing(), np.nan, as_numbers(scores))
    summary = summarize(scores)
    low, high = ends or (float(summary.low or 0), float(summary.high or 0))
    inner = _AREA.grown(-_PADDING)

    def x_of(index: float) -> int:
        return round(inner.left + (inner.right - inner.left) * index / max(1, len(scores) - 1))

    def y_of(value: float) -> int:
        if not low <= value <= high:
            return _AREA.bottom - 8 if value < low else _AREA.top + 8
        share = (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5
        return round(inner.bottom - (inner.bottom - inner.top) * share)

    scene = Scene(_AREA.right, _AREA.bottom + 54)
    ticks = round_numbers(low, high)
    for tick, text in zip(ticks, distinct_texts(ticks, 6), strict=True):
        y = y_of(min(max(tick, low), high))
        scene.add(Fill(Rect(_AREA.left, y, _AREA.right, y + 1), PALE))
        scene.add(Text(_AREA.left - 8, y, text, SMALL, GREY, "r"))
    for tick in round_numbers(0, len(scores) - 1):
        if tick.is_integer():
            scene.add(Text(x_of(tick), _AREA.bottom + 16, str(int(tick)), SMALL, GREY, "m"))
    scene.add(Text(_AREA.centre[0], _AREA.bottom + 42, "instance", colour=GREY, align="m"))
    scene.outline(_AREA, GREY, 1)
    size = 4 if len(scores) <= 100 else 2 if len(scores) <= 2000 else 1
    for index, value in _points(scores, inner.right - inner.left):
        x, y = x_of(index), y_of(value)
        scene.add(Fill(Rect(x, y, x, y).grown(size), _POINT))
    return scene, lambda index: (x_of(index), y_of(float(as_numbers(scores[index : index + 1])[0])))


def _points(scores: Array, columns: int) -> list[tuple[int, float]]:
    """Every finite score, or for a long bag a sample and the extremes of each pixel column."""
    step = math.ceil(len(scores) / _MOST_POINTS)
    points = list(
        zip(range(0, len(scores), step), as_numbers(scores[::step]).tolist(), strict=True)
    )
    width = math.ceil(len(scores) / columns)
    for first in range(0, len(scores), width) if step > 1 else ():
        summary = summarize(scores[first : first + width])
        points += [(first, end) for end in (summary.low, summary.high) if end is not None]
    return [(index, float(value)) for index, value in points if math.isfinite(value)]
