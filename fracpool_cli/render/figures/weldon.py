"""The Weldon overlay: the highest and lowest instances, marked by rank."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import as_numbers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures import page, ranks
from fracpool_cli.render.figures.cells import picture, special_keys, write_numbers
from fracpool_cli.render.figures.figure import frame_region
from fracpool_cli.render.figures.lattice import Lattice, region_text
from fracpool_cli.render.figures.ranks import Point, Side
from fracpool_cli.render.figures.scales import colour_bar, with_coordinates, with_ticks
from fracpool_cli.render.figures.score_plot import score_plot
from fracpool_cli.render.interest import ranked_plane
from fracpool_cli.render.planes import Choice, Patch, Planes, projected, zoomed
from fracpool_cli.render.rules import weldon_ranked_by
from fracpool_cli.render.scene import Scene
from fracpool_cli.render.scores import entry_places
from fracpool_cli.render.style import NO_TILE, distinct_texts, number_text, shortened
from fracpool_cli.render.tilemap import TileMap, score_scale
from fracpool_cli.render.views import WeldonView
from fracpool_cli.settings.pictures import PictureSettings

_WIDTH, _HEIGHT = 1040, 800
_LONGEST_NUMBERED_BAG = 24


class _Drawing(NamedTuple):
    panels: Scene
    bare: Scene
    """The main panel with nothing around it."""
    place: Callable[[int], str]
    scale: ColourScale | None = None


def weldon_scene(view: WeldonView) -> Scene:
    planes = Planes(view.source)
    choice, column = ranked_plane(view, planes)
    bag = choice.sample
    sides = ranks.sides_of(view.ranking, bag, column)
    drawing = _drawing(view, choice, sides)
    if view.look.bare:
        return drawing.bare
    lists = page.column([ranks.listed(side, drawing.place) for side in sides], 20)
    outcome = ranks.outcome(view.ranking, bag, column, view.theirs)
    body = page.column([page.row([drawing.panels, lists]), *outcome], 16)
    counts = " and ".join(f"{side.total} {side.name}" for side in sides)
    title = (
        f"{shortened(view.source.name)}: the {counts} of {math.prod(planes.size):,} {view.noun}s"
    )
    remarks, legend = [choice.caption, _ranked_by(view, choice)], ranks.keys(sides)
    if drawing.scale is not None:
        remarks.append(drawing.scale.caption)
        legend += special_keys(drawing.scale)
    return page.page(
        title,
        [" ".join(filter(None, remarks)), *view.verdict, _first_difference(view, bag, column)],
        body,
        legend,
    )


def _first_difference(view: WeldonView, bag: int, column: int) -> str:
    """Of the channel that is drawn, since a long descriptor is not."""
    ranking, theirs = view.ranking, view.theirs
    if theirs is None or ranking.alpha is not None:
        return ""
    entries = np.flatnonzero(theirs.differs[bag])
    entries = entries[entry_places(ranking, entries).columns == column][:1]
    if not len(entries):
        return ""
    _, is_low, rank = entry_places(ranking, entries)
    values = [
        as_numbers(rows[bag, entries]).item() for rows in (ranking.extremes.values, theirs.values)
    ]
    ours, their_value = distinct_texts(values, 5)
    place = f"rank {rank[0] + 1:,} of the {'lowest' if is_low[0] else 'highest'}"
    return f"At {place}, ours is {ours}. Theirs is {their_value}."


def _ranked_by(view: WeldonView, choice: Choice) -> str:
    if view.ranking.rank_by is not None:
        return f"Ranked by {weldon_ranked_by(view)}."
    if len(choice.channels) > 1:
        name = choice.planes.channel_name(choice.channel)
        return f"Ranks in the {name} channel; each channel has its own."
    return ""


def _drawing(view: WeldonView, choice: Choice, sides: list[Side]) -> _Drawing:
    planes = choice.planes
    if view.coords is None and not planes.flat:
        return _on_image(choice, sides, view.look)
    if view.look.zoom:
        raise FracpoolError("--zoom magnifies part of an image, and this input is a bag; drop it")
    scores = choice.bag()
    if view.coords is not None:
        coords = as_numbers(view.coords[choice.sample])
        drawing = _on_tiles(scores, TileMap.of(coords), sides, view.look)
        return drawing._replace(
            place=lambda i: "x {}, y {}".format(*(number_text(n, 7) for n in coords[i].tolist()))
        )
    if planes.size[1] <= _LONGEST_NUMBERED_BAG and not choice.is_picture:
        return _on_image(choice, sides, view.look)
    scene, locate = score_plot(scores, view.look.value_range)
    ranks.mark_points(scene, sides, locate)
    return _Drawing(page.titled("Scores", scene), scene, "instance {}".format)


def _on_image(choice: Choice, sides: list[Side], look: PictureSettings) -> _Drawing:
    planes = choice.planes
    plane = projected(choice.volume(planes.input))
    scale = ColourScale.fitted(plane, choice.is_picture, planes.source.palette, look.value_range)

    def place_of(index: int) -> list[int]:
        return [int(at) for at in planes.places(np.array(index))]

    def cell_of(index: int) -> Point:
        *_, y, x = place_of(index)
        return y, x

    def panel(title: str, lattice: Lattice, scene: Scene) -> Scene:
        """Marks `scene`, and returns it with a title and ticks."""
        write_numbers(scene, plane, lattice, scale, (), choice.channels.index(choice.channel))
        ranks.mark_cells(scene, lattice, sides, cell_of)
        return page.titled(title, with_ticks(scene, lattice))

    def place(index: int) -> str:
        named = zip(planes.place_nouns, place_of(index), strict=True)
        return f"instance {index}" if planes.flat else ", ".join(f"{n} {at}" for n, at in named)

    height, width = plane.shape[:2]
    whole = Lattice.fitted((range(height), range(width)), _WIDTH, _HEIGHT)
    scene, magnified = picture(plane, whole, scale), []
    bare = scene
    if look.zoom:
        region = zoomed(look.zoom, (height, width))
        frame_region(scene, whole, region)
        part = Lattice.fitted(region, _WIDTH, _HEIGHT)
        bare = picture(plane, part, scale)
        magnified = [panel(f"Framed: {region_text(region)}", part, bare)]
    title = "Input, max over its slices" if len(planes.size) > 2 else "Input"
    panels = page.column([panel(title, whole, scene), *magnified])
    if scale.is_diverging:
        panels = page.row([panels, _colour_bar(scale, scene)], 24)
    return _Drawing(panels, bare, place, scale)


def _colour_bar(scale: ColourScale, beside: Scene) -> Scene:
    return page.titled("Score", colour_bar(scale, min(max(beside.height, 200), 420)))


def _on_tiles(scores: Patch, tiles: TileMap, sides: list[Side], look: PictureSettings) -> _Drawing:
    scale, instances = score_scale(scores, look.value_range), tiles.instances(scores)
    colours = np.vstack(
        [scale.paint(scores[None, :, None])[0], np.array((*NO_TILE, 255), np.uint8)]
    )
    lattice = Lattice.fitted((range(tiles.size[0]), range(tiles.size[1])), _WIDTH, _HEIGHT)
    scene = lattice.picture(lambda ys, xs: colours[instances[np.ix_(ys, xs)]])
    cells = scores[instances[..., None]]
    write_numbers(scene, cells, lattice, scale, blank=instances < 0)
    ranks.mark_cells(scene, lattice, sides, lambda index: tuple(tiles.cells[index].tolist()))
    panels = [
        page.titled(
            "Tile map, x rightwards and y downwards",
            with_coordinates(scene, lattice, tiles.corner, tiles.pitch),
        ),
        _colour_bar(scale, scene),
    ]
    return _Drawing(page.row(panels, 24), scene, str, scale)
