"""The one plane of a source that a picture shows, and painting it."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.pooling import pool_array
from fracpool_cli.engine.weldon import as_bags
from fracpool_cli.render.lattice import Lattice
from fracpool_cli.render.scene import Scene, Text
from fracpool_cli.render.style import INK, PAPER, number_text, text_width
from fracpool_cli.render.tones import Tones
from fracpool_cli.render.views import Source
from fracpool_cli.settings.operators import PoolSettings

NUMBERED_CELL = 40
COLOUR_NAMES = ("red", "green", "blue", "alpha")


class Choice(NamedTuple):
    """Which sample and channels are shown."""

    layout: str
    channels: slice
    is_picture: bool
    caption: str

    @classmethod
    def of(cls, source: Source, channel: int | None = None) -> Choice:
        """All channels of a picture, or else `channel`, by default the first."""
        samples, count = as_bags(source.data, source.layout).shape[:2]
        looks_like_one = source.data.dtype == np.uint8 and count in (3, 4)
        is_picture = (source.is_image or looks_like_one) and count <= 4
        first = channel or 0
        shown = [f"{'frame' if source.is_image else 'sample'} 0 of {samples}"] * (samples > 1)
        shown += [f"channel {first} of {count}"] * (count > 1 and not is_picture)
        caption = f"Showing {', '.join(shown)}." if shown else ""
        return cls(
            source.layout,
            slice(None) if is_picture else slice(first, first + 1),
            is_picture,
            caption,
        )

    def volume(self, array: Array) -> Array:
        """An array in the source's layout as `[*depths, H, W, C]`. One axis is one row."""
        chosen = np.moveaxis(as_bags(array, self.layout)[0, self.channels], 0, -1)
        return chosen[None] if len(pooled_axes(self.layout)) == 1 else chosen


def projected(volume: Array, reduce: str) -> Array:
    """`[*depths, H, W, C]` seen through its depth."""
    while volume.ndim > 3:
        if len(volume) > 1:
            layout = "LDHWC"[-volume.ndim :]
            cuts = [[0, len(volume)], *(np.arange(n + 1) for n in volume.shape[1:-1])]
            volume = _pooled(volume, cuts, layout, reduce)
        volume = volume[0]
    return volume


def picture(plane: Array, lattice: Lattice, tones: Tones, reduce: str = "max") -> Scene:
    """Measurements keep their peaks when reduced, as sampling would lose every star."""

    def colours(rows: Array, columns: Array) -> Array:
        part = plane[
            lattice.y.elements.start : lattice.y.elements.stop,
            lattice.x.elements.start : lattice.x.elements.stop,
        ]
        if (len(rows), len(columns)) == part.shape[:2]:
            return tones.paint(part)
        if tones.stretched:
            counts = zip(part.shape, (len(rows), len(columns)), strict=False)
            cuts = [np.arange(count + 1) * n // count for n, count in counts]
            return tones.paint(_pooled(part, cuts, "HWC", reduce))
        return tones.paint(np.stack([plane[row].take(columns, 0) for row in rows]))

    return lattice.picture(colours)


def _pooled(array: Array, cuts: Sequence[object], layout: str, reduce: str) -> Array:
    settings = PoolSettings(reduce)
    return pool_array(array, [Grid.from_boundaries(cuts)], layout, settings, False).values


def write_numbers(
    scene: Scene, plane: Array, lattice: Lattice, tones: Tones, lit: Container[tuple[int, int]] = ()
) -> None:
    """Each value, if the plane has one channel and room. Cells in `lit` were painted over."""
    if plane.shape[2] > 1 or lattice.cell < NUMBERED_CELL:
        return
    rows, columns = lattice.y.elements, lattice.x.elements
    part = plane[rows.start : rows.stop, columns.start : columns.stop]
    light = tones.paint(part)[..., :3] @ [0.3, 0.6, 0.1] > 120
    texts = [_short(value) for value in as_numbers(part).reshape(-1).tolist()]
    widest = text_width(max(texts, key=len), 20)
    size = max(9, min(int(0.4 * lattice.cell), 36, int(20 * 0.62 * lattice.cell / widest)))
    for (y, x), text in zip(np.ndindex(light.shape), texts, strict=True):
        colour = INK if light[y, x] or (rows[y], columns[x]) in lit else PAPER
        scene.add(Text(*lattice.centre(rows[y], columns[x]), text, size, colour, "m"))


def _short(value: float) -> str:
    if isinstance(value, int):
        return number_text(value if abs(value) < 10**6 else float(value), 2)
    if 0 < abs(value) < 0.005:
        return f"{value:.0e}".replace("e-0", "e-")
    return f"{value:.2f}" if abs(value) < 10 and value % 1 else number_text(value)
