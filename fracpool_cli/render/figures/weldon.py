"""The Weldon overlay: the highest and lowest instances, marked by rank."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.scanning import summarize
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render import style
from fracpool_cli.render.colours import ColourScale, Ends, score_scale
from fracpool_cli.render.figures import layout, panels, ranks
from fracpool_cli.render.figures.layout import Panel
from fracpool_cli.render.figures.panels import Viewport, write_numbers
from fracpool_cli.render.figures.ranks import Point, Side
from fracpool_cli.render.planes import Choice, Patch, Region, whole_region, zoomed
from fracpool_cli.render.scene import Fill, Rect, Scene, Text
from fracpool_cli.render.style import GREY, PALE, SMALL, distinct_texts, round_numbers
from fracpool_cli.render.tilemap import TileMap
from fracpool_cli.render.views import WeldonView
from fracpool_cli.settings.outputs import PictureSettings

_WIDTH, _HEIGHT = 1040, 800
_LONGEST_NUMBERED_BAG = 24
_AREA, _PADDING = Rect(80, 10, 1040, 570), 34
"""Where a plot lies on its panel, and how far inside that its points stay."""
_MOST_POINTS, _POINT = 20_000, (132, 136, 146)


class _Drawing(NamedTuple):
    """The instances with their marks: on their image, on a tile map or on a plot."""

    panels: list[Panel]
    bare: Scene
    """The main panel with nothing around it."""
    place: Callable[[int], str]
    """Says where an instance lies."""
    scale: ColourScale | None = None


def weldon_scene(view: WeldonView) -> Scene:
    choice, column = view.shown_plane()
    sides = ranks.sides_of(view.ranking, choice.sample, column)
    drawing = _drawing(view, choice, sides)
    if view.look.bare:
        return drawing.bare
    remarks, legend = [choice.caption(), _ranked_by(view, choice)], ranks.keys(sides)
    picture = layout.grid(drawing.panels, 1)
    if (scale := drawing.scale) is not None:
        remarks.append(scale.caption)
        legend += panels.special_keys(scale)
        if scale.ramp != "grey":
            bar = panels.colour_bar(scale, min(max(drawing.bare.height, 200), 420))
            picture = layout.row([picture, layout.titled("Score", bar)], 24)
    lists = layout.column([ranks.listed(side, drawing.place) for side in sides], 20)
    outcome = ranks.outcome(view.ranking, choice.sample, column, view.theirs)
    body = layout.column([layout.row([picture, lists]), *outcome])
    counts = " and ".join(f"{side.total} {side.name}" for side in sides)
    title = f"the {counts} of {math.prod(view.planes.size):,} {view.noun}s"
    difference = _first_difference(view, choice.sample, column)
    captions = [style.sentences(*remarks), *view.verdict, difference]
    return layout.figure(f"{style.shortened(view.title)}: {title}", captions, body, legend)


def _first_difference(view: WeldonView, bag: int, column: int) -> str:
    """Say where their result first differs in the channel that is drawn, if it does."""
    ranking, theirs = view.ranking, view.theirs
    if theirs is None or ranking.alpha is not None:
        return ""
    entries = np.flatnonzero(theirs.differs[bag])
    entries = entries[ranking.entry_places(entries)[0] == column][:1]
    if not len(entries):
        return ""
    _, is_low, rank = ranking.entry_places(entries)
    both = ranking.extremes.values, theirs.values
    ours, their_value = distinct_texts([as_numbers(rows[bag, entries]).item() for rows in both], 5)
    place = f"rank {rank[0] + 1:,} of the {'lowest' if is_low[0] else 'highest'}"
    return f"At {place}, ours is {ours}. Theirs is {their_value}."


def _ranked_by(view: WeldonView, choice: Choice) -> str:
    """Say whose values ranked the instances, where that is not plain."""
    if view.ranking.rank_by is not None:
        return f"Ranked by {view.ranked_by}."
    if len(choice.channels) > 1:
        name = choice.planes.channel_name(choice.channel)
        return f"Ranks in the {name} channel; each channel has its own."
    return ""


def _drawing(view: WeldonView, choice: Choice, sides: list[Side]) -> _Drawing:
    """Draw the instances on what suits them: their image, a tile map or a plot."""
    planes = choice.planes
    if view.coords is None and not planes.flat:
        return _on_image(choice, sides, view.look)
    if view.look.zoom:
        raise FracpoolError("--zoom magnifies part of an image, and this input is a bag; drop it")
    if view.coords is not None:
        return _on_tiles(choice.bag(), as_numbers(view.coords[choice.sample]), sides, view.look)
    if planes.size[1] <= _LONGEST_NUMBERED_BAG and not choice.is_picture:
        return _on_image(choice, sides, view.look)
    return _on_plot(choice.bag(), sides, view.look.value_range)


def _on_image(choice: Choice, sides: list[Side], look: PictureSettings) -> _Drawing:
    """Draw the whole plane, and below it the region of any `--zoom`."""
    planes, plane = choice.planes, choice.plane()
    scale = ColourScale.of_choice(choice, plane, look.value_range)

    def cell_of(index: int) -> Point:
        *_, y, x = planes.place(index)
        return y, x

    def place(index: int) -> str:
        named = zip(planes.place_nouns, planes.place(index), strict=True)
        return f"instance {index}" if planes.flat else ", ".join(f"{n} {at}" for n, at in named)

    def draw(heading: str, region: Region, framed: Region | None = None) -> tuple[Panel, Scene]:
        viewport = Viewport.fitted(region, _WIDTH, _HEIGHT)
        scene = viewport.picture(plane, scale)
        if framed:
            panels.frame_region(scene, viewport, framed)
        channel = choice.channels.index(choice.channel)
        write_numbers(scene, viewport, plane, scale.paint, channel=channel)
        ranks.mark_cells(scene, viewport, sides, cell_of)
        return Panel(heading, panels.with_ticks(scene, viewport)), scene

    zoom = zoomed(look.zoom, plane.shape) if look.zoom else None
    heading = "Input, max over its slices" if len(planes.size) > 2 else "Input"
    whole, scene = draw(heading, whole_region(plane.shape), zoom)
    if zoom is None:
        return _Drawing([whole], scene, place, scale)
    magnified, scene = draw(f"Framed: {style.region_text(zoom)}", zoom)
    return _Drawing([whole, magnified], scene, place, scale)


def _on_tiles(scores: Patch, coords: Array, sides: list[Side], look: PictureSettings) -> _Drawing:
    """Draw each tile's score where its coordinates say."""
    tiles, scale = TileMap.of(coords), score_scale(scores, look.value_range)
    plane, is_empty = tiles.filled(scores)
    colours = np.where(
        is_empty[..., None], np.array(style.NO_TILE, np.uint8), scale.paint(plane)[..., :3]
    )
    viewport = Viewport.fitted(whole_region(tiles.size), _WIDTH, _HEIGHT)
    scene = viewport.panel(colours[np.ix_(viewport.y.sampled(), viewport.x.sampled())])
    write_numbers(scene, viewport, plane, scale.paint, blank=is_empty)
    ranks.mark_cells(scene, viewport, sides, lambda index: tuple(tiles.cells[index].tolist()))

    def place(index: int) -> str:
        return "x {}, y {}".format(*(style.number_text(n, 7) for n in coords[index].tolist()))

    ticked = panels.with_coordinates(scene, viewport, tiles.corner, tiles.pitch)
    return _Drawing([Panel("Tile map, x rightwards and y downwards", ticked)], scene, place, scale)


def _on_plot(bag: Patch, sides: list[Side], ends: Ends) -> _Drawing:
    """Plot the scores against their instance numbers. What is off the scale sits at the border."""
    scores = bag.values
    if bag.missing is not None:
        scores = np.where(bag.is_missing(), np.nan, as_numbers(scores))
    scale, inner = score_scale(bag, ends), _AREA.grown(-_PADDING)
    low, high = scale.low, scale.high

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
    ranks.mark_points(scene, sides, lambda at: (x_of(at), y_of(float(as_numbers(scores[[at]])[0]))))
    return _Drawing([Panel("Scores", scene)], scene, "instance {}".format)


def _points(scores: Array, columns: int) -> list[tuple[int, float]]:
    """Every finite score, or for a long bag a sample and the extremes of each pixel column."""
    step = math.ceil(len(scores) / _MOST_POINTS)
    points = [(at * step, value) for at, value in enumerate(as_numbers(scores[::step]).tolist())]
    if step > 1:
        width = math.ceil(len(scores) / columns)
        for first in range(0, len(scores), width):
            summary = summarize(scores[first : first + width])
            points += [(first, end) for end in (summary.low, summary.high) if end is not None]
    return [(index, float(value)) for index, value in points if math.isfinite(value)]
