"""The kinds of file that a job writes, and the settings of its pictures."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.validation import check_choice

STILL_FORMATS = ("png", "svg")
PICTURE_FORMATS = (*STILL_FORMATS, "html")
INDEX = "index.html"
AUX_XML = ".aux.xml"
"""What follows a GeoTIFF's whole name in that of its palette file."""

POOLED, UNPOOLED, LABELS, WELDON = "pooled", "unpooled", "labels", "weldon"
MASK, WELDON_MASK, OVERLAY, VIEW, GRID = "mask", "weldon-mask", "overlay", "view", "grid"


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


class Output(NamedTuple):
    """One file of a plan. Each command has a subclass for each thing that it writes."""

    kind: str
    extension: str
    part: str = ""
    """Tells apart the outputs of an input's variants or bags, as `v0`."""
    is_result: bool = False
    """True for the command's own result, which `-o FILE` names. The others lie beside it."""

    @property
    def ending(self) -> str:
        """What follows the input's stem in the file's name.

        >>> Output(MASK, "npy", "v1").ending
        '.v1.mask.npy'
        """
        return "." + ".".join(filter(None, (self.part, self.kind, self.extension)))

    def write(self, result: Any, file: BinaryIO, name: str) -> None:
        """Write its share of the operation's result. A C header's identifiers begin with `name`."""
        raise NotImplementedError

    def applies_to(self, result: Any) -> bool:
        """False if the result has nothing for it, as for the picture of a bag that failed."""
        return True


PAGE = Output(VIEW, "html")


def check_pictures(look: PictureSettings, has_still: bool = False) -> None:
    """Refuse an option that is about pictures where none is drawn.

    `has_still` says that a still picture is drawn even without `--overlay`.
    """
    has_still = has_still or look.overlay
    if look.picture_formats and not has_still:
        raise UsageError("--picture-format is for overlays and mask maps; add --overlay")
    if look.bare and not has_still:
        raise UsageError("--bare is for overlays and mask maps; add --overlay")
    if has_still or look.view:
        return
    if look.zoom:
        raise UsageError("--zoom chooses a picture's region; add --overlay or --view")
    if look.value_range:
        raise UsageError("--range fixes a picture's colour scale; add --overlay or --view")
    if look.show_channel is not None:
        raise UsageError("--show-channel chooses what a picture shows; add --overlay or --view")
