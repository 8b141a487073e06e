"""The overlay: the input with its windows and winners, beside the result."""

from __future__ import annotations

import itertools
import math
from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render import rules, style
from fracpool_cli.render.colours import ColourScale, downsampled
from fracpool_cli.render.figures import layout, panels, ranks
from fracpool_cli.render.figures.marks import BY_SHARES, WindowMarks
from fracpool_cli.render.figures.panels import PixelAxis, Viewport, write_numbers
from fracpool_cli.render.figures.section import Section, bare_viewport
from fracpool_cli.render.figures.side_by_side import Annotate, PaintInput, SideBySide
from fracpool_cli.render.planes import Patch, slices
from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Dot, Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, Colour, number_text
from fracpool_cli.render.views import PoolView, Ranking, Theirs

_SMALLEST_MARK = 9
_TABLE_ROWS, _TABLE_COLUMNS, _TABLE_ROW_HEIGHT = 6, 10, 56


def overlay_scene(view: PoolView) -> Scene:
    section = Section(view)
    if view.look.bare:
        return _bare(section)
    if view.theirs is not None:
        return _compared(section, view.theirs)
    images = 1 if view.labels is None else 2
    figure = SideBySide(section, images, images)
    legend, annotate = _legend(figure), None
    below: list[Scene] = []
    if view.head is not None:
        annotate, below = _weldon_head(section, view.head, legend)
    outputs = {"Output": partial(_output, section, section.output())}
    columns = figure.panels("Input", _input_painter(figure), outputs, annotate)
    if view.labels is not None:
        labels = Section(view.labels, section.special_output)
        outputs = {"Pooled labels": partial(_output, labels, labels.output())}
        beside = figure.showing(labels)
        columns += beside.panels("Labels", _input_painter(beside), outputs)
        legend += panels.class_keys(labels.planes)
        section.scale.seen |= labels.scale.seen
        if said := style.sentences(labels.choice.caption(), *rules.rule_sentences(view.labels)):
            below.append(layout.paragraph(f"Labels: {said}", 1200, colour=GREY))
    if example := _worked_example(section, figure.marks):
        below.append(example)
    elif figure.marks.weighted:
        legend.append(layout.line(BY_SHARES))
    body = layout.column([figure.arranged(columns), *below], 20)
    return figure.finish(rules.operator_name(view), body, legend, shows_values=True)


def _bare(section: Section) -> Scene:
    """The input under its grid. Of a comparison, their result with its differences framed."""
    theirs, region = section.view.theirs, section.asked_region()
    outputs = section.y.meeting(region[0]), section.x.meeting(region[1])
    if theirs is not None and all(outputs):
        viewport = bare_viewport(outputs)
        scene = _output(section, section.output(theirs.values), viewport)
        _mark_differences(section.chosen_channel(theirs.differs), scene, viewport)
        return scene
    axes = section.y, section.x
    step = min((axis.step for axis in axes if axis.windows.size > 1), default=1)
    marks = WindowMarks(bare_viewport(region, step), *axes, colours=())
    if marks.legible and marks.viewport.cell >= _SMALLEST_MARK:
        return _input(section, marks, section.mark_colours(region)[0], section.plane, None)
    scene = marks.viewport.picture(section.plane, section.scale)
    marks.draw_fine_grid(scene)
    return scene


def _compared(section: Section, theirs: Theirs) -> Scene:
    """The input beside our result and theirs, with the differences framed."""
    figure, differs = SideBySide(section, outputs=2), section.chosen_channel(theirs.differs)
    both = {"Ours": section.output(), "Theirs": section.output(theirs.values)}
    outputs = {heading: partial(_output, section, values) for heading, values in both.items()}
    annotate = partial(_mark_differences, differs)
    columns = figure.panels("Input", _input_painter(figure), outputs, annotate)
    legend = _legend(figure)
    if differs.any():
        count = f"{np.count_nonzero(differs):,} in this plane"
        legend.append(layout.key("frame", style.DIFFERENT, f"value or mask differs ({count})"))
    return figure.finish("ours and theirs", figure.arranged(columns), legend, shows_values=True)


def _input_painter(figure: SideBySide) -> PaintInput:
    return partial(_input, figure.section, figure.marks, figure.winner_colour)


def _input(
    section: Section, marks: WindowMarks, winner_colour: Colour, plane: Patch, depth: int | None
) -> Scene:
    """A plane of the input with its windows, its winners and, if there is room, its numbers."""
    viewport, scale = marks.viewport, section.scale
    scene = viewport.picture(plane, scale, section.preview_reduction)
    marks.hatch_gaps(scene)
    if not scale.is_diverging:  # There, a blue tint would read as a negative value.
        scene.fill(marks.shared_bands(), style.EDGE, 0.25)
    marks.draw_edges(scene)
    marks.draw_examples(scene)
    winners = {(y, x) for _, _, y, x in section.winners(marks, depth)}
    numbered = plane.shape[2] == 1 and viewport.cell >= panels.NUMBERED_CELL
    least = 6 if section.x.step > 3 else 4
    radius = min(max(round(viewport.cell / 4), least), 9)
    if numbered:  # The dot lies behind the whole number.
        radius = round(0.37 * viewport.cell)
    scene.add(*(Dot(*viewport.centre(*at), radius, winner_colour) for at in sorted(winners)))
    if numbered:
        lit = winners | {cell for gap in marks.gaps for cell in itertools.product(*gap)}
        write_numbers(scene, viewport, plane, scale.paint, lit=lit, with_halo=marks.weighted)
    return scene


def _output(section: Section, values: Patch, viewport: Viewport) -> Scene:
    """A plane of a result, with its numbers if there is room."""
    scale = section.scale.times(section.gain)
    scene = viewport.picture(values, scale, section.preview_reduction)
    if values.shape[2] == 1:
        write_numbers(scene, viewport, values, scale.paint)
    return scene


def _legend(figure: SideBySide) -> list[Scene]:
    marks, section = figure.marks, figure.section
    if not marks.legible:
        return []
    stacked = "; stacked bars overlap" if marks.overlapping else ""
    legend = [
        layout.key("frame", style.EDGE, "window edges"),
        layout.key("fill", style.RULERS[1], f"a window's extent and its output's number{stacked}"),
    ]
    if marks.shared_bands() and not section.scale.is_diverging:
        legend.append(layout.key("fill", style.SHARED, "in two windows"))
    if section.mask is not None:
        legend.append(layout.key("dot", figure.winner_colour, f"winner{section.whose_winners}"))
    return legend


def _weldon_head(
    section: Section, head: Ranking, legend: list[Scene]
) -> tuple[Annotate, list[Scene]]:
    """For a Weldon pooling of the result: what marks its extremes, and their lists and outcome."""
    planes, channel, size = section.planes, section.choice.channel, section.view.output_size
    bag = min(section.choice.sample, head.bag_count - 1)
    sides = ranks.sides_of(head, bag, channel)

    def cell_of(index: int) -> tuple[int, int] | None:
        *depth, row, column = planes.place(index, size)
        return (row, column) if tuple(depth) == section.depth else None

    def label(index: int) -> str:
        return f"output {index if planes.flat else planes.place(index, size)}"

    legend += ranks.keys(sides, " outputs")
    lists = layout.row([ranks.listed(side, label) for side in sides])
    mark = partial(ranks.mark_cells, sides=sides, cell_of=cell_of)
    return mark, [lists, *ranks.outcome(head, bag, channel)]


def _mark_differences(differs: Array, scene: Scene, viewport: Viewport) -> None:
    """Frame each output that differs. Where cells are too small, a frame stands for several."""
    part = Patch(differs[slices(viewport.region)][..., None])
    height, width = (min(len(side.elements), side.pixels // _SMALLEST_MARK) for side in viewport)
    found = downsampled(part, height, width, ColourScale(stretched=True)).values[..., 0]
    coarse = Viewport(PixelAxis(range(height), scene.height), PixelAxis(range(width), scene.width))
    thickness = 4 if coarse.cell > 30 else 2
    for y, x in np.argwhere(found).tolist():
        scene.cased_outline(coarse.cell_rect(y, x).grown(1 - thickness), style.DIFFERENT, thickness)


def _worked_example(section: Section, marks: WindowMarks) -> Scene | None:
    """A table of the framed window's values and weights. None if it has none, or too many."""
    if section.input_slices or not (marks.weighted and marks.examples):
        return None
    row, column, colour = marks.examples[0]
    rows, columns = section.y.window(row), section.x.window(column)
    is_too_large = len(rows) > _TABLE_ROWS or len(columns) > _TABLE_COLUMNS
    if is_too_large or not rules.is_plain_arithmetic(section.view):
        return None
    channel = section.choice.channels.index(section.choice.channel)
    window = section.plane[*slices([rows, columns]), channel]
    numbers, left_out = as_numbers(window.values), window.is_missing()
    if rules.omits_nan(section.view):
        left_out = left_out | np.isnan(numbers)
    shares = np.outer(section.y.shares(row), section.x.shares(column))
    texts = panels.cell_texts(numbers.reshape(-1).tolist())
    width = max(84, *(text_width(text, style.TEXT) + 16 for text in texts))
    height = _TABLE_ROW_HEIGHT
    table = Scene(width * len(columns), height * len(rows))
    for (y, x), text in zip(np.ndindex(shares.shape), texts, strict=True):
        rect = Rect(width * x, height * y, width * (x + 1), height * (y + 1)).grown(-1)
        weight = "left out" if left_out[y, x] else f"x {number_text(float(shares[y, x]))}"
        middle_x, middle_y = rect.centre
        table.add(
            Fill(rect, style.PALE if shares[y, x] == 1 else style.SHARED),
            Text(middle_x, middle_y - 10, text, style.TEXT, INK, "m"),
            Text(middle_x, middle_y + 14, weight, style.SMALL, INK, "m"),
        )
    table.cased_outline(table.bounds.grown(2), colour, 3)
    output = section.output()[row, column, channel : channel + 1]
    first, *others = _working(section, output, numbers[~left_out], shares[~left_out])
    words = [layout.paragraph(first, 620), *(layout.paragraph(s, 620, colour=GREY) for s in others)]
    return layout.titled("The framed window", layout.row([table, layout.column(words, 6)]))


def _working(section: Section, output: Patch, numbers: Array, shares: Array) -> list[str]:
    """Sentences that lead to a window's output from the numbers that count, and their shares."""
    if output.is_missing().all():
        return ["It has no value that counts, so its output is missing."]
    statistics, reduction = section.view.pooler.statistics, section.view.reduction
    result, total = as_numbers(output.values).item(), number_text(float(shares.sum()), 4)
    sentences = [
        f"The weighted {reduction.noun} is {number_text(result, 6)}.",
        "An element that an edge cuts counts by the share of it that lies inside.",
    ]
    has_alpha = statistics.alpha is not None and not statistics.premultiplied
    if reduction.counts_values:
        sentences.append(_mode_sentence(section, result, numbers, shares))
    elif has_alpha and reduction.adds_up:
        sentences.append("A transparent pixel adds no colour.")
    elif has_alpha:
        sentences.append("Each pixel's colour also counts by its alpha.")
    elif reduction.averages:
        sentences.append(f"The products' sum is divided by the total weight, {total}.")
    if output.values.dtype.kind != "f" and reduction.averages:
        sentences.append("The result is rounded to a whole number.")
    if len(section.choice.channels) > 1:
        name = section.planes.channel_label(section.choice.channel)
        sentences.append(f"The numbers are the {name} channel's.")
    return sentences


def _mode_sentence(section: Section, mode: float, numbers: Array, shares: Array) -> str:
    """Say how much of its window the mode covers, where one channel's numbers can tell that."""
    pooler = section.view.pooler
    is_alone = section.planes.channel_count == 1 or pooler.settings.rank_by is None
    if not is_alone or pooler.statistics.alpha is not None or not np.isfinite(numbers).all():
        return "What covers most of the window wins, and of equals the first."
    covers = {value: float(shares[numbers == value].sum()) for value in np.unique(numbers).tolist()}
    own, total = covers.pop(mode, 0), number_text(float(shares.sum()), 4)
    rival = max(covers.values(), default=0)
    tally = f"The mode covers {number_text(own, 4)} of {total} elements"
    if math.isclose(own, rival):
        return f"{tally}. Another value covers as much, but comes later."
    if rival:
        return f"{tally}, and no other value more than {number_text(rival, 4)}."
    return f"{tally}."
