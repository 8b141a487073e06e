"""A scene as RGB pixels."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.scene import Bitmap, Dot, Fill, Hatch, Line, Placed, Scene, Text
from fracpool_cli.render.style import GREY, INK, PAPER, Colour, font

_HATCH_PERIOD = 9


def to_pixels(scene: Scene) -> Array:
    image = Image.new("RGB", (scene.width, scene.height), PAPER)
    _paint(image, ImageDraw.Draw(image, "RGBA"), scene, 0, 0)
    return np.asarray(image)


def _paint(image: Image.Image, draw: ImageDraw.ImageDraw, scene: Scene, dx: int, dy: int) -> None:
    for shape in scene.shapes:
        match shape:
            case Fill((left, top, right, bottom), colour, opacity) if right > left and bottom > top:
                box = (left + dx, top + dy, right + dx - 1, bottom + dy - 1)
                draw.rectangle(box, (*colour, round(255 * opacity)))
            case Hatch((left, top, right, bottom)) if right > left and bottom > top:
                _hatch(image, (left + dx, top + dy, right + dx, bottom + dy))
            case Dot(x, y, radius, colour, square):
                sprite = _sprite(radius, colour, square)
                image.paste(sprite, (x + dx - radius, y + dy - radius), sprite)
            case Line((x0, y0), (x1, y1), colour, width):
                draw.line((x0 + dx, y0 + dy, x1 + dx, y1 + dy), colour, width)
            case Text(x, y, text, size, colour, align):
                draw.text((x + dx, y + dy), text, colour, font(size), align + "m")
            case Bitmap(x, y, pixels):
                image.paste(Image.fromarray(pixels), (x + dx, y + dy))
            case Placed(x, y, inner):
                _paint(image, draw, inner, x + dx, y + dy)


def _hatch(image: Image.Image, box: tuple[int, int, int, int]) -> None:
    left, top, right, bottom = box
    stripes = np.add.outer(np.arange(top, bottom), np.arange(left, right)) % _HATCH_PERIOD < 2
    veiled = np.asarray(image.crop(box)) // 4 + np.uint8(180)
    veiled[stripes] = GREY
    image.paste(Image.fromarray(veiled), box)


@lru_cache(maxsize=32)
def _sprite(radius: int, colour: Colour, square: bool) -> Image.Image:
    """Drawn large and reduced, since Pillow does not smooth shapes."""
    side = 8 * radius
    sprite = Image.new("RGBA", (side, side), (*INK, 0))
    draw = ImageDraw.Draw(sprite)
    shape = draw.rectangle if square else draw.ellipse
    shape((0, 0, side - 1, side - 1), colour, INK, 4 if radius < 5 else 6)
    return sprite.reduce(4)
