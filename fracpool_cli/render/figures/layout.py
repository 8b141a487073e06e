"""Lay a figure out: panels with headings in a grid, a title and captions above, a legend below."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Dot, Fill, Hatch, Placed, Rect, Scene, Text
from fracpool_cli.render.style import GAP, GREY, INK, MARGIN, PALE, SMALL, TEXT, TITLE, Colour

LARGE = 26
"""The size of a heading that is a figure's main message."""
_NARROWEST, _NARROWEST_HEADING = 760, 300
_MOST_ACROSS, _ROW_GAP, _SWATCH = 4, 16, 24


class Panel(NamedTuple):
    """A picture under a heading, and under any notes in grey."""

    heading: str
    scene: Scene
    notes: Sequence[str] = ()
    size: int = TEXT

    def head(self) -> Scene:
        """The heading and the notes, wrapped to the picture's width."""
        width, size = max(self.scene.width, _NARROWEST_HEADING), max(self.size - 6, SMALL)
        notes = (paragraph(note, width, size, GREY) for note in self.notes)
        return column([paragraph(self.heading, width, self.size), *notes], 0)


def grid(panels: Sequence[Panel], across: int | None = None, gap: int = GAP) -> Scene:
    """Arrange panels in rows of `across`, by default in one row, with their pictures lined up."""
    across = across or len(panels)
    heads = [panel.head() for panel in panels]
    cells = []
    for at, panel in enumerate(panels):
        first = at - at % across
        top = max(head.height for head in heads[first : first + across]) + 8
        cell = Scene(max(heads[at].width, panel.scene.width), top + panel.scene.height)
        cells.append(cell.add(Placed(0, 0, heads[at]), Placed(0, top, panel.scene)))
    for at, cell in enumerate(cells):
        cell.width = max(other.width for other in cells[at % across :: across])
    rows = [row(cells[at : at + across], gap) for at in range(0, len(cells), across)]
    return column(rows, gap if across == 1 else _ROW_GAP)


def panels_across(count: int) -> int:
    """How many of `count` panels to put in a row, so that the rows are about equally full."""
    return math.ceil(count / math.ceil(count / _MOST_ACROSS))


def titled(heading: str, scene: Scene) -> Scene:
    """A single picture under its heading."""
    return grid([Panel(heading, scene)])


def figure(title: str, captions: Iterable[str], body: Scene, legend: Sequence[Scene]) -> Scene:
    """The finished figure, with margins. Empty captions are left out."""
    width = max(body.width, _NARROWEST)
    head = [paragraph(text, width, TEXT, GREY) for text in captions if text]
    parts = [column([paragraph(title, width, TITLE), *head], 2), body]
    lines: list[list[Scene]] = []
    for entry in legend:
        if lines and row([*lines[-1], entry]).width <= width:
            lines[-1].append(entry)
        else:
            lines.append([entry])
    if lines:
        parts.append(column([row(entries) for entries in lines], 8))
    content = column(parts, 22)
    paper = Scene(content.width + 2 * MARGIN, content.height + 2 * MARGIN)
    return paper.add(Placed(MARGIN, MARGIN, content))


def row(scenes: Sequence[Scene], gap: int = GAP) -> Scene:
    """Set scenes side by side, aligned at the top."""
    result = Scene(-gap, max(scene.height for scene in scenes))
    for scene in scenes:
        result.add(Placed(result.width + gap, 0, scene))
        result.width += gap + scene.width
    return result


def column(scenes: Sequence[Scene], gap: int = _ROW_GAP) -> Scene:
    """Set scenes one below the other, aligned on the left."""
    result = Scene(max(scene.width for scene in scenes), -gap)
    for scene in scenes:
        result.add(Placed(0, result.height + gap, scene))
        result.height += gap + scene.height
    return result


def line(text: str, size: int = TEXT, colour: Colour = INK) -> Scene:
    """One line of text."""
    height = round(1.35 * size)
    scene = Scene(text_width(text, size), height)
    return scene.add(Text(0, height // 2, text, size, colour)) if text else scene


def paragraph(text: str, width: int, size: int = TEXT, colour: Colour = INK) -> Scene:
    """Text that is wrapped to `width`."""
    if text_width(text, size) <= width:
        return line(text, size, colour)
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return column([line(text, size, colour) for text in lines], 0)


def key(kind: Literal["fill", "frame", "dot", "hatch"], colour: Colour, text: str) -> Scene:
    """A legend's entry: a sample of a mark, and what it means."""
    swatch, rect = Scene(_SWATCH, _SWATCH + 2), Rect(1, 2, _SWATCH - 1, _SWATCH)
    if kind == "frame":
        swatch.cased_outline(rect, colour, 3)
    elif kind == "dot":
        swatch.add(Dot(*rect.centre, 8, colour))
    else:
        swatch.add(Fill(rect, PALE), Hatch(rect) if kind == "hatch" else Fill(rect, colour))
        swatch.outline(rect, GREY, 1)
    return row([swatch, line(text)], 8)
