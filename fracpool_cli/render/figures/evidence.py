"""Where each of the best channels was seen and where it was ruled out, on the photo if given."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures import page, ranks
from fracpool_cli.render.figures.cells import special_keys, write_numbers
from fracpool_cli.render.figures.lattice import Lattice, Ruler
from fracpool_cli.render.figures.outlines import Cell, outline_cells
from fracpool_cli.render.figures.scales import colour_bar
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.interest import ranked_plane
from fracpool_cli.render.photos import Extent
from fracpool_cli.render.planes import Choice, Patch, Planes, projected
from fracpool_cli.render.previews import downsampled
from fracpool_cli.render.rules import weldon_ranked_by
from fracpool_cli.render.scene import Bitmap, Fill, Rect, Scene
from fracpool_cli.render.scores import channel_scores
from fracpool_cli.render.style import GREY, INK, NO_TILE, PAPER, distinct_texts, shortened
from fracpool_cli.render.tilemap import TileMap, score_scale
from fracpool_cli.render.views import TopChannel, WeldonView

_WIDTH, _LARGEST_PANEL, _BARE_PANEL = 2000, 760, 1200
_PANEL_GAP, _MOST_COLUMNS, _MOST_PANELS = 20, 4, 48
_NAME_SIZE, _DASH, _BOX_MARGIN = 26, 6, 7
_LEAST_OPACITY, _MOST_OPACITY = 0.1, 0.82
_TILE_OPACITY = 0.65


class EvidencePanels:
    """Panels of one size and on one colour scale, one for each of some channels of a bag."""

    def __init__(self, view: WeldonView, bag: int, columns: list[int], side: int) -> None:
        self._view, self._planes, self._bag = view, Planes(view.source), bag
        self._tiles = None
        if view.coords is not None:
            self._tiles = TileMap.of(view.coords[bag])
        elif self._planes.flat:
            self._tiles = TileMap.in_rows(self._planes.size[1])
        rows, across = self._tiles.size if self._tiles else self._planes.size[-2:]
        self._extent: Extent = (0, rows), (0, across)
        shape = rows, across
        if view.photo is not None:
            self._extent, shape = view.photo.extent(self._planes.size, self._tiles), view.photo.size
        self.height, self.width = (max(round(side * n / max(shape)), 44) for n in shape)
        self.covered = self._rect_of(0, 0)._replace(
            **{k: getattr(self._rect_of(rows - 1, across - 1), k) for k in ("right", "bottom")}
        )
        self.photo = None
        if view.photo is not None:
            self.photo = view.photo.resized(self.height, self.width)
        scales = [score_scale(self._choice(at).bag(), view.look.value_range) for at in columns]
        self.scale = ColourScale.of_scores(min(s.low for s in scales), max(s.high for s in scales))

    def panel(self, channel: TopChannel) -> Scene:
        values, is_empty = self._cells(channel.column)
        scene = Scene(self.width, self.height).add(Bitmap(0, 0, self.pixels(channel.column)))
        if self.photo is None:
            lattice = Lattice(*map(Ruler, map(range, is_empty.shape), (self.height, self.width)))
            write_numbers(scene, values, lattice, self.scale, blank=is_empty)
        else:
            self._draw_boxes(scene, channel)
        for side in reversed(ranks.sides_of(self._view.ranking, self._bag, channel.column)):
            cells = {cell for index, _ in side.ranks if min(cell := self._cell_of(index)) >= 0}
            outline_cells(scene, cells, self._rect_of, side.colour)
        return scene

    def pixels(self, column: int) -> Array:
        """The heat map, over the photo in greys so that its colours are not taken for scores."""
        values, is_empty = self._cells(column)
        colours, is_empty = self._painted(values, is_empty)
        if self.photo is None:
            colours[is_empty] = NO_TILE
            return colours
        special = ~np.isfinite(as_numbers(values.values)) | values.is_missing()
        left, top, right, bottom = self.covered
        is_small = values.shape[0] < bottom - top and values.shape[1] < right - left
        if self._tiles is None and is_small and not special.any():
            levels = self._smooth_levels(values)
            colours = self.scale.colours[levels]
            opacity = np.where(is_empty, 0, self._opacity(levels))
        else:
            opacity = np.where(is_empty, 0, _TILE_OPACITY)
        grey = np.asarray(Image.fromarray(self.photo).convert("L"))[..., None] * 0.78 + 56
        if self._tiles is None:  # What lies outside the map's box is dimmed.
            grey[is_empty] *= 0.5
        mixed: Array = grey + (colours - grey) * opacity[..., None]
        return mixed.round().astype(np.uint8)

    def _opacity(self, levels: Array) -> Array:
        """The stronger the evidence, for or against, the more it covers the photo."""
        strength = np.abs(levels / 127.5 - 1) if self.scale.is_diverging else levels / 255
        return np.asarray(_LEAST_OPACITY + (_MOST_OPACITY - _LEAST_OPACITY) * strength**0.6)

    def _choice(self, column: int) -> Choice:
        return Choice(self._planes, self._bag, self._view.channels[column], alone=True)

    def _cells(self, column: int) -> tuple[Patch, Array]:
        """A channel's map as `[rows, columns, 1]`, and which of its cells have no instance."""
        choice = self._choice(column)
        if self._tiles is None:
            plane = projected(choice.volume(self._planes.input))
            return plane, np.zeros(plane.shape[:2], bool)
        scores = choice.bag()
        instances = self._tiles.instances(scores)
        # An empty cell borrows a real value, so that it adds no special colour to the legend.
        return scores[np.where(instances < 0, instances.max(), instances)[..., None]], instances < 0

    def _painted(self, values: Patch, is_empty: Array) -> tuple[Array, Array]:
        """For each of the panel's pixels, its cell's colour and whether it has no instance."""
        size = self.height, self.width
        counts = values.shape[:2]
        if self._tiles is None:
            height, width = map(min, counts, size)
            values = downsampled(values, height, width, self.scale)
        cells, outside = [], []
        for (start, stop), pixels, count, kept in zip(
            self._extent, size, counts, values.shape, strict=False
        ):
            at = start + (np.arange(pixels) + 0.5) * (stop - start) / pixels
            cells.append((at * kept / count).astype(int).clip(0, kept - 1))
            outside.append((at < 0) | (at >= count))
        under = np.ix_(*cells)
        return self.scale.paint(values)[..., :3][under], is_empty[under] | np.logical_or.outer(
            *outside
        )

    def _smooth_levels(self, values: Patch) -> Array:
        """Levels on the colour scale, interpolated between the middles of the cells."""
        levels = Image.fromarray(self.scale.levels(as_numbers(values.values)[..., 0]))
        left, top, right, bottom = self.covered
        smooth = np.asarray(levels.resize((right - left, bottom - top), Image.Resampling.BICUBIC))
        around = (top, self.height - bottom), (left, self.width - right)
        return np.pad(smooth.clip(*levels.getextrema()), around, "edge")

    def _cell_of(self, index: int) -> Cell:
        if self._tiles is None:
            *_, row, column = self._planes.places(np.array(index))
        else:
            row, column = self._tiles.cells[index]
        return int(row), int(column)

    def _rect_of(self, row: int, column: int) -> Rect:
        def pixel(cell: int, axis: int, pixels: int) -> int:
            start, stop = self._extent[axis]
            return min(max(round((cell - start) / (stop - start) * pixels), 0), pixels)

        top, bottom = (pixel(at, 0, self.height) for at in (row, row + 1))
        left, right = (pixel(at, 1, self.width) for at in (column, column + 1))
        return Rect(left, top, right, bottom)

    def _draw_boxes(self, scene: Scene, channel: TopChannel) -> None:
        assert self._view.photo is not None
        height, width = self._view.photo.size
        down, across = self.height / height, self.width / width
        for top, left, bottom, right in channel.boxes:
            box = Rect(*map(round, (left * across, top * down, right * across, bottom * down)))
            if min(box.right - box.left, box.bottom - box.top) >= 2 * _DASH:
                left, top, right, bottom = box.grown(_BOX_MARGIN)
                inside = max(left, 0), max(top, 0), min(right, self.width), min(bottom, self.height)
                _dashed_box(scene, Rect(*inside))


def _dashed_box(scene: Scene, box: Rect) -> None:
    left, top, right, bottom = box
    dashes = []
    for x in range(left, right, 2 * _DASH):
        dashes += [Rect(x, y, min(x + _DASH, right), y + 2) for y in (top, bottom - 2)]
    for y in range(top, bottom, 2 * _DASH):
        dashes += [Rect(x, y, x + 2, min(y + _DASH, bottom)) for x in (left, right - 2)]
    scene.outline(box, PAPER, 2)
    scene.add(*(Fill(dash, INK) for dash in dashes))


def evidence_scene(view: WeldonView) -> Scene:
    if view.look.zoom:
        raise FracpoolError("--zoom magnifies one map by itself; drop it, or --on and --top")
    planes = Planes(view.source)
    choice, column = ranked_plane(view, planes)
    scores = channel_scores(view.ranking)[choice.sample]
    chosen = next(
        (channel for channel in view.top if channel.column == column),
        TopChannel(column, float(scores[column])),
    )
    if view.look.bare:
        return EvidencePanels(view, choice.sample, [column], _BARE_PANEL).panel(chosen)
    drawn = [chosen]
    if view.top and view.look.show_channel is None:
        drawn = list(view.top[:_MOST_PANELS])
    count = len(drawn) + (view.photo is not None)
    across = max(math.ceil(count / math.ceil(count / _MOST_COLUMNS)), math.isqrt(count))
    side = min(_WIDTH // across - _PANEL_GAP, _LARGEST_PANEL)
    panels = EvidencePanels(view, choice.sample, [channel.column for channel in drawn], side)
    scenes = []
    if panels.photo is not None and view.photo is not None:
        photo = Scene(panels.width, panels.height).add(Bitmap(0, 0, panels.photo))
        scenes.append(_headed("Image", view.photo.name, photo))
    texts = distinct_texts([channel.score for channel in drawn], 4)
    for channel, score in zip(drawn, texts, strict=True):
        number = view.channels[channel.column]
        name = planes.channel_name(number)
        if name:
            heading = name, f"channel {number}, score {score}"
        else:
            heading = f"Channel {number}", f"score {score}"
        scenes.append(_headed(*heading, panels.panel(channel)))
    rows = [page.row(scenes[at : at + across], _PANEL_GAP) for at in range(0, count, across)]
    bar = colour_bar(panels.scale, panels.height)
    body = page.row([page.column(rows, _PANEL_GAP), _headed("", "", bar, framed=False)], _PANEL_GAP)
    sides = ranks.sides_of(view.ranking, choice.sample, column)
    noun = view.noun if planes.flat or view.coords is not None else "cell"
    legend = [page.key("frame", side.colour, ranks.side_text(side, noun)) for side in sides]
    if panels.photo is not None and any(channel.boxes for channel in drawn):
        swatch = Scene(32, 26)
        _dashed_box(swatch, Rect(0, 4, 30, 22))
        legend.append(page.row([swatch, page.line(f"box around touching high {noun}s")], 8))
    if view.photo is not None and view.photo.box != (0, 0, *view.photo.size):
        legend.append(page.line("The dimmed part lies outside the map.", colour=GREY))
    legend += special_keys(panels.scale)
    title = f"{shortened(view.source.name)}: {_subject(view, len(drawn))}"
    remarks = [_score_text(view, sides, noun), choice.sample_caption]
    if ranked_by := weldon_ranked_by(view):
        remarks.append(f"Ranked by {ranked_by}.")
    if len(planes.size) > 2:
        remarks.append("Each map is the maximum over its slices.")
    return page.page(title, [" ".join(filter(None, remarks)), *view.verdict], body, legend)


def _subject(view: WeldonView, count: int) -> str:
    total = len(view.channels)
    if total == 1 or view.look.show_channel is not None:
        return "the evidence for and against"
    if count > 1:
        return f"the evidence for the {count} strongest of {total:,} channels"
    if isinstance(view.ranking.rank_by, int) and not view.top:
        return "the evidence in the channel that ranked"
    return f"the evidence for the strongest of {total:,} channels"


def _score_text(view: WeldonView, sides: list[ranks.Side], noun: str) -> str:
    means = [f"mean of the {ranks.side_text(side, noun)}" for side in sides]
    if len(means) == 1:
        return f"A score is the {means[0]}."
    alpha = view.ranking.alpha
    weight = "" if alpha in (None, 1) else f"{alpha:g} x "
    return f"A score is ({means[0]} + {weight}{means[1]}) / 2."


def _headed(name: str, detail: str, panel: Scene, framed: bool = True) -> Scene:
    if framed:
        panel.outline(Rect(0, 0, panel.width, panel.height).grown(1), GREY, 1)
    lines = [
        page.line(_cut_to(name, panel.width, _NAME_SIZE), _NAME_SIZE),
        page.line(_cut_to(detail, panel.width, 20), 20, GREY),
    ]
    return page.column([page.column(lines, 0), panel], 8)


def _cut_to(text: str, width: int, size: int) -> str:
    longest = len(text)
    while longest > 8 and text_width(shortened(text, longest), size) > width:
        longest = longest * 9 // 10
    return shortened(text, longest)
