"""Which pictures to draw."""

from __future__ import annotations

from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import together


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip(" .").lower() for part in text.split(",")))


def _ends(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(","))
    return low, high


drawing = together(
    option("--overlay", is_flag=True, help="Also draw what the operator did."),
    option("--view", is_flag=True, help="Also write a page to explore it in a browser."),
    option(
        "--picture-format",
        "picture_formats",
        type=values.Parsed("formats", _names, "a list like png,svg"),
        help="Of overlays and mask maps: png, svg or both.  [default: png]",
    ),
    option("--zoom", type=values.ZOOM, help="The region that pictures magnify."),
    option(
        "--range",
        "value_range",
        type=values.Parsed("LO,HI", _ends, "two numbers LO,HI like -3,3"),
        help="Fix the ends of the pictures' colour scale, so that inputs compare.",
    ),
)
