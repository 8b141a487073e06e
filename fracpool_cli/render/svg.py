"""Write a scene as SVG: shapes and text stay sharp and editable, and bitmaps are embedded."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.scene import Bitmap, Dot, Fill, Hatch, Line, Placed, Rect, Scene, Text
from fracpool_cli.render.style import GREY, INK, PAPER, hex_colour, printable

_ANCHORS = {"l": "start", "m": "middle", "r": "end"}


def to_svg(scene: Scene) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{scene.width}" height="{scene.height}" '
        f'viewBox="0 0 {scene.width} {scene.height}" font-family="Helvetica, Arial, sans-serif">\n'
        '<defs><pattern id="hatch" width="6.4" height="6.4" patternUnits="userSpaceOnUse" '
        'patternTransform="rotate(45)"><rect width="6.4" height="6.4" fill="#f0f0f0" '
        f'opacity="0.75"/><rect width="1.4" height="6.4" fill="{hex_colour(GREY)}"/>'
        "</pattern></defs>"
    )
    paper = _rect(scene.bounds, f'fill="{hex_colour(PAPER)}"')
    return "\n".join([head, paper, *_elements(scene), "</svg>\n"])


def _elements(scene: Scene) -> Iterator[str]:
    for shape in scene.shapes:
        match shape:
            case Fill(rect, colour, opacity):
                paint = f'fill="{hex_colour(colour)}"'
                if opacity < 1:
                    paint += f' opacity="{opacity}"'
                yield _rect(rect, paint)
            case Hatch(rect):
                yield _rect(rect, 'fill="url(#hatch)"')
            case Dot():
                yield _disc(shape, shape.halo, f'fill="{hex_colour(PAPER)}"')
                rim = f'stroke="{hex_colour(INK)}" stroke-width="{shape.rim}"'
                yield _disc(shape, -shape.rim / 2, f'fill="{hex_colour(shape.colour)}" {rim}')
            case Line((x0, y0), (x1, y1), colour, width):
                stroke = f'stroke="{hex_colour(colour)}" stroke-width="{width}"'
                yield f'<line x1="{x0}" y1="{y0}" x2="{x1}" y2="{y1}" {stroke}/>'
            case Text(x, y, text, size, colour, align, halo):
                paint = f'fill="{hex_colour(colour)}"'
                if halo:
                    paint += f' stroke="{hex_colour(halo)}" stroke-width="4"'
                    paint += ' stroke-linejoin="round" paint-order="stroke"'
                yield (
                    f'<text x="{x}" y="{y + round(0.35 * size)}" font-size="{0.95 * size:g}" '
                    f'{paint} text-anchor="{_ANCHORS[align]}">'
                    f"{escape(printable(text))}</text>"
                )
            case Bitmap(x, y, pixels):
                yield (
                    f'<image x="{x}" y="{y}" width="{pixels.shape[1]}" height="{pixels.shape[0]}" '
                    f'style="image-rendering:pixelated" xlink:href="{data_uri(pixels)}"/>'
                )
            case Placed(x, y, inner):
                yield from [f'<g transform="translate({x} {y})">', *_elements(inner), "</g>"]


def _rect(rect: Rect, paint: str) -> str:
    width, height = max(0, rect.right - rect.left), max(0, rect.bottom - rect.top)
    return f'<rect x="{rect.left}" y="{rect.top}" width="{width}" height="{height}" {paint}/>'


def _disc(dot: Dot, wider: float, paint: str) -> str:
    radius = dot.radius + wider
    if not (dot.square or dot.stretch):
        return f'<circle cx="{dot.x}" cy="{dot.y}" r="{radius:g}" {paint}/>'
    reach = radius + dot.stretch
    sides = f'width="{2 * reach:g}" height="{2 * radius:g}" rx="{0 if dot.square else radius:g}"'
    return f'<rect x="{dot.x - reach:g}" y="{dot.y - radius:g}" {sides} {paint}/>'
