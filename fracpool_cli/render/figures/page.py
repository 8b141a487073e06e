"""Arrange panels on a page, with a title, a caption and a legend."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.scene import Dot, Fill, Hatch, Placed, Rect, Scene, Text
from fracpool_cli.render.style import GAP, GREY, INK, MARGIN, PALE, TEXT, TITLE, Colour

_NARROWEST = 760
_SWATCH = 24


def row(scenes: Sequence[Scene], gap: int = GAP) -> Scene:
    result = Scene(-gap, max(scene.height for scene in scenes))
    for scene in scenes:
        result.add(Placed(result.width + gap, 0, scene))
        result.width += gap + scene.width
    return result


def column(scenes: Sequence[Scene], gap: int = GAP) -> Scene:
    result = Scene(max(scene.width for scene in scenes), -gap)
    for scene in scenes:
        result.add(Placed(0, result.height + gap, scene))
        result.height += gap + scene.height
    return result


def line(text: str, size: int = TEXT, colour: Colour = INK) -> Scene:
    height = round(1.35 * size)
    scene = Scene(text_width(text, size), height)
    return scene.add(Text(0, height // 2, text, size, colour)) if text else scene


def paragraph(text: str, width: int, size: int = TEXT, colour: Colour = INK) -> Scene:
    if text_width(text, size) <= width:
        return line(text, size, colour)
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return column([line(text, size, colour) for text in lines], 0)


def titled(title: str, panel: Scene, least_width: int = 300) -> Scene:
    return column([paragraph(title, max(panel.width, least_width)), panel], 8)


def page(title: str, caption: Iterable[str], body: Scene, legend: Sequence[Scene]) -> Scene:
    width = max(body.width, _NARROWEST)
    head = [
        paragraph(title, width, TITLE),
        *(paragraph(text, width, TEXT, GREY) for text in caption if text),
    ]
    parts = [column(head, 2), body, *([_flow(legend, width)] if legend else [])]
    content = column(parts, 22)
    return Scene(content.width + 2 * MARGIN, content.height + 2 * MARGIN).add(
        Placed(MARGIN, MARGIN, content)
    )


def _flow(keys: Sequence[Scene], width: int) -> Scene:
    lines: list[list[Scene]] = []
    for key in keys:
        if lines and row([*lines[-1], key]).width <= width:
            lines[-1].append(key)
        else:
            lines.append([key])
    return column([row(keys) for keys in lines], 8)


def key(kind: str, colour: Colour, text: str) -> Scene:
    """A legend entry. `kind` is fill, frame, dot or hatch."""
    swatch, rect = Scene(_SWATCH, _SWATCH + 2), Rect(1, 2, _SWATCH - 1, _SWATCH)
    if kind == "frame":
        swatch.cased_outline(rect, colour, 3)
    elif kind == "dot":
        swatch.add(Dot(*rect.centre, 8, colour))
    else:
        swatch.add(Fill(rect, PALE), Hatch(rect) if kind == "hatch" else Fill(rect, colour))
        swatch.outline(rect, GREY, 1)
    return row([swatch, line(text)], 8)
