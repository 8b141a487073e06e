"""Paint a scene as RGB pixels, with Pillow's own font for ASCII and the system's for the rest."""

from __future__ import annotations

import base64
import io
import unicodedata
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.scene import Bitmap, Dot, Fill, Hatch, Line, Placed, Scene, Text
from fracpool_cli.render.style import GREY, INK, PAPER, printable

_HATCH_PERIOD = 9
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Fonts with many scripts that Linux, macOS and Windows come with. Pillow finds them by name.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSans-Regular.ttf",
    "LiberationSans-Regular.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "Hiragino Sans GB.ttc",
    "AppleSDGothicNeo.ttc",
    "msyh.ttc",
    "YuGothR.ttc",
    "malgun.ttf",
    "Nirmala.ttf",
)
_NO_LETTER = "\U0010ffff"


def to_pixels(scene: Scene) -> Array:
    image = Image.new("RGB", (scene.width, scene.height), PAPER)
    _paint(image, ImageDraw.Draw(image, "RGBA"), scene, 0, 0)
    return np.asarray(image)


def data_uri(pixels: Array, kind: str = "png") -> str:
    """Encode uint8 pixels for a page or an SVG file: as png, or as jpeg for a mere preview."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, compress_level=3, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _paint(image: Image.Image, draw: ImageDraw.ImageDraw, scene: Scene, dx: int, dy: int) -> None:
    for shape in scene.shapes:
        match shape:
            case Fill((left, top, right, bottom), colour, opacity) if right > left and bottom > top:
                box = (left + dx, top + dy, right + dx - 1, bottom + dy - 1)
                draw.rectangle(box, (*colour, round(255 * opacity)))
            case Hatch((left, top, right, bottom)) if right > left and bottom > top:
                _hatch(image, (left + dx, top + dy, right + dx, bottom + dy))
            case Dot(x, y):
                sprite = _sprite(shape._replace(x=0, y=0))
                corner = x + dx - sprite.width // 2, y + dy - sprite.height // 2
                image.paste(sprite, corner, sprite)
            case Line((x0, y0), (x1, y1), colour, width):
                draw.line((x0 + dx, y0 + dy, x1 + dx, y1 + dy), colour, width)
            case Text(x, y, text, size, colour, align, halo):
                shown, font = typeset(text, size)
                at, anchor, stroke = (x + dx, y + dy), f"{align}m", 2 if halo else 0
                draw.text(at, shown, colour, font, anchor, stroke_width=stroke, stroke_fill=halo)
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
def _sprite(dot: Dot) -> Image.Image:
    """A dot as a small RGBA image. It is drawn large and shrunk, as Pillow does not smooth."""
    height = 8 * (dot.radius + dot.halo)
    width = height + 8 * dot.stretch
    sprite = Image.new("RGBA", (width, height), (*PAPER, 0))
    draw = ImageDraw.Draw(sprite)
    for inset, colour in ((0, PAPER), (dot.halo, INK), (dot.halo + dot.rim, dot.colour)):
        gap = round(4 * inset)
        radius = 0 if dot.square else height // 2 - gap - 1
        draw.rounded_rectangle((gap, gap, width - 1 - gap, height - 1 - gap), radius, colour)
    return sprite.reduce(4)


@lru_cache(maxsize=4096)
def typeset(text: str, size: int) -> tuple[str, Font]:
    """Find the font that has most of a text's letters, and escape those that it lacks."""
    text = unicodedata.normalize("NFC", printable(text))
    best: Font = _built_in(size)
    lacking = {letter for letter in text if not letter.isascii()}
    for name in _SYSTEM_FONTS:
        if lacking and (font := _installed(name, size)):
            absent = {letter for letter in set(text) if not _has_letter(font, letter)}
            if len(absent) < len(lacking):
                best, lacking = font, absent
    return "".join(ascii(letter)[1:-1] if letter in lacking else letter for letter in text), best


def text_width(text: str, size: int) -> int:
    shown, font = typeset(text, size)
    return round(font.getlength(shown))


@cache
def _built_in(size: int) -> Font:
    return ImageFont.load_default(size)


@cache
def _installed(name: str, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


def _has_letter(font: Font, letter: str) -> bool:
    """Whether a font draws a letter as anything but its placeholder for those that it lacks."""
    return letter.isspace() or bytes(font.getmask(letter)) != bytes(font.getmask(_NO_LETTER))
