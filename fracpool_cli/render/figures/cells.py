"""A plane's elements on a panel: their colours and their numbers."""

from __future__ import annotations

from collections.abc import Container

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.figures import page
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.planes import Patch, slices
from fracpool_cli.render.previews import reduced
from fracpool_cli.render.scene import Scene, Text
from fracpool_cli.render.style import INK, PAPER, number_text, text_width
from fracpool_cli.render.tones import SPECIAL, Tones
from fracpool_cli.render.views import Source

NUMBERED_CELL = 40


def picture(plane: Patch, lattice: Lattice, tones: Tones, reduce: str = "max") -> Scene:
    part = plane[slices([lattice.y.elements, lattice.x.elements])]
    return lattice.picture(
        lambda ys, xs: tones.paint(reduced(part, len(ys), len(xs), tones, reduce))
    )


def write_numbers(
    scene: Scene,
    plane: Patch,
    lattice: Lattice,
    tones: Tones,
    lit: Container[tuple[int, int]] = (),
    channel: int = 0,
    blank: Array | None = None,
) -> None:
    """One channel's values, if there is room. Cells in `lit` were painted over."""
    if lattice.cell < NUMBERED_CELL:
        return
    rows, columns = lattice.y.elements, lattice.x.elements
    part = plane[slices([rows, columns])]
    light = tones.paint(part)[..., :3] @ [0.3, 0.6, 0.1] > 120
    values = as_numbers(part.values)[..., channel].reshape(-1).tolist()
    absent = part.absent()[..., channel].reshape(-1)
    texts = ["-" if gone else short(value) for value, gone in zip(values, absent, strict=True)]
    widest = text_width(max(texts, key=len), 20)
    room = (0.62 if lit else 0.76) * lattice.cell
    size = max(9, min(int(0.4 * lattice.cell), 36, int(20 * room / widest)))
    for (y, x), text in zip(np.ndindex(light.shape), texts, strict=True):
        colour = INK if light[y, x] or (rows[y], columns[x]) in lit else PAPER
        if blank is None or not blank[y, x]:
            scene.add(Text(*lattice.centre(rows[y], columns[x]), text, size, colour, "m"))


def short(value: float) -> str:
    if isinstance(value, int):
        return number_text(value if abs(value) < 10**6 else float(value), 2)
    if 0 < abs(value) < 0.005:
        return f"{value:.0e}".replace("e-0", "e-")
    return f"{value:.2f}" if abs(value) < 10 and value % 1 else number_text(value)


def special_keys(tones: Tones) -> list[Scene]:
    return [
        page.key("fill", colour, name) for name, colour in SPECIAL.items() if name in tones.seen
    ]


def class_keys(source: Source) -> list[Scene]:
    if source.palette is None:
        return []
    colours = source.palette.take(source.classes, 0, mode="clip").tolist() if source.classes else []
    return [
        page.key("fill", (red, green, blue), f"class {number}")
        for number, (red, green, blue, *_) in zip(source.classes, colours, strict=True)
    ]
