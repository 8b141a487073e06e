"""Which pictures to draw of what an operator did."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.validation import check_choice

STILL_FORMATS = ("png", "svg")
PICTURE_FORMATS = (*STILL_FORMATS, "html")
INDEX = "index.html"


@dataclass(frozen=True)
class PictureSettings:
    """Which pictures to draw, and what they show."""

    overlay: bool = False
    zoom: tuple[int, int, int, int] | None = None
    """Y, X, height and width of the region to magnify, in input elements."""
    view: bool = False
    picture_formats: tuple[str, ...] = ()
    """Those of overlays and mask maps. Empty for PNG alone."""
    value_range: tuple[float, float] | None = None
    """The values at the two ends of the colour scale."""
    bare: bool = False
    """True for still pictures alone, with no title, legend or second panel."""
    show_channel: int | str | None = None
    """The number or name of the channel that is drawn, and that a page opens on."""

    def __post_init__(self) -> None:
        for name in self.picture_formats:
            if name == "html":
                raise UsageError("--picture-format is for still pictures; for a page, use --view")
            check_choice("picture format", name, STILL_FORMATS)
        if self.zoom and (len(self.zoom) != 4 or min(self.zoom) < 0 or 0 in self.zoom[2:]):
            raise UsageError(f"zoom {self.zoom} must be a row, a column, a height and a width")
        ends = self.value_range
        if ends is not None and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
            given = ",".join(f"{end:g}" for end in ends)
            raise UsageError(f"range {given} must be two finite numbers, the lower first")
