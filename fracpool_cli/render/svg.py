"""A scene of fills, hatching and text as SVG."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from fracpool_cli.render.scene import Fill, Hatch, Placed, Rect, Scene, Text
from fracpool_cli.render.style import GREY, PAPER, Colour

_ANCHORS = {"l": "start", "m": "middle", "r": "end"}


def to_svg(scene: Scene) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{scene.width}" height="{scene.height}" '
        f'viewBox="0 0 {scene.width} {scene.height}" font-family="Helvetica, Arial, sans-serif">\n'
        '<defs><pattern id="hatch" width="6.4" height="6.4" patternUnits="userSpaceOnUse" '
        'patternTransform="rotate(45)"><rect width="6.4" height="6.4" fill="#f4f4f4"/>'
        f'<rect width="1.4" height="6.4" fill="{_hex(GREY)}"/></pattern></defs>'
    )
    paper = _rect(Rect(0, 0, scene.width, scene.height), f'fill="{_hex(PAPER)}"')
    return "\n".join([head, paper, *_elements(scene), "</svg>\n"])


def _elements(scene: Scene) -> Iterator[str]:
    for shape in scene.shapes:
        match shape:
            case Fill(rect, colour, opacity):
                yield _rect(
                    rect, f'fill="{_hex(colour)}"' + f' opacity="{opacity}"' * (opacity < 1)
                )
            case Hatch(rect):
                yield _rect(rect, 'fill="url(#hatch)"')
            case Text(x, y, text, size, colour, align):
                yield (
                    f'<text x="{x}" y="{y + round(0.35 * size)}" font-size="{0.95 * size:g}" '
                    f'fill="{_hex(colour)}" text-anchor="{_ANCHORS[align]}">{escape(text)}</text>'
                )
            case Placed(x, y, inner):
                yield from [f'<g transform="translate({x} {y})">', *_elements(inner), "</g>"]
            case _:
                raise TypeError(f"{type(shape).__name__} has no SVG form")


def _rect(rect: Rect, paint: str) -> str:
    width, height = max(0, rect.right - rect.left), max(0, rect.bottom - rect.top)
    return f'<rect x="{rect.left}" y="{rect.top}" width="{width}" height="{height}" {paint}/>'


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
