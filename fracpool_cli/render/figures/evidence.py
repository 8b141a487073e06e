"""The figure of where each of the best channels was seen or ruled out, on the photo if given."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.colours import ColourScale, downsampled, score_scale
from fracpool_cli.render.figures import layout, panels, ranks
from fracpool_cli.render.figures.layout import Panel
from fracpool_cli.render.figures.panels import PixelAxis, Viewport
from fracpool_cli.render.planes import Choice, Patch, whole_region
from fracpool_cli.render.raster import text_width
from fracpool_cli.render.scene import Bitmap, Rect, Scene
from fracpool_cli.render.style import (
    GREY,
    INK,
    NO_TILE,
    PAPER,
    TEXT,
    distinct_texts,
    sentences,
    shortened,
)
from fracpool_cli.render.tilemap import Extent, TileMap
from fracpool_cli.render.views import TopChannel, WeldonView

_WIDTH, _LARGEST_PANEL, _BARE_PANEL = 2000, 760, 1200
_PANEL_GAP, _MOST_PANELS = 20, 48
_DASH, _BOX_MARGIN = 6, 7
_LEAST_OPACITY, _MOST_OPACITY, _TILE_OPACITY = 0.1, 0.82, 0.65


class HeatMaps:
    """Draws some channels of one bag, at one size and on one colour scale."""

    def __init__(self, view: WeldonView, bag: int, columns: list[int], side: int) -> None:
        self._view, self._bag = view, bag
        planes, photo = view.planes, view.photo
        self._tiles = None
        if view.coords is not None:
            self._tiles = TileMap.of(view.coords[bag])
        elif planes.flat:
            self._tiles = TileMap.in_rows(planes.size[1])
        rows, across = self._tiles.size if self._tiles else planes.size[-2:]
        self._extent: Extent = (0, rows), (0, across)
        shape = rows, across
        if photo is not None:
            self._extent, shape = photo.extent(planes.size, self._tiles), photo.size
        self.height, self.width = (
            max(round(side * n / max(shape)), panels.THINNEST) for n in shape
        )
        self.photo = None if photo is None else photo.resized(self.height, self.width)
        self._covered = self._rect_of(0, 0, rows, across)
        scales = [score_scale(self._choice(at).bag(), view.look.value_range) for at in columns]
        self.scale = ColourScale.of_scores(min(s.low for s in scales), max(s.high for s in scales))

    def scene(self, channel: TopChannel) -> Scene:
        """A channel's heat map with its extremes outlined, and with its boxes or its numbers."""
        scene = Scene(self.width, self.height).add(Bitmap(0, 0, self.pixels(channel.column)))
        if self._view.photo is None:
            values, is_empty = self._cells(channel.column)
            rows, columns = whole_region(is_empty.shape)
            viewport = Viewport(PixelAxis(rows, self.height), PixelAxis(columns, self.width))
            panels.write_numbers(scene, viewport, values, self.scale.paint, blank=is_empty)
        else:
            self._draw_boxes(scene, channel, *self._view.photo.size)
        for side in reversed(ranks.sides_of(self._view.ranking, self._bag, channel.column)):
            cells = {cell for index, _ in side.ranks if min(cell := self._cell_of(index)) >= 0}
            ranks.outline_cells(scene, cells, self._rect_of, side.colour)
        return scene

    def pixels(self, column: int) -> Array:
        """A channel's heat map in RGB. A photo beneath is grey, so only scores have colour."""
        values, is_empty = self._cells(column)
        colours, is_empty = self._painted(values, is_empty)
        if self.photo is None:
            colours[is_empty] = NO_TILE
            return colours
        grey = np.asarray(Image.fromarray(self.photo).convert("L"))[..., None] * 0.78 + 56
        opacity: Array | float = _TILE_OPACITY
        if self._tiles is None:
            grey[is_empty] *= 0.5  # It lies outside the map's box.
            if (levels := self._smooth_levels(values)) is not None:
                # The stronger the evidence, for or against, the more it covers the photo.
                strength = np.abs(levels / 127.5 - 1) if self.scale.is_diverging else levels / 255
                opacity = _LEAST_OPACITY + (_MOST_OPACITY - _LEAST_OPACITY) * strength**0.6
                colours = self.scale.colours[levels]
        mixed: Array = grey + (colours - grey) * np.where(is_empty, 0, opacity)[..., None]
        return mixed.round().astype(np.uint8)

    def _choice(self, column: int) -> Choice:
        return Choice(self._view.planes, self._bag, self._view.channels[column], alone=True)

    def _cells(self, column: int) -> tuple[Patch, Array]:
        """A channel's map as `[rows, columns, 1]`, and which of its cells have no instance."""
        if self._tiles is not None:
            return self._tiles.filled(self._choice(column).bag())
        plane = self._choice(column).plane()
        return plane, np.zeros(plane.shape[:2], bool)

    def _painted(self, values: Patch, is_empty: Array) -> tuple[Array, Array]:
        """For each of the panel's pixels, its cell's colour and whether it has no instance."""
        if self._tiles is None:
            height, width = map(min, values.shape, self._covered_size)
            values = downsampled(values, height, width, self.scale)
        cells, outside = [], []
        for axis, pixels in enumerate((self.height, self.width)):
            start, stop = self._extent[axis]
            count, kept = is_empty.shape[axis], values.shape[axis]
            at = start + (np.arange(pixels) + 0.5) * (stop - start) / pixels
            cells.append((at * kept / count).astype(int).clip(0, kept - 1))
            outside.append((at < 0) | (at >= count))
        under, is_outside = np.ix_(*cells), np.logical_or.outer(*outside)
        return self.scale.paint(values)[..., :3][under], is_empty[under] | is_outside

    def _smooth_levels(self, values: Patch) -> Array | None:
        """Each pixel's level on the scale, interpolated between the middles of the cells.

        None if cells are no larger than pixels, or if any has no finite value.
        """
        (height, width), numbers = self._covered_size, as_numbers(values.values)[..., 0]
        is_coarse = numbers.shape[0] < height and numbers.shape[1] < width
        if not is_coarse or values.is_missing().any() or not np.isfinite(numbers).all():
            return None
        levels, (left, top, _, _) = Image.fromarray(self.scale.levels(numbers)), self._covered
        smooth = np.asarray(levels.resize((width, height), Image.Resampling.BICUBIC))
        around = (top, self.height - top - height), (left, self.width - left - width)
        return np.pad(smooth.clip(*levels.getextrema()), around, "edge")

    @property
    def _covered_size(self) -> tuple[int, int]:
        """The height and width of the part of the panel that the map covers."""
        left, top, right, bottom = self._covered
        return max(1, bottom - top), max(1, right - left)

    def _cell_of(self, index: int) -> tuple[int, int]:
        *_, y, x = self._tiles.cells[index] if self._tiles else self._view.planes.place(index)
        return int(y), int(x)

    def _rect_of(self, row: int, column: int, rows: int = 1, columns: int = 1) -> Rect:
        """The pixels of a block of cells, by default of one."""

        def pixel(cell: int, axis: int) -> int:
            (start, stop), pixels = self._extent[axis], (self.height, self.width)[axis]
            return min(max(round((cell - start) / (stop - start) * pixels), 0), pixels)

        return Rect(
            pixel(column, 1), pixel(row, 0), pixel(column + columns, 1), pixel(row + rows, 0)
        )

    def _draw_boxes(self, scene: Scene, channel: TopChannel, height: int, width: int) -> None:
        """Draw those of a channel's boxes that are large enough, on a photo of this size."""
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
    scene.outline(box, PAPER, 2).fill(dashes, INK)


def evidence_scene(view: WeldonView) -> Scene:
    """Draw a heat map for each of the best channels, after the photo if there is one."""
    if view.look.zoom:
        raise FracpoolError("--zoom magnifies one map by itself; drop it, or --on and --top")
    choice, column = view.shown_plane()
    planes, photo = view.planes, view.photo
    drawn = [channel for channel in view.top if channel.column == column]
    drawn = drawn or [TopChannel(column, float(view.ranking.scores[choice.sample, column]))]
    if view.look.bare:
        return HeatMaps(view, choice.sample, [column], _BARE_PANEL).scene(drawn[0])
    if view.top and view.look.show_channel is None:
        drawn = list(view.top[:_MOST_PANELS])
    sides = ranks.sides_of(view.ranking, choice.sample, column)
    noun = view.noun if planes.flat or view.coords is not None else "cell"
    legend = [layout.key("frame", side.colour, ranks.side_text(side, noun)) for side in sides]
    if photo is not None and any(channel.boxes for channel in drawn):
        swatch = Scene(32, 26)
        _dashed_box(swatch, Rect(0, 4, 30, 22))
        legend.append(layout.row([swatch, layout.line(f"box around touching high {noun}s")], 8))
    if photo is not None and photo.box != (0, 0, *photo.size):
        legend.append(layout.line("The dimmed part lies outside the map.", colour=GREY))
    body, scale = _heat_map_grid(view, choice.sample, drawn)
    remarks = [_score_text(view, sides, noun), choice.caption(with_channel=False)]
    if view.ranked_by:
        remarks.append(f"Ranked by {view.ranked_by}.")
    if len(planes.size) > 2:
        remarks.append("Each map is the maximum over its slices.")
    title = f"{shortened(view.title)}: {_subject(view, len(drawn))}"
    captions = [sentences(*remarks), *view.verdict]
    return layout.figure(title, captions, body, legend + panels.special_keys(scale))


def _heat_map_grid(
    view: WeldonView, bag: int, drawn: list[TopChannel]
) -> tuple[Scene, ColourScale]:
    """Lay out the photo, a heat map for each channel and the colour bar, and return their scale."""
    count = len(drawn) + (view.photo is not None)
    across = max(layout.panels_across(count), math.isqrt(count))
    side = min(_WIDTH // across - _PANEL_GAP, _LARGEST_PANEL)
    maps = HeatMaps(view, bag, [channel.column for channel in drawn], side)
    shown = []
    if maps.photo is not None and view.photo is not None:
        photo = Scene(maps.width, maps.height).add(Bitmap(0, 0, maps.photo))
        shown.append(_named("Image", view.photo.name, photo))
    for channel, score in zip(drawn, distinct_texts([c.score for c in drawn], 4), strict=True):
        number, scene = view.channels[channel.column], maps.scene(channel)
        if name := view.planes.channel_name(number):
            shown.append(_named(name, f"channel {number}, score {score}", scene))
        else:
            shown.append(_named(f"Channel {number}", f"score {score}", scene))
    bar = Panel("", panels.colour_bar(maps.scale, maps.height), [""], layout.LARGE)
    parts = [layout.grid(shown, across, _PANEL_GAP), layout.grid([bar])]
    return layout.row(parts, _PANEL_GAP), maps.scale


def _subject(view: WeldonView, count: int) -> str:
    """What the title says of a figure with `count` heat maps."""
    total = len(view.channels)
    if total == 1 or view.look.show_channel is not None:
        return "the evidence for and against"
    if count > 1:
        return f"the evidence for the {count} strongest of {total:,} channels"
    if isinstance(view.ranking.rank_by, int) and not view.top:
        return "the evidence in the channel that ranked"
    return f"the evidence for the strongest of {total:,} channels"


def _score_text(view: WeldonView, sides: list[ranks.Side], noun: str) -> str:
    """Say in a sentence how a score is made."""
    means = [f"mean of the {ranks.side_text(side, noun)}" for side in sides]
    if len(means) == 1:
        return f"A score is the {means[0]}."
    alpha = view.ranking.alpha
    weight = "" if alpha in (None, 1) else f"{alpha:g} x "
    return f"A score is ({means[0]} + {weight}{means[1]}) / 2."


def _named(name: str, note: str, scene: Scene) -> Panel:
    """A panel under a name and a note, each cut to one line."""

    def cut(text: str, size: int) -> str:
        longest = len(text)
        while longest > 8 and text_width(shortened(text, longest), size) > scene.width:
            longest = longest * 9 // 10
        return shortened(text, longest)

    return Panel(cut(name, layout.LARGE), scene.bordered(), [cut(note, TEXT)], layout.LARGE)
