"""A bag's scores against their instance numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.render.scene import Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, PALE, SMALL, number_text

_AREA = Rect(80, 10, 1040, 570)
_PADDING = 34
_MOST_POINTS = 20_000
_POINT = (132, 136, 146)


def score_plot(scores: Array) -> tuple[Scene, Callable[[int], tuple[int, int]]]:
    """The plot, and the point on it of any instance. NaN and infinities sit at its borders."""
    summary = summarize(scores)
    low, high = float(summary.low or 0), float(summary.high or 0)
    inner = _AREA.grown(-_PADDING)

    def x_of(index: float) -> int:
        return round(inner.left + (inner.right - inner.left) * index / max(1, len(scores) - 1))

    def y_of(value: float) -> int:
        if not math.isfinite(value):
            return _AREA.bottom - 8 if value < 0 else _AREA.top + 8
        share = (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5
        return round(inner.bottom - (inner.bottom - inner.top) * share)

    scene = Scene(_AREA.right, _AREA.bottom + 54)
    for tick in _ticks(low, high):
        scene.add(Fill(Rect(_AREA.left, y_of(tick), _AREA.right, y_of(tick) + 1), PALE))
        scene.add(Text(_AREA.left - 8, y_of(tick), number_text(tick, 6), SMALL, GREY, "r"))
    for tick in _ticks(0, len(scores) - 1):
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


def _ticks(low: float, high: float) -> list[float]:
    rough = high / 6 - low / 6
    if rough < 1e-300:
        return [float(low)]
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [float(n * step) for n in range(math.ceil(low / step), math.floor(high / step) + 1)][:12]
