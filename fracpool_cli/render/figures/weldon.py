"""The Weldon overlay: the highest and lowest instances, marked by rank."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import as_numbers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.figures import page, ranks
from fracpool_cli.render.figures.cells import picture, special_keys, write_numbers
from fracpool_cli.render.figures.figure import frame_region
from fracpool_cli.render.figures.lattice import Lattice, region_text
from fracpool_cli.render.figures.ranks import Point, Side
from fracpool_cli.render.figures.scales import colour_bar, with_coordinates, with_ticks
from fracpool_cli.render.figures.score_plot import score_plot
from fracpool_cli.render.interest import ranked_series
from fracpool_cli.render.planes import Choice, Patch, Planes, projected, zoomed
from fracpool_cli.render.scene import Scene
from fracpool_cli.render.style import number_text, shortened
from fracpool_cli.render.tilemap import TileMap, score_tones
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import WeldonView
from fracpool_cli.settings.pictures import PictureSettings

_WIDTH, _HEIGHT = 1040, 800
_LONGEST_NUMBERED_BAG = 24
_NO_TILE = (240, 240, 243, 255)


class _Drawing(NamedTuple):
    panels: Scene
    place: Callable[[int], str]
    tones: Tones | None = None


def weldon_scene(view: WeldonView) -> Scene:
    planes = Planes(view.source)
    bag, column = ranked_series(view)
    choice = Choice(planes, bag, view.channels[column])
    sides = ranks.sides_of(view.ranking, bag, column)
    drawing = _drawing(view, choice, sides)
    lists = page.column([ranks.listed(side, drawing.place) for side in sides], 20)
    outcome = ranks.outcome(view.ranking, bag, column, view.theirs)
    body = page.column([page.row([drawing.panels, lists]), *outcome], 16)
    counts = " and ".join(f"{side.total} {side.name}" for side in sides)
    title = (
        f"{shortened(view.source.name)}: the {counts} of {math.prod(planes.size):,} {view.noun}s"
    )
    remarks, legend = [choice.caption, _ranked_by(view, choice)], ranks.keys(sides)
    if drawing.tones is not None:
        remarks.append(drawing.tones.caption)
        legend += special_keys(drawing.tones)
    return page.page(title, [" ".join(filter(None, remarks)), *view.verdict], body, legend)


def _ranked_by(view: WeldonView, choice: Choice) -> str:
    rank_by = view.ranking.rank_by
    if rank_by is not None:
        name = rank_by if isinstance(rank_by, str) else f"channel {view.channels[rank_by]}"
        return f"Ranked by {name}."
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
    return _Drawing(page.titled("Scores", scene), "instance {}".format)


def _on_image(choice: Choice, sides: list[Side], look: PictureSettings) -> _Drawing:
    planes = choice.planes
    plane = projected(choice.volume(planes.input), "max")
    tones = Tones.fitted(plane, choice.is_picture, planes.source.palette, look.value_range)

    def place_of(index: int) -> list[int]:
        return [int(at) for at in planes.places(np.array(index))]

    def cell_of(index: int) -> Point:
        *_, y, x = place_of(index)
        return y, x

    def panel(title: str, lattice: Lattice, scene: Scene) -> Scene:
        write_numbers(scene, plane, lattice, tones, (), choice.channels.index(choice.channel))
        ranks.mark_cells(scene, lattice, sides, cell_of)
        return page.titled(title, with_ticks(scene, lattice))

    def place(index: int) -> str:
        named = zip(planes.place_nouns, place_of(index), strict=True)
        return f"instance {index}" if planes.flat else ", ".join(f"{n} {at}" for n, at in named)

    height, width = plane.shape[:2]
    whole = Lattice.fitted((range(height), range(width)), _WIDTH, _HEIGHT)
    scene, magnified = picture(plane, whole, tones), []
    if look.zoom:
        region = zoomed(look.zoom, (height, width))
        frame_region(scene, whole, region)
        part = Lattice.fitted(region, _WIDTH, _HEIGHT)
        magnified = [panel(f"Framed: {region_text(region)}", part, picture(plane, part, tones))]
    title = "Input, max over its slices" if len(planes.size) > 2 else "Input"
    return _Drawing(page.column([panel(title, whole, scene), *magnified]), place, tones)


def _on_tiles(scores: Patch, tiles: TileMap, sides: list[Side], look: PictureSettings) -> _Drawing:
    tones, instances = score_tones(scores, look.value_range), tiles.instances(scores)
    colours = np.vstack([tones.paint(scores[None, :, None])[0], np.array(_NO_TILE, np.uint8)])
    lattice = Lattice.fitted((range(tiles.size[0]), range(tiles.size[1])), _WIDTH, _HEIGHT)
    scene = lattice.picture(lambda ys, xs: colours[instances[np.ix_(ys, xs)]])
    cells = scores[instances[..., None]]
    write_numbers(scene, cells, lattice, tones, blank=instances < 0)
    ranks.mark_cells(scene, lattice, sides, lambda index: tuple(tiles.cells[index].tolist()))
    panels = [
        page.titled(
            "Tile map, x rightwards and y downwards",
            with_coordinates(scene, lattice, tiles.corner, tiles.pitch),
        ),
        page.titled("Score", colour_bar(tones, min(max(scene.height, 200), 420))),
    ]
    return _Drawing(page.row(panels, 24), str, tones)
