"""One weighted window, worked out: each value, the share of it that counts, and the result."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import as_numbers
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.cells import cell_texts
from fracpool_cli.render.figures.marks import Marks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.planes import slices
from fracpool_cli.render.scene import Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, PALE, SHARED, SMALL, TEXT, number_text

_MOST_ROWS, _MOST_COLUMNS = 6, 10
_CELL_HEIGHT = 56


def worked_example(section: Section, marks: Marks) -> Scene | None:
    """For the framed window. None where it has no weights, or too many elements for a table."""
    if not marks.weighted or section.slices or not marks.examples():
        return None
    row, column, colour = marks.examples()[0]
    rows, columns = section.y.window(row), section.x.window(column)
    if len(rows) > _MOST_ROWS or len(columns) > _MOST_COLUMNS:
        return None
    channel = section.choice.channels.index(section.choice.channel)
    window = section.plane[*slices([rows, columns]), channel]
    numbers = as_numbers(window.values)
    left_out = window.is_missing()
    if section.omits_nan:
        left_out = left_out | np.isnan(numbers)
    shares = np.outer(section.y.shares(row), section.x.shares(column))
    texts = cell_texts(numbers.reshape(-1).tolist())
    width = max(84, *(text_width(text, TEXT) + 16 for text in texts))
    table = Scene(width * len(columns), _CELL_HEIGHT * len(rows))
    for (y, x), text in zip(np.ndindex(shares.shape), texts, strict=True):
        rect = Rect(width * x, _CELL_HEIGHT * y, width * (x + 1), _CELL_HEIGHT * (y + 1)).grown(-1)
        weight = "left out" if left_out[y, x] else f"x {number_text(float(shares[y, x]))}"
        middle_x, middle_y = rect.centre
        table.add(
            Fill(rect, PALE if shares[y, x] == 1 else SHARED),
            Text(middle_x, middle_y - 10, text, TEXT, INK, "m"),
            Text(middle_x, middle_y + 14, weight, SMALL, INK, "m"),
        )
    table.cased_outline(Rect(0, 0, table.width, table.height).grown(2), colour, 3)
    words = [
        page.paragraph(sentence, 620, colour=GREY if at else INK)
        for at, sentence in enumerate(_sentences(section, row, column, shares[~left_out].sum()))
    ]
    return page.titled("The framed window", page.row([table, page.column(words, 6)]))


def _sentences(section: Section, row: int, column: int, total_weight: float) -> list[str]:
    view, channel = section.view, section.choice.channels.index(section.choice.channel)
    output = section.values[row, column, channel : channel + 1]
    if output.is_missing().all():
        return ["It has no value that counts, so its output is missing."]
    reduction = view.settings.reduction
    result = number_text(as_numbers(output.values).tolist()[0], 6)
    sentences = [
        f"The weighted {reduction.noun} is {result}.",
        "An element that an edge cuts counts by the share of it that lies inside.",
    ]
    has_alpha = view.statistics.alpha is not None and not view.statistics.premultiplied
    if has_alpha and reduction.adds_up:
        sentences.append("A transparent pixel adds no colour.")
    elif has_alpha:
        sentences.append("Each pixel's colour also counts by its alpha.")
    elif not reduction.adds_up:
        total = number_text(float(total_weight), 4)
        sentences.append(f"The products' sum is divided by the total weight, {total}.")
    if output.values.dtype.kind != "f" and not reduction.adds_up:
        sentences.append("The result is rounded to a whole number.")
    if len(section.choice.channels) > 1:
        name = section.planes.channel_label(section.choice.channel)
        sentences.append(f"The numbers are the {name} channel's.")
    return sentences
