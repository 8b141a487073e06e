"""The kinds of file that a job writes."""

from __future__ import annotations

from typing import Any, BinaryIO, NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.pictures import PictureSettings

POOLED, UNPOOLED, LABELS, WELDON = "pooled", "unpooled", "labels", "weldon"
MASK, WELDON_MASK, OVERLAY, VIEW, GRID = "mask", "weldon-mask", "overlay", "view", "grid"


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
GRID_FILE = Output(GRID, "json")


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
