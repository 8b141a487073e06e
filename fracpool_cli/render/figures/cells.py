"""A plane's elements on a panel: their colours and their numbers."""

from __future__ import annotations

import math
from collections.abc import Container

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.colours import SPECIAL, ColourScale
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.fonts import text_width
from fracpool_cli.render.planes import Patch, slices
from fracpool_cli.render.previews import downsampled
from fracpool_cli.render.scene import Scene, Text
from fracpool_cli.render.style import INK, PAPER, distinct_texts
from fracpool_cli.render.views import Source
from fracpool_cli.settings.reductions import MAX, Reduction

NUMBERED_CELL = 40
_SMALLEST_TYPE = 9


def picture(
    plane: Patch, lattice: Lattice, scale: ColourScale, reduction: Reduction | None = MAX
) -> Scene:
    part = plane[slices([lattice.y.elements, lattice.x.elements])]
    return lattice.picture(
        lambda ys, xs: scale.paint(downsampled(part, len(ys), len(xs), scale, reduction))
    )


def write_numbers(
    scene: Scene,
    plane: Patch,
    lattice: Lattice,
    scale: ColourScale,
    lit: Container[tuple[int, int]] = (),
    channel: int = 0,
    blank: Array | None = None,
    with_halo: bool = False,
) -> None:
    """One channel's values, if there is room. Cells in `lit` were painted over."""
    if lattice.cell < NUMBERED_CELL:
        return
    rows, columns = lattice.y.elements, lattice.x.elements
    part = plane[slices([rows, columns])]
    painted = scale.paint(part)[..., :3]
    light = painted @ [0.3, 0.6, 0.1] > 120
    values = as_numbers(part.values)[..., channel].reshape(-1).tolist()
    absent = part.is_missing()[..., channel].reshape(-1)
    texts = ["-" if gone else text for text, gone in zip(cell_texts(values), absent, strict=True)]
    widest = text_width(max(texts, key=len), 20)
    if _SMALLEST_TYPE * widest / 20 > 0.95 * lattice.cell:
        return
    room = (0.62 if lit else 0.76) * lattice.cell
    size = max(_SMALLEST_TYPE, min(int(0.4 * lattice.cell), 36, int(20 * room / widest)))
    for (y, x), text in zip(np.ndindex(light.shape), texts, strict=True):
        colour = INK if light[y, x] or (rows[y], columns[x]) in lit else PAPER
        if blank is None or not blank[y, x]:
            halo = tuple(painted[y, x].tolist()) if with_halo else None
            scene.add(Text(*lattice.centre(rows[y], columns[x]), text, size, colour, "m", halo))


def cell_texts(values: list[float]) -> list[str]:
    """Two decimals where those tell nearly all unequal values apart, and else more digits.

    >>> cell_texts([0.5, -1.234, 7.0]), cell_texts([101000.2, 101000.4])
    (['0.50', '-1.23', '7'], ['101000.2', '101000.4'])
    """
    texts = distinct_texts(values, 3, 0.9)
    if all(isinstance(value, int) for value in values):
        return texts
    short = [
        f"{value:.2f}" if abs(value) < 10 and value % 1 else text
        for value, text in zip(values, texts, strict=True)
    ]
    sizes = [abs(value) for value in values if math.isfinite(value)]
    is_enough = max(sizes, default=0) >= 0.5 and len(set(short)) >= 0.6 * len(set(texts))
    return short if is_enough else texts


def special_keys(scale: ColourScale) -> list[Scene]:
    return [
        page.key("fill", colour, name) for name, colour in SPECIAL.items() if name in scale.seen
    ]


def class_keys(source: Source) -> list[Scene]:
    if source.palette is None:
        return []
    colours = source.palette.take(source.classes, 0, mode="clip").tolist() if source.classes else []
    return [
        page.key("fill", (red, green, blue), f"class {number}")
        for number, (red, green, blue, *_) in zip(source.classes, colours, strict=True)
    ]
